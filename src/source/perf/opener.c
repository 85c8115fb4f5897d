#include "source/perf/opener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/map.h"
#include "proc/task.h"
#include "selection/scope_names.h"
#include "source/perf/probe_misses.h"

enum {
    EVERY_TASK = -1,
    LARGEST_CPU = 65535,
};

struct event_opener {
    struct perf_handles *handles;
    const struct perf_event_list *list;
    const struct scope *scope;
    enum perf_start start;
    int cgroup_fd; /* or -1 */
    struct map opened_tids;
    struct text user_only; /* the names of the events that may not see the kernel */
};

int perf_open(const struct perf_event_attr *attr, int tid, int cpu, unsigned long flags)
{
    struct perf_event_attr sized = *attr;

    sized.size = sizeof(sized);

    long fd = syscall(SYS_perf_event_open, &sized, tid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);

    return fd < 0 ? -errno : (int)fd;
}

int perf_try(const struct perf_event_attr *attr)
{
    AUTO_CLOSE int fd = perf_open(attr, 0, -1, 0);

    return MIN(fd, 0);
}

static bool raise_descriptor_limit(void)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max &&
           setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0;
}

static bool waits_for_exec(const struct event_opener *opening, int tid)
{
    return opening->start == START_ON_EXEC && opening->scope->command &&
           tid == (int)opening->scope->command;
}

static bool is_inherited(const struct event_opener *opening, int tid)
{
    return tid != EVERY_TASK && !opening->scope->no_inherit;
}

/* An AUX event holds a ring itself, and stops if it finds none. */
static bool runs_early(const struct event_opener *opening, const struct perf_event_spec *spec,
                       int tid)
{
    return is_inherited(opening, tid) && !waits_for_exec(opening, tid) &&
           opening->start != START_NEVER && spec->origin.kind != EVENT_AUX;
}

static int try_open(const struct event_opener *opening, const struct perf_event_spec *spec, int tid,
                    uint32_t cpu)
{
    struct perf_event_attr attr = spec->origin.attr;

    attr.disabled = !runs_early(opening, spec, tid);
    attr.inherit = is_inherited(opening, tid);
    attr.enable_on_exec = waits_for_exec(opening, tid);
    if (opening->cgroup_fd >= 0 && !spec->is_sideband)
        return perf_open(&attr, opening->cgroup_fd, (int)cpu, PERF_FLAG_PID_CGROUP);
    return perf_open(&attr, tid, (int)cpu, 0);
}

static int open_with_retries(struct event_opener *opening, struct perf_event_spec *spec, int tid,
                             uint32_t cpu)
{
    struct perf_event_attr *attr = &spec->origin.attr;
    int fd = try_open(opening, spec, tid, cpu);

    if (fd == -EMFILE && raise_descriptor_limit())
        fd = try_open(opening, spec, tid, cpu);
    if (fd == -EACCES && attr->type != PERF_TYPE_TRACEPOINT && !attr->exclude_kernel &&
        !attr->exclude_user) {
        attr->exclude_kernel = attr->exclude_hv = 1;
        fd = try_open(opening, spec, tid, cpu);
        if (fd >= 0)
            text_printf(&opening->user_only, "%s%s", opening->user_only.length ? ", " : "",
                        spec->name);
    }
    return fd;
}

static bool may_skip(const struct event_opener *opening, const struct perf_event_spec *spec,
                     int code)
{
    bool lacks_privileges = (code == EACCES || code == EPERM) && geteuid() != 0;
    size_t left = 0;

    for (size_t i = 0; i < opening->list->count; i++)
        left += opening->list->specs[i]->selector == spec->selector &&
                !opening->list->specs[i]->is_refused;
    return spec->is_optional && left > 1 && !lacks_privileges && code != EMFILE && code != ENFILE;
}

