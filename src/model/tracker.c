#include "model/tracker.h"

#include <stdlib.h>

#include "abi/table.h"
#include "base/alloc.h"
#include "model/tasks.h"
#include "record/chunks.h"

struct tracker {
    struct stage stage;
    struct sink *sink;
    struct stream stream;
    bool origin_is_set;
    uint64_t now; /* never goes back, even for a record that came too late to be put in order */
    struct tasks tasks;
    struct map event_types, cgroups;
};

static inline struct item make_item(struct tracker *tracker, enum item_kind kind,
                                    const struct record *record, const struct task *task)
{
    tracker->stream.task_count = tracker->tasks.alive;
    return (struct item){
        .kind = kind,
        .time = tracker->now,
        .record = record,
        .comm = task ? task->comm : record->comm,
        .cgroup = record->cgroup ? map_get(&tracker->cgroups, record->cgroup) : NULL,
        .stream = &tracker->stream,
    };
}

static inline void send(struct tracker *tracker, enum item_kind kind, const struct record *record,
                        const struct task *task)
{
    struct item item = make_item(tracker, kind, record, task);

    if (kind == ITEM_CALL_ENTERED || kind == ITEM_CALL_FINISHED)
        item.call = &task->call->call;
    tracker->sink->accept(tracker->sink, &item);
}

static void set_origin(struct tracker *tracker)
{
    if (UNLIKELY(!tracker->origin_is_set))
        tracker->stream.origin = tracker->now;
    tracker->origin_is_set = true;
}

static inline struct task *task_of(struct tracker *tracker, const struct record *record)
{
    struct task *task = tasks_get(&tracker->tasks, record->tid);

    if (record->comm[0])
        memcpy(task->comm, record->comm, COMM_SIZE);
    return task;
}

static struct call *open_call_of(const struct task *task)
{
    return task->call && task->call->is_open ? &task->call->call : NULL;
}

static inline void finish_call(struct tracker *tracker, struct task *task,
                               const struct record_exit *exit)
{
    struct call *call = open_call_of(task);

    if (!call)
        return;
    call->exit = exit;
    send(tracker, ITEM_CALL_FINISHED, exit ? &exit->header : &call->enter->header, task);
    task->call->is_open = false;
}

static NOINLINE void take_enter(struct tracker *tracker, const struct record_enter *enter)
{
    struct task *task = task_of(tracker, &enter->header);
    struct call *call = open_call_of(task);
    uint16_t flags = enter->header.flags;

    if (UNLIKELY(call != NULL)) {
        bool goes_on = flags & ENTER_UNSEEN && call->enter->header.flags & ENTER_FOUND &&
                       call->enter->number == enter->number;

        if (goes_on || flags & ENTER_FOUND)
            return;
        finish_call(tracker, task, NULL);
    }
    if (UNLIKELY(task->ended))
        tasks_revive(&tracker->tasks, task);
    if (UNLIKELY(!task->call))
        task->call = xcalloc(1, sizeof(*task->call));
    set_origin(tracker);
    task->just_executed = false;
    task->call->is_open = true;
    task->call->enter.length = 0;
    text_add_bytes(&task->call->enter, enter, enter->header.size);
    task->call->call = (struct call){
        .syscall = syscall_find(enter->abi, enter->number),
        .enter = RECORD_AS(enter, task->call->enter.data),
        .entry_time = tracker->now,
        .untimed = flags & ENTER_UNSEEN,
    };
    if (!(flags & (ENTER_HELD | ENTER_UNSEEN)))
        send(tracker, ITEM_CALL_ENTERED, &task->call->call.enter->header, task);
}

static NOINLINE void take_exit(struct tracker *tracker, const struct record_exit *exit)
{
    struct task *task = task_of(tracker, &exit->header);
    struct call *call = open_call_of(task);

    if (!call)
        return;

    const struct record *enter = &call->enter->header;
    bool is_its_exit = exit->entry_time == enter->time;

    if (UNLIKELY(enter->flags & ENTER_HELD)) {
        is_its_exit = exit->header.time == enter->time;
        if (is_its_exit && exit->entry_time <= enter->time)
            call->entry_time = MAX(exit->entry_time, tracker->stream.origin);
    } else if (UNLIKELY(enter->flags & ENTER_FOUND)) {
        is_its_exit = exit->number == call->enter->number;
    }
    finish_call(tracker, task, is_its_exit && !(exit->header.flags & EXIT_NO_RESULT) ? exit : NULL);
}

