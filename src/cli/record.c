/* weft record and trace record: a session whose records go to a perf.data file. */
#include <errno.h>

#include "cli/options.h"
#include "session/record.h"
#include "source/perf/counters.h"

#define AT(field) offsetof(struct record_settings, field)

enum {
    LEAST_KEPT = 64 << 10,
};

struct record_settings {
    struct session_settings session;
    struct record_options output;
    uint64_t frequency, period;
    bool call_graph, syscalls, scheduling, markers, always_on;
};

static const struct option_spec file_rows[] = {
    {'o', "output", "FILE", "write here, not to perf.data; - is standard output", OPTION_STRING,
     .offset = AT(output.file.path)},
    {'g', NULL, NULL, "record callchains, by frame pointers unless --call-graph says otherwise",
     OPTION_FLAG, .offset = AT(call_graph)},
    {'R', "raw-samples", NULL, "keep each event's fields (always on)", OPTION_FLAG,
     .offset = AT(always_on)},
    {'T', "timestamp", NULL, "keep each event's time (always on)", OPTION_FLAG,
     .offset = AT(always_on)},
    {0, "sample-cpu", NULL, "keep each event's CPU (always on)", OPTION_FLAG,
     .offset = AT(always_on)},
    {0, "string-limit", "N", "keep this many bytes of a syscall's buffer (32)", OPTION_SIZE,
     AT(output.string_limit), 0, .max = LARGEST_STRING_LIMIT},
    {0, "compact", NULL, "write the small form, which perf cannot read", OPTION_CONSTANT,
     AT(output.form), .min = FORM_COMPACT},
    {0, "no-compact", NULL, "write the form that perf reads (the default)", OPTION_CONSTANT,
     AT(output.form), .min = FORM_PERF},
    {0, "sched", NULL, "keep what 'trace --sched' shows", OPTION_FLAG, .offset = AT(scheduling)},
    {'q', "quiet", NULL, "do not say what was written", OPTION_FLAG, .offset = AT(output.quiet)},
    {'v', "verbose", NULL, "keep all that 'trace -v' shows; twice, say what weft found at start-up",
     OPTION_COUNT, .offset = AT(output.verbosity)},
};

static const struct option_spec sampling_rows[] = {
    {0, "syscalls", NULL, "record syscalls even if -e names only events", OPTION_FLAG,
     .offset = AT(syscalls)},
    {0, "marker", NULL, "record trace_marker and trace_printk output too", OPTION_FLAG,
     .offset = AT(markers)},
    {'B', "no-buildid", NULL, "write no table of build ids (always on)", OPTION_FLAG,
     .offset = AT(always_on)},
    {'N', "no-buildid-cache", NULL, "keep no copies of the programs (always on)", OPTION_FLAG,
     .offset = AT(always_on)},
    {'F', "freq", "HZ", "sample clocks and counters this often", OPTION_FREQUENCY, AT(frequency), 1,
     .max = INT32_MAX},
    {'c', "count", "N", "sample clocks and counters once in N", OPTION_NUMBER, AT(period), 1,
     .max = INT64_MAX},
    {'i', NULL, NULL, "the same as --no-inherit", OPTION_FLAG,
     .offset = AT(session.scope.no_inherit)},
    {'S', NULL, NULL, "the same as --snapshot", OPTION_FLAG, .offset = AT(session.snapshot)},
};

static int parse_keep(void *setting, const char *value, struct error *error)
{
    struct recording_options *file = setting;
    bool is_valid = !typed_is_empty(value);

    FOR_EACH_PHRASE(limit, value) {
        uint64_t time = 0, bytes = 0;
        bool is_time = parse_duration(limit, 0, &time) && time && time < INT64_MAX;
        bool is_size = parse_size(limit, 0, &bytes) && bytes;

        if (is_time && is_size && strchr(limit, 'm'))
            return error_set(error, EINVAL,
                             "--keep %s could be minutes or megabytes; end it in 'min' or 'M'",
                             limit);
        if (is_size && bytes >= LEAST_KEPT && bytes <= SIZE_MAX / 2)
            file->keep_bytes = bytes;
        else if (is_time && !is_size)
            file->keep_time = time;
        else
            is_valid = false;
    }
    if (is_valid)
        return 0;
    return error_set(error, EINVAL,
                     "--keep takes a time, a size of at least 64K, or both: 30s, 64M or 5min,1G; "
                     "not '%s'",
                     value);
}

static const struct option_spec keep_rows[] = {
    {0, "keep", "TIME|SIZE", "keep only the latest, in memory; a match or SIGUSR2 writes FILE.N",
     OPTION_CALLBACK, AT(output.file), .parse = parse_keep},
    {0, "max-files", "N", "with --keep: have at most this many numbered files (16)", OPTION_NUMBER,
     AT(output.file.max_files), 1, .max = UINT16_MAX},
};

static const struct option_group keep_options = OPTION_GROUP("Flight recorder", keep_rows);
static const struct option_group file_options = OPTION_GROUP("Recording", file_rows);
static const struct option_group sampling_options = OPTION_GROUP("Sampling", sampling_rows);

