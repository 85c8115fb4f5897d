#include "source/perf/pmu.h"

#include <errno.h>
#include <stdio.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/text.h"
#include "source/perf/opener.h"
#include "source/perf/ring.h"

bool named_event_opens(const struct named_event *event)
{
    return perf_try(&(struct perf_event_attr){
               .type = event->type, .config = event->config, .disabled = 1, .exclude_kernel = 1}) ==
           0;
}

/* Maps a small AUX area on a CPU, or on any for -1. Returns 0 or a negative errno. */
static int try_aux_area(struct perf_event_attr attr, int cpu)
{
    size_t page = (size_t)getpagesize();
    struct perf_ring ring = {0};

    attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
    attr.exclude_user = 0;

    int fd = perf_open(&attr, 0, cpu, 0);

    if (fd < 0) /* Some PMUs trace only whole CPUs. */
        fd = perf_open(&attr, -1, MAX(cpu, 0), 0);
    if (fd < 0)
        return -EOPNOTSUPP;

    int result =
        perf_ring_map(&ring, fd, page) ? -EOPNOTSUPP : perf_ring_map_aux(&ring, 2 * page, false);

    perf_ring_unmap(&ring);
    close(fd);
    return result;
}

/* A driver that finds fault with so small an area has still shown that it has one. */
bool pmu_event_has_aux(const struct pmu_event *event)
{
    return try_aux_area(event->attr, event->cpus.count ? (int)event->cpus.ids[0] : -1) !=
           -EOPNOTSUPP;
}

/* The driver opens an event on any CPU. Where it cannot trace, it refuses the AUX area with ENOMEM.
 */
int coresight_choose_cpus(struct pmu_event *event, struct error *error)
{
    SCOPED(text_free) struct text skipped = {0};

    id_list_free(&event->cpus);
    for (int cpu = 0, count = get_nprocs_conf(); cpu < count; cpu++) {
        char tracer[sizeof(PMU_DIRECTORY) + 32];

        snprintf(tracer, sizeof(tracer), PMU_DIRECTORY "/cs_etm/cpu%d", cpu);

        bool has_tracer = access(tracer, F_OK) == 0;

        if (has_tracer && try_aux_area(event->attr, cpu) != -ENOMEM)
            id_list_add(&event->cpus, (uint32_t)cpu);
        else
            text_printf(&skipped, "%sCPU %d has no %s", skipped.length ? ", " : "", cpu,
                        has_tracer ? "path to a sink" : "ETM");
    }
    if (!event->cpus.count)
        error_format(error, ENODEV,
                     "cs_etm can trace no CPU: %s; load the drivers of the ETMs and "
                     "of a sink, or name another sink with cs_etm/@SINK/",
                     text_string(&skipped));
    else if (skipped.length)
        notice("cs_etm leaves out CPUs that it cannot trace: %s", text_string(&skipped));
    return event->cpus.count ? 0 : -ENODEV;
}

bool pmu_has_aux(const char *name)
{
    const struct event_request request = {.name = (char *)name};
    struct pmu_event event;
    bool has_aux = pmu_event_resolve(&event, PMU_DIRECTORY, &request, IGNORED_ERROR) == 0 &&
                   event.attr.type >= PERF_TYPE_MAX && pmu_event_has_aux(&event);

    id_list_free(&event.cpus);
    return has_aux;
}
