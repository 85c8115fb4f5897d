/* Live, --top takes the terminal from the first tick on. It ends with the whole trace's tables. */
#include "view/top.h"

#include <ctype.h>
#include <curses.h>
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "view/text_lines.h"

#define PERIOD NS_PER_SECOND

enum {
    CLOSING_LINES = 35,
    KEPT_LINES_SIZE = 1 << 20,
    ESCAPE_DELAY_MS = 25,
};

struct top {
    struct view view;
    struct view_context context;
    struct top_tables tables;
    struct top_choices choices;
    FILE *terminal; /* NULL in a replay */
    SCREEN *screen;
    uint64_t period_start, latest, painted_at;
    uint64_t latest_line; /* the id of its operation */
    bool has_new_lines, kernel_counts;
};

static struct top *top_of(struct view *view)
{
    return CONTAINER_OF(view, struct top, view);
}

static void note_time(struct top *top, uint64_t time)
{
    if (!top->period_start)
        top->period_start = time;
    top->latest = MAX(top->latest, time);
}

static void take_item(struct view *view, const struct item *item)
{
    struct top *top = top_of(view);

    if (item->kind != ITEM_TASK)
        note_time(top, item->time);
    if (item->kind == ITEM_LOST)
        top->tables.lost += RECORD_AS(lost, item->record)->count;
    top->kernel_counts |= item->kind == ITEM_TOTALS;
    ledger_add(&top->tables.ledger, item);
}

static void keep_line(struct ledger *ledger, const struct item *item, struct label *key)
{
    struct top *top = CONTAINER_OF(ledger, struct top, tables.ledger);
    const struct label *followed = top->choices.followed;
    struct text *lines = &top->choices.lines;
    struct line_options options = *top->context.lines;

    if (!item->operation || item->operation->id == top->latest_line ||
        (key != followed && (key->kind != LABEL_CHANNEL || followed->kind != BY_PEER ||
                             !channel_may_reach(ledger, key, followed))))
        return;
    if (lines->length > KEPT_LINES_SIZE) {
        const char *rest = memchr(lines->data + lines->length / 2, '\n', (lines->length + 1) / 2);

        lines->length -= (size_t)(++rest - lines->data);
        memmove(lines->data, rest, lines->length);
    }
    options.color = false;
    perf_line_add(lines, item, &options, top->context.decoders);
    top->latest_line = item->operation->id;
    top->has_new_lines = true;
}

/* A line that is too long runs on into the next, which then replaces it. */
static void put_line(int row, const char *line, size_t length, attr_t style)
{
    move(row, 0);
    clrtobot();
    addnstr(line, (int)MIN(length, (size_t)COLS * MB_CUR_MAX));
    mvchgat(row, 0, -1, style, 0, NULL);
}

static void put_string(int row, const char *line, attr_t style)
{
    put_line(row, line, strlen(line), style);
}

static void put_pages(enum top_page current)
{
    static const char *const names[] = {"both", "processes", "files", "peers", "syscalls"};

    move(1, 0);
    clrtobot();
    for (enum top_page page = 0; page < PAGES; page++) {
        attrset(page == current ? A_REVERSE : A_NORMAL);
        printw("%u %s", page + 1, names[page]);
        attrset(A_NORMAL);
        addch(' ');
    }
    attrset(A_DIM);
    addstr("  / find  Space pause  Enter lines");
    attrset(A_NORMAL);
}