static void take_call_data(struct tracker *tracker, const struct record *record)
{
    struct task *task = task_of(tracker, record);
    struct call *call = open_call_of(task);

    if (!call || call->enter->header.size + record->size > RECORD_MAX_SIZE)
        return;
    FOR_EACH_CHUNK(chunk, record)
        record_add_chunk(&task->call->enter, *chunk, chunk_data(chunk));
    call->enter = RECORD_AS(enter, task->call->enter.data);
    call->late = call->announced;
}

/* A thread that calls execve takes over its leader's id. */
static void take_over(struct tracker *tracker, struct task *leader, uint32_t old_tid)
{
    struct task *thread = tasks_get(&tracker->tasks, old_tid);
    struct open_call *spare = leader->call;

    finish_call(tracker, leader, NULL);
    leader->call = thread->call;
    thread->call = spare;
    tasks_end(&tracker->tasks, thread);
}

/* Returns false for a change that another source has already reported. */
static bool apply_change(struct tracker *tracker, struct task *task, const struct record_task *news)
{
    bool is_new = true;

    if (news->change == TASK_FORKED) {
        const struct task *parent = map_get(&tracker->tasks.by_tid, news->other_tid);

        is_new = !task->forked || task->ended;
        if (is_new)
            tasks_revive(&tracker->tasks, task);
        if (is_new && parent && parent != task && !news->header.comm[0])
            memcpy(task->comm, parent->comm, COMM_SIZE);
        task->forked = true;
    } else if (news->change == TASK_EXECUTED) {
        is_new = !task->just_executed || news->other_tid != task->tid;
        if (task->ended)
            tasks_revive(&tracker->tasks, task);
        if (news->other_tid != task->tid)
            take_over(tracker, task, news->other_tid);
        task->just_executed = true;
    } else if (news->change == TASK_EXITED || news->change == TASK_GONE) {
        is_new = news->change == TASK_EXITED ? !task->exited : !task->ended;
        task->exited |= news->change == TASK_EXITED;
        finish_call(tracker, task, NULL);
    }
    return is_new;
}

static void take_task(struct tracker *tracker, const struct record_task *news)
{
    struct task *task = task_of(tracker, &news->header);

    if (!apply_change(tracker, task, news))
        return;
    if (news->change == TASK_EXITED && tracker->sink->wants.signals)
        set_origin(tracker);
    send(tracker, ITEM_TASK, &news->header, task);
    if (news->change == TASK_EXITED || news->change == TASK_GONE)
        tasks_end(&tracker->tasks, task);
}

static void free_event_type(void *memory)
{
    struct event_type *type = memory;

    free((void *)type->name);
    free((void *)type->definition);
    free(type);
}

static void take_event_type(struct tracker *tracker, const struct record_event_type *definition)
{
    if (map_get(&tracker->event_types, definition->id))
        return;

    struct event_type *type = xcalloc(1, sizeof(*type));

    type->id = definition->id;
    type->kind = definition->kind;
    type->name = record_copy_text(&definition->header, CHUNK_NAME);
    type->definition = xmemdup(definition, definition->header.size);
    map_put(&tracker->event_types, type->id, type);
}

static NOINLINE void take_event(struct tracker *tracker, enum item_kind kind,
                                const struct record *record, uint32_t type_id)
{
    struct item item = make_item(tracker, kind, record, task_of(tracker, record));

    item.event_type = map_get(&tracker->event_types, type_id);
    if (!item.event_type)
        return;
    set_origin(tracker);
    tracker->sink->accept(tracker->sink, &item);
}

