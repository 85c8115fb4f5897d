/* The BPF backend as a source. */
#include "source/source.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "brake.h"
#include "requests.h"
#include "scheduler.h"
#include "source/blocked_calls.h"
#include "source/bpf/cpu_rings.h"
#include "source/bpf/exec_inputs.h"
#include "source/bpf/loader.h"
#include "source/bpf/ring.h"
#include "source/bpf/support.h"
#include "source/bpf/totals.h"
#include "source/seed.h"

/* A map of totals rests this long before it is read, so no program can still be writing to it. */
#define TOTALS_PERIOD (100 * NS_PER_MS)

#define EARLY_CALLS_PERIOD (1000 * NS_PER_MS)

/* A quarter of a million calls a second. */
#define FLOOD_WINDOW (40 * NS_PER_MS)
#define FLOOD_RECORDS 20000

struct bpf_source {
    struct source source;
    const struct source_config *config;
    struct loaded_programs programs;
    struct ring_reader rings[MAX_SHARDS];
    struct cpu_ring_reader cpu_rings;
    struct brake brake;
    struct request_watch requests;
    uint64_t totals_due, scan_due, early_calls_due;
    uint64_t window_end, records_before_window;
    bool has_drained, has_stopped;
    struct map thread_stamps;
    struct text exec_inputs;
    struct origins *origins; /* or NULL */
    struct record_sink seeder;
    struct text seeds; /* records for the first drain */
};

static struct bpf_source *bpf_of(struct source *source)
{
    return CONTAINER_OF(source, struct bpf_source, source);
}

static bool hides_calls(const struct bpf_source *self)
{
    return self->programs.settings.holds || self->programs.settings.counts;
}

static void keep_seed(struct record_sink *sink, const struct record *record)
{
    text_add_bytes(&CONTAINER_OF(sink, struct bpf_source, seeder)->seeds, record, record->size);
}

static int start(struct source *source, struct error *error)
{
    struct bpf_source *self = bpf_of(source);
    const struct scope *scope = self->config->scope;
    enum seed_parts identity = seed_identity_parts(&self->config->wants);

    if (hides_calls(self))
        stamp_threads(self->config, &self->thread_stamps);
    if (programs_attach(&self->programs, self->config, error) < 0)
        return error_result(error);
    scheduler_find_sleepers(&self->programs);
    /* A task may be gone by the first drain. */
    self->seeder.accept = keep_seed;
    if (!scope->system_wide || identity & SEED_PROCESSES)
        proc_seed_scope(scope, SEED_TASKS | identity, &self->seeder);
    else if (identity)
        proc_seed_scope(scope, SEED_TASKS | SEED_ONLY_NESTED | identity, &self->seeder);
    return 0;
}

static void collect_loss(struct bpf_source *self, struct record_sink *out)
{
    struct program_status *status = self->programs.status;
    struct record_lost lost = {
        .header = {sizeof(lost), RECORD_LOST, .cpu = CPU_UNKNOWN, .uid = UID_UNKNOWN},
        .count = status->lost ? __atomic_exchange_n(&status->lost, 0, __ATOMIC_SEQ_CST) : 0,
    };

    if (!lost.count)
        return;
    lost.header.time = status->lost_time;
    self->source.stats.lost += lost.count;
    out->accept(out, &lost.header);
}

/* If weft were preempted in a map operation, that CPU would skip the programs of perf events
 * and fprobes. */
static int collect_side(struct bpf_source *self, uint32_t side, struct record_sink *out,
                        struct error *error)
{
    bool is_raised =
        (self->programs.settings.uses_events || self->programs.settings.hook_kind == ON_FPROBES) &&
        sched_getscheduler(0) == SCHED_OTHER &&
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) == 0;
    int result = collect_totals(&self->programs.totals[side], clock_now(), out, error);

    if (is_raised)
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    return result;
}

static int turn_totals(struct bpf_source *self, struct record_sink *out, struct error *error)
{
    struct program_status *status = self->programs.status;
    uint64_t now = clock_now();

    if (now < self->totals_due && !self->has_stopped)
        return 0;
    self->totals_due = now + TOTALS_PERIOD;
    for (int turns = self->has_stopped ? 2 : 1; turns > 0; turns--) {
        uint32_t resting = !status->totals_side;

        if (collect_side(self, resting, out, error) < 0)
            return error_result(error);
        __atomic_store_n(&status->totals_side, resting, __ATOMIC_SEQ_CST);
    }
    return 0;
}

