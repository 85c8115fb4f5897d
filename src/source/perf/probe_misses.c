#include "source/perf/probe_misses.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "tracefs/probe/installed.h"

#define NESTING_LIMIT \
    "the kernel drops the return of a call that is nested in 64 others with return probes"

enum {
    MAX_URETPROBE_DEPTH = 64,
    MAX_LOG_RECORD = 8192,
};

struct probe_misses {
    const struct perf_event_list *list;
    struct probe_definitions before, after;
    uint64_t *early_returns; /* for each of the list: what its events had counted at the start */
    bool has_started, has_stopped;
    bool sees_all_hits; /* the events cover every thread and CPU on which a breakpoint is hit */
    int log;            /* the kernel's, from the start on; or -1 */
};

struct probe_misses *probe_misses_new(const struct perf_event_list *list, const struct scope *scope)
{
    for (size_t i = 0; i < list->count; i++) {
        if (!list->specs[i]->probe_event)
            continue;

        struct probe_misses *misses = xcalloc(1, sizeof(*misses));

        misses->list = list;
        misses->log = -1;
        misses->sees_all_hits = !scope->cpus.count && !scope->tids.count && !scope->no_inherit &&
                                !scope->cgroup_directory;
        return misses;
    }
    return NULL;
}

static void read_counts(struct probe_definitions *probes)
{
    struct tracefs_dir dir;

    if (tracefs_dir_open(&dir, IGNORED_ERROR) < 0)
        return;
    installed_probes_count(&dir, probes, IGNORED_ERROR);
    tracefs_dir_close(&dir);
}

static uint64_t count_events(const struct perf_handles *handles, const struct perf_event_spec *spec)
{
    uint64_t sum = 0, values[4]; /* the count, and then what read_format adds */

    for (size_t i = 0; i < handles->count; i++)
        if (handles->items[i].spec == spec &&
            read(handles->items[i].fd, values, sizeof(values)) > 0)
            sum += values[0];
    return sum;
}

void probe_misses_start(struct probe_misses *misses, const struct perf_handles *handles)
{
    if (!misses || misses->has_started)
        return;
    misses->has_started = true;
    read_counts(&misses->before);
    misses->early_returns = xcalloc(misses->list->count, sizeof(*misses->early_returns));
    for (size_t i = 0; i < misses->list->count; i++) {
        const struct perf_event_spec *spec = misses->list->specs[i];
        const struct probe_definition *probe =
            probe_definitions_named(&misses->before, spec->probe_event ?: "");

        if (probe && probe->path && probe->is_return)
            misses->early_returns[i] = count_events(handles, spec);
    }
    misses->log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (misses->log >= 0)
        lseek(misses->log, 0, SEEK_END);
}

void probe_misses_stop(struct probe_misses *misses)
{
    if (!misses || misses->has_stopped)
        return;
    misses->has_stopped = true;
    read_counts(&misses->after);
}

/* The kernel limits the rate of this message, so its absence proves nothing. */
static bool log_tells_of_nesting(int log)
{
    char record[MAX_LOG_RECORD];

    for (ssize_t length;
         (length = read(log, record, sizeof(record) - 1)) > 0 || (length && errno == EPIPE);) {
        record[MAX(length, 0)] = '\0';
        if (strstr(record, "omit uretprobe due to nestedness"))
            return true;
    }
    return false;
}

/* The definition with what it counted while the events were on; zeroed if it is not a probe. */
static struct probe_definition counted(const struct probe_misses *misses,
                                       const struct perf_event_spec *spec)
{
    const char *name = spec->probe_event && !spec->is_refused ? spec->probe_event : "";
    const struct probe_definition *before = probe_definitions_named(&misses->before, name);
    const struct probe_definition *after = probe_definitions_named(&misses->after, name);
    struct probe_definition probe = {0};

    if (before && after && after->hits >= before->hits && after->misses >= before->misses) {
        probe = *after;
        probe.hits -= before->hits;
        probe.misses -= before->misses;
    }
    return probe;
}

/* A user return probe counts its function's entries, and its perf events count the returns. */
static void report_uretprobes(const struct probe_misses *misses, const struct perf_handles *handles)
{
    const struct perf_event_list *list = misses->list;
    uint64_t all_entries = 0;
    bool has_uncounted = false;

    for (size_t i = 0; i < list->count; i++) {
        struct probe_definition probe = counted(misses, list->specs[i]);

        all_entries += probe.path && probe.is_return ? probe.hits : 0;
    }
    for (size_t i = 0; i < list->count && all_entries > MAX_URETPROBE_DEPTH; i++) {
        const struct perf_event_spec *spec = list->specs[i];
        struct probe_definition probe = counted(misses, spec);
        uint64_t returns = probe.path && probe.is_return
                               ? count_events(handles, spec) - misses->early_returns[i]
                               : UINT64_MAX;

        if (returns < probe.hits && (spec->filter || !misses->sees_all_hits))
            has_uncounted = true;
        else if (returns < probe.hits)
            notice("%s saw no return for %" PRIu64 " of %" PRIu64 " calls; " NESTING_LIMIT
                   ", and a call that exits, jumps out or is still running has none",
                   spec->name, probe.hits - returns, probe.hits);
    }
    if (has_uncounted && log_tells_of_nesting(misses->log))
        notice("returns may be missing: " NESTING_LIMIT ", and its log says that it did");
}

void probe_misses_report(struct probe_misses *misses, const struct perf_handles *handles)
{
    if (!misses)
        return;
    for (size_t i = 0; i < misses->list->count; i++) {
        struct probe_definition probe = counted(misses, misses->list->specs[i]);

        if (probe.misses)
            notice("the kernel missed %" PRIu64
                   " hits of %s on the whole machine, because %sit was handling another probe",
                   probe.misses, misses->list->specs[i]->name,
                   probe.is_return
                       ? "too many calls were in progress at once (see LIMITS in weft-probe(1)) or "
                       : "");
    }
    report_uretprobes(misses, handles);
    if (misses->log >= 0)
        close(misses->log);
    probe_definitions_free(&misses->before);
    probe_definitions_free(&misses->after);
    free(misses->early_returns);
    free(misses);
}
