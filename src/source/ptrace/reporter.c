#include "source/ptrace/reporter.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "abi/fatal_signal.h"
#include "base/alloc.h"
#include "base/file.h"
#include "proc/cgroups.h"
#include "proc/task.h"
#include "record/chunks.h"
#include "source/ptrace/inspect.h"
#include "source/ptrace/python.h"
#include "source/seed.h"

/* Another process can move a task to a cgroup at any time, and a seccomp filter hides renames. */
#define IDENTITY_LIFETIME (20 * NS_PER_MS)

void reporter_init(struct reporter *reporter, const struct source_config *config,
                   struct record_queue *queue)
{
    struct capture_wants wants = config->wants;

    *reporter = (struct reporter){.config = config, .queue = queue, .has_proc = proc_is_ours()};
    if (!reporter->has_proc) {
        notice(
            "/proc is not mounted for this PID namespace, so tasks and descriptors get no names");
        wants.descriptors = wants.working_directory = false;
    }
    copier_init(&reporter->copier, &wants);
}

void reporter_destroy(struct reporter *reporter)
{
    copier_destroy(&reporter->copier);
    text_free(&reporter->record);
    if (reporter->comm_tid)
        close(reporter->comm_fd);
    map_free(&reporter->cgroup_ids, free);
}

void *reporter_begin(struct reporter *reporter, const struct tracee *tracee, enum record_type type)
{
    struct record *record = record_begin(&reporter->record, type);

    record->time = reporter->now;
    record->pid = tracee->process->pid;
    record->tid = tracee->tid;
    record->uid = tracee->uid;
    record->cgroup = tracee->cgroup;
    memcpy(record->comm, tracee->comm, COMM_SIZE);
    return record;
}

void reporter_send(struct reporter *reporter)
{
    if (UNLIKELY(reporter->config->wants.inspects) && reporter->has_proc)
        inspect_task(&reporter->record, reporter->config->wants.inspects);
    queue_add(reporter->queue, record_in(&reporter->record));
}

static void identify_cgroup(struct reporter *reporter, struct tracee *tracee)
{
    AUTO_FREE char *path = proc_read_cgroup(tracee->tid);

    if (!path)
        return;

    uint64_t key = hash_bytes(path, strlen(path), 0);
    const uint64_t *known = map_get(&reporter->cgroup_ids, key);

    tracee->cgroup = known ? *known : cgroup_id(path);
    if (!known)
        map_put(&reporter->cgroup_ids, key, xmemdup(&tracee->cgroup, sizeof(tracee->cgroup)));
    if (!known && tracee->cgroup) {
        reporter_begin(reporter, tracee, RECORD_CGROUP);
        record_add_text(&reporter->record, CHUNK_NAME, path);
        reporter_send(reporter);
    }
}

/* Opening the file costs more than a stop does. Reading it fails once its task has gone. */
static void read_comm(struct reporter *reporter, struct tracee *tracee)
{
    char comm[COMM_SIZE] = {0};
    ssize_t length =
        reporter->comm_tid == tracee->tid ? pread(reporter->comm_fd, comm, COMM_SIZE, 0) : 0;

    if (length <= 0) {
        if (reporter->comm_tid)
            close(reporter->comm_fd);
        reporter->comm_fd = open(SHORT_PATH("/proc/%u/comm", tracee->tid), O_RDONLY | O_CLOEXEC);
        reporter->comm_tid = reporter->comm_fd < 0 ? 0 : tracee->tid;
        length = pread(reporter->comm_fd, comm, COMM_SIZE, 0);
    }
    if (length > 0) {
        comm[length - 1] = '\0';
        memcpy(tracee->comm, comm, COMM_SIZE);
    }
}

void reporter_identify(struct reporter *reporter, struct tracee *tracee)
{
    /* Beside another backend, a stale name would replace the one that it has reported. */
    uint64_t lifetime = reporter->config->is_beside_backend ? 1 : IDENTITY_LIFETIME;
    bool is_fresh = tracee->identified_at > reporter->identities_changed_at &&
                    reporter->now - tracee->identified_at < lifetime;
    char old_comm[COMM_SIZE];
    struct proc_status status;

    if (is_fresh || !reporter->has_proc)
        return;
    tracee->identified_at = reporter->now;
    memcpy(old_comm, tracee->comm, COMM_SIZE);
    read_comm(reporter, tracee);
    if (reporter->config->wants.context && proc_read_status(tracee->tid, &status)) {
        tracee->uid = status.uid;
        identify_cgroup(reporter, tracee);
    }
    if (old_comm[0] && !reporter->config->is_beside_backend &&
        strcmp(old_comm, tracee->comm) != 0) {
        struct record_task *task = reporter_begin(reporter, tracee, RECORD_TASK);

        task->change = TASK_RENAMED;
        reporter_send(reporter);
    }
}

