/* How each thread is scheduled, from the latest SCHEDULING_EVENT of each. */
#include <inttypes.h>

#include "base/alloc.h"
#include "format/json.h"
#include "view/sheet.h"
#include "view/summary.h"

/* The kernel's own scale has the real-time priorities below 100, and nice 0 at 120. */
enum {
    HIGHEST_REAL_TIME = 99,
    PRIORITY_OF_NICE_0 = 120,
};

struct scheduled_thread {
    uint32_t pid, tid;
    struct task_name name;
    char *policy, *cpus;
    int64_t priority;
    uint64_t migrations, worst_wait;
};

struct scheduling_view {
    struct table_view base;
    struct event_decoder *events;
    struct map threads;
};

static struct scheduling_view *scheduling_of(struct view *view)
{
    return CONTAINER_OF(view, struct scheduling_view, base.view);
}

static void take_field(struct scheduled_thread *thread, const struct value *field)
{
    if (strcmp(field->name, "policy") == 0) {
        free(thread->policy);
        thread->policy = field->kind == VALUE_CONSTANTS && field->count
                             ? xstrdup(field->constants[0]->name)
                             : xasprintf("%" PRIu64, field->raw);
    } else if (strcmp(field->name, "cpus") == 0 && field->kind == VALUE_STRING) {
        free(thread->cpus);
        thread->cpus = xstrndup((const char *)field->bytes, field->count);
    } else if (strcmp(field->name, "prio") == 0) {
        thread->priority = (int32_t)field->raw;
    } else if (strcmp(field->name, "migrations") == 0) {
        thread->migrations = field->raw;
    } else if (strcmp(field->name, "worst_wait") == 0) {
        thread->worst_wait = field->raw;
    }
}

static void accept_item(struct view *view, const struct item *item)
{
    struct scheduling_view *self = scheduling_of(view);
    bool tells = item->event_type && !item->operation &&
                 strcmp(item->event_type->name, SCHEDULING_EVENT) == 0;
    uint64_t key = ((uint64_t)item->record->pid << 32 | item->record->tid) ^
                   (uint64_t)item->stream->index << 56;
    struct scheduled_thread *thread =
        tells || item_settles_name(item) ? map_get(&self->threads, key) : NULL;

    if (!thread && tells && item->record->tid) {
        map_put(&self->threads, key, thread = xcalloc(1, sizeof(*thread)));
        thread->pid = item->record->pid;
        thread->tid = item->record->tid;
    }
    if (!thread)
        return;
    task_name_follow(&thread->name, item);
    if (tells)
        FOR_EACH_VALUE(field, decode_event(self->events, item)->fields)
            take_field(thread, field);
}

/* As chrt and nice show them. A deadline thread has neither. */
static void add_priority(struct sheet *sheet, int64_t priority)
{
    bool is_real_time = priority <= HIGHEST_REAL_TIME;
    int64_t shown = is_real_time ? HIGHEST_REAL_TIME - priority : priority - PRIORITY_OF_NICE_0;
    struct text *cell = sheet_cell(sheet);

    if (priority < 0)
        return text_add(cell, sheet->json ? "" : "-");
    if (sheet->json)
        json_add_key(cell, is_real_time ? "priority" : "nice");
    else
        text_add(cell, is_real_time ? "rt " : "nice ");
    text_add_signed(cell, shown);
}

static int worst_wait_first(const void *left, const void *right)
{
    const struct scheduled_thread *a = *(struct scheduled_thread *const *)left;
    const struct scheduled_thread *b = *(struct scheduled_thread *const *)right;

    if (a->worst_wait != b->worst_wait)
        return a->worst_wait < b->worst_wait ? 1 : -1;
    return a->tid < b->tid ? -1 : a->tid > b->tid;
}

static void add_string(struct sheet *sheet, const char *string)
{
    sheet_add_bytes(sheet, string ?: "", strlen(string ?: ""));
}

static int print_threads(struct view *view, const struct stream *stream, UNUSED struct error *error)
{
    static const struct sheet_column columns[] = {
        {NULL, "pid", .kind = CELL_NUMBER},        {"TID", "tid", .width = 9},
        {"THREAD", "comm", .kind = CELL_TEXT},     {"POLICY", "policy", .kind = CELL_TEXT},
        {"PRIORITY", .kind = CELL_TEXT},           {"AFFINITY", "affinity", .kind = CELL_TEXT},
        {"MIGRATIONS", "migrations", .width = 10}, {"WORST WAIT", "worst_wait", .width = 10},
    };
    struct scheduling_view *self = scheduling_of(view);
    AUTO_FREE struct scheduled_thread **threads =
        (void *)map_sorted(&self->threads, worst_wait_first);
    struct sheet sheet = sheet_open(&self->base, stream);

    sheet_add_table(&sheet, "scheduling", NULL, columns, ARRAY_SIZE(columns));
    for (size_t i = 0; i < self->threads.count; i++) {
        sheet_add_count(&sheet, threads[i]->pid);
        sheet_add_count(&sheet, threads[i]->tid);
        add_string(&sheet, threads[i]->name.comm);
        add_string(&sheet, threads[i]->policy);
        add_priority(&sheet, threads[i]->priority);
        add_string(&sheet, threads[i]->cpus);
        sheet_add_count(&sheet, threads[i]->migrations);
        sheet_add_time(&sheet, threads[i]->worst_wait);
        sheet_end_row(&sheet);
    }
    sheet_close(&sheet);
    return 0;
}

static void free_thread(void *memory)
{
    AUTO_FREE struct scheduled_thread *thread = memory;

    free(thread->policy);
    free(thread->cpus);
}

static void free_view(struct view *view)
{
    map_free(&scheduling_of(view)->threads, free_thread);
    free(scheduling_of(view));
}

struct view *scheduling_view_new(const struct view_context *context)
{
    struct scheduling_view *self = xcalloc(1, sizeof(*self));

    self->base = table_view_of(
        context, (struct view){.accept = accept_item, .finish = print_threads, .free = free_view});
    self->base.has_header = true;
    self->events = decoders_for_events(context->decoders);
    return &self->base.view;
}
