#include "source/perf/counters.h"

#include <errno.h>
#include <unistd.h>

#include "source/perf/pmu.h"

enum {
    MAX_OPEN_ATTEMPTS = 3
};

static bool may_be_multiplexed(const struct perf_event_spec *spec)
{
    return spec->origin.attr.type != PERF_TYPE_SOFTWARE &&
           spec->origin.attr.type != PERF_TYPE_TRACEPOINT;
}

int counters_open(struct counters *counters, const struct selection *selection,
                  const struct scope *scope, enum perf_start start, struct error *error)
{
    if (perf_event_list_select(&counters->events, selection, error) < 0)
        return error_result(error);
    counters->count = counters->events.count;
    for (size_t i = 0; i < counters->count && !scope->system_wide && !counters->clock; i++) {
        if (!may_be_multiplexed(counters->events.specs[i]))
            continue;
        counters->clock = perf_event_list_add(&counters->events, "task-clock");
        counters->clock->origin.attr = (struct perf_event_attr){
            .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK, .exclude_kernel = 1};
    }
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
        if (perf_handles_open(&counters->handles, &counters->events, scope, start, error) < 0)
            return error_result(error);
    }
    return 0;
}

/*
 * A task's event on one CPU counts as enabled while the task runs on any. The clock is never
 * multiplexed, so it tells how much of that time was spent here, and how much elsewhere. The two
 * events' times differ a little, which raises one of these estimates and lowers the other.
 */
static uint64_t time_multiplexed_out(struct count event, struct count clock)
{
    int64_t by_time_here = (int64_t)(clock.running - event.running);
    int64_t by_time_elsewhere = (int64_t)(event.enabled - clock.enabled) + by_time_here;

    return (uint64_t)MAX(MIN(by_time_here, by_time_elsewhere), 0);
}

/* The loop runs backwards, so that each clock is read before the events of its task and CPU. */
void counters_read(const struct counters *counters, struct count *counts, size_t columns)
{
    struct count clock = {0};

    memset(counts, 0, counters->count * columns * sizeof(*counts));
    for (size_t i = counters->handles.count; i--;) {
        const struct perf_handle *handle = &counters->handles.items[i];
        size_t column = columns == 1 ? 0 : handle->cpu;
        struct count part;

        if (read(handle->fd, &part, sizeof(part)) != sizeof(part)) {
            notice("the count of %s is too low, as reading it failed: %s", handle->spec->name,
                   strerror(errno));
            continue;
        }
        if (handle->spec == counters->clock) {
            clock = part;
            continue;
        }

        struct count *count = &counts[(handle->spec->origin.type_id - 1) * columns + column];

        if (!may_be_multiplexed(handle->spec))
            part.enabled = part.running;
        else if (counters->clock)
            part.enabled = part.running + time_multiplexed_out(part, clock);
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