static NOINLINE void take_rare_record(struct tracker *tracker, const struct record *record)
{
    switch (record->type) {
    case RECORD_SESSION:
        tracker->stream.session = *RECORD_AS(session, record);
        tracker->stream.origin = record->time;
        tracker->origin_is_set = record->flags & SESSION_HOLDS_ENTERS;
        return;
    case RECORD_CALL_DATA:
        return take_call_data(tracker, record);
    case RECORD_TASK:
        return take_task(tracker, RECORD_AS(task, record));
    case RECORD_EVENT_TYPE:
        return take_event_type(tracker, RECORD_AS(event_type, record));
    case RECORD_AUX:
        if (RECORD_AS(aux, record)->notice != AUX_DATA)
            take_event(tracker, ITEM_AUX, record, RECORD_AS(aux, record)->type_id);
        return;
    case RECORD_SIGNAL:
        set_origin(tracker);
        return send(tracker, ITEM_SIGNAL, record, task_of(tracker, record));
    case RECORD_TOTALS:
        /* They can come after their thread's end, so they must not bring it back. */
        return send(tracker, ITEM_TOTALS, record,
                    record->comm[0] ? NULL : map_get(&tracker->tasks.by_tid, record->tid));
    case RECORD_LOST:
        set_origin(tracker);
        return send(tracker, ITEM_LOST, record, NULL);
    case RECORD_CGROUP:
        if (!map_get(&tracker->cgroups, record->cgroup))
            map_put(&tracker->cgroups, record->cgroup, record_copy_text(record, CHUNK_NAME));
        return;
    default:
        return;
    }
}

static void accept_record(struct stage *stage, const struct record *record)
{
    struct tracker *tracker = CONTAINER_OF(stage, struct tracker, stage);

    tracker->now = MAX(tracker->now, record->time);
    if (record->type == RECORD_ENTER)
        take_enter(tracker, RECORD_AS(enter, record));
    else if (record->type == RECORD_EXIT)
        take_exit(tracker, RECORD_AS(exit, record));
    else if (record->type == RECORD_EVENT)
        take_event(tracker, ITEM_EVENT, record, RECORD_AS(event, record)->type_id);
    else
        take_rare_record(tracker, record);
}

static bool tick(struct stage *stage, uint64_t now)
{
    struct sink *sink = CONTAINER_OF(stage, struct tracker, stage)->sink;

    return sink->tick(sink, now);
}

static int by_entry(const void *a, const void *b)
{
    const struct task *first = *(struct task *const *)a;
    const struct task *second = *(struct task *const *)b;

    if (first->call->call.entry_time != second->call->call.entry_time)
        return first->call->call.entry_time < second->call->call.entry_time ? -1 : 1;
    return first->tid < second->tid ? -1 : 1;
}

static int finish(struct stage *stage, struct error *error)
{
    struct tracker *tracker = CONTAINER_OF(stage, struct tracker, stage);
    struct task **busy = NULL;
    size_t count = 0;
    struct task *task;

    FOR_EACH_MAP_VALUE(task, &tracker->tasks.by_tid)
        if (open_call_of(task))
            *ARRAY_PUSH(busy, count) = task;
    if (count)
        qsort(busy, count, sizeof(*busy), by_entry);
    for (size_t i = 0; i < count; i++) {
        busy[i]->call->call.detached = true;
        finish_call(tracker, busy[i], NULL);
    }
    free(busy);
    return tracker->sink->finish(tracker->sink, &tracker->stream, error);
}

static void free_tracker(struct stage *stage)
{
    struct tracker *tracker = CONTAINER_OF(stage, struct tracker, stage);

    tracker->sink->free(tracker->sink);
    tasks_free(&tracker->tasks);
    map_free(&tracker->event_types, free_event_type);
    map_free(&tracker->cgroups, free);
    free(tracker);
}

struct stage *tracker_new(struct sink *sink)
{
    struct tracker *tracker = xcalloc(1, sizeof(*tracker));

    tracker->stage = (struct stage){accept_record, tick, finish, free_tracker};
    tracker->sink = sink;
    return &tracker->stage;
}
