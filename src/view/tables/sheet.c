#include "view/sheet.h"

#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "base/alloc.h"
#include "format/json.h"
#include "format/perf.h"
#include "view/histogram.h"

enum {
    NARROWEST = 16,      /* that a column of text is cut to */
    WIDEST_PADDING = 60, /* a longer cell pushes the rest of its row aside */
    FEWEST_ROWS = 3,
    FRAME_INDENT = 8,
    WRAP_INDENT = 4,
};

struct sheet_table {
    const char *type, *title;
    struct sheet_column *columns;
    size_t column_count, rows;
    /* Each cell has a NUL before it, and so have the lines under a row, which follow its cells. */
    struct text cells;
    size_t lines, allowed_lines;
    bool is_kept;
};

struct table_view table_view_of(const struct view_context *context, struct view view)
{
    return (struct table_view){view, context->output, context->json, context->has_header, 0, 0};
}

struct sheet sheet_open(const struct table_view *view, const struct stream *stream)
{
    struct sheet sheet = {writer_text(view->writer), .json = view->json};
    uint64_t origin = stream->origin ?: stream->session.header.time;
    struct winsize size;

    if (ioctl(writer_fd(view->writer), TIOCGWINSZ, &size) == 0) {
        sheet.width = size.ws_col;
        sheet.height = size.ws_row;
    }
    if (view->json && !view->has_header) {
        json_add_header(sheet.output, &stream->session, origin);
        if (view->lost)
            text_printf(sheet.output,
                        "{\"type\":\"lost\",\"ts\":%" PRId64 ",\"count\":%" PRIu64 "}\n",
                        (int64_t)(view->first_loss - origin), view->lost);
    } else if (!view->json && view->lost) {
        sheet_note(&sheet, "LOST %" PRIu64 " events, so this is incomplete!", view->lost);
    }
    return sheet;
}

void sheet_note(struct sheet *sheet, const char *format, ...)
{
    AUTO_FREE char *sentence = NULL;
    va_list arguments;

    va_start(arguments, format);

    int length = vasprintf(&sentence, format, arguments);

    va_end(arguments);
    if (length < 0) {
        sentence = NULL;
    } else if (sheet->json) {
        text_add(sheet->output, "{\"type\":\"remark\",\"text\":");
        json_add_string(sheet->output, sentence);
        text_add(sheet->output, "}\n");
    } else {
        text_printf(sheet->output, "%s\n", sentence);
        text_printf(&sheet->sentences, "%s\n", sentence);
        sheet->notes += 1 + (sheet->width ? (size_t)length / sheet->width : 0);
    }
}

static struct sheet_table *latest(const struct sheet *sheet)
{
    return &sheet->tables[sheet->table_count - 1];
}

void sheet_add_table(struct sheet *sheet, const char *type, const char *title,
                     const struct sheet_column *columns, size_t count)
{
    *ARRAY_PUSH(sheet->tables, sheet->table_count) = (struct sheet_table){
        type, title, xmemdup(columns, count * sizeof(*columns)), .column_count = count};
}

void sheet_keep_table(struct sheet *sheet)
{
    latest(sheet)->is_kept = true;
}

struct text *sheet_cell(struct sheet *sheet)
{
    if (!sheet->json)
        text_add_char(&latest(sheet)->cells, '\0');
    else if (!sheet->column)
        text_printf(sheet->output, "{\"type\":\"%s\"", latest(sheet)->type);
    sheet->column++;
    return sheet->json ? sheet->output : &latest(sheet)->cells;
}

/* NULL if JSON has no key for the cell. */
static struct text *begin_value(struct sheet *sheet)
{
    const char *key = latest(sheet)->columns[sheet->column].key;
    struct text *text = sheet_cell(sheet);

    if (sheet->json && key)
        json_add_key(text, key);
    return sheet->json && !key ? NULL : text;
}

void sheet_add_count(struct sheet *sheet, uint64_t count)
{
    struct text *text = begin_value(sheet);

    if (text)
        (sheet->json ? json_add_unsigned : text_add_unsigned)(text, count);
}

void sheet_add_time(struct sheet *sheet, uint64_t nanoseconds)
{
    if (sheet->json)
        sheet_add_count(sheet, nanoseconds);
    else
        format_duration(sheet_cell(sheet), (double)nanoseconds);
}

void sheet_add_bytes(struct sheet *sheet, const void *bytes, size_t length)
{
    struct text *text = begin_value(sheet);

    if (text)
        (sheet->json ? json_add_bytes : escape_plain)(text, bytes, length);
}

void sheet_add_blank(struct sheet *sheet)
{
    text_add(sheet_cell(sheet), sheet->json ? "" : "-");
}

