/* weft trace: a session with a line format and any other registered views. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/options.h"
#include "session/views.h"

#define AT(field) offsetof(struct trace_settings, field)

enum color_choice {
    COLOR_AUTO,
    COLOR_ALWAYS,
    COLOR_NEVER,
};

struct trace_settings {
    struct session_settings session;
    struct view_choice views;
    struct line_options lines;
    enum color_choice color;
    uint64_t string_limit;
    unsigned verbosity;
    bool quiet, not_quiet, dry_run;
};

/* OPTION_FLAG would take the name --no-quiet, which is an option of its own. */
static int set_true(void *setting, UNUSED const char *value, UNUSED struct error *error)
{
    *(bool *)setting = true;
    return 0;
}

static const struct option_spec output_rows[] = {
    {'o', "output", "FILE", "write here, not to standard error; - is standard output",
     OPTION_STRING, .offset = AT(views.output)},
    {'i', "input", "FILE", "read a recording of weft's or perf's; several are merged",
     OPTION_CALLBACK, AT(session), .parse = option_add_input},
    {0, "format", LINE_FORMAT_NAMES, "how to show lines", OPTION_CHOICE,
     .offset = AT(views.format)},
    {'T', "time", NULL, "show the clock's own time, not that since the first line", OPTION_FLAG,
     .offset = AT(lines.absolute_time)},
    {0, "wall-clock", NULL, "show the time of day", OPTION_FLAG, .offset = AT(lines.wall_clock)},
    {0, "comm", NULL, "show each task's name (the default)", OPTION_FLAG,
     .offset = AT(lines.show_comm)},
    {0, "show-cpu", NULL, "show each line's CPU", OPTION_FLAG, .offset = AT(lines.show_cpu)},
    {'q', "quiet", NULL, "no signal or exit lines, except deaths by a signal", OPTION_CALLBACK,
     AT(quiet), .parse = set_true},
    {0, "no-quiet", NULL, "show them also beside a filter on a terminal", OPTION_FLAG,
     .offset = AT(not_quiet)},
    {0, "show-zeros", NULL, "show arguments that are zero", OPTION_FLAG,
     .offset = AT(lines.show_zeros)},
    {0, "show-prefix", NULL, "show constants in full: O_RDONLY", OPTION_FLAG,
     .offset = AT(lines.show_prefix)},
    {0, "no-deref", NULL, "leave structs and buffers as addresses", OPTION_FLAG,
     .offset = AT(lines.decode.no_deref)},
    {0, "string-limit", "N", "show this many bytes of a buffer (32)", OPTION_SIZE, AT(string_limit),
     0, .max = LARGEST_STRING_LIMIT},
    {0, "libtraceevent_print", NULL, "spell tracepoints by their own print formats", OPTION_FLAG,
     .offset = AT(lines.print_formats)},
    {'n', "dry-run", NULL, "list the probes that would be made, and trace nothing", OPTION_FLAG,
     .offset = AT(dry_run)},
    {0, "color", "auto|always|never", "when to use colour", OPTION_CHOICE, .offset = AT(color)},
    {'v', "verbose", NULL, "show every field; twice, also what weft found at start-up",
     OPTION_COUNT, .offset = AT(verbosity)},
};

static const struct option_group output_options = OPTION_GROUP("Input and output", output_rows);

static bool wants_color(enum color_choice choice, int fd)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");

    if (choice != COLOR_AUTO)
        return choice == COLOR_ALWAYS;
    return isatty(fd) && !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0);
}

/* With these filters, signals and exits would drown out the few lines that were asked for. */
static bool is_quiet_by_default(const struct trace_settings *settings, int fd)
{
    const struct filter_options *filter = &settings->session.filter;

    return (filter->failures_only || filter->errnos.count || filter->min_duration ||
            filter->path_count || filter->peer_count) &&
           !context_is_wanted(&settings->session.context) &&
           view_choice_has_lines(&settings->views) && isatty(fd);
}

static int print_trace(struct trace_settings *settings, struct session *session,
                       struct error *error)
{
    if (settings->session.filter.min_gap && !view_choice_has_lines(&settings->views) &&
        !settings->views.requests[VIEW_INDEX_timeline].option)
        return error_set(error, EINVAL, "--gaps shows only in lines and in --timeline");

    struct writer *output =
        settings->views.output
            ? session_open_output(session, settings->views.output, EXISTING_KEEP_AS_OLD, error)
            : session_adopt_output(session, STDERR_FILENO, "standard error");

