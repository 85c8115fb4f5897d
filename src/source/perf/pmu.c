#include "source/perf/pmu.h"

#include <errno.h>
#include <unistd.h>

#include "source/perf/opener.h"
#include "source/perf/ring.h"

bool named_event_opens(const struct named_event *event)
{
    return perf_try(&(struct perf_event_attr){
               .type = event->type, .config = event->config, .disabled = 1, .exclude_kernel = 1}) ==
           0;
}

bool pmu_event_has_aux(const struct pmu_event *event)
{
    struct perf_event_attr attr = event->attr;
    size_t page = (size_t)getpagesize();
    struct perf_ring ring = {0};

    attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
    attr.exclude_user = 0;

    int fd = perf_open(&attr, 0, event->cpus.count ? (int)event->cpus.ids[0] : -1, 0);

    if (fd < 0) /* Some trace only whole CPUs. */
        fd = perf_open(&attr, -1, event->cpus.count ? (int)event->cpus.ids[0] : 0, 0);
    if (fd < 0)
        return false;

    /* A driver that finds fault with so small an area has still shown that it has one. */
    bool has_aux = perf_ring_map(&ring, fd, page) == 0 &&
                   perf_ring_map_aux(&ring, 2 * page, false) != -EOPNOTSUPP;

    perf_ring_unmap(&ring);
    close(fd);
    return has_aux;
}

bool pmu_has_aux(const char *name)
{
    const struct event_request request = {.name = (char *)name};
    struct pmu_event event;
    struct error ignored;
    bool has_aux = pmu_event_resolve(&event, PMU_DIRECTORY, &request, &ignored) == 0 &&
                   event.attr.type >= PERF_TYPE_MAX && pmu_event_has_aux(&event);

    id_list_free(&event.cpus);
    return has_aux;
}
