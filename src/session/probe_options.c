/* What the options about functions make of the selection. */
#include <errno.h>

#include "session/state.h"
#include "tracefs/probe/selector.h"

static int check_options(const struct session_settings *settings, struct error *error)
{
    const struct probe_options *options = &settings->probes;

    if (!options->methods && options->binary)
        return error_set(error, EINVAL, "-x needs --methods STRUCT");
    if (settings->input_count)
        return 0;
    if (!options->methods && (options->fields || options->changes))
        return error_set(error, EINVAL, "%s needs --methods STRUCT",
                         options->fields ? "--fields" : "--changes");
    if (options->changes && !options->fields)
        return error_set(error, EINVAL, "--changes needs --fields, with the members to follow");
    return 0;
}

int probe_options_settle(struct session_settings *settings, struct error *error)
{
    const struct probe_options *options = &settings->probes;
    struct selection *selection = &settings->selection;
    bool has_probes = false, has_calls = false, has_kernel_calls = false, names_syscalls = false;

    if (check_options(settings, error) < 0)
        return error_result(error);
    if (options->methods)
        selection_add_methods(selection, options->methods, options->binary);
    for (size_t i = 0; i < selection->count; i++) {
        struct probe_selector *probe = selection->selectors[i].probe;

        names_syscalls |= selection->selectors[i].kind == SELECT_SYSCALLS;
        if (!probe)
            continue;
        probe->resolve.max_probes = options->max_probes ?: probe->resolve.max_probes;
        probe->resolve.members = probe->methods ? options->fields : NULL;
        probe->resolve.pairs = (options->calls && strcmp(probe->kind, "usdt") != 0) ||
                               (options->changes && probe->methods);
        has_probes = true;
        has_calls |= probe->resolve.pairs;
        has_kernel_calls |= options->calls && !probe->target.binary;
    }
    if (options->max_probes && !has_probes)
        return error_set(error, EINVAL, "--max-probes needs --methods STRUCT, or a probe in -e");
    if (options->calls && !has_calls && !settings->input_count)
        return error_set(error, EINVAL,
                         "--calls needs functions: give -e 'kprobe:GLOB', -e 'uprobe:FILE:GLOB' "
                         "or --methods STRUCT");
    if (has_kernel_calls && !names_syscalls && settings->syscalls == SYSCALLS_UNLESS_EVENTS &&
        !options->needs_no_callers) {
        selection_add(selection, SELECT_SYSCALLS, "all")->implied = true;
        settings->filter.only_callers = selection->hides_requests = true;
    }
    return 0;
}

int session_list_probes(struct session_settings *settings, struct text *out, struct error *error)
{
    if (settings->input_count)
        return error_set(error, EINVAL, "-i reads a recording, so it cannot go with -n");
    if (probe_options_settle(settings, error) < 0)
        return error_result(error);

    SCOPED(probe_definitions_free) struct probe_definitions all = {0};

    for (size_t i = 0; i < settings->selection.count; i++) {
        const struct probe_selector *probe = settings->selection.selectors[i].probe;
        size_t first = all.count;

        if (probe && (probe_selector_check(probe, error) < 0 ||
                      probe_selector_resolve(probe, &all, error) < 0))
            return error_result(error);
        for (size_t j = first; j < all.count; j++)
            all.items[j].group = probe->kind;
    }
    if (!all.count)
        return error_set(error, EINVAL, "-n lists probes; give --methods STRUCT, or a probe in -e");
    probe_definitions_number(&all, &(struct probe_definitions){0}, true, error);
    for (size_t i = 0; i < all.count; i++)
        text_printf(out, "%s:%s\n", all.items[i].group, all.items[i].event);
    return 0;
}

void session_select_scheduling(struct session_settings *settings, bool is_recorded)
{
    for (int i = is_recorded ? 0 : 1; i < 2; i++) {
        struct selector *selector =
            i ? selection_add(&settings->selection, SELECT_SCHEDULING, SCHEDULING_EVENT)
              : selection_add(&settings->selection, SELECT_TRACEPOINT, RUNTIME_EVENT);

        selector->implied = selector->no_stack = true;
        selector->only_switches = !is_recorded;
    }
}
