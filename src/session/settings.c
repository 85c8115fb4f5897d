#include "session/state.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/affix.h"
#include "selection/scope_names.h"
#include "source/ptrace/seccomp.h"
#include "tracefs/probe/selector.h"

static const char *live_only_option(const struct session_settings *settings)
{
    if (settings->command.argv)
        return "a command";
    if (settings->backend || settings->hooks)
        return settings->hooks ? "--hooks" : "--backend";
    if (settings->ring_bytes || settings->aux_bytes)
        return "-m";
    if (settings->snapshot || settings->seccomp)
        return settings->snapshot ? "--snapshot" : "--seccomp-bpf";
    if (settings->lossless)
        return "--lossless";
    return settings->delay ? "-D" : NULL;
}

static int require_ptrace(struct session_settings *settings, const char *option,
                          struct error *error)
{
    if (settings->backend && strcmp(settings->backend, "ptrace") != 0)
        return error_set(error, EINVAL, "%s works only with --backend ptrace", option);
    settings->backend = "ptrace";
    return 0;
}

static int check_seccomp(struct session_settings *settings, struct error *error)
{
    const struct scope *scope = &settings->scope;

    if (!settings->command.argv || scope->pids.count || scope->tids.count || scope->system_wide)
        return error_set(error, EINVAL,
                         "--seccomp-bpf puts a filter in a command as it starts; name a command, "
                         "without -a, -p or -t");
    if (scope->no_inherit || settings->delay)
        return error_set(error, EINVAL,
                         "--seccomp-bpf must trace the command and its children from the start, "
                         "since their calls fail without a tracer; %s",
                         settings->delay ? "leave out -D" : "leave out --no-inherit");
    settings->command.before_exec = ptrace_seccomp_install;
    settings->command.context = &settings->selection;
    return require_ptrace(settings, "--seccomp-bpf", error);
}

static int check_hooks(struct session_settings *settings, struct error *error)
{
    if (settings->seccomp || (settings->backend && strcmp(settings->backend, "bpf") != 0))
        return error_set(error, EINVAL, "--hooks works only with --backend bpf");
    if (!settings->selection.any_syscalls)
        return error_set(error, EINVAL, "--hooks is for syscalls; name some with -e");
    settings->backend = "bpf";
    return 0;
}

static int check_lossless(const struct session_settings *settings, struct error *error)
{
    if (settings->scope.system_wide)
        return error_set(error, EINVAL,
                         "--lossless would make the whole system wait; name a command or -p PID, "
                         "and leave out -a, -u, -C, -G and --container");
    if (settings->backend && source_type_find(settings->backend)->cannot_wait)
        return error_set(error, EINVAL, "--lossless works only with --backend bpf or ptrace");
    if (settings->selection.any_events)
        return error_set(error, EINVAL,
                         "--lossless is for syscalls: nothing can wait at a tracepoint, probe or "
                         "other event; leave those out of -e");
    return 0;
}

/* The kernel keeps only the start of a long name, so the whole of it would never match. */
static void cut_comm_glob(struct session_settings *settings)
{
    const char *glob = settings->scope.comm_glob;

    if (glob && strcspn(glob, "*") >= COMM_SIZE - 1) {
        memcpy(settings->cut_comm, glob, COMM_SIZE - 1);
        settings->scope.comm_glob = settings->cut_comm;
    }
}

static int settle_scope(struct session_settings *settings, struct error *error)
{
    struct scope *scope = &settings->scope;
    bool live = !settings->input_count;
    bool has_ids = scope->pids.count || scope->names.count || scope->tids.count;
    bool has_wide_target =
        settings->user || settings->cgroup || settings->container || scope->cpus.count;

    if (settings->cgroup && settings->container)
        return error_set(error, EINVAL, "-G and --container both name a cgroup; give one of them");
    if (scope_find_processes(scope, live, error) < 0 ||
        (live && scope_check_cpus(scope, error) < 0))
        return error_result(error);
    if (settings->user && scope_set_user(scope, settings->user, error) < 0)
        return error_result(error);
    if (settings->cgroup && scope_set_cgroup(scope, settings->cgroup, live, error) < 0)
        return error_result(error);
    if (settings->container && scope_set_container(scope, settings->container, live, error) < 0)
        return error_result(error);
    if (!has_ids && (!settings->command.argv || has_wide_target))
        scope->system_wide = true;
    cut_comm_glob(settings);
    return 0;
}

static void add_switch(struct selection *selection, const char *event)
{
    if (event && !strpbrk(event, "*?["))
        selector_fold_name((char *)event);
    for (size_t i = 0; event && i < selection->count; i++)
        if (selector_matches_event(&selection->selectors[i], event))
            return;
    if (event && strchr(event, ':') && !starts_with(event, REQUEST_PREFIX))
        selection_add(selection, probe_selector_is_one(event) ? SELECT_PROBE : SELECT_TRACEPOINT,
                      event)
            ->only_switches = true;
}

