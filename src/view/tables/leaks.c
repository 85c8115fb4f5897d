/* --leaks: the descriptors that were never closed, by the stack that made them. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "decode/uses.h"
#include "format/json.h"
#include "format/words.h"
#include "model/files.h"
#include "view/labels.h"
#include "view/sheet.h"
#include "view/streams.h"

enum {
    MAX_EXAMPLES = 3,
};

/* The key of a LABEL_ROW. Zeroed stands for all that came past the limit. */
struct leak_key {
    const struct syscall *syscall;
    const struct label *stack;
    const struct label *original; /* for a copy, the row that opened its file; or NULL */
    char comm[COMM_SIZE];
};

struct leak_row {
    uint64_t opened, leaked, inherited;
    uint64_t processes;    /* that had some left */
    uint32_t pid;          /* the first of them */
    uint64_t latest_count; /* in which it had some */
    struct text files[MAX_EXAMPLES];
    bool has_more_files;
};

struct leaks_view {
    struct table_view base;
    struct labels labels;
    struct label **rows;
    size_t row_count;
    struct seen_streams streams;
    uint64_t counts; /* of tables so far */
    bool lacks_calls, lacks_requests;
};

static struct leaks_view *leaks_of(struct view *view)
{
    return CONTAINER_OF(view, struct leaks_view, base.view);
}

static const struct leak_key *key_of(const struct label *row)
{
    return (const void *)row->key;
}

static struct label *row_for(struct leaks_view *self, const struct item *item,
                             const struct label *original)
{
    const struct task *leader = item->task->process->leader;
    bool is_full = self->row_count >= MAX_TABLE_ROWS || self->labels.bytes >= MAX_TABLE_BYTES;
    struct leak_key key = {item->operation->syscall, .original = original};

    snprintf(key.comm, COMM_SIZE, "%s", leader && *leader->comm ? leader->comm : item->comm);
    if (is_full)
        key = (struct leak_key){0};
    else if (item_frames(item))
        key.stack = labels_get_stack(&self->labels, item_frames(item));

    struct label *row =
        labels_get(&self->labels, LABEL_ROW, &key, sizeof(key), sizeof(struct leak_row));

    if (!LABEL_DATA(leak_row, row)->opened++)
        *ARRAY_PUSH(self->rows, self->row_count) = row;
    return row;
}

static void mark_if_new(struct leaks_view *self, const struct item *item, int64_t fd)
{
    struct descriptor *descriptor =
        fd >= 0 && fd <= INT32_MAX ? files_find(item->task, (int)fd) : NULL;

    if (!descriptor || descriptor->maker_id != item->operation->id || descriptor->mark)
        return;
    descriptor->mark = row_for(self, item, descriptor->file->mark);
    if (descriptor->file->opener_id == item->operation->id)
        descriptor->file->mark = descriptor->mark;
}

static void mark_new_descriptors(struct leaks_view *self, const struct item *item)
{
    const struct operation *call = item->operation;
    const struct record *records[] = {&call->enter->header, &call->exit->header};

    mark_if_new(self, item, call->exit->result);
    for (size_t i = 0; i < ARRAY_SIZE(records); i++)
        FOR_EACH_CHUNK(chunk, records[i])
            if (chunk->kind == CHUNK_DESCRIPTOR && chunk->phase == PHASE_EXIT)
                mark_if_new(self, item, (int64_t)chunk->address);
}

static void add_example(struct leak_row *row, const struct file *file)
{
    SCOPED(text_free) struct text name = {0};
    struct decoded_descriptor descriptor;

    if (row->has_more_files || !descriptor_unpack(file->data.data, file->data.length, &descriptor))
        return;
    format_descriptor(&name, &descriptor);
    for (struct text *known = row->files; known < row->files + MAX_EXAMPLES; known++) {
        if (!known->length)
            text_add_bytes(known, name.data, name.length);
        if (known->length == name.length &&
            (!name.length || !memcmp(known->data, name.data, name.length)))
            return;
    }
    row->has_more_files = true;
}

static int lowest_first(const void *left, const void *right)
{
    return (*(struct descriptor *const *)left)->fd - (*(struct descriptor *const *)right)->fd;
}

