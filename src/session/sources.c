#include "session/sources.h"

#include <errno.h>
#include <string.h>

#include "base/affix.h"

static bool is_unavailable(const struct error *error)
{
    return error->code == EPERM || error->code == EACCES || error->code == ENOTSUP ||
           error->code == ENOSYS || error->code == ENODEV;
}

/* The part of a message before its advice. */
static int cause_length(const struct error *error)
{
    return (int)strcspn(error->message, ";\n");
}

static struct source *open_fallback(const struct source_config *config, bool may_use_perf,
                                    struct error *error)
{
    struct error reason = *error;
    bool may_use_ptrace = !config->scope->system_wide;
    struct source *source = NULL;

    if (may_use_perf || !may_use_ptrace) {
        source = perf_syscall_source_open(config, error);
        if (source)
            notice("using the perf backend, which shows less than BPF: %.*s", cause_length(&reason),
                   reason.message);
        if (source || !is_unavailable(error))
            return source;
    }
    if (!may_use_ptrace) {
        error_format(error, reason.code,
                     "cannot trace the whole system: %s. Without that, name a command or -p PID, "
                     "and leave out -a, -u, -C, -G and --container",
                     reason.message);
        return NULL;
    }
    source = ptrace_source_open(config, error);
    if (source)
        notice("using the ptrace backend, which is slower and sees only its targets: %.*s",
               cause_length(&reason), reason.message);
    return source;
}

static struct source *open_syscalls(const struct source_config *config,
                                    const struct session_settings *settings, struct error *error)
{
    if (settings->backend == BACKEND_PTRACE)
        return ptrace_source_open(config, error);
    if (settings->backend == BACKEND_PERF)
        return perf_syscall_source_open(config, error);

    struct source *source = bpf_source_open(config, error);

    if (source || settings->backend == BACKEND_BPF || !is_unavailable(error))
        return source;
    return open_fallback(config, !settings->as_strace, error);
}

static bool selects(const struct selection *selection, bool (*test)(const struct selector *))
{
    for (size_t i = 0; i < selection->count; i++)
        if (test(&selection->selectors[i]))
            return true;
    return false;
}

static bool is_marker(const struct selector *selector)
{
    return selector->kind == SELECT_MARKER;
}

static bool is_perf_event(const struct selector *selector)
{
    return selector->kind != SELECT_SYSCALLS && !is_marker(selector);
}

/* Of tracepoints, only those that are user probes have user addresses. */
static bool has_user_addresses(const struct selector *selector)
{
    if (selector->kind == SELECT_TRACEPOINT)
        return strstr(selector->text, "probe") || starts_with(selector->text, "sdt_");
    return is_perf_event(selector);
}

static bool add(struct sources *sources, struct source *source)
{
    if (source)
        sources->list[sources->count++] = source;
    return source != NULL;
}

int sources_open(struct sources *sources, const struct session_settings *settings,
                 struct error *error)
{
    struct source_config *config = &sources->config;
    const struct selection *selection = config->selection;

    config->mappings = config->wants.recording || selection_wants_stacks(selection) ||
                       selects(selection, has_user_addresses);
    if ((selection->any_syscalls || settings->as_strace) &&
        !add(sources, open_syscalls(config, settings, error)))
        return error_result(error);

    bool has_mappings = sources->count && sources->list[0]->supplies_mappings;

    if ((selects(selection, is_perf_event) || (config->mappings && !has_mappings)) &&
        !add(sources, event_source_open(config, error)))
        return error_result(error);
    if (selects(selection, is_marker) && !add(sources, marker_source_open(config, error)))
        return error_result(error);
    return 0;
}

/* Last to first, so that mappings are known before the syscalls that need them. */
int sources_start(struct sources *sources, struct error *error)
{
    for (size_t i = sources->count; i-- > 0;)
        if (sources->list[i]->start(sources->list[i], error) < 0)
            return error_result(error);
    return 0;
}

int sources_drain(struct sources *sources, struct stage *out, uint64_t *complete,
                  struct error *error)
{
    for (size_t i = 0; i < sources->count; i++)
        if (sources->list[i]->drain(sources->list[i], out, complete, error) < 0)
            return error_result(error);
    return 0;
}

struct stage *sources_after_ordering(struct sources *sources, struct stage *next)
{
    for (size_t i = 0; i < sources->count; i++)
        if (sources->list[i]->after_ordering)
            next = sources->list[i]->after_ordering(sources->list[i], next);
    return next;
}

bool sources_have_tasks(struct sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        if (sources->list[i]->has_tasks && sources->list[i]->has_tasks(sources->list[i]))
            return true;
    return false;
}

void sources_snapshot(struct sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        if (sources->list[i]->snapshot)
            sources->list[i]->snapshot(sources->list[i]);
}

void sources_stop(struct sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        sources->list[i]->stop(sources->list[i]);
}

void sources_free(struct sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        sources->list[i]->free(sources->list[i]);
    sources->count = 0;
}