static int settle_selection(struct session_settings *settings, struct error *error)
{
    struct selection *selection = &settings->selection;
    struct stack_request *stack = &settings->stack;
    uint64_t least = settings->filter.min_stack;

    if (stack->depth && least > stack->depth)
        return error_set(error, EINVAL,
                         "--min-stack is more than --max-stack, so nothing can pass");
    bool needs_stack = least || selection->kernel_syscall_graph || settings->symbols.source_lines ||
                       settings->jit_names;

    for (size_t i = 0; i < selection->count; i++)
        needs_stack &=
            !selection->selectors[i].stack.depth && !selection->selectors[i].stack.method;
    if (!stack->depth && needs_stack && !settings->input_count)
        stack->depth = (uint32_t)MAX(least, DEFAULT_STACK_DEPTH);
    if (!selection->signal_depth && (stack->depth || stack->method) && !settings->input_count) {
        selection->signal_depth = stack->depth ?: DEFAULT_STACK_DEPTH;
        selection->only_fatal_signals = true;
    }
    add_switch(selection, settings->filter.switch_on);
    add_switch(selection, settings->filter.switch_off);
    selection_resolve(selection, settings->syscalls, stack);
    if (!settings->input_count) {
        selection_drop_probe_calls(selection);
        selection_root_probes(selection, &settings->scope, settings->container);
    }
    if (!settings->input_count && settings->only_opening_stacks)
        selection_keep_opening_stacks(selection);
    if (!selection->any_syscalls && !selection->any_events && !settings->input_count &&
        !settings->filter.keep_signals_and_exits && !settings->filter.min_gap &&
        !selection->injection)
        return error_set(error, EINVAL,
                         "nothing is left to trace; name syscalls or events with -e");
    return 0;
}

static void mention_doubtful_paths(const struct filter_options *options)
{
    for (size_t i = 0; i < options->path_count; i++) {
        const char *path = options->paths[i];
        struct stat status;
        bool exists = stat(path, &status) == 0;

        if (!exists && strpbrk(path, "*?"))
            notice("-P takes '%s' as it stands; for a glob, use --filter 'filename ~ \"%s\"'", path,
                   path);
        if (exists && S_ISDIR(status.st_mode) && path[strlen(path) - 1] != '/')
            notice("-P %s is only the folder itself; -P %s/ takes in what is under it", path, path);
    }
}

int session_settings_settle(struct session_settings *settings, struct error *error)
{
    if (settings->input_count && live_only_option(settings))
        return error_set(error, EINVAL, "-i reads a recording, so it cannot go with %s",
                         live_only_option(settings));
    if (!settings->input_count && time_range_is_set(&settings->filter.range))
        return error_set(error, EINVAL,
                         "--from and --to choose a part of a recording; name one with -i");
    if (settings->jit_names && (!settings->command.argv || settings->scope.pids.count ||
                                settings->scope.names.count || settings->scope.tids.count))
        return error_set(
            error, EINVAL,
            "--jit-names sets flags for a command as it starts; name one, without -i, -p or -t");
    if (!settings->queue_bytes)
        settings->queue_bytes = WRITER_DEFAULT_QUEUE;
    /* A hook on a syscall's function could run before the probe on its return. */
    if (settings->why == WHY_DEEP && settings->hooks == HOOKS_FUNCTIONS)
        return error_set(error, EINVAL, "--why=deep needs the tracepoints; leave out --hooks");
    if (settings->filter.peer_count)
        settings->memory_option = "--peer";
    settings->needs_memory |= settings->memory_option != NULL;
    if (settings->memory_option && settings->backend &&
        source_type_find(settings->backend)->lacks_memory)
        return error_set(error, EINVAL, "%s works only with --backend bpf or ptrace",
                         settings->memory_option);
    settings->symbols.live = !settings->input_count;
    settings->filter.notes_tell_failures = settings->why;
    settings->filter.replay = settings->input_count > 0;
    if (settle_scope(settings, error) < 0 || probe_options_settle(settings, error) < 0 ||
        settle_selection(settings, error) < 0)
        return error_result(error);
    if (settings->jit_names && settings->scope.system_wide)
        return error_set(
            error, EINVAL,
            "--jit-names is only for the command; leave out -a, -u, -C, -G and --container");
    if ((settings->hooks && check_hooks(settings, error) < 0) ||
        (settings->lossless && check_lossless(settings, error) < 0))
        return error_result(error);
    if (!settings->input_count && !settings->gives_no_advice)
        mention_doubtful_paths(&settings->filter);
    if ((settings->kills_on_exit || settings->detaches_on_exec) &&
        require_ptrace(settings, settings->kills_on_exit ? "--kill-on-exit" : "-b", error) < 0)
        return error_result(error);
    if (settings->ptrace_option && require_ptrace(settings, settings->ptrace_option, error) < 0)
        return error_result(error);
    return settings->seccomp ? check_seccomp(settings, error) : 0;
}

void session_settings_free(struct session_settings *settings)
{
    for (size_t i = 0; i < settings->filter.path_count; i++)
        free(settings->filter.paths[i]);
    free(settings->filter.paths);
    free(settings->filter.peers);
    free(settings->inputs);
    free(settings->command.environment);
    free(settings->command.user.groups);
    id_list_free(&settings->filter.samples.pids);
    id_list_free(&settings->filter.samples.tids);
    id_list_free(&settings->filter.samples.cpus);
    id_list_free(&settings->filter.errnos);
    id_list_free(&settings->filter.descriptors.listed);
    selection_free(&settings->selection);
    scope_free(&settings->scope);
}