struct mapping_filter {
    struct record_sink sink;
    struct record_queue *queue;
    struct map before;
    struct traced_process *process;
};

static void pass_new_mapping(struct record_sink *sink, const struct record *record)
{
    struct mapping_filter *filter = CONTAINER_OF(sink, struct mapping_filter, sink);
    size_t size = record->size - sizeof(*record);
    uint64_t key = hash_bytes(record + 1, size, 0);

    if (!map_get(&filter->before, key))
        queue_add(filter->queue, record);
    map_put(&filter->process->sent_mappings, key, filter->queue);
    filter->process->maps_python |= mentions_python((const char *)(record + 1), size);
}

void reporter_update_mappings(struct reporter *reporter, struct tracee *tracee)
{
    struct traced_process *process = tracee->process;

    if (!reporter->config->mappings || !reporter->has_proc || process->mappings_are_current)
        return;

    struct mapping_filter filter = {
        {.accept = pass_new_mapping}, reporter->queue, process->sent_mappings, process};

    process->maps_python = false;
    process->sent_mappings = (struct map){0};
    proc_seed_mappings(reporter_begin(reporter, tracee, RECORD_MAPPING), SEED_CODE, &filter.sink);
    map_free(&filter.before, NULL);
    /* Under a seccomp filter, mmap may pass without a stop. */
    process->mappings_are_current = !reporter->config->seccomp;
}

/* The kernel delivers an ignored signal only to a task that is traced. */
static bool is_ignored(const struct reporter *reporter, const struct tracee *tracee, int signal)
{
    uint64_t bit = UINT64_C(1) << (signal - 1);
    struct proc_status status;

    if (!reporter->has_proc || !proc_read_status(tracee->tid, &status))
        return false;
    if (signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH)
        return !(status.caught_signals & bit);
    return status.ignored_signals & bit;
}

static bool is_fatal(const struct reporter *reporter, const struct tracee *tracee, int signal)
{
    struct proc_status status;

    return is_fatal_by_default(signal) && reporter->has_proc &&
           proc_read_status(tracee->tid, &status) &&
           !((status.caught_signals | status.ignored_signals) >> (signal - 1) & 1);
}

void report_signal(struct reporter *reporter, struct tracee *tracee, int signal, uint16_t flags)
{
    const struct capture_wants *wants = &reporter->config->wants;
    struct stack_request stack = {CALL_GRAPH_DWARF, reporter->config->selection->signal_depth, 0};
    struct __ptrace_syscall_info info;

    if (!reporter_shows(reporter, tracee) || !wants->signals ||
        (!flags && !wants->ignored_signals && is_ignored(reporter, tracee, signal)))
        return;
    reporter_identify(reporter, tracee);
    reporter_update_mappings(reporter, tracee);

    struct record_signal *record = reporter_begin(reporter, tracee, RECORD_SIGNAL);

    record->header.flags = flags;
    record->signal = signal;
    record->abi = ABI_NATIVE;
    if (!flags && ptrace(PTRACE_GETSIGINFO, tracee->tid, 0, record->info) < 0)
        return;
    if (wants->ip && ptrace(PTRACE_GET_SYSCALL_INFO, tracee->tid, sizeof(info), &info) > 0)
        record_add_chunk(&reporter->record,
                         (struct chunk){.kind = CHUNK_IP, .address = info.instruction_pointer},
                         NULL);
    if (stack.depth &&
        (!reporter->config->selection->only_fatal_signals || is_fatal(reporter, tracee, signal))) {
        copier_begin(&reporter->copier, &reporter->record, PHASE_ENTRY);
        reporter->copier.seeks_python = tracee->process->maps_python;
        reporter->copier.go_thread = &tracee->go_thread;
        copier_add_stack(&reporter->copier, &stack);
    }
    reporter_send(reporter);
}

void report_task(struct reporter *reporter, struct tracee *tracee, struct record_task change)
{
    if (!reporter_shows(reporter, tracee) || reporter->config->is_beside_backend)
        return;
    /* The id of a reaped task may already belong to another. */
    if (change.change != TASK_EXITED)
        reporter_identify(reporter, tracee);

    struct record_task *record = reporter_begin(reporter, tracee, RECORD_TASK);

    record->header.flags = change.header.flags;
    change.header = record->header;
    *record = change;
    if (change.change != TASK_EXITED && reporter->has_proc)
        proc_add_identity(&reporter->record, seed_identity_parts(&reporter->config->wants));
    if (tracee->cpu_time)
        record_add_chunk(&reporter->record,
                         (struct chunk){.kind = CHUNK_CPU_TIME, .address = tracee->cpu_time}, NULL);
    reporter_send(reporter);
}
