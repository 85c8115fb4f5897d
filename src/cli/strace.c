/* `weft strace`: strace's options, defaults and exit status on weft's pipeline. */
#include "cli/strace.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/version.h"
#include "proc/task.h"

enum {
    FAILURE = 1, /* strace has no other status of its own */
    DEFAULT_FRAME_LIMIT = 256,
    ALL_STATUSES = STATUS_DETACHED * 2 - 1,
};

static unsigned quiet_messages(const struct strace_settings *settings)
{
    if (settings->names_quiet)
        return settings->lines.quiet;
    if (settings->quiet > 2)
        return ~0U;
    if (settings->quiet == 2)
        return QUIET_ATTACH | QUIET_PERSONALITY | QUIET_EXIT;
    if (settings->quiet || (settings->output && !settings->lines.attached.count))
        return QUIET_ATTACH | QUIET_PERSONALITY;
    return 0;
}

static enum strace_prefix choose_prefix(const struct strace_settings *settings)
{
    size_t targets = settings->lines.attached.count + (settings->session.command.argv != NULL);

    if (!settings->output)
        return settings->always_show_pid ? PREFIX_BRACKETS : PREFIX_IF_SEVERAL;
    if (settings->always_show_pid || (!settings->separately && (settings->follow || targets > 1)))
        return PREFIX_COLUMN;
    return PREFIX_NONE;
}

static void settle_lines(struct strace_settings *settings)
{
    struct strace_options *lines = &settings->lines;
    uint32_t limit = (uint32_t)MIN(settings->string_limit, LARGEST_STRING_LIMIT);

    lines->decode.string_limit = lines->decode.array_limit = limit;
    lines->ignored_signals = true;
    lines->call_limit = settings->session.filter.max_events;
    lines->hidden_statuses = settings->hidden_statuses;
    lines->remarks_only = settings->summary_only;
    lines->quiet = quiet_messages(settings);
    lines->prefix = choose_prefix(settings);
    lines->existing = settings->append ? EXISTING_APPEND : EXISTING_TRUNCATE;
    lines->separate_files = settings->separately ? settings->output : NULL;
    if (settings->hex)
        lines->style.hex = settings->hex > 1 ? HEX_ALL : HEX_BINARY_STRINGS;
    if (settings->paths)
        lines->style.descriptors = settings->paths > 1 ? ~0U : SHOW_PATH;
    if (settings->timestamps) {
        lines->clock = settings->timestamps > 2 ? STRACE_CLOCK_UNIX : STRACE_CLOCK_DAY;
        lines->clock_digits = settings->timestamps > 1 ? 6 : 0;
    }
}

/* Only a ptracer learns which signal has stopped a task. */
static bool has_stopped_target(const struct id_list *attached)
{
    struct proc_status status;

    for (size_t i = 0; i < attached->count; i++)
        if (proc_read_status(attached->ids[i], &status) && status.state == 'T')
            return true;
    return false;
}

static int settle_session(struct strace_settings *settings, struct error *error)
{
    struct session_settings *session = &settings->session;
    const struct id_list *attached = &settings->lines.attached;

    session->follows_to_the_end = session->loss_is_grave = true;
    session->stands_aside = session->selection.keeps_unknown = true;
    session->selection.hides_requests = true;
    session->verbose = settings->debug > 0;
    if (settings->interruptible > 2)
        session->blocked_signals =
            settings->interruptible > 3 ? BLOCK_SUSPENSION_TOO : BLOCK_FATAL_SIGNALS;
    else if (session->command.daemon && !settings->interruptible)
        session->blocked_signals = BLOCK_SUSPENSION_TOO;
    if (settings->lines.namespaces || settings->lines.style.contexts)
        session->ptrace_option = settings->lines.namespaces ? "--namespace" : "--secontext";
    if (!session->backend && has_stopped_target(attached))
        session->backend = "ptrace";
    session->needs_memory = session->gives_no_advice = true;
    session->filter.keep_signals_and_exits = true;
    session->filter.paths_as_typed = true;
    session->failure_status = FAILURE;
    session->scope.no_inherit = !settings->follow;
    for (size_t i = 0; i < attached->count; i++)
        id_list_add(settings->follow ? &session->scope.pids : &session->scope.tids,
                    attached->ids[i]);
    session->filter.hidden_statuses = settings->hidden_statuses;
    session->filter.passes_thread_execs =
        !settings->summary_only && !(settings->hidden_statuses & STATUS_DETACHED);
    session->filter.failures_only = settings->hidden_statuses == (ALL_STATUSES & ~STATUS_FAILED);
    if (settings->stacks && !settings->summary_only) {
        session->stack.depth = session->selection.signal_depth = (uint32_t)settings->frame_limit;
        session->symbols.source_lines = settings->stacks > 1;
    }
    for (size_t i = 0; i < session->filter.path_count; i++)
        strace_mention_path(&settings->lines, session->filter.paths[i]);
    if (session->command.user.name && workload_find_user(&session->command.user, error) < 0)
        return error_result(error);
    return settings->trace ? selection_add_list(&session->selection, settings->trace, error) : 0;
}

