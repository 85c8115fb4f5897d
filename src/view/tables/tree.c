/* --tree: the processes, under those that forked them. */
#include <inttypes.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "format/json.h"
#include "format/words.h"
#include "view/histogram.h"
#include "view/labels.h"
#include "view/sheet.h"
#include "view/streams.h"

enum {
    MAX_PROGRAMS = 8, /* of one process */
    MAX_INDENT = 32,
    CHAIN_SHOWN = 12,
};

struct tree_node {
    struct tree_node *parent, *first_child, *sibling;
    size_t children, depth;
    const struct stream *stream;
    uint32_t pid, parent_pid;
    char comm[COMM_SIZE];
    struct chunk **programs; /* each a CHUNK_COMMAND_LINE; before an exec, its parent's */
    size_t program_count;
    uint64_t start, end, cpu; /* `start` is 0 if it was there before, and `end` while it runs */
    int status;
    bool has_executed, has_status, has_cpu;
    bool is_shown, is_on_chain;
    bool is_forgotten; /* by the model, so that nothing more can be said of it */
};

struct tree_view {
    struct table_view base;
    struct tree_node **nodes; /* a parent comes before its children */
    size_t count, bytes, prune_count, prune_bytes;
    uint64_t first_start; /* where the kernel counts the calls, the origin is set only later */
    uint64_t now, merged, merged_time, merged_cpu;
    bool ends_early;
};

static struct tree_view *tree_of(struct view *view)
{
    return CONTAINER_OF(view, struct tree_view, base.view);
}

static uint64_t start_of(const struct tree_node *node)
{
    return node->start ?: node->stream->session.header.time;
}

static uint64_t time_until(const struct tree_node *node, uint64_t end)
{
    end = node->end ? MIN(node->end, end) : end;
    return end - MIN(start_of(node), end);
}

static void drop_program(struct tree_view *self, struct tree_node *node, size_t index)
{
    self->bytes -= node->programs[index]->length;
    free(node->programs[index]);
    memmove(node->programs + index, node->programs + index + 1,
            (--node->program_count - index) * sizeof(struct chunk *));
}

static void add_program(struct tree_view *self, struct tree_node *node, const struct chunk *line)
{
    const struct chunk *latest =
        node->program_count ? node->programs[node->program_count - 1] : NULL;

    if (!line || (latest && latest->length == line->length &&
                  memcmp(chunk_data(latest), chunk_data(line), line->length) == 0))
        return;
    if (node->program_count == MAX_PROGRAMS)
        drop_program(self, node, 1);
    *ARRAY_PUSH(node->programs, node->program_count) = xmemdup(line, sizeof(*line) + line->length);
    self->bytes += line->length;
}

static void free_node(struct tree_view *self, struct tree_node *node)
{
    while (node->program_count)
        drop_program(self, node, 0);
    free(node->programs);
    free(node);
}

static bool can_go(const struct tree_node *node)
{
    return node->is_forgotten && !node->children;
}

