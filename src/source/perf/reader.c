#include "source/perf/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "proc/task.h"
#include "source/perf/reader_parts.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU
#define CPU_CHECK_INTERVAL (100 * NS_PER_MS)

struct perf_backlog {
    struct record_sink sink;
    struct text records;
};

bool is_first_pid_namespace(void)
{
    struct stat status;

    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == FIRST_PID_NAMESPACE;
}

static void keep_record(struct record_sink *sink, const struct record *record)
{
    text_add_bytes(&CONTAINER_OF(sink, struct perf_backlog, sink)->records, record, record->size);
}

struct record_sink *perf_reader_backlog(struct perf_reader *reader)
{
    return &reader->backlog->sink;
}

static void send_backlog(struct perf_backlog *backlog, struct record_sink *out)
{
    for (size_t place = 0; place < backlog->records.length;) {
        const struct record *record = (const void *)(backlog->records.data + place);

        out->accept(out, record);
        place += record->size;
    }
    text_free(&backlog->records);
}

void perf_reader_list_processes(const struct perf_reader *reader, struct id_list *pids)
{
    const struct scope *scope = &reader->scope;

    if (scope->system_wide)
        return;
    if (scope->command)
        id_list_add(pids, scope->command);
    scope_list_processes(scope, pids);
    for (size_t i = 0; i < scope->tids.count; i++)
        id_list_add(pids, scope->tids.ids[i]);
    if (reader->config->is_delayed && !scope->no_inherit)
        proc_add_descendants(pids);
}

/* By the time a task's first event is read, its uid may be another. */
static void keep_with_uid(struct record_sink *sink, const struct record *record)
{
    struct text *records = &CONTAINER_OF(sink, struct perf_backlog, sink)->records;
    struct proc_status status;

    keep_record(sink, record);
    if (record->type == RECORD_TASK && proc_read_status(record->tid, &status))
        ((struct record *)(void *)(records->data + records->length - record->size))->uid =
            status.uid;
}

static void seed(struct perf_reader *reader)
{
    struct record_sink *backlog = perf_reader_backlog(reader);
    SCOPED(id_list_free) struct id_list pids = {0};
    enum seed_parts all = reader->parts | SEED_TASKS | seed_identity_parts(&reader->config->wants);

    if (reader->scope.system_wide)
        proc_seed_scope(&reader->scope, all, backlog);
    perf_reader_list_processes(reader, &pids);
    for (size_t i = 0; i < pids.count && proc_is_ours(); i++) {
        bool is_still_weft = pids.ids[i] == reader->scope.command && reader->on_exec;

        proc_seed_process(pids.ids[i], is_still_weft ? all & (SEED_TASKS | SEED_IDS) : all,
                          backlog);
    }
}

int perf_reader_start(struct source *source, struct error *error UNUSED)
{
    struct perf_reader *reader = CONTAINER_OF(source, struct perf_reader, source);

    /* Changes are watched from before /proc is read, and events only after that slow step. */
    perf_handles_enable_sideband(&reader->handles);
    seed(reader);
    reader->start_time = reader->cpus_checked = clock_now();
    reader->is_running = true;
    perf_handles_enable(&reader->handles);
    /* AUX events cannot run early, so a task that forked just now needs them enabled again. */
    for (size_t i = 0; i < reader->channel_count; i++)
        reader->channels[i].aux_restarts =
            reader->scope.command && reader->on_exec ? 0 : AUX_RESTART_ROUNDS;
    return 0;
}

/* The kernel ends the events of a whole CPU when it goes offline. Those of tasks live on. */
static int follow_cpus(struct perf_reader *reader, struct error *error)
{
    uint64_t now = clock_now();

    if (!reader->scope.system_wide || now - reader->cpus_checked < CPU_CHECK_INTERVAL)
        return 0;
    reader->cpus_checked = now;
    for (size_t i = 0; i < reader->handles.cpus.count; i++) {
        struct perf_channel *channel = &reader->channels[i];
        uint64_t generation = perf_cpu_generation(channel->cpu);

        if (generation && generation != channel->generation) {
            if (reader_revive_cpu(reader, channel->cpu, error) < 0)
                return error_result(error);
            notice("CPU %u has come online; its events are traced from now on", channel->cpu);
        }
        channel->generation = generation;
    }
    return 0;
}

/* Reads every mapping anew after some were lost. It takes a tenth of the time at most. */
static void recover_mappings(struct perf_reader *reader, struct record_sink *out)
{
    uint64_t began = clock_now();
    SCOPED(id_list_free) struct id_list pids = {0};

    if (began < reader->next_recovery || !proc_is_ours())
        return;
    if (reader->scope.system_wide) {
        proc_list(&pids, "/proc");
    } else {
        perf_reader_list_processes(reader, &pids);
        proc_add_descendants(&pids);
    }
    for (size_t i = 0; i < pids.count; i++)
        proc_seed_process_at(clock_now(), pids.ids[i], reader->parts, out);
    reader->lacks_mappings = false;
    reader->next_recovery = began + 10 * (clock_now() - began);
}