/* A child that only forked, and has ended, did no harm by what it had from its parent. */
static void count_table(struct leaks_view *self, struct task *task, bool has_ended)
{
    const struct map *table = &files_table(task, 0)->descriptors;
    AUTO_FREE struct descriptor **all = (void *)map_sorted(table, lowest_first);

    self->counts++;
    for (size_t i = 0; i < table->count; i++) {
        if (!all[i]->mark || all[i]->fd <= STDERR_FILENO ||
            (all[i]->is_inherited && has_ended && !all[i]->has_outlived_exec))
            continue;

        struct leak_row *row = LABEL_DATA(leak_row, (struct label *)all[i]->mark);

        ++*(all[i]->is_inherited ? &row->inherited : &row->leaked);
        if (!row->processes)
            row->pid = task->process->pid;
        row->processes += row->latest_count != self->counts;
        row->latest_count = self->counts;
        add_example(row, all[i]->file);
    }
}

static void take_item(struct view *view, const struct item *item)
{
    struct leaks_view *self = leaks_of(view);

    table_view_note_loss(&self->base, item);
    if (item->kind == ITEM_FINISHED && item->operation->exit && item->operation->exit->result >= 0)
        mark_new_descriptors(self, item);
    else if (item->kind == ITEM_TASK && item_ends_task(item) && files_end_with(item->task))
        count_table(self, item->task, !(item->record->flags & TASK_DETACHED));
    seen_streams_add(&self->streams, item);
    self->lacks_requests |= item_hides_requests(item);
    self->lacks_calls |=
        item->operation && !(item->stream->session.header.flags & SESSION_HAS_ALL_CALLS);
}

static bool goes_on(struct view *view, uint64_t now UNUSED)
{
    return !leaks_of(view)->lacks_calls;
}

static void count_living(struct leaks_view *self, const struct stream *stream)
{
    struct map counted = {0};
    struct task *task;

    FOR_EACH_MAP_VALUE(task, &stream->tasks.by_tid)
        if (!task->ended && !map_put(&counted, (uintptr_t)files_table(task, 0), task))
            count_table(self, task, false);
    map_free(&counted, NULL);
}

static int most_first(const void *left, const void *right)
{
    const struct leak_row *a = LABEL_DATA(leak_row, *(struct label *const *)left);
    const struct leak_row *b = LABEL_DATA(leak_row, *(struct label *const *)right);

    if (a->leaked != b->leaked)
        return a->leaked < b->leaked ? 1 : -1;
    return (a->inherited < b->inherited) - (a->inherited > b->inherited);
}

static void add_holders(struct text *text, const struct label *label, bool json)
{
    const struct leak_row *row = LABEL_DATA(leak_row, label);
    const char *comm = key_of(label)->comm;
    bool is_own = row->processes == 1 && !row->inherited;

    if (json) {
        json_add_key(text, "comm");
        json_add_string(text, comm);
        text_printf(text, ",\"processes\":%" PRIu64, row->processes);
    } else {
        escape_plain(text, comm, strlen(comm));
    }
    if (is_own)
        text_printf(text, json ? ",\"pid\":%d" : "/%d", (int32_t)row->pid);
    else if (!json && row->processes > 1)
        text_printf(text, " (in %" PRIu64 ")", row->processes);
}

static void add_files(struct text *text, const struct leak_row *row, bool json)
{
    text_add(text, json ? ",\"files\":[" : "");
    for (size_t i = 0; i < MAX_EXAMPLES && row->files[i].length; i++) {
        text_add(text, !i ? "" : json ? "," : ", ");
        (json ? json_add_bytes : escape_plain)(text, row->files[i].data, row->files[i].length);
    }
    text_add(text, json ? "]" : "");
    if (row->has_more_files)
        text_add(text, json ? ",\"more_files\":true" : " and more");
}