    if (!output)
        return error_result(error);
    settings->session.filter.quiet |=
        !settings->not_quiet && is_quiet_by_default(settings, writer_fd(output));
    settings->lines.why = settings->session.why;
    settings->lines.color = wants_color(settings->color, writer_fd(output));
    settings->lines.decode.verbose = settings->verbosity > 0;
    settings->lines.decode.string_limit = (uint32_t)settings->string_limit;
    settings->lines.decode.array_limit =
        (uint32_t)MAX(settings->string_limit, DEFAULT_STRING_LIMIT);
    if (view_choice_open(&settings->views, session, output, &settings->lines, error) < 0)
        return error_result(error);
    return session_run(session, error);
}

/* A word that is no program may be one of weft's commands, or a value that lacks its option. */
static void advise_on_word(const struct trace_settings *settings, struct error *error)
{
    const char *word = settings->session.command.argv[0];
    uint64_t number;

    if (command_find(word, IGNORED_ERROR))
        error_append(error, "; did you mean 'weft %s'?", word);
    if (!parse_unsigned(word, &number))
        return;
    if (settings->views.requests[VIEW_INDEX_summary].lines == LINES_REPLACED)
        error_append(error, "; -s asks for totals here, and strace's -s %s is --string-limit %s",
                     word, word);
    else if (settings->session.scope.pids.count)
        error_append(error, "; put commas between the ids of -p");
    else
        error_append(error, "; to trace a running process, give -p %s", word);
}

static int trace(struct trace_settings *settings)
{
    struct session *session = session_new(&settings->session);
    struct error error;

    settings->session.verbose = settings->verbosity > 1;
    settings->session.filter.quiet = settings->quiet && !settings->not_quiet;
    settings->session.filter.range.is_absolute = settings->lines.absolute_time;
    if (view_choice_settle(&settings->views, &settings->session, &error) == 0 &&
        session_open(session, &error) == 0)
        return session_close(session, print_trace(settings, session, &error) < 0 ? &error : NULL);
    if (session_failure_status(session) == EXIT_NOT_FOUND)
        advise_on_word(settings, &error);
    return session_close(session, &error);
}

static int list_probes(struct session_settings *settings)
{
    SCOPED(text_free) struct text names = {0};
    struct error error;

    if (session_list_probes(settings, &names, &error) < 0)
        return command_fail(&trace_command, &error);
    fputs(text_string(&names), stdout);
    return 0;
}

static int run(int argc, char **argv)
{
    struct trace_settings settings = {.lines.show_comm = true,
                                      .string_limit = DEFAULT_STRING_LIMIT};

    if (command_refine(&trace_command, argv[1]) == &trace_record_command)
        return trace_record_command.run(argc - 1, argv + 1);
    view_choice_init(&settings.views);

    char **words = command_parse(&trace_command, &settings, argc, argv);

    settings.session.command.argv = words[0] ? words : NULL;

    int status = settings.dry_run ? list_probes(&settings.session) : trace(&settings);

    view_choice_free(&settings.views);
    session_settings_free(&settings.session);
    return status;
}

#define VIEW_OPTIONS(name) {&name##_view_type.options, AT(views.settings[VIEW_INDEX_##name])},

static const struct option_use groups[] = {
    {&target_options, AT(session)},
    {&event_options, AT(session)},
    {&filter_option_group, AT(session)},
    {&context_option_group, AT(session)},
    {&range_options, AT(session)},
    {&why_options, AT(session)},
    {&injection_options, AT(session)},
    {&stack_options, AT(session)},
    {&output_options, 0},
    FOR_EACH_VIEW_TYPE(VIEW_OPTIONS) /* in their order */
    {&machinery_options, AT(session)},
    {0},
};

const struct command trace_command = {
    .name = "trace",
    .page = "trace",
    .summary = "Show syscalls and events as they happen",
    .usage = "[OPTIONS] [--] [COMMAND [ARG...]]\nrecord [OPTIONS] [--] [COMMAND [ARG...]]",
    .groups = groups,
    .unsupported = "-f --force --proc-map-timeout --map-dump --sort-events --print-sample "
                   "--show-on-off-events --force-btf --bpf-summary --max-summary",
    .other_options = ", and 'weft strace' takes strace's options",
    .other_letters = "CDFt",
    .failure_status = EXIT_OWN_FAILURE,
    .run = run,
};