/* With -ff, the command must not start if its own file cannot be written. */
static int check_separate_files(const struct strace_settings *settings, struct error *error)
{
    const struct id_list *attached = &settings->lines.attached;
    AUTO_FREE char *path =
        xasprintf("%s.%u", settings->output,
                  attached->count ? attached->ids[0] : settings->session.scope.command);
    int fd = file_open_output(path, EXISTING_APPEND, 0666, error);

    return fd < 0 ? fd : close(fd);
}

static struct writer *open_output(const struct strace_settings *settings, struct session *session,
                                  struct error *error)
{
    const char *output = settings->output;

    if (settings->lines.separate_files && check_separate_files(settings, error) < 0)
        return NULL;
    if (!output || settings->lines.separate_files)
        return session_adopt_output(session, STDERR_FILENO, "standard error");
    if (is_pipe_output(output))
        return session_open_pipe(session, output, error);
    return session_open_output(session, strcmp(output, "-") == 0 ? "./-" : output,
                               settings->lines.existing, error);
}

static bool wants_colours(const struct strace_settings *settings, const struct writer *writer)
{
    if (settings->colour)
        return settings->colour == STRACE_COLOUR_ALWAYS;
    return !settings->lines.separate_files && isatty(writer_fd(writer)) && !getenv("NO_COLOR") &&
           strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

static int print_trace(struct strace_settings *settings, struct session *session,
                       struct error *error)
{
    struct writer *writer = open_output(settings, session, error);

    if (!writer)
        return error_result(error);

    struct view_context context = session_view_context(session, writer, NULL);

    if (settings->session.command.daemon)
        id_list_add(&settings->lines.attached, settings->session.scope.command);
    settings->lines.colours = wants_colours(settings, writer);
    session_add_view(session, strace_view_open(&context, &settings->lines));
    if (settings->summary || settings->summary_only)
        session_add_view(session, strace_summary_new(writer, &settings->table));
    return session_run(session, error);
}

static int trace(struct strace_settings *settings)
{
    struct session *session = session_new(&settings->session);
    struct error error;

    settings->follow += settings->old_follow && !settings->follow;
    settings->separately |= settings->follow > 1;
    settle_lines(settings);

    bool failed = strace_check_options(settings, &error) < 0 ||
                  settle_session(settings, &error) < 0 || session_open(session, &error) < 0 ||
                  print_trace(settings, session, &error) < 0;
    int status = session_close(session, failed ? &error : NULL);

    if (settings->tips && !failed)
        fputs("strace: tip: this is weft, whose 'trace --why COMMAND' says why a call failed or "
              "was slow\n",
              stderr);
    return failed ? FAILURE : status;
}

static void free_settings(struct strace_settings *settings)
{
    session_settings_free(&settings->session);
    id_list_free(&settings->lines.attached);
    id_list_free(&settings->lines.read_dumps.listed);
    id_list_free(&settings->lines.write_dumps.listed);
}

static int run(int argc, char **argv)
{
    struct strace_settings settings = {
        .lines.column = STRACE_DEFAULT_COLUMN,
        .table.order = COLUMN_TOTAL,
        .string_limit = DEFAULT_STRING_LIMIT,
        .frame_limit = DEFAULT_FRAME_LIMIT,
    };
    int status = 0;
    char **words = command_parse(&strace_command, &settings, argc, argv);

    if (settings.version) {
        puts("weft " WEFT_VERSION ", with the options and format of strace 7.2");
    } else {
        settings.session.command.argv = words[0] ? words : NULL;
        status = trace(&settings);
    }
    free_settings(&settings);
    if (settings.session.ending_signal && status != FAILURE)
        die_of_signal(settings.session.ending_signal);
    return status;
}

static const struct option_use groups[] = {
    {&strace_startup_options, 0},
    {&strace_filter_options, 0},
    {&strace_format_options, 0},
    {&strace_summary_options, 0},
    {0},
};

const struct command strace_command = {
    .name = "strace",
    .summary = "Trace with strace's options and format",
    .usage = "[OPTIONS] [--] COMMAND [ARG...]\n[OPTIONS] -p PID",
    .groups = groups,
    .failure_status = FAILURE,
    .run = run,
};