static struct text *lines_under_row(struct sheet *sheet)
{
    return sheet->column == latest(sheet)->column_count ? sheet_cell(sheet) : &latest(sheet)->cells;
}

static struct text *begin_line_under_row(struct sheet *sheet, size_t indent)
{
    struct text *text = lines_under_row(sheet);

    text_add_char(text, '\n');
    text_add_repeated(text, ' ', indent);
    latest(sheet)->lines++;
    return text;
}

void sheet_add_stack(struct sheet *sheet, const char *key, const char *caption,
                     const struct chunk *frames)
{
    SCOPED(text_free) struct text place = {0};
    struct frame frame;

    if (sheet->json)
        return json_add_frames(sheet->output, key, frames);
    if (caption)
        text_add(begin_line_under_row(sheet, FRAME_INDENT - 2), caption);
    for (size_t position = 0; frames && frame_next(frames, &position, &frame);) {
        /* Two rows may differ only in where a function calls the next. */
        if (*frame.symbol && frame.symbol_offset && !*frame.file) {
            place.length = 0;
            text_printf(&place, "%s+%#" PRIx64, frame.symbol, frame.symbol_offset);
            frame.symbol = text_string(&place);
        }
        perf_add_frame(begin_line_under_row(sheet, FRAME_INDENT), &frame);
    }
    if (frames && frames->status == CHUNK_CUT)
        text_add(begin_line_under_row(sheet, FRAME_INDENT), "... (stack cut)");
}

void sheet_end_row(struct sheet *sheet)
{
    if (sheet->json)
        text_add(sheet->output, "}\n");
    else
        lines_under_row(sheet);
    latest(sheet)->rows++;
    latest(sheet)->lines++;
    sheet->column = 0;
}

/* Steps over as many characters as fit in `*width`, and leaves there what they take. */
static size_t fit(const char *text, size_t length, size_t *width)
{
    size_t at = 0, used = 0;

    while (at < length) {
        uint32_t character = 0;
        size_t size = utf8_decode((const uint8_t *)text + at, length - at, &character) ?: 1;
        size_t columns = size > 1 && wcwidth((wchar_t)character) == 2 ? 2 : 1;

        if (used + columns > *width)
            break;
        used += columns;
        at += size;
    }
    *width = used;
    return at;
}

static size_t width_of(const char *text, size_t length)
{
    size_t width = SIZE_MAX;

    fit(text, length, &width);
    return width;
}

/* A path says most at its end. Returns the columns that it took. */
static size_t add_cut(struct text *output, const char *text, size_t length, size_t room)
{
    size_t whole = width_of(text, length), head = room / 3;

    if (whole <= room || room < NARROWEST) {
        text_add_bytes(output, text, length);
        return whole;
    }
    text_add_bytes(output, text, fit(text, length, &head));
    text_add(output, "...");

    /* One more is skipped, in case a wide character lies across the place. */
    size_t skipped = whole - (room - head - strlen("...")) + 1;
    size_t tail = fit(text, length, &skipped);

    text_add_bytes(output, text + tail, length - tail);
    return head + strlen("...") + whole - skipped;
}

static void add_wrapped(struct text *output, const char *text, size_t start, size_t width)
{
    size_t indent = MIN(start + strspn(text, " ") + WRAP_INDENT, width / 2);
    size_t length = strlen(text);

    for (size_t room = width - MIN(start, width); width >= NARROWEST; room = width - indent) {
        size_t end = fit(text, length, &room);
        const char *space = memrchr(text, ' ', end);

        if (end == length)
            break;
        if (space && (size_t)(space - text) > end / 2)
            end = (size_t)(space - text) + 1;
        text_add_bytes(output, text, end);
        text_add_char(output, '\n');
        text_add_repeated(output, ' ', indent);
        text += end;
        length -= end;
    }
    text_add(output, text);
}

static const char *next_cell(const char *cell)
{
    return cell + strlen(cell) + 1;
}

static size_t gap_before(const struct sheet_column *column, size_t position)
{
    return !position ? 0 : column->kind == CELL_NUMBER ? 1 : 2;
}

