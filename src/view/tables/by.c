/* --by: totals by file, peer, process and so on. */
#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/parse.h"
#include "format/json.h"
#include "view/ledger.h"
#include "view/streams.h"

#define KEY_NAMES "file|peer|process|container|syscall|errno|stack"

enum {
    MAX_TABLES = 8,
};

struct key_list {
    enum label_kind kinds[BY_KINDS]; /* as typed */
    size_t count;
    unsigned mask;
};

struct by_settings {
    struct key_list tables[MAX_TABLES];
    size_t count;
    unsigned keys; /* of all */
    int order;     /* an enum ledger_order plus 1; or 0 */
};

struct by_view {
    struct table_view base;
    const struct by_settings *settings;
    struct ledger ledger;
    bool lacks_requests;
};

enum file_fate {
    FATE_EXISTS,
    FATE_NEVER_FOUND,
    FATE_FOUND_ELSEWHERE,
    FATES,
};

static struct by_view *by_view_of(struct view *view)
{
    return CONTAINER_OF(view, struct by_view, base.view);
}

static void count_item(struct view *view, const struct item *item)
{
    table_view_note_loss(&by_view_of(view)->base, item);
    by_view_of(view)->lacks_requests |= item_hides_requests(item);
    ledger_add(&by_view_of(view)->ledger, item);
}

static enum file_fate fate_of(const struct label *file)
{
    if (!file || LABEL_DATA(file_facts, file)->exists)
        return FATE_EXISTS;
    return file->links[FILE_FOUND_AS] ? FATE_FOUND_ELSEWHERE : FATE_NEVER_FOUND;
}

static void begin_table(struct sheet *sheet, const struct key_list *keys, enum file_fate fate)
{
    static const char *const titles[] = {NULL, "Never found:", "Found later on a search path:"};
    static const char *const headings[] = {"FILE",    "PEER",  "PROCESS", "CONTAINER",
                                           "SYSCALL", "ERRNO", NULL};
    struct sheet_column columns[7 + BY_KINDS] = {
        {0},
        {"CALLS", "calls", .width = 7},
        {fate ? NULL : "ERRORS", "errors", .width = 7},
        {fate ? NULL : "READ", "bytes_read", .width = 10},
        {fate ? NULL : "WRITTEN", "bytes_written", .width = 10},
        {"TIME", "time", .width = 9},
    };
    size_t count = 6;

    for (size_t i = 0; i < keys->count; i++)
        columns[count++] = (struct sheet_column){headings[keys->kinds[i]], .kind = CELL_TEXT};
    columns[count++] = (struct sheet_column){fate == FATE_FOUND_ELSEWHERE ? "FOUND AS" : NULL,
                                             "found_as", .kind = CELL_TEXT};
    sheet_add_table(sheet, "total", titles[fate], columns, count);
}

static void begin_row(struct sheet *sheet, const struct key_list *keys,
                      const struct call_counts *counts)
{
    struct text *text = sheet_cell(sheet);

    for (size_t i = 0; i < keys->count && sheet->json; i++) {
        const char *name = KEY_NAMES;

        for (unsigned skipped = 0; skipped < keys->kinds[i]; skipped++)
            name = strchr(name, '|') + 1;
        text_printf(text, "%s%.*s%s", i ? "," : ",\"by\":\"", (int)strcspn(name, "|"), name,
                    i + 1 == keys->count ? "\"" : "");
    }
    sheet_add_count(sheet, counts->calls);
    sheet_add_count(sheet, counts->errors);
    sheet_add_count(sheet, counts->read);
    sheet_add_count(sheet, counts->written);
    sheet_add_time(sheet, counts->time);
}

static void add_row(struct sheet *sheet, const struct key_list *keys, const struct listed_row *row)
{
    const struct label *file = row->keys[BY_FILE];

    begin_row(sheet, keys, &row->counts);
    for (size_t i = 0; i < keys->count; i++) {
        if (row->keys[keys->kinds[i]])
            key_add(sheet_cell(sheet), row->keys[keys->kinds[i]], sheet->json);
        else
            sheet_add_blank(sheet);
    }
    if (fate_of(file) == FATE_FOUND_ELSEWHERE)
        sheet_add_bytes(sheet, file->links[FILE_FOUND_AS]->key, file->links[FILE_FOUND_AS]->length);
    else
        sheet_add_blank(sheet);
    if (sheet->json && fate_of(file) != FATE_EXISTS)
        text_add(sheet->output, ",\"missing\":true");
    sheet_add_stack(sheet, "stack", NULL, label_frames(row->keys[BY_STACK]));
    sheet_end_row(sheet);
}

static void add_merged_row(struct sheet *sheet, const struct key_list *keys,
                           const struct ledger_table *table)
{
    bool is_told = false;

    begin_row(sheet, keys, &table->merged[PERIOD_WHOLE]);
    for (size_t i = 0; i <= keys->count; i++) {
        struct text *text = sheet_cell(sheet);

        if (is_told || (i < keys->count && keys->kinds[i] == BY_STACK))
            continue;
        text_printf(text, sheet->json ? ",\"merged\":%" PRIu64 : "(%" PRIu64 " smaller rows)",
                    table->merged_rows);
        is_told = true;
    }
    sheet_end_row(sheet);
}