static int by_value(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* Merges the shorter-lived half of those that have ended. Children go first, so a parent can too.
 */
static COLD void prune(struct tree_view *self)
{
    AUTO_FREE uint64_t *lifetimes = xcalloc(self->count + 1, sizeof(*lifetimes));
    size_t count = 0, kept = 0;

    for (size_t i = 0; i < self->count; i++)
        if (self->nodes[i]->is_forgotten && self->nodes[i]->is_shown)
            lifetimes[count++] = time_until(self->nodes[i], self->now);
    qsort(lifetimes, count, sizeof(*lifetimes), by_value);

    uint64_t median = count > self->count / 2 ? lifetimes[count / 2] : 0;

    for (size_t i = self->count; i-- > 0;) {
        struct tree_node *node = self->nodes[i];

        if (!can_go(node) || (node->is_shown && time_until(node, self->now) > median))
            continue;
        self->merged += node->is_shown;
        self->merged_time += node->is_shown ? time_until(node, self->now) : 0;
        self->merged_cpu += node->is_shown ? node->cpu : 0;
        if (node->parent)
            node->parent->children--;
        free_node(self, node);
        self->nodes[i] = NULL;
    }
    for (size_t i = 0; i < self->count; i++)
        if (self->nodes[i])
            self->nodes[kept++] = self->nodes[i];
    self->count = kept;
    self->prune_count = MAX((size_t)MAX_TABLE_ROWS, kept + MAX_TABLE_ROWS / 4);
    self->prune_bytes = MAX((size_t)MAX_TABLE_BYTES, self->bytes + MAX_TABLE_BYTES / 4);
}

static void forget(void *slot)
{
    if (*(struct tree_node **)slot)
        (*(struct tree_node **)slot)->is_forgotten = true;
}

static struct tree_node **slot_of(struct tree_view *self, struct process *process)
{
    return attachment_get(&process->attachments, self, sizeof(struct tree_node *), forget);
}

/* A process that was there before gets its node only when it or a descendant is heard of. */
static struct tree_node *node_of(struct tree_view *self, const struct stream *stream,
                                 struct process *process, unsigned depth)
{
    struct tree_node **slot = slot_of(self, process);

    if (*slot)
        return *slot;

    struct process *parent = map_get(&stream->tasks.processes, process->parent);
    struct tree_node *above = parent && parent->pid && parent != process && depth < MAX_INDENT
                                  ? node_of(self, stream, parent, depth + 1)
                                  : NULL;

    if (*slot)
        return *slot;
    *slot = *ARRAY_PUSH(self->nodes, self->count) = xcalloc(1, sizeof(**slot));
    **slot = (struct tree_node){above,
                                .stream = stream,
                                .pid = process->pid,
                                .parent_pid = process->parent,
                                .start = process->forked_at,
                                .has_executed = process->forked_at && process->has_executed};
    if (above)
        above->children++;
    if (process->leader)
        memcpy((*slot)->comm, process->leader->comm, COMM_SIZE);
    add_program(self, *slot, process->command_line);
    return *slot;
}

static void show(struct tree_node *node)
{
    for (; node && !node->is_shown; node = node->parent)
        node->is_shown = true;
}

static void follow_change(struct tree_view *self, struct tree_node *node, const struct item *item)
{
    const struct record_task *change = RECORD_AS(task, item->record);
    struct process *process = item->task->process;
    const struct chunk *cpu = record_find_chunk(item->record, CHUNK_CPU_TIME);
    bool is_leader = item->record->tid == process->pid;

    if (is_leader && *item->comm)
        memcpy(node->comm, item->comm, COMM_SIZE);
    if (change->change == TASK_FORKED && is_leader)
        node->start = item->time;
    if (change->change == TASK_EXECUTED) {
        bool is_command = process->pid == item->stream->session.header.pid;

        /* What it had from its parent, or from weft, was not its own. */
        while (!node->has_executed && (node->start || is_command) && node->program_count)
            drop_program(self, node, 0);
        if (is_command && !node->start)
            node->start = item->task->syscall ? item->task->syscall->entry_time : item->time;
        add_program(self, node, process->command_line);
        node->has_executed = true;
        node->end = 0;
    }
    self->first_start = self->first_start ?: node->start;
    if (!item_ends_task(item) || item->record->flags & TASK_DETACHED)
        return;
    node->cpu += cpu ? cpu->address : 0;
    node->has_cpu |= cpu != NULL;
    if (process->threads <= !item->task->ended)
        node->end = item->time;
    /* The leader has the status, unless the process was ended after it had gone. */
    if (change->change == TASK_EXITED && (is_leader || (node->end && change->status))) {
        node->status = change->status;
        node->has_status = true;
    }
    if (item_shows_exit(item))
        show(node);
}

static void take_item(struct view *view, const struct item *item)
{
    struct tree_view *self = tree_of(view);
    struct process *process = item->task ? item->task->process : NULL;

    if (item->kind != ITEM_CONTEXT || !self->ends_early)
        self->now = MAX(self->now, item->time);
    table_view_note_loss(&self->base, item);
    if (self->count >= self->prune_count || self->bytes >= self->prune_bytes)
        prune(self);
    if (item->kind == ITEM_TOTALS)
        process = map_get(&item->stream->tasks.processes, item->record->pid);
    else if (item->kind == ITEM_CONTEXT)
        process = item_retells_exec(item);
    if (!process || !process->pid || (item->kind == ITEM_TASK && !item->record->time))
        return;

    struct tree_node *node = node_of(self, item->stream, process, 0);

    if (item->kind == ITEM_TASK) {
        follow_change(self, node, item);
    } else if (item->kind != ITEM_CONTEXT) {
        show(node);
    } else {
        add_program(self, node, process->command_line);
    }
}

static bool note_time(struct view *view, uint64_t now)
{
    if (!tree_of(view)->ends_early)
        tree_of(view)->now = MAX(tree_of(view)->now, now);
    return true;
}

/* Returns the first of the roots. */
static struct tree_node *link_nodes(struct tree_view *self)
{
    struct tree_node *roots = NULL;

    for (size_t i = self->count; i-- > 0;) {
        struct tree_node *node = self->nodes[i];
        struct tree_node **first = node->parent ? &node->parent->first_child : &roots;

        if (!node->is_shown)
            continue;
        node->sibling = *first;
        *first = node;
    }
    return roots;
}

/* From the top, each step goes to the child that lived longest while its parent did. */
static void add_chain(struct sheet *sheet, const struct tree_view *self, struct tree_node *first)
{
    SCOPED(text_free) struct text chain = {0};
    size_t length = 0;

    for (uint64_t end = self->now; first; length++) {
        struct tree_node *longest = first;

        for (struct tree_node *node = first; node; node = node->sibling)
            if (time_until(node, end) > time_until(longest, end))
                longest = node;
        longest->is_on_chain = true;
        if (length < CHAIN_SHOWN) {
            text_add(&chain, length ? " > " : "");
            escape_plain(&chain, longest->comm, strlen(longest->comm));
            text_printf(&chain, "/%d ", (int32_t)longest->pid);
            format_duration(&chain, (double)time_until(longest, self->now));
        }
        end = longest->end ?: end;
        first = longest->first_child;
    }
    if (length && !sheet->json)
        sheet_note(sheet, "Longest chain (*): %s%s", text_string(&chain),
                   length > CHAIN_SHOWN ? " > ..." : "");
}

/* As a shell takes it, where it has nothing that a terminal would act on. */
static void add_word(struct text *text, const void *word, size_t length)
{
    const uint8_t *bytes = word;
    bool is_plain = length > 0;

    for (size_t i = 0; i < length; i++)
        is_plain &= bytes[i] > ' ' && bytes[i] < 0x7f && !strchr("\"'\\$`|&;<>()*?#", bytes[i]);
    if (is_plain)
        text_add_bytes(text, word, length);
    else
        escape_quoted(text, word, length);
}

static void add_command_line(struct text *text, const struct chunk *line)
{
    const char *words = chunk_data(line);

    for (size_t at = 0, length; at < line->length; at += length + 1) {
        length = strnlen(words + at, line->length - at);
        text_add(text, at ? " " : "");
        add_word(text, words + at, length);
    }
    text_add(text, line->status == CHUNK_CUT ? "..." : "");
}

static void add_command_json(struct text *text, const struct tree_node *node)
{
    if (node->parent_pid)
        text_printf(text, ",\"parent\":%d", (int32_t)node->parent_pid);
    text_printf(text, ",\"depth\":%zu,\"comm\":", node->depth);
    json_add_string(text, node->comm);
    if (stream_is_among_hosts(node->stream)) {
        json_add_key(text, "host");
        json_add_string(text, node->stream->session.host);
    }
    for (size_t i = 0; i < node->program_count; i++) {
        bool is_last = i + 1 == node->program_count;

        text_add(text, is_last ? (i ? "],\"argv\":" : ",\"argv\":")
                       : i     ? ","
                               : ",\"earlier_argv\":[");
        json_add_command_line(text, node->programs[i]);
        text_add(text, is_last && node->programs[i]->status ? ",\"argv_truncated\":true" : "");
    }
    text_add(text, node->start && !node->has_executed ? ",\"only_forked\":true" : "");
    text_add(text, node->is_on_chain ? ",\"longest_chain\":true" : "");
}

static void add_command(struct text *text, const struct tree_node *node)
{
    text_add_repeated(text, ' ', 2 * MIN(node->depth, (size_t)MAX_INDENT));
    format_place(text, node->stream, NULL, false);
    if (node->start && !node->has_executed)
        text_add(text, "(fork) ");
    if (!node->program_count)
        escape_plain(text, node->comm, strlen(node->comm));
    for (size_t i = 0; i < node->program_count; i++) {
        text_add(text, i ? " => " : "");
        add_command_line(text, node->programs[i]);
    }
}

static void add_status(struct text *text, const struct tree_node *node, bool json)
{
    if (!node->end) {
        text_add(text, json ? ",\"running\":true" : "running");
    } else if (!node->has_status) {
        text_add(text, json ? "" : "?");
    } else if (WIFSIGNALED(node->status)) {
        text_add(text, json ? ",\"signal\":\"" : "");
        format_signal(text, WTERMSIG(node->status));
        text_add(text, !json ? "" : WCOREDUMP(node->status) ? "\",\"core_dumped\":true" : "\"");
    } else {
        text_printf(text, json ? ",\"status\":%d" : "%d", WEXITSTATUS(node->status));
    }
}

static void add_node(struct sheet *sheet, const struct tree_view *self,
                     const struct tree_node *node)
{
    uint64_t origin = MIN(node->stream->origin, self->first_start ?: UINT64_MAX);

    if (node->start)
        sheet_add_time(sheet, node->start - MIN(origin, node->start));
    else
        sheet_add_blank(sheet);
    sheet_add_time(sheet, time_until(node, self->now));
    if (node->end && node->has_cpu)
        sheet_add_time(sheet, node->cpu);
    else
        sheet_add_blank(sheet);
    add_status(sheet_cell(sheet), node, sheet->json);
    sheet_add_count(sheet, node->pid);
    text_add(sheet_cell(sheet), node->is_on_chain && !sheet->json ? "*" : "");
    (sheet->json ? add_command_json : add_command)(sheet_cell(sheet), node);
    sheet_end_row(sheet);
}

static void add_merged_row(struct sheet *sheet, const struct tree_view *self)
{
    sheet_add_blank(sheet);
    sheet_add_time(sheet, self->merged_time);
    sheet_add_time(sheet, self->merged_cpu);
    sheet_add_blank(sheet);
    sheet_add_blank(sheet);
    sheet_cell(sheet);
    text_printf(sheet_cell(sheet),
                sheet->json ? ",\"merged\":%" PRIu64 : "(%" PRIu64 " short-lived processes)",
                self->merged);
    sheet_end_row(sheet);
}

static int print_tree(struct view *view, const struct stream *stream, struct error *error UNUSED)
{
    static const struct sheet_column columns[] = {
        {"START", "ts", .width = 8},       {"LIFETIME", "dur", .width = 9},
        {"CPU", "cpu_time", .width = 8},   {"STATUS", .width = 7},
        {"PID", "pid", .width = 7},        {"", .width = 1},
        {"COMMAND", .kind = CELL_WRAPPED},
    };
    struct tree_view *self = tree_of(view);
    struct sheet sheet = sheet_open(&self->base, stream);
    struct tree_node *node = link_nodes(self);

    sheet.keeps_all_rows = true; /* A tree cannot lose its last rows. */
    add_chain(&sheet, self, node);
    sheet_add_table(&sheet, "process", NULL, columns, ARRAY_SIZE(columns));
    sheet_keep_table(&sheet);
    while (node) {
        node->depth = node->parent ? node->parent->depth + 1 : 0;
        add_node(&sheet, self, node);

        struct tree_node *next = node->first_child;

        for (; !next && node; node = node->parent)
            next = node->sibling;
        node = next;
    }
    if (self->merged)
        add_merged_row(&sheet, self);
    sheet_close(&sheet);
    return 0;
}

static void free_tree(struct view *view)
{
    AUTO_FREE struct tree_view *self = tree_of(view);

    for (size_t i = 0; i < self->count; i++)
        free_node(self, self->nodes[i]);
    free(self->nodes);
}

static struct view *open_tree(UNUSED const void *settings, const struct view_context *context,
                              UNUSED struct error *error)
{
    const struct capture_wants wants = {.processes = true, .signals = true, .totals_suffice = true};
    struct tree_view *self = xcalloc(1, sizeof(*self));

    self->base = table_view_of(context, (struct view){wants, take_item, note_time, print_tree,
                                                      free_tree, .takes_context = true});
    self->ends_early = context->ends_early;
    return &self->base.view;
}

static int request_tree(const void *is_wanted, struct view_request *request,
                        UNUSED struct error *error)
{
    if (*(const bool *)is_wanted)
        *request = (struct view_request){"--tree", .lines = LINES_REPLACED};
    return 0;
}

static const struct option_spec rows[] = {
    {0, "tree", NULL, "show the processes, with command lines, times and statuses", OPTION_FLAG,
     .offset = 0},
};

const struct view_type tree_view_type = {OPTION_GROUP_OF(bool, "Totals", rows), request_tree,
                                         open_tree};