/* Returns the next free row. */
static int paint_tables(struct top *top)
{
    struct top_layout *layout = &top->choices.layout;
    SCOPED(text_free) struct text text = {0};
    int row = 0;

    layout->lines = (size_t)MAX(LINES - 1, 0);
    layout->width = (size_t)COLS;
    top_tables_print(&top->tables, layout, &text);
    /* Below the first row, the cursor stays with its key as the order changes. */
    if (layout->cursor || layout->key)
        label_hold(&layout->key, layout->cursor_key);
    for (char *rest = (char *)text_string(&text); *rest && row < LINES; row++) {
        const char *line = strsep(&rest, "\n");

        if (row == 1)
            put_pages(layout->page);
        else
            put_string(row, line,
                       row == 0                             ? A_BOLD
                       : (size_t)row == layout->cursor_line ? A_REVERSE
                       : isalpha((unsigned char)*line)      ? A_BOLD | A_UNDERLINE
                                                            : A_NORMAL);
    }
    return row;
}

static size_t line_before(const struct text *lines, size_t start)
{
    const char *end = start > 1 ? memrchr(lines->data, '\n', start - 1) : NULL;

    return end ? (size_t)(end + 1 - lines->data) : 0;
}

static int paint_lines(struct top *top)
{
    struct top_choices *choices = &top->choices;
    const char *lines = text_string(&choices->lines);
    SCOPED(text_free) struct text title = {0};
    size_t start = choices->lines.length, count = 0, room = (size_t)MAX(LINES - 2, 0);
    int row = 1;

    text_add(&title, "Calls of ");
    key_add(&title, choices->followed, false);
    text_add(&title, *lines ? "" : ": none has returned since Enter");
    if (top->tables.lost)
        text_printf(&title, "; LOST %" PRIu64, top->tables.lost);
    put_string(0, text_string(&title), A_BOLD);
    for (; start && count < room + choices->lines_back; count++)
        start = line_before(&choices->lines, start);
    choices->lines_back = count - MIN(count, room);
    for (const char *line = lines + start; *line && row < LINES - 1; line = strchr(line, '\n') + 1)
        put_line(row++, line, strcspn(line, "\n"), A_NORMAL);
    return row;
}

static void paint(struct top *top)
{
    struct top_choices *choices = &top->choices;
    SCOPED(text_free) struct text footer = {0};
    int row = choices->followed ? paint_lines(top) : paint_tables(top);

    if (row < LINES)
        put_string(row, "", A_NORMAL);
    text_add(&footer, choices->is_paused ? "PAUSED  " : "");
    if (choices->followed) {
        text_add(&footer, "Escape back  Space pause  arrows scroll    q quit");
    } else if (choices->is_typing || choices->search.length) {
        text_add(&footer, "find: ");
        escape_plain(&footer, choices->search.data, choices->search.length);
        text_add(&footer,
                 choices->is_typing ? "_    Enter keeps, Escape clears" : "    Escape clears");
    } else {
        text_add(&footer,
                 "sort: r rate  e errors  t time  b bytes  n name   a all/last second   q quit");
    }
    put_string(LINES - 1, text_string(&footer), choices->is_paused ? A_BOLD : A_DIM);
    redrawwin(stdscr); /* The command may have written over it. */
    refresh();
    top->painted_at = top->latest;
    top->has_new_lines = false;
}

/* The kernel counts the calls for as long as nothing on the screen needs more than that. */
static void follow_choices(struct top *top)
{
    const struct top_choices *choices = &top->choices;

    top->tables.ledger.watch = choices->followed && !choices->is_paused ? keep_line : NULL;
    if (!top->view.wants.totals_suffice ||
        (!choices->followed && choices->layout.order != SORT_BYTES &&
         choices->layout.page != PAGE_FILES && choices->layout.page != PAGE_PEERS))
        return;
    top->view.wants.totals_suffice = false;
    if (top->kernel_counts)
        top->tables.counted_length =
            top->tables.lengths[PERIOD_WHOLE] + top->latest - top->period_start;
}

/* A key acts on the screen that the one before it made. */
static void take_keys(struct top *top)
{
    for (int key; !top->choices.has_quit && (key = getch()) != ERR; paint(top)) {
        top_take_key(&top->choices, key);
        follow_choices(top);
    }
}