static void add_row(struct sheet *sheet, const struct label *label)
{
    const struct leak_row *row = LABEL_DATA(leak_row, label);
    const struct leak_key *key = key_of(label);
    const struct leak_key *original = key->original ? key_of(key->original) : NULL;
    const char *name = key->syscall ? key->syscall->name : "(others)";

    sheet_add_count(sheet, row->leaked);
    sheet_add_count(sheet, row->inherited);
    sheet_add_count(sheet, row->opened);
    add_holders(sheet_cell(sheet), label, sheet->json);
    sheet_add_bytes(sheet, name, strlen(name));
    add_files(sheet_cell(sheet), row, sheet->json);
    sheet_add_stack(sheet, "stack", NULL, label_frames(key->stack));
    if (original && original->syscall) {
        AUTO_FREE char *caption = xasprintf("copies of what %s gave at", original->syscall->name);

        if (sheet->json)
            text_printf(sheet->output, ",\"original\":\"%s\"", original->syscall->name);
        sheet_add_stack(sheet, "original_stack", caption, label_frames(original->stack));
    }
    sheet_end_row(sheet);
}

static int print_leaks(struct view *view, const struct stream *stream, struct error *error)
{
    static const struct sheet_column columns[] = {
        {"LEAKED", "leaked", .width = 7},    {"INHERITED", "inherited", .width = 10},
        {"OPENED", "opened", .width = 8},    {"PROCESS", .kind = CELL_TEXT},
        {"CALL", "name", .kind = CELL_TEXT}, {"FILES", .kind = CELL_TEXT},
    };
    struct leaks_view *self = leaks_of(view);

    if (self->lacks_calls)
        return error_set(error, EINVAL,
                         "--leaks must see every call, and this recording lacks some; make it with "
                         "'trace record', without -e, -t or filters");
    for (size_t i = 0; i < self->streams.count; i++)
        count_living(self, self->streams.list[i]);
    if (self->row_count)
        qsort(self->rows, self->row_count, sizeof(struct label *), most_first);

    struct sheet sheet = sheet_open(&self->base, stream);
    size_t count = 0;
    bool has_stacks = false;

    for (; count < self->row_count && LABEL_DATA(leak_row, self->rows[count])->processes; count++)
        has_stacks |= key_of(self->rows[count])->stack != NULL;
    if (self->base.lost)
        sheet_note(&sheet,
                   "A descriptor that was open at a loss may have been closed in it, and is "
                   "left out.");
    if (self->lacks_requests)
        sheet_note(&sheet,
                   "What io_uring opened or closed was not seen: that takes the bpf backend.");
    if (!count && !sheet.json)
        sheet_note(&sheet, "No descriptor that was opened in the trace was left open.");
    if (count && !has_stacks)
        sheet_note(&sheet, "There are no stacks; a recording has them with --max-stack N.");
    sheet_add_table(&sheet, "leak", NULL, columns, ARRAY_SIZE(columns));
    for (size_t i = 0; i < count; i++)
        add_row(&sheet, self->rows[i]);
    sheet_close(&sheet);
    return 0;
}

static void free_leaks(struct view *view)
{
    AUTO_FREE struct leaks_view *self = leaks_of(view);

    for (size_t i = 0; i < self->row_count; i++)
        for (size_t j = 0; j < MAX_EXAMPLES; j++)
            text_free(&LABEL_DATA(leak_row, self->rows[i])->files[j]);
    labels_free(&self->labels);
    free(self->rows);
    free(self->streams.list);
}

static struct view *open_leaks(UNUSED const void *settings, const struct view_context *context,
                               UNUSED struct error *error)
{
    struct capture_wants wants = call_uses_wants(true);
    struct leaks_view *self = xcalloc(1, sizeof(*self));

    wants.open_files = true;
    wants.working_directory = false;
    self->base = table_view_of(
        context, (struct view){wants, take_item, goes_on, print_leaks, .free = free_leaks});
    return &self->base.view;
}

static int request_leaks(const void *is_wanted, struct view_request *request,
                         UNUSED struct error *error)
{
    if (*(const bool *)is_wanted)
        *request = (struct view_request){"--leaks", .lines = LINES_REPLACED, .needs_memory = true,
                                         .needs_all_calls = true, .needs_opening_stacks = true};
    return 0;
}

static const struct option_spec rows[] = {
    {0, "leaks", NULL, "show the descriptors that were never closed, and who opened them",
     OPTION_FLAG, .offset = 0},
};

const struct view_type leaks_view_type = {OPTION_GROUP_OF(bool, "Totals", rows), request_leaks,
                                          open_leaks};
