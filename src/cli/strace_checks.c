/* Options of strace's that do not go together. Scripts match these messages, so they are its own.
 */
#include "cli/strace.h"

#include <errno.h>

#define SUMMARY "(-c/--summary-only or -C/--summary)"

struct option_check {
    bool applies;
    const char *message, *advice;
};

static void mention_idle_options(const struct strace_settings *settings)
{
    const struct strace_options *lines = &settings->lines;
    bool has_table = settings->summary || settings->summary_only;
    const struct option_check line_options[] = {
        {lines->ips, .message = "-i/--instruction-pointer"},
        {settings->stacks, .message = "-k/--stack-trace"},
        {lines->numbers, .message = "-n/--syscall-number"},
        {lines->argument_names, .message = "-N/--arg-names"},
        {lines->style.contexts, .message = "--secontext"},
        {lines->relative_times, .message = "-r/--relative-timestamps"},
        {settings->timestamps || settings->names_clock, .message = "-t/--absolute-timestamps"},
        {lines->durations, .message = "-T/--syscall-times"},
        {settings->paths || lines->style.descriptors, .message = "-y/--decode-fds"},
    };
    const struct option_check others[] = {
        {settings->vcpus, .message = "--kvm has no effect: weft does not show why a vCPU exited"},
        {lines->style.contexts & CONTEXT_MISMATCH,
         .message = "weft shows contexts, but does not compare them with the policy's"},
        {settings->old_follow,
         .message = "option -F is deprecated, please use -f/--follow-forks instead"},
        {settings->names_order && !has_table,
         .message = "-S/--summary-sort-by has no effect without " SUMMARY},
        {settings->append && !settings->output,
         .message = "-A/--output-append-mode has no effect without -o/--output"},
        {settings->separately && !settings->output && settings->follow < 2,
         .message = "--output-separately has no effect without -o/--output"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        if (others[i].applies)
            fprintf(stderr, "strace: %s\n", others[i].message);
    for (size_t i = 0; i < ARRAY_SIZE(line_options) && settings->summary_only; i++)
        if (line_options[i].applies)
            fprintf(stderr, "strace: %s has no effect with -c/--summary-only\n",
                    line_options[i].message);
}

static void settle_seccomp(struct strace_settings *settings)
{
    struct session_settings *session = &settings->session;
    const struct option_check obstacles[] = {
        {session->detaches_on_exec,
         .message = "is not enabled because it is not compatible with -b"},
        {session->filter.max_events,
         .message = "is not enabled because it is not compatible with --syscall-limit"},
        {settings->lines.attached.count,
         .message = "is not enabled for processes attached with -p"},
        {!settings->follow, .message = "cannot be used without -f/--follow-forks, disabling"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(obstacles) && session->seccomp; i++) {
        if (obstacles[i].applies)
            fprintf(stderr, "strace: --seccomp-bpf %s\n", obstacles[i].message);
        session->seccomp = !obstacles[i].applies;
    }
}

int strace_check_options(struct strace_settings *settings, struct error *error)
{
    const struct workload_setup *command = &settings->session.command;
    bool has_table = settings->summary || settings->summary_only;
    const struct option_check conflicts[] = {
        {!command->argv && !settings->lines.attached.count, "must have PROG [ARGS] or -p PID",
         "name a command, or a process"},
        {!command->argv && command->argv0, "PROG [ARGS] must be specified with --argv0",
         "name a command"},
        {!command->argv && command->daemon, "PROG [ARGS] must be specified with -D/--daemonize",
         "name a command"},
        {settings->session.kills_on_exit && settings->lines.attached.count,
         "--kill-on-exit and -p/--attach are mutually exclusive options", "give one of them"},
        {settings->summary && settings->summary_only,
         "-c/--summary-only and -C/--summary are mutually exclusive", "give one of them"},
        {has_table && settings->separately,
         SUMMARY " and -ff/--output-separately are mutually exclusive", "use -f"},
        {is_pipe_output(settings->output) && settings->separately,
         "piping the output and -ff/--output-separately are mutually exclusive", "use -f"},
        {settings->table.wall_clock && !has_table,
         "-w/--summary-wall-clock must be given with " SUMMARY, "add -c or -C"},
        {settings->table.columns[0] && !has_table,
         "-U/--summary-columns must be given with " SUMMARY, "add -c or -C"},
        {settings->quiet && settings->names_quiet,
         "-q and -e quiet/--quiet cannot be provided simultaneously", "give one of them"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(conflicts); i++) {
        if (conflicts[i].applies) {
            fprintf(stderr, "strace: %s\n", conflicts[i].message);
            return error_set(error, EINVAL, "%s; 'weft strace --help' lists the options",
                             conflicts[i].advice);
        }
    }
    mention_idle_options(settings);
    settle_seccomp(settings);
    return 0;
}