static int apply_rate(struct record_settings *settings, struct error *error)
{
    struct selection *selection = &settings->session.selection;
    bool applies = false;

    if (!settings->frequency && !settings->period)
        return 0;
    if (settings->frequency && settings->period)
        return error_set(error, EINVAL, "-F and -c both say how often to sample; give one of them");
    for (size_t i = 0; i < selection->count; i++) {
        if (selection->selectors[i].kind != SELECT_NAMED)
            continue;
        selector_add_default_term(&selection->selectors[i], settings->period ? "period" : "freq",
                                  settings->period + settings->frequency);
        applies = true;
    }
    if (!applies && settings->period != 1)
        return error_set(error, EINVAL,
                         "%s applies to clocks and counters, such as -e cpu-clock; tracepoints "
                         "and probes are recorded every time",
                         settings->period ? "-c" : "-F");
    return 0;
}

static int settle_keeping(struct record_settings *settings, struct error *error)
{
    struct context_options *context = &settings->session.context;

    context->keeps_all = recording_keeps_latest(&settings->output.file);
    if (!context->keeps_all)
        return settings->output.file.max_files
                   ? error_set(error, EINVAL, "--max-files needs --keep")
                   : 0;
    if (context->before.is_given)
        return error_set(error, EINVAL,
                         "--keep and -B both say how much comes before a match; give one of them");
    if (settings->output.form == FORM_PERF)
        return error_set(error, EINVAL,
                         "--keep writes only the small form; leave out --no-compact, and give the "
                         "file to 'weft convert'");
    settings->output.form = FORM_COMPACT;
    return 0;
}

static int settle(struct record_settings *settings, struct error *error)
{
    struct session_settings *session = &settings->session;

    if (settle_keeping(settings, error) < 0)
        return error_result(error);
    if (settings->syscalls || (session->selection.injection && !session->selection.count))
        session->syscalls = SYSCALLS_ON;
    if (session->selection.count == 0 && session->syscalls == SYSCALLS_UNLESS_EVENTS &&
        selection_add_list(&session->selection, machine_counts("cycles") ? "cycles" : "cpu-clock",
                           error) < 0)
        return error_result(error);
    if (settings->markers)
        selection_add(&session->selection, SELECT_MARKER, "marker");
    if (settings->scheduling)
        session_select_scheduling(session, true);
    if (settings->call_graph && !session->stack.method)
        session->stack.method = CALL_GRAPH_FP;
    session->command.leaves_stdout = strcmp(settings->output.file.path, "-") == 0;
    session->symbols.keep_callchains = settings->output.form != FORM_COMPACT;
    session->verbose = settings->output.verbosity > 1;
    return apply_rate(settings, error);
}

static int record(const struct command *command, enum syscalls_switch syscalls, int argc,
                  char **argv)
{
    struct record_settings settings = {
        .session.syscalls = syscalls,
        .output = {.file = {.path = "perf.data", .command_line = argv},
                   .string_limit = DEFAULT_STRING_LIMIT},
    };
    struct session *session = session_new(&settings.session);
    struct error error;
    char **words = command_parse(command, &settings, argc, argv);

    settings.session.command.argv = words[0] ? words : NULL;

    bool failed = settle(&settings, &error) < 0 || session_open(session, &error) < 0 ||
                  session_record(session, &settings.output, &error) < 0;
    int status = session_close(session, failed ? &error : NULL);

    session_settings_free(&settings.session);
    return status;
}

static int run(int argc, char **argv)
{
    return record(&record_command, SYSCALLS_UNLESS_EVENTS, argc, argv);
}

static int run_with_syscalls(int argc, char **argv)
{
    return record(&trace_record_command, SYSCALLS_ON, argc, argv);
}

static const struct option_use record_groups[] = {
    {&target_options, AT(session)},
    {&event_list_options, AT(session.selection)},
    {&sampling_options, 0},
    {&file_options, 0},
    {&filter_option_group, AT(session)},
    {&injection_options, AT(session)},
    {&stack_options, AT(session)},
    {&machinery_options, AT(session)},
    {0},
};

const struct command record_command = {
    .name = "record",
    .summary = "Record events in a perf.data file",
    .usage = "[OPTIONS] [--] [COMMAND [ARG...]]",
    .groups = record_groups,
    .unsupported = "-b -d -I -j -k -n -r -s -W -z --aio --all-kernel --all-user --branch-any "
                   "--branch-filter --clockid --compression-level --control --data --kcore "
                   "--max-size --namespaces --off-cpu --overwrite "
                   "--per-thread --realtime --stat --switch-events --switch-output --threads "
                   "--weight",
    .failure_status = EXIT_OWN_FAILURE,
    .run = run,
};

static const struct option_use trace_groups[] = {
    {&target_options, AT(session)},
    {&event_options, AT(session)},
    {&file_options, 0},
    {&filter_option_group, AT(session)},
    {&context_option_group, AT(session)},
    {&keep_options, 0},
    {&why_options, AT(session)},
    {&injection_options, AT(session)},
    {&stack_options, AT(session)},
    {&machinery_options, AT(session)},
    {0},
};

const struct command trace_record_command = {
    .name = "trace record",
    .page = "weft-record",
    .summary = "Record syscalls and events for 'trace -i'",
    .usage = "[OPTIONS] [--] [COMMAND [ARG...]]",
    .groups = trace_groups,
    .unsupported = "-s -S --format --summary --with-summary --timeline --flamegraph --top "
                   "--by --tree --leaks",
    .failure_status = EXIT_OWN_FAILURE,
    .run = run_with_syscalls,
};
