/* perf events carry no uid. This follows each task's, and its cgroup, in time order. */
#include <stdlib.h>

#include "base/alloc.h"
#include "proc/cgroups.h"
#include "proc/task.h"
#include "source/perf/reader_parts.h"

#define UID_UNCHANGED UINT32_MAX

enum {
    MAX_TASKS = 1 << 18, /* ended ones too, which still make events for a while */
};

struct task_context {
    uint32_t uid, asked_uid;
    uint64_t cgroup;
};

struct context_stage {
    struct relay relay;
    const struct perf_reader *reader;
    struct map tasks;
    struct text copy;
};

/* i386's calls for uids of 16 bits are left out. */
static bool sets_uid(enum abi abi, int32_t number)
{
    const struct syscall *syscall = syscall_find(abi, number);

    return syscall_has_role(syscall, ROLE_SETS_UID) && syscall_arguments(syscall)->size == 4;
}

static char *make_uid_filter(void)
{
    const enum abi native = ABI_NATIVE;
    struct text filter = {0};

    for (int32_t number = 0; number < SYSCALL_NUMBERS; number++)
        if (sets_uid(native, number) || (native == ABI_X86_64 && sets_uid(ABI_I386, number)))
            text_printf(&filter, "%sid == %d", filter.length ? " || " : "", number);
    return text_take(&filter);
}

bool sample_changes_uid(const struct perf_event_spec *spec, const struct perf_sample *sample)
{
    enum abi abi = perf_sample_abi(&spec->origin, sample);
    const struct event_field *id = event_format_field(spec->origin.format, "id");

    return sets_uid(abi, (int32_t)event_field_number(id, sample->raw, sample->raw_size));
}

void reader_watch_uids(struct perf_reader *reader)
{
    size_t before = reader->events.count;
    struct error ignored;
    struct perf_event_spec *enter =
        perf_event_list_add_tracepoint(&reader->events, "raw_syscalls:sys_enter", &ignored);
    struct perf_event_spec *exit =
        perf_event_list_add_tracepoint(&reader->events, "raw_syscalls:sys_exit", &ignored);

    if (!enter || !exit) {
        perf_event_list_truncate(&reader->events, before);
        return;
    }
    enter->filter = make_uid_filter();
    exit->filter = xasprintf("(%s) && ret == 0", enter->filter);
    /* The kernel filters by the number alone. With any register comes the task's ABI. */
    enter->origin.attr.sample_type = exit->origin.attr.sample_type = PERF_SAMPLE_REGS_USER;
    enter->origin.attr.sample_regs_user = exit->origin.attr.sample_regs_user = 1;
    enter->is_sideband = exit->is_sideband = true;
    /* Apart from the ids of the events that are shown, whichever source they are from. */
    enter->origin.type_id = UINT32_MAX - 1;
    exit->origin.type_id = UINT32_MAX;
    reader->uid_enter = enter;
    reader->uid_exit = exit;
}

static void read_context(struct task_context *task, uint32_t tid)
{
    struct proc_status status;
    char *cgroup = proc_read_cgroup(tid);

    if (proc_read_status(tid, &status))
        task->uid = status.uid;
    if (cgroup)
        task->cgroup = cgroup_id(cgroup);
    free(cgroup);
}

static struct task_context *context_of(struct context_stage *stage, uint32_t tid, bool read)
{
    struct task_context *task = map_get(&stage->tasks, tid);

    if (task)
        return task;
    task = xmalloc(sizeof(*task));
    *task = (struct task_context){.uid = tid ? UID_UNKNOWN : 0, .asked_uid = UID_UNCHANGED};
    map_put(&stage->tasks, tid, task);
    if (read && tid)
        read_context(task, tid);
    return task;
}

static void follow_task(struct context_stage *stage, const struct record_task *news)
{
    uint32_t tid = news->header.tid;

    if (news->change == TASK_FORKED && news->other_tid) {
        struct task_context parent = *context_of(stage, news->other_tid, true);

        *context_of(stage, tid, false) = parent;
    } else if (news->change == TASK_FORKED || news->change == TASK_EXECUTED) {
        struct task_context *task = context_of(stage, tid, news->change == TASK_EXECUTED);
        uint32_t followed = task->uid;

        read_context(task, tid);
        if (stage->reader->uid_enter && news->change == TASK_EXECUTED)
            task->uid = followed;
    }
}

/* Returns whether the record was one of reader_watch_uids()'s. */
static bool follow_uid(struct context_stage *stage, const struct record_event *event)
{
    const struct perf_event_spec *enter = stage->reader->uid_enter;

    if (!enter || event->type_id < enter->origin.type_id)
        return false;

    struct task_context *task = context_of(stage, event->header.tid, true);
    const struct chunk *raw = record_find_chunk(&event->header, CHUNK_RAW);
    const struct event_field *arguments = event_format_field(enter->origin.format, "args");

    if (event->type_id != enter->origin.type_id) {
        task->uid = task->asked_uid == UID_UNCHANGED ? task->uid : task->asked_uid;
        task->asked_uid = UID_UNCHANGED;
    } else if (raw && arguments && arguments->offset + sizeof(uint32_t) <= raw->length) {
        memcpy(&task->asked_uid, (const char *)chunk_data(raw) + arguments->offset,
               sizeof(uint32_t));
    }
    return true;
}

static void accept_record(struct stage *base, const struct record *record)
{
    struct context_stage *stage = CONTAINER_OF(base, struct context_stage, relay.stage);
    struct stage *next = stage->relay.next;

    if (stage->tasks.count > MAX_TASKS)
        map_free(&stage->tasks, free);
    if (record->type == RECORD_EVENT && follow_uid(stage, RECORD_AS(event, record)))
        return;
    if (record->type == RECORD_TASK && record->uid == UID_UNKNOWN)
        follow_task(stage, RECORD_AS(task, record));
    if (!record->tid || record->type == RECORD_MAPPING || record->type == RECORD_SESSION) {
        next->accept(next, record);
        return;
    }

    struct task_context *task =
        context_of(stage, record->tid, record->uid == UID_UNKNOWN || !record->cgroup);

    task->cgroup = record->cgroup ?: task->cgroup;
    if (record->uid != UID_UNKNOWN) {
        task->uid = record->uid;
        next->accept(next, record);
        return;
    }
    stage->copy.length = 0;
    text_add_bytes(&stage->copy, record, record->size);
    record_in(&stage->copy)->uid = task->uid;
    record_in(&stage->copy)->cgroup = task->cgroup;
    next->accept(next, record_in(&stage->copy));
}

static void free_stage(struct stage *base)
{
    struct context_stage *stage = CONTAINER_OF(base, struct context_stage, relay.stage);

    map_free(&stage->tasks, free);
    text_free(&stage->copy);
    relay_free(base);
}

struct stage *perf_reader_after_ordering(struct source *source, struct stage *next)
{
    const struct perf_reader *reader = CONTAINER_OF(source, struct perf_reader, source);

    if (!reader->config->wants.context)
        return next;

    struct context_stage *stage = xcalloc(1, sizeof(*stage));

    stage->relay = (struct relay){{accept_record, relay_tick, relay_finish, free_stage}, next};
    stage->reader = reader;
    return &stage->relay.stage;
}