static void describe_start(struct bpf_source *self, struct record_sink *out)
{
    const struct program_settings *settings = &self->programs.settings;
    const struct scope *scope = self->config->scope;

    for (size_t place = 0; place < self->seeds.length;) {
        const struct record *record = (const void *)(self->seeds.data + place);

        out->accept(out, record);
        place += record->size;
    }
    text_free(&self->seeds);
    if ((!settings->holds || settings->min_duration) && !scope_has_conditions(scope))
        find_blocked_calls(self->config, hides_calls(self) ? &self->thread_stamps : NULL, out);
}

/* A second program on sys_enter costs each call half the floor again, which a flood would feel. */
static void lighten_flood(struct bpf_source *self)
{
    uint64_t now = clock_now();

    if (self->source.stats.records - self->records_before_window > FLOOD_RECORDS)
        programs_stop_touching(&self->programs);
    if (now >= self->window_end) {
        self->window_end = now + FLOOD_WINDOW;
        self->records_before_window = self->source.stats.records;
    }
}

/* While a ring has a backlog, later records stay in their per-CPU rings, and not in weft's memory.
 */
static void drain_records(struct bpf_source *self, struct record_sink *out, uint64_t *complete)
{
    struct source_stats *stats = &self->source.stats;
    uint64_t drained_until = UINT64_MAX;

    stats->records = 0;
    for (size_t i = 0; i < self->programs.settings.shards; i++) {
        ring_reader_drain(&self->rings[i], out, &drained_until);
        stats->records += self->rings[i].records;
        stats->ring_peak = MAX(stats->ring_peak, self->rings[i].peak);
    }
    cpu_ring_reader_drain(&self->cpu_rings, out, drained_until);
    stats->records += self->cpu_rings.records;
    *complete = MIN(*complete, drained_until);
}

static bool has_caught_up(const struct bpf_source *self)
{
    for (size_t i = 0; i < self->programs.settings.shards; i++)
        if (ring_reader_unread(&self->rings[i]) > self->programs.settings.brake_level / 2)
            return false;
    return true;
}

static int scan_open_calls(struct bpf_source *self, struct error *error)
{
    uint64_t now = clock_now();

    if (now < self->scan_due || !(self->has_stopped || self->programs.settings.sends_blocked))
        return 0;
    self->scan_due = self->has_stopped ? UINT64_MAX : now + BLOCKED_SCAN_PERIOD;

    int result = programs_find_open_calls(&self->programs);

    return result < 0
               ? error_set(error, -result, "cannot look for blocked calls: %s", strerror(-result))
               : 0;
}

static int check_early_calls(struct bpf_source *self, struct error *error)
{
    if (!self->programs.has_early_calls || !self->programs.status->running ||
        clock_now() < self->early_calls_due)
        return 0;
    self->early_calls_due = clock_now() + EARLY_CALLS_PERIOD;

    int result = programs_check_early_calls(&self->programs);

    if (self->config->verbose && !self->programs.has_early_calls)
        notice("BPF: the calls that were under way have returned, so sys_exit is unhooked");
    return result < 0 ? explain_bpf_failure("look for calls under way", -result, error) : 0;
}

static int drain(struct source *source, struct record_sink *out, uint64_t *complete,
                 struct error *error)
{
    struct bpf_source *self = bpf_of(source);

    if (!self->has_drained && self->programs.status->running)
        describe_start(self, out);
    self->has_drained = true;
    if (scan_open_calls(self, error) < 0 || check_early_calls(self, error) < 0)
        return error_result(error);

    int swept = requests_watch(&self->requests, &self->programs);

    if (swept < 0)
        return explain_bpf_failure("look over the io_uring requests", -swept, error);
    drain_records(self, out, complete);
    if (self->programs.status->is_behind && has_caught_up(self))
        brake_release(&self->brake);
    collect_loss(self, out);
    if (self->programs.settings.touches_pages)
        lighten_flood(self);
    return self->programs.settings.counts ? turn_totals(self, out, error) : 0;
}

static void stop_counting(struct source *source)
{
    if (bpf_of(source)->programs.settings.counts)
        bpf_of(source)->programs.status->sends_calls = true;
}

static bool has_tasks(struct source *source)
{
    const struct bpf_source *self = bpf_of(source);

    return !self->config->scope->system_wide &&
           __atomic_load_n(&self->programs.status->children, __ATOMIC_RELAXED) > 0;
}

static void stop(struct source *source)
{
    struct bpf_source *self = bpf_of(source);
    uint64_t skipped = programs_skipped_runs(&self->programs);
    bool may_still_count =
        self->programs.settings.system_wide || self->programs.settings.by_ids || has_tasks(source);

    scheduler_find_open_gaps(&self->programs);
    programs_detach(&self->programs);
    brake_close(&self->brake);
    if (self->programs.settings.counts && may_still_count)
        syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
    self->has_stopped = true;
    self->scan_due = 0;
    if (self->origins)
        origins_report_misses(self->origins, programs_unlogged_returns(&self->programs));
    if (skipped)
        notice("the kernel skipped weft's programs %" PRIu64 " times, for tasks in or out of the "
               "trace, so some calls may be missing or lack a duration; %s",
               skipped,
               self->programs.settings.is_preemptible && !self->programs.settings.uses_events
                   ? "run weft as root, so that it can use perf events"
                   : "--backend ptrace misses none");
}

