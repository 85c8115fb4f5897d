#include "session/sources.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "proc/task.h"
#include "selection/scope_names.h"

bool backend_is_unavailable(const struct error *error)
{
    return error->code == EPERM || error->code == EACCES || error->code == ENOTSUP ||
           error->code == ENOSYS || error->code == ENODEV;
}

/* It gives the part of the message before its advice. */
void backend_mention_fallback(const struct source_type *type, const struct error *reason)
{
    notice("using the %s backend, which %s: %.*s", type->name, type->drawback,
           (int)strcspn(reason->message, ";\n"), reason->message);
}

/* Opens the first backend that works here. `reason` is why the very first did not. */
static struct source *open_best_backend(const struct source_config *config,
                                        const struct session_settings *settings,
                                        struct error *error)
{
    struct error reason = {0};

    for (size_t i = 0; source_backend_name(i); i++) {
        const struct source_type *type = source_type_find(source_backend_name(i));

        if ((type->needs_targets && config->scope->system_wide) ||
            (type->lacks_memory && settings->needs_memory) ||
            (type->cannot_wait && config->lossless))
            continue;

        struct source *source = type->open(config, error);

        if (source && reason.code && (!settings->stands_aside || settings->verbose))
            backend_mention_fallback(type, &reason);
        if (source || !backend_is_unavailable(error))
            return source;
        if (!reason.code)
            reason = *error;
    }
    if (config->scope->system_wide)
        error_format(error, reason.code,
                     "cannot trace the whole system: %s. Without that, name a command or -p PID, "
                     "and leave out -a, -u, -C, -G and --container",
                     reason.message);
    return NULL;
}

static struct source *open_backend(struct source_config *config,
                                   const struct session_settings *settings, struct error *error)
{
    for (;; config->lossless = false) {
        struct source *source = settings->backend
                                    ? source_type_find(settings->backend)->open(config, error)
                                    : open_best_backend(config, settings, error);

        if (source || !config->lossless || settings->lossless || !backend_is_unavailable(error))
            return source;
    }
}

/* ptrace makes every target wait, so one that carries the output would wait for itself. */
static int check_readers(const struct source *backend, const struct source_config *config,
                         struct error *error)
{
    SCOPED(id_list_free) struct id_list readers = {0};
    const struct scope *scope = config->scope;

    if (!backend->is_behind && scope->pids.count + scope->tids.count > 0 && proc_is_ours())
        config->find_readers(config->session, (uint32_t)getpid(), &readers);
    for (size_t i = 0; i < readers.count; i++)
        if (id_list_has(&scope->pids, readers.ids[i]) || id_list_has(&scope->tids, readers.ids[i]))
            return error_set(error, EDEADLK,
                             "process %u carries this output, so --lossless under ptrace could "
                             "make it wait for itself; write to a file with -o",
                             readers.ids[i]);
    return 0;
}

static int add(struct sources *sources, struct source *source, struct error *error)
{
    if (!source)
        return error_result(error);
    *ARRAY_PUSH(sources->list, sources->count) = source;
    return 0;
}

static int add_injecting_backends(struct sources *sources, struct error *error)
{
    struct source *backends[2] = {0};
    int result = injector_open(sources->injector, &sources->config, backends, error);

    for (size_t i = 0; i < ARRAY_SIZE(backends) && backends[i]; i++)
        add(sources, backends[i], error);
    return result;
}

static int check_scheduler(const struct source *backend, const struct source_config *config,
                           struct error *error)
{
    const char *lack =
        "the scheduler, which takes the bpf backend and a kernel that allows it; see 'weft doctor'";

    if (backend->watches_scheduler)
        return 0;
    if (config->min_gap)
        return error_set(error, ENOTSUP, "--gaps must watch %s", lack);
    if (config->wants.why)
        notice("slow calls get no notes: --why must watch %s", lack);
    return 0;
}

static int check_requests(const struct source *backend, const struct selection *selection,
                          struct error *error)
{
    const struct selector *named = selection_names_requests(selection);

    if (named && selection->any_requests && !backend->shows_requests)
        return error_set(error, ENOTSUP,
                         "-e %s takes the bpf backend, and a kernel from 6.0 on that has io_uring; "
                         "-e 'io_uring:*' shows the kernel's own events",
                         named->text);
    return 0;
}

int sources_open(struct sources *sources, const struct session_settings *settings,
                 struct error *error)
{
    struct source_config *config = &sources->config;
    const struct selection *selection = config->selection;
    unsigned unclaimed = 0;

    for (size_t i = 0; i < selection->count; i++)
        unclaimed |= CLAIM(selection->selectors[i].kind);
    unclaimed &= ~CLAIM(SELECT_SYSCALLS);
    /* Of tracepoints, only probes have addresses, which their source sees from their formats. */
    config->mappings =
        config->wants.recording || config->min_gap || selection_wants_stacks(selection) ||
        unclaimed & ~(CLAIM(SELECT_TRACEPOINT) | CLAIM(SELECT_MARKER) | CLAIM(SELECT_SCHEDULING));
    if (sources->injector && add_injecting_backends(sources, error) < 0)
        return error_result(error);
    if (!sources->injector &&
        (selection->any_syscalls || config->min_gap || settings->filter.keep_signals_and_exits) &&
        add(sources, open_backend(config, settings, error), error) < 0)
        return error_result(error);
    if (sources->count && settings->lossless && check_readers(sources->list[0], config, error) < 0)
        return error_result(error);
    if (sources->count && check_scheduler(sources->list[0], config, error) < 0)
        return error_result(error);
    if (sources->count && check_requests(sources->list[0], selection, error) < 0)
        return error_result(error);
    if (config->wants.why == WHY_DEEP && sources->count &&
        strcmp(sources->list[0]->stats.name, "bpf") != 0)
        notice("--why=deep names no kernel functions here: that takes the bpf backend");
    if (config->mappings && !(sources->count && sources->list[0]->supplies_mappings))
        unclaimed |= CLAIM_MAPPINGS;
    for (const struct source_type *const *type = source_types; *type; type++) {
        if ((*type)->claims & unclaimed && add(sources, (*type)->open(config, error), error) < 0)
            return error_result(error);
        unclaimed &= ~(*type)->claims;
    }
    if (!settings->gives_no_advice)
        scope_mention_children(config->scope);
    return 0;
}

void sources_free(struct sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        sources->list[i]->free(sources->list[i]);
    free(sources->list);
    injector_free(sources->injector);
    sources->injector = NULL;
    sources->list = NULL;
    sources->count = 0;
}