static bool follow_size(const struct top *top)
{
    struct winsize size;

    return ioctl(fileno(top->terminal), TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
           is_term_resized(size.ws_row, size.ws_col) && resizeterm(size.ws_row, size.ws_col) == OK;
}

static void turn(struct top *top)
{
    top_tables_turn(&top->tables, top->latest - top->period_start);
    top->period_start = top->latest;
}

static bool update(struct view *view, uint64_t now)
{
    struct top *top = top_of(view);

    if (!top->terminal || top->choices.has_quit)
        return !top->choices.has_quit;
    note_time(top, now);

    /* The first tick takes the screen, so that what was said at start-up stays readable. */
    bool is_due = isendwin();

    if (top->latest - top->period_start >= PERIOD && !top->choices.is_paused) {
        turn(top);
        is_due = true;
    }
    if (isendwin()) {
        refresh();
        cbreak();
        noecho();
        curs_set(0);
    }
    is_due |= follow_size(top);
    if (is_due || (top->has_new_lines && top->latest - top->painted_at >= PERIOD / 10))
        paint(top);
    take_keys(top);
    return !top->choices.has_quit;
}

static int print_whole(struct view *view, const struct stream *stream UNUSED,
                       struct error *error UNUSED)
{
    struct top *top = top_of(view);
    struct top_layout layout = {top->choices.layout.page, PERIOD_WHOLE, top->choices.layout.order,
                                .lines = CLOSING_LINES};

    if (top->screen && !isendwin())
        endwin();
    turn(top);
    top_tables_print(&top->tables, &layout, writer_text(top->context.output));
    return 0;
}

static void free_top(struct view *view)
{
    AUTO_FREE struct top *top = top_of(view);

    if (top->screen && !isendwin())
        endwin();
    if (top->screen)
        delscreen(top->screen);
    if (top->terminal)
        fclose(top->terminal);
    ledger_destroy(&top->tables.ledger);
    text_free(&top->choices.search);
    text_free(&top->choices.lines);
}

static int open_screen(struct top *top, struct error *error)
{
    const char *type = getenv("TERM");

    top->terminal = fopen("/dev/tty", "r+e");
    if (!top->terminal)
        return error_set(error, ENOTTY, "--top needs a terminal; -s prints totals without one");
    setlocale(LC_CTYPE, "");
    if (type && strcmp(type, "dumb") != 0)
        top->screen = newterm(NULL, top->terminal, top->terminal);
    if (!top->screen)
        return error_set(error, ENOTTY,
                         "--top cannot draw on a terminal of type '%s'; set TERM, or use -s",
                         type ? type : "");
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    endwin();
    return 0;
}

static struct view *open_top(UNUSED const void *settings, const struct view_context *context,
                             struct error *error)
{
    if (context->json)
        return error_null(error, EINVAL, "--top is for a terminal; -s gives totals as JSON");

    struct top *top = xcalloc(1, sizeof(*top));
    struct capture_wants wants = line_wants(&context->lines->decode);

    wants.working_directory = wants.processes = wants.totals_suffice = true;
    wants.signals = false;
    top->view = (struct view){wants, take_item, update, print_whole, .free = free_top};
    top->context = *context;
    top->choices.layout.period = PERIOD_LATEST;
    top_tables_init(&top->tables, context);
    if (context->is_live && open_screen(top, error) < 0) {
        free_top(&top->view);
        return NULL;
    }
    return &top->view;
}

static int request_top(const void *is_wanted, struct view_request *request,
                       UNUSED struct error *error)
{
    if (*(const bool *)is_wanted)
        *request = (struct view_request){"--top", .lines = LINES_REPLACED, .takes_screen = true};
    return 0;
}

static const struct option_spec rows[] = {
    {0, "top", NULL, "explore the busiest processes, files, peers and syscalls, live", OPTION_FLAG,
     .offset = 0},
};

const struct view_type top_view_type = {OPTION_GROUP_OF(bool, "Totals", rows), request_top,
                                        open_top};