/* Returns how many rows are shown. */
static size_t choose_widths(const struct sheet *sheet, struct sheet_table *table)
{
    struct sheet_column *end = table->columns + table->column_count;
    const char *cell = text_string(&table->cells);
    size_t rows = 0, lines = 0, total = 0;

    for (; rows < table->rows && (rows < FEWEST_ROWS || lines < table->allowed_lines); rows++) {
        for (struct sheet_column *column = table->columns; column < end; column++) {
            cell = next_cell(cell);
            column->width = MAX(column->width, width_of(cell, strlen(cell)));
        }
        cell = next_cell(cell);
        lines++;
        for (const char *at = cell; *at; at++)
            lines += *at == '\n';
    }
    for (struct sheet_column *column = table->columns; column < end; column++) {
        column->width = column->title ? MAX(column->width, strlen(column->title)) : 0;
        if (column->kind == CELL_WRAPPED || !sheet->width)
            column->width = MIN(column->width, sheet->width ? sheet->width / 3 : WIDEST_PADDING);
        total += column->title ? gap_before(column, total) + column->width : 0;
    }
    for (; sheet->width && total > sheet->width; total--) {
        struct sheet_column *widest = NULL;

        for (struct sheet_column *column = table->columns; column < end; column++)
            if (column->kind == CELL_TEXT && column->width > (widest ? widest->width : NARROWEST))
                widest = column;
        if (!widest)
            break;
        widest->width--;
    }
    return rows;
}

/* With no `cell` before the row's first, it is the heading. Returns the row's last. */
static const char *print_row(const struct sheet *sheet, const struct sheet_table *table,
                             const char *cell)
{
    struct text *output = sheet->output;
    size_t position = 0, padding = 0;

    for (size_t i = 0; i < table->column_count; i++) {
        const struct sheet_column *column = &table->columns[i];
        const char *text = cell ? cell = next_cell(cell) : column->title;

        if (!column->title)
            continue;

        size_t length = strlen(text), gap = gap_before(column, position);

        if (column->kind == CELL_NUMBER)
            padding += column->width - MIN(length, column->width);
        text_add_repeated(output, ' ', length ? padding + gap : 0);
        padding = length ? 0 : padding + gap;
        position += gap;
        if (column->kind == CELL_NUMBER) {
            text_add(output, text);
        } else if (column->kind == CELL_WRAPPED) {
            add_wrapped(output, text, position, sheet->width);
        } else {
            size_t taken = add_cut(output, text, length, sheet->width ? column->width : SIZE_MAX);

            padding += column->width - MIN(taken, column->width);
        }
        position += column->width;
    }
    cell = cell ? next_cell(cell) : "";
    for (const char *line = cell; *line; line += strcspn(line, "\n")) {
        text_add_char(output, *line++);
        add_cut(output, line, strcspn(line, "\n"), sheet->width ?: SIZE_MAX);
    }
    text_add_char(output, '\n');
    return cell;
}

static void print_table(const struct sheet *sheet, struct sheet_table *table)
{
    size_t shown = choose_widths(sheet, table);
    const char *cell = text_string(&table->cells);

    text_add_char(sheet->output, '\n');
    if (table->title)
        text_printf(sheet->output, "%s\n", table->title);
    print_row(sheet, table, NULL);
    for (size_t i = 0; i < shown; i++)
        cell = print_row(sheet, table, cell);
    if (shown < table->rows)
        text_printf(sheet->output, "... and %zu more; a file or a pipe gets all rows\n",
                    table->rows - shown);
}

/* The first table grows twice as fast as the others. */
static void share_height(struct sheet *sheet)
{
    bool is_limited = sheet->height && !sheet->keeps_all_rows;
    size_t used = sheet->notes + 1;

    for (size_t i = 0; i < sheet->table_count; i++) {
        sheet->tables[i].allowed_lines = is_limited ? 0 : SIZE_MAX;
        used += sheet->tables[i].rows ? 3U + (sheet->tables[i].title != NULL) : 0;
    }
    for (size_t round = 0; is_limited && round < sheet->height; round++) {
        for (size_t i = 0; i <= sheet->table_count && used < sheet->height; i++) {
            struct sheet_table *table = &sheet->tables[i < sheet->table_count ? i : 0];

            used += table->allowed_lines++ < table->lines;
        }
    }
}

/* `start` is where the tables begin in the output. */
static void repeat_sentences(struct sheet *sheet, size_t start)
{
    size_t lines = sheet->notes;

    for (size_t at = start; at < sheet->output->length; at++)
        lines += sheet->output->data[at] == '\n';
    if (sheet->height && lines >= sheet->height && sheet->sentences.length)
        text_printf(sheet->output, "\n%s", text_string(&sheet->sentences));
}

void sheet_close(struct sheet *sheet)
{
    size_t start = sheet->output->length;
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);

    if (sheet->table_count)
        share_height(sheet);
    for (size_t i = 0; i < sheet->table_count; i++) {
        if (!sheet->json && (sheet->tables[i].rows || sheet->tables[i].is_kept))
            print_table(sheet, &sheet->tables[i]);
        text_free(&sheet->tables[i].cells);
        free(sheet->tables[i].columns);
    }
    if (sheet->keeps_all_rows)
        repeat_sentences(sheet, start);
    text_free(&sheet->sentences);
    free(sheet->tables);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
}