int perf_reader_drain(struct source *source, struct record_sink *out, uint64_t *complete,
                      struct error *error)
{
    struct perf_reader *reader = CONTAINER_OF(source, struct perf_reader, source);
    bool is_empty = true;

    send_backlog(reader->backlog, out);
    for (size_t i = 0; i < reader->channel_count; i++) {
        struct perf_channel *channel = &reader->channels[i];

        if (!channel->ring.control)
            continue;
        if (!reader_drain_channel(reader, channel, out)) {
            *complete = MIN(*complete - 1, channel->last_time);
            is_empty = false;
        }
        if (channel->aux && reader->wants_snapshot)
            reader_snapshot_aux(reader, channel, out);
        if (channel->aux)
            reader_drain_aux(reader, channel, out);
    }
    reader->wants_snapshot = false;
    if (reader->lacks_mappings && reader->is_running)
        recover_mappings(reader, out);
    return is_empty && reader->is_running ? follow_cpus(reader, error) : 0;
}

static void stop(struct source *source)
{
    struct perf_reader *reader = CONTAINER_OF(source, struct perf_reader, source);

    perf_handles_disable(&reader->handles);
    reader->wants_snapshot = reader->is_running && reader->config->snapshot;
    reader->is_running = false;
}

/* An event hangs up when its task and all that inherited it have ended. */
static bool has_tasks(struct source *source)
{
    const struct perf_reader *reader = CONTAINER_OF(source, struct perf_reader, source);

    for (size_t i = 0; i < reader->handles.count && !reader->scope.system_wide; i++) {
        const struct perf_handle *handle = &reader->handles.items[i];
        struct pollfd state = {.fd = handle->fd};

        if (handle->spec == reader->sideband && poll(&state, 1, 0) == 0)
            return true;
    }
    return false;
}

static void ask_for_snapshot(struct source *source)
{
    struct perf_reader *reader = CONTAINER_OF(source, struct perf_reader, source);

    reader->wants_snapshot = reader->config->snapshot;
}

void perf_reader_free(struct source *source)
{
    AUTO_FREE struct perf_reader *reader = CONTAINER_OF(source, struct perf_reader, source);

    for (size_t i = 0; i < reader->channel_count; i++) {
        reader_unmap_channel(&reader->channels[i]);
        map_free(&reader->channels[i].last_ids, free);
    }
    if (source->wake_fd >= 0)
        close(source->wake_fd);
    perf_handles_close(&reader->handles);
    perf_event_list_free(&reader->events);
    map_free(&reader->specs_by_id, NULL);
    text_free(&reader->record);
    text_free(&reader->refined);
    text_free(&reader->with_returns);
    text_free(&reader->backlog->records);
    free(reader->backlog);
    free(reader->channels);
}

void perf_reader_init(struct perf_reader *reader, const struct source_config *config,
                      const char *name)
{
    *reader = (struct perf_reader){
        .source = {.wake_fd = -1,
                   .stats.name = name,
                   .start = perf_reader_start,
                   .drain = perf_reader_drain,
                   .stop = stop,
                   .free = perf_reader_free,
                   .refine = config->wants.context ? perf_reader_refine : NULL,
                   .has_tasks = has_tasks,
                   .snapshot = ask_for_snapshot},
        .config = config,
        .scope = *config->scope,
        .backlog = xcalloc(1, sizeof(struct perf_backlog)),
        .in_first_namespace = is_first_pid_namespace(),
    };
    reader->backlog->sink.accept = config->wants.context ? keep_with_uid : keep_record;
}

int perf_reader_open(struct perf_reader *reader, struct error *error)
{
    reader->on_exec = !reader->before_exec && !reader->config->is_delayed;
    reader->source.wake_fd = epoll_create1(EPOLL_CLOEXEC);
    if (reader->source.wake_fd < 0)
        return error_set(error, errno, "cannot wait for events: %s; see 'ulimit -n'",
                         strerror(errno));
    reader_watch_return_addresses(reader);
    if (reader_settle_attributes(reader, error) < 0 ||
        perf_handles_open(&reader->handles, &reader->events, &reader->scope,
                          reader->on_exec ? START_ON_EXEC : START_LATER, error) < 0 ||
        reader_map_channels(reader, error) < 0)
        return error_result(error);
    if (reader->config->verbose)
        notice("%s: %zu descriptors, and a ring of %" PRIu64 " KiB on each of %zu CPUs",
               reader->source.stats.name, reader->handles.count,
               reader->source.stats.ring_bytes >> 10, reader->handles.cpus.count);
    return 0;
}