/* Returns -ESRCH, without a message, for a task that has ended. */
static int open_one(struct event_opener *opening, struct perf_event_spec *spec, int tid,
                    uint32_t cpu, struct error *error)
{
    int fd = open_with_retries(opening, spec, tid, cpu);

    if (fd == -ESRCH)
        return fd;
    if (fd == -ENODEV && !perf_cpu_generation(cpu))
        return 0;
    if (fd < 0 && may_skip(opening, spec, -fd)) {
        notice("leaving out %s, which the kernel refuses: %s", spec->name, strerror(-fd));
        spec->is_refused = true;
        return 0;
    }
    if (fd < 0)
        return perf_explain_refusal(spec->name, &spec->origin.attr, -fd, error);
    *ARRAY_PUSH(opening->handles->items, opening->handles->count) =
        (struct perf_handle){.fd = fd,
                             .cpu = cpu,
                             .tid = tid,
                             .spec = spec,
                             .waits_for_exec = waits_for_exec(opening, tid),
                             .runs_early = runs_early(opening, spec, tid),
                             .ring_fd = -1};
    if (spec->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, spec->filter) < 0)
        return error_set(error, errno,
                         "the kernel refuses the filter '%s' on %s: %s; it takes FIELD OP VALUE, "
                         "with == != < <= > >= & for numbers and == != ~ for strings, joined by "
                         "&& and ||",
                         spec->filter, spec->name, strerror(errno));
    return 0;
}

static bool belongs_on(const struct perf_event_spec *spec, const struct scope *scope, uint32_t cpu)
{
    return !spec->is_refused && !spec->is_made_by_bpf &&
           (!spec->cpus.count || id_list_has(&spec->cpus, cpu)) &&
           (spec->is_sideband || !scope->cpus.count || id_list_has(&scope->cpus, cpu));
}

static int open_on_cpu(struct event_opener *opening, int tid, uint32_t cpu, struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < opening->list->count && result == 0; i++) {
        struct perf_event_spec *spec = opening->list->specs[i];

        if (belongs_on(spec, opening->scope, cpu) &&
            (opening->scope->system_wide || spec->is_for_every_task == (tid == EVERY_TASK)))
            result = probe_progress_step(opening->list->progress, "attaching", i,
                                         spec->format_text ? opening->list->count : 0, error)
                         ?: open_one(opening, spec, tid, cpu, error);
    }
    return result;
}

/* Returns 1 if the task was new. */
static int open_task(struct event_opener *opening, int tid, struct error *error)
{
    const struct id_list *cpus = &opening->handles->cpus;
    int result = 0;

    if (map_put(&opening->opened_tids, (uint32_t)tid, opening))
        return 0;
    for (size_t i = 0; i < cpus->count && result == 0; i++)
        result = open_on_cpu(opening, tid, cpus->ids[i], error);
    return result < 0 && result != -ESRCH ? result : 1;
}

/* Returns how many were new. */
static int open_tasks(struct event_opener *opening, const struct id_list *tids, struct error *error)
{
    int fresh = 0;

    for (size_t i = 0; i < tids->count; i++) {
        int result = open_task(opening, (int)tids->ids[i], error);

        if (result < 0)
            return result;
        fresh += result;
    }
    return fresh;
}

/* Looks again for the tasks that started before their creator had its events. */
static int open_processes(struct event_opener *opening, struct error *error)
{
    int fresh = 0;

    for (int scan = 0; fresh >= 0 && scope_needs_rescan(opening->scope, scan, fresh); scan++) {
        SCOPED(id_list_free) struct id_list processes = {0}, threads = {0};

        scope_list_processes(opening->scope, &processes);
        for (size_t i = 0; i < processes.count; i++)
            if (proc_list(&threads, "/proc/%u/task", processes.ids[i]) < 0)
                id_list_add(&threads, processes.ids[i]);
        fresh = open_tasks(opening, &threads, error);
        opening->handles->may_repeat |= scan > 0 && fresh > 0;
    }
    return MIN(fresh, 0);
}

static int open_targets(struct event_opener *opening, struct error *error)
{
    const struct scope *scope = opening->scope;

    if (scope->system_wide)
        return open_task(opening, EVERY_TASK, error);
    if (open_task(opening, EVERY_TASK, error) < 0 ||
        (scope->command && open_task(opening, (int)scope->command, error) < 0) ||
        open_tasks(opening, &scope->tids, error) < 0)
        return error_result(error);
    return open_processes(opening, error);
}

static int find_cpus(struct id_list *cpus, const struct scope *scope, struct error *error)
{
    AUTO_FREE char *present = file_read(NULL, "/sys/devices/system/cpu/present");

    if (present)
        parse_id_list(present, LARGEST_CPU, true, cpus);
    for (long cpu = 0, count = cpus->count ? 0 : sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++)
        id_list_add(cpus, (uint32_t)cpu);
    return scope_check_cpus(scope, error);
}