static enum ledger_order order_for(const struct by_settings *settings, unsigned keys)
{
    if (settings->order)
        return (enum ledger_order)(settings->order - 1);
    if (keys & 1U << BY_ERRNO)
        return SORT_ERRORS;
    return keys & (1U << BY_FILE | 1U << BY_PEER) ? SORT_BYTES : SORT_TIME;
}

static void add_tables(struct sheet *sheet, struct by_view *self, size_t index)
{
    const struct key_list *keys = &self->settings->tables[index];
    SCOPED(row_list_free)
    struct row_list list =
        ledger_list(&self->ledger, index, PERIOD_WHOLE, order_for(self->settings, keys->mask));

    for (enum file_fate fate = FATE_EXISTS; fate < FATES; fate++) {
        begin_table(sheet, keys, fate);
        if (fate == FATE_EXISTS && !list.count)
            sheet_keep_table(sheet);
        for (size_t i = 0; i < list.count; i++)
            if (fate_of(list.rows[i].keys[BY_FILE]) == fate)
                add_row(sheet, keys, &list.rows[i]);
        if (fate == FATE_EXISTS && self->ledger.tables[index].merged_rows)
            add_merged_row(sheet, keys, &self->ledger.tables[index]);
    }
}

static int print_tables(struct view *view, const struct stream *stream, struct error *error UNUSED)
{
    struct by_view *self = by_view_of(view);
    struct sheet sheet = sheet_open(&self->base, stream);
    uint64_t merged = 0;

    ledger_turn(&self->ledger);
    for (size_t i = 0; i < self->ledger.table_count; i++)
        merged += self->ledger.tables[i].merged_rows;
    if (merged)
        sheet_note(&sheet,
                   "There were too many rows, so %" PRIu64 " small ones were merged. A key that "
                   "came again after that has only its later calls.",
                   merged);
    if (self->ledger.calls_without_bytes)
        sheet_note(&sheet, "The bytes are too few: %" PRIu64 " calls moved more than was captured.",
                   self->ledger.calls_without_bytes);
    if (self->lacks_requests)
        sheet_note(&sheet,
                   "What went through io_uring is not counted: that takes the bpf backend.");
    for (size_t i = 0; i < self->ledger.table_count; i++)
        add_tables(&sheet, self, i);
    sheet_close(&sheet);
    return 0;
}

static void free_view(struct view *view)
{
    ledger_destroy(&by_view_of(view)->ledger);
    free(view);
}

static struct view *open_view(const void *settings, const struct view_context *context,
                              UNUSED struct error *error)
{
    struct by_view *self = xcalloc(1, sizeof(*self));

    self->settings = settings;
    ledger_init(&self->ledger, context);
    for (size_t i = 0; i < self->settings->count; i++)
        ledger_add_table(&self->ledger, self->settings->tables[i].mask);
    self->base = table_view_of(context, (struct view){ledger_wants(&self->ledger), count_item,
                                                      .finish = print_tables, .free = free_view});
    return &self->base.view;
}

static int request_view(const void *options, struct view_request *request, struct error *error)
{
    const struct by_settings *settings = options;

    if (settings->order && !settings->count)
        return error_set(error, EINVAL, "--sort needs --by KEY");
    if (settings->count)
        *request = (struct view_request){settings->keys & 1U << BY_PEER ? "--by peer" : "--by",
                                         .lines = LINES_REPLACED,
                                         .needs_stacks = settings->keys & 1U << BY_STACK,
                                         .needs_memory = settings->keys & 1U << BY_PEER};
    return 0;
}

static int parse_keys(void *options, const char *value, struct error *error)
{
    struct by_settings *settings = options;
    struct key_list keys = {0};
    bool is_valid = !typed_is_empty(value);

    FOR_EACH_WORD(word, value) {
        int kind = parse_choice(word, KEY_NAMES);

        is_valid &= kind >= 0;
        if (kind < 0 || keys.mask >> kind & 1)
            continue;
        keys.kinds[keys.count++] = (enum label_kind)kind;
        keys.mask |= 1U << kind;
    }
    if (!is_valid)
        return error_set(error, EINVAL,
                         "--by takes one or more of file, peer, process, container, syscall, errno "
                         "and stack; not '%s'",
                         value);
    if (settings->count == MAX_TABLES)
        return error_set(error, EINVAL, "each --by makes a table, and there can be %d", MAX_TABLES);
    settings->tables[settings->count++] = keys;
    settings->keys |= keys.mask;
    return 0;
}

static const struct option_spec rows[] = {
    {0, "by", "KEYS", "totals by file, peer, process, container, syscall, errno or stack",
     OPTION_CALLBACK, 0, .parse = parse_keys},
    {0, "sort", LEDGER_ORDERS, "the order of the rows of --by", OPTION_CHOICE,
     offsetof(struct by_settings, order), .min = 1},
};

const struct view_type by_view_type = {OPTION_GROUP_OF(struct by_settings, "Totals", rows),
                                       request_view, open_view};