static const struct record *refine(struct source *source, struct model *model,
                                   const struct record *record)
{
    if (bpf_of(source)->origins)
        record = origins_refine(bpf_of(source)->origins, record);
    return exec_inputs_recover(&bpf_of(source)->exec_inputs, model, record);
}

static void free_source(struct source *source)
{
    struct bpf_source *self = bpf_of(source);

    brake_close(&self->brake);
    for (size_t i = 0; i < MAX_SHARDS; i++)
        ring_reader_close(&self->rings[i]);
    cpu_ring_reader_close(&self->cpu_rings);
    if (source->wake_fd >= 0)
        close(source->wake_fd);
    origins_free(self->origins);
    programs_unload(&self->programs);
    map_free(&self->thread_stamps, NULL);
    text_free(&self->exec_inputs);
    text_free(&self->seeds);
    free(self);
}

static int open_rings(struct bpf_source *self, struct error *error)
{
    const struct loaded_programs *programs = &self->programs;
    int result = 0;

    self->source.wake_fd = epoll_create1(EPOLL_CLOEXEC);
    for (size_t i = 0; i < programs->settings.shards && result == 0; i++) {
        result = ring_reader_open(&self->rings[i], programs->ring_fds[i], programs->ring_bytes);
        epoll_ctl(self->source.wake_fd, EPOLL_CTL_ADD, programs->ring_fds[i],
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    }
    result = result ?: cpu_ring_reader_open(&self->cpu_rings, programs);
    return result < 0 ? explain_bpf_failure("map a BPF ring", -result, error) : 0;
}

static void describe_hooks(const struct loaded_programs *programs)
{
    const struct program_settings *settings = &programs->settings;

    if (settings->hook_kind)
        notice("BPF: hooks are on the functions of the selected syscalls, as %s",
               settings->hook_kind == ON_FPROBES ? "fprobes" : "trampolines");
    else
        notice("BPF: hooks are on the tracepoints: %s",
               programs->no_functions.code ? programs->no_functions.message : "--hooks says so");
    if (!settings->hook_kind && settings->is_preemptible)
        notice("BPF: this kernel preempts tracepoints; the syscall programs %s",
               settings->uses_events ? "run from perf events" : "may be skipped");
}

static void open_origins(struct bpf_source *self)
{
    struct loaded_programs *programs = &self->programs;
    struct error error;

    self->origins =
        origins_open(programs->origin_probes, programs_on_return(programs), self->config, &error);
    programs->status->sends_returns = self->origins != NULL;
    if (!self->origins)
        notice("--why=deep names no kernel functions here: %s", error.message);
}

static struct source *bpf_source_open(const struct source_config *config, struct error *error)
{
    struct bpf_source *self = xcalloc(1, sizeof(*self));

    self->config = config;
    self->source = (struct source){
        .wake_fd = -1,
        .stats.name = "bpf",
        .start = start,
        .drain = drain,
        .stop = stop,
        .free = free_source,
        .refine = refine,
        .has_tasks = has_tasks,
        .stop_counting = stop_counting,
    };
    if (programs_load(&self->programs, config, error) < 0 ||
        (config->lossless && brake_open(&self->brake, &self->programs, config, error) < 0) ||
        open_rings(self, error) < 0) {
        free_source(&self->source);
        return NULL;
    }
    self->source.is_behind = config->lossless ? &self->programs.status->is_behind : NULL;
    self->source.shows_requests = self->programs.settings.requests;
    self->source.sees = programs_see(&self->programs);
    self->source.watches_scheduler = self->programs.status->watches_scheduler;
    if (config->wants.why == WHY_DEEP)
        open_origins(self);
    self->source.stats.ring_bytes = self->programs.ring_bytes;
    if (config->verbose)
        notice("BPF: %u ring(s) of %" PRIu64 " KiB; untouched pages are read at %s",
               self->programs.settings.shards, self->programs.ring_bytes / 1024,
               self->programs.settings.touches_pages ? "entry" : "exit");
    if (config->verbose)
        describe_hooks(&self->programs);
    return &self->source;
}

const struct source_type bpf_source_type = {
    .name = "bpf",
    .claims = CLAIM(SELECT_SYSCALLS),
    .open = bpf_source_open,
};
