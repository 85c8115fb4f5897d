/* perf events carry no uid. This follows each task's, and its cgroup, in time order. */

#include "base/alloc.h"
#include "model/model.h"
#include "proc/cgroups.h"
#include "proc/task.h"
#include "source/perf/reader_parts.h"

#define UID_UNCHANGED UINT32_MAX

/* An attachment of a task. */
struct task_context {
    bool is_set;
    uint32_t uid, asked_uid;
    uint64_t cgroup;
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
    struct perf_event_spec *enter =
        perf_event_list_add_tracepoint(&reader->events, "raw_syscalls:sys_enter", IGNORED_ERROR);
    struct perf_event_spec *exit =
        perf_event_list_add_tracepoint(&reader->events, "raw_syscalls:sys_exit", IGNORED_ERROR);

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
    /* These ids cannot collide with those of any source's shown events. */
    enter->origin.type_id = UINT32_MAX - 1;
    exit->origin.type_id = UINT32_MAX;
    reader->uid_enter = enter;
    reader->uid_exit = exit;
}

static void read_context(struct task_context *task, uint32_t tid)
{
    struct proc_status status;
    AUTO_FREE char *cgroup = proc_read_cgroup(tid);

    if (proc_read_status(tid, &status))
        task->uid = status.uid;
    if (cgroup)
        task->cgroup = cgroup_id(cgroup);
}

static struct task_context *context_of(const struct perf_reader *reader, struct task *task,
                                       bool read)
{
    struct task_context *context =
        attachment_get(&task->attachments, reader, sizeof(*context), NULL);

    if (context->is_set)
        return context;
    *context = (struct task_context){true, task->tid ? UID_UNKNOWN : 0, .asked_uid = UID_UNCHANGED};
    if (read && task->tid)
        read_context(context, task->tid);
    return context;
}

static void follow_task(const struct perf_reader *reader, struct model *model,
                        const struct record_task *change)
{
    struct task *task = model_task(model, &change->header);
    struct task *parent = tasks_find(&model_stream(model)->tasks, change->other_tid);

    if (change->change == TASK_FORKED && change->other_tid && parent) {
        *context_of(reader, task, false) = *context_of(reader, parent, true);
    } else if (change->change == TASK_FORKED || change->change == TASK_EXECUTED) {
        struct task_context *context = context_of(reader, task, change->change == TASK_EXECUTED);
        uint32_t followed = context->uid;

        read_context(context,
                     change->change == TASK_FORKED ? change->other_tid ?: task->tid : task->tid);
        if (reader->uid_enter && change->change == TASK_EXECUTED)
            context->uid = followed;
    }
}

/* Returns whether the record was one of reader_watch_uids()'s. */
static bool follow_uid(const struct perf_reader *reader, struct model *model,
                       const struct record_event *event)
{
    const struct perf_event_spec *enter = reader->uid_enter;

    if (!enter || event->type_id < enter->origin.type_id)
        return false;

    struct task_context *task = context_of(reader, model_task(model, &event->header), true);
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

static NOINLINE const struct record *add_context(struct perf_reader *reader, struct model *model,
                                                 const struct record *record)
{
    if (!reader->config->wants.context)
        return record;
    if (record->type == RECORD_EVENT && follow_uid(reader, model, RECORD_AS(event, record)))
        return NULL;
    if (record->type == RECORD_TASK && record->uid == UID_UNKNOWN)
        follow_task(reader, model, RECORD_AS(task, record));
    if (!record->tid || record->type == RECORD_MAPPING || record->type == RECORD_SESSION ||
        record->type == RECORD_TOTALS)
        return record;

    struct task_context *context = context_of(reader, model_task(model, record),
                                              record->uid == UID_UNKNOWN || !record->cgroup);

    context->cgroup = record->cgroup ?: context->cgroup;
    if (record->uid != UID_UNKNOWN) {
        context->uid = record->uid;
        return record;
    }

    struct record *copy = record_copy(&reader->refined, record);

    copy->uid = context->uid;
    copy->cgroup = context->cgroup;
    return copy;
}

const struct record *perf_reader_refine(struct source *source, struct model *model,
                                        const struct record *record)
{
    struct perf_reader *reader = CONTAINER_OF(source, struct perf_reader, source);
    struct record *latest = &reader->latest_caller;

    if ((record->type != RECORD_ENTER && record->type != RECORD_EXIT) ||
        record->uid == UID_UNKNOWN) {
        latest->tid = 0;
    } else if (record->tid == latest->tid && record->uid == latest->uid &&
               record->cgroup == latest->cgroup) {
        return record; /* It has nothing new to tell, and lacks nothing. */
    } else {
        *latest = *record;
    }
    return add_context(reader, model, record);
}