static int begin(struct event_opener *opening, struct error *error)
{
    const char *directory = opening->scope->system_wide ? opening->scope->cgroup_directory : NULL;

    opening->cgroup_fd = directory ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (directory && opening->cgroup_fd < 0)
        return error_set(error, errno, "cannot open %s: %s", directory, strerror(errno));
    return 0;
}

static int end(struct event_opener *opening, int result)
{
    probe_progress_end(opening->list->progress);
    if (opening->cgroup_fd >= 0)
        close(opening->cgroup_fd);
    if (opening->user_only.length && result >= 0)
        notice("without privileges, what happens in the kernel is left out of %s",
               text_string(&opening->user_only));
    text_free(&opening->user_only);
    map_free(&opening->opened_tids, NULL);
    return MIN(result, 0);
}

int perf_handles_open(struct perf_handles *handles, const struct perf_event_list *list,
                      const struct scope *scope, enum perf_start start, struct error *error)
{
    struct event_opener opening = {
        .handles = handles, .list = list, .scope = scope, .start = start};

    handles->misses = probe_misses_new(list, scope);
    if (find_cpus(&handles->cpus, scope, error) < 0 || begin(&opening, error) < 0)
        return error_result(error);
    if (end(&opening, open_targets(&opening, error)) < 0)
        return error_result(error);

    const struct id_list *named = scope->pids.count ? &scope->pids : &scope->tids;

    /* Events for every task come first. */
    if (list->count && named->count && !scope->system_wide &&
        (!handles->count || handles->items[handles->count - 1].tid == EVERY_TASK))
        return error_set(error, ESRCH, "task %u ended before tracing could start", named->ids[0]);
    return 0;
}

int perf_handles_reopen_cpu(struct perf_handles *handles, const struct perf_event_list *list,
                            const struct scope *scope, uint32_t cpu, struct error *error)
{
    struct event_opener opening = {.handles = handles, .list = list, .scope = scope};
    struct perf_handle *old = handles->items;
    size_t old_count = handles->count;

    if (begin(&opening, error) < 0)
        return error_result(error);
    handles->items = NULL;
    handles->count = 0;
    for (size_t i = 0; i < old_count; i++)
        if (old[i].cpu != cpu)
            *ARRAY_PUSH(handles->items, handles->count) = old[i];

    int result = open_on_cpu(&opening, EVERY_TASK, cpu, error);

    /* The old ones close last, because closing a tracepoint's last event takes a long time. */
    for (size_t i = 0; i < old_count; i++)
        if (old[i].cpu == cpu)
            close(old[i].fd);
    free(old);
    return end(&opening, result);
}

int perf_handle_set_ring(struct perf_handle *handle, int ring_fd)
{
    if (!handle->runs_early)
        return ioctl(handle->fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0 ? -errno : 0;
    handle->ring_fd = ring_fd;
    return 0;
}

static bool enable(struct perf_handle *handle)
{
    int ring_fd = handle->ring_fd;

    handle->ring_fd = -1;
    if (ring_fd >= 0)
        return ioctl(handle->fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) == 0;
    return handle->runs_early || handle->waits_for_exec ||
           ioctl(handle->fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

static void enable_all(struct perf_handles *handles, bool sideband)
{
    bool has_failed = false;

    for (size_t i = 0; i < handles->count; i++) {
        struct perf_handle *handle = &handles->items[i];

        if (handle->spec->is_sideband != sideband || enable(handle) || has_failed)
            continue;
        notice("cannot enable %s: %s; events will be missing", handle->spec->name, strerror(errno));
        has_failed = true;
    }
}

void perf_handles_enable_sideband(struct perf_handles *handles)
{
    enable_all(handles, true);
}

void perf_handles_enable(struct perf_handles *handles)
{
    enable_all(handles, true);
    enable_all(handles, false);
    probe_misses_start(handles->misses, handles);
}

void perf_handles_disable(const struct perf_handles *handles)
{
    probe_misses_stop(handles->misses);
    for (size_t i = handles->count; i--;)
        ioctl(handles->items[i].fd, PERF_EVENT_IOC_DISABLE, 0);
}

void perf_handles_close(struct perf_handles *handles)
{
    probe_misses_report(handles->misses, handles);
    for (size_t i = 0; i < handles->count; i++)
        close(handles->items[i].fd);
    free(handles->items);
    id_list_free(&handles->cpus);
    *handles = (struct perf_handles){0};
}
