#include "source/perf/counters.h"

#include <errno.h>
#include <unistd.h>

#include "source/perf/pmu.h"

enum {
    MAX_OPEN_ATTEMPTS = 3
};

int counters_open(struct counters *counters, const struct selection *selection,
                  const struct scope *scope, bool on_exec, struct error *error)
{
    if (perf_event_list_select(&counters->events, selection, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < counters->events.count; i++) {
        struct perf_event_attr *attributes = &counters->events.specs[i]->origin.attr;

        attributes->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        attributes->sample_period = 0;
        attributes->freq = 0;
    }
    /* A task that starts meanwhile may get its counters twice: by inheritance, and from weft. */
    for (int attempt = 0; attempt == 0 || counters->handles.may_repeat; attempt++) {
        if (attempt == MAX_OPEN_ATTEMPTS) {
            notice("tasks kept starting while weft attached, so a few may be counted twice");
            break;
        }
        perf_handles_close(&counters->handles);
        if (perf_handles_open(&counters->handles, &counters->events, scope, on_exec, error) < 0)
            return error_result(error);
    }
    return 0;
}

void counters_read(const struct counters *counters, struct count *counts, size_t columns)
{
    const struct perf_handles *handles = &counters->handles;

    memset(counts, 0, counters->events.count * columns * sizeof(*counts));
    for (const struct perf_handle *handle = handles->items;
         handle < handles->items + handles->count; handle++) {
        const struct perf_origin *origin = &handle->spec->origin;
        size_t column = columns == 1 ? 0 : handle->cpu;
        struct count part;

        if (column >= columns)
            continue;
        if (read(handle->fd, &part, sizeof(part)) != sizeof(part)) {
            notice("the count of %s is too low, as reading it failed: %s", handle->spec->name,
                   strerror(errno));
            continue;
        }

        struct count *count = &counts[(origin->type_id - 1) * columns + column];

        /* A task's event on one CPU counts as enabled while the task runs on any. */
        if (origin->attr.type == PERF_TYPE_SOFTWARE || origin->attr.type == PERF_TYPE_TRACEPOINT)
            part.enabled = part.running;
        else if (handle->tid >= 0)
            part.enabled /= handles->cpus.count;
        count->value += part.value;
        count->enabled += part.enabled;
        count->running += part.running;
    }
}

void counters_close(struct counters *counters)
{
    perf_handles_close(&counters->handles);
    perf_event_list_free(&counters->events);
}

bool machine_counts(const char *name)
{
    return named_event_opens(named_event_find(name));
}
