/* weft stat: counts events instead of showing them. */
#include <errno.h>

#include "cli/options.h"
#include "selection/scope_names.h"
#include "session/counting.h"

#define AT(field) offsetof(struct stat_settings, field)

enum stat_format {
    STAT_PERF,
    STAT_JSON,
};

struct stat_settings {
    struct counting_settings counting;
    enum stat_format format;
};

static const struct option_spec target_rows[] = {
    {'a', "all-cpus", NULL, "count on the whole machine (the default with no command or target)",
     OPTION_FLAG, .offset = AT(counting.scope.system_wide)},
    {'p', "pid", "PIDS|NAMES", "count in these processes, or every process of these names",
     OPTION_CALLBACK, AT(counting.scope), .parse = option_add_processes},
    {0, "children", NULL, "with -p, also the descendants that already exist", OPTION_FLAG,
     .offset = AT(counting.scope.children)},
    {'t', "tid", "TIDS", "count in these threads", OPTION_CALLBACK, AT(counting.scope.tids),
     .parse = option_add_tasks},
    {'C', "cpu", "CPUS", "count on these CPUs", OPTION_CALLBACK, AT(counting.scope.cpus),
     .parse = option_add_cpus},
    {'G', "cgroup", "CGROUP", "count in this cgroup and those in it", OPTION_STRING,
     .offset = AT(counting.cgroup)},
    {'i', "no-inherit", NULL, "do not follow new threads and children", OPTION_FLAG,
     .offset = AT(counting.scope.no_inherit)},
    {'D', "delay", "TIME", "start counting after this long", OPTION_MILLISECONDS,
     .offset = AT(counting.delay)},
    {0, "timeout", "TIME", "stop counting after this long", OPTION_MILLISECONDS,
     .offset = AT(counting.timeout)},
};

static const struct option_spec output_rows[] = {
    {'I', "interval-print", "TIME", "print the counts of each interval", OPTION_MILLISECONDS,
     .offset = AT(counting.interval)},
    {0, "interval-count", "N", "stop after this many intervals", OPTION_NUMBER,
     AT(counting.max_intervals), 1, .max = INT64_MAX},
    {'A', "no-aggr", NULL, "print a count for each CPU", OPTION_FLAG,
     .offset = AT(counting.by_cpu)},
    {'x', "field-separator", "TEXT", "print fields with this between them", OPTION_STRING,
     .offset = AT(counting.style.separator)},
    {'j', "json-output", NULL, "print JSON Lines", OPTION_FLAG, .offset = AT(counting.style.json)},
    {0, "format", "perf|json", "the same choice, as the other commands spell it", OPTION_CHOICE,
     .offset = AT(format)},
    {'o', "output", "FILE", "write here, not to standard error; - is standard output",
     OPTION_STRING, .offset = AT(counting.output)},
    {0, "append", NULL, "add to the file of -o", OPTION_FLAG, .offset = AT(counting.append)},
};

static const struct option_group stat_targets = OPTION_GROUP("Target", target_rows);
static const struct option_group stat_output = OPTION_GROUP("Output", output_rows);

static int settle(struct stat_settings *settings, struct error *error)
{
    struct counting_settings *counting = &settings->counting;
    struct count_style *style = &counting->style;

    style->json |= settings->format == STAT_JSON;
    style->in_intervals = counting->interval > 0;
    if (style->separator && strcmp(style->separator, "\\t") == 0)
        style->separator = "\t";
    if (style->json && style->separator)
        return error_set(error, EINVAL, "-x and JSON are two formats; give one of them");
    if (counting->interval && counting->interval < NS_PER_MS)
        return error_set(error, EINVAL, "-I takes at least 1 millisecond");
    if (counting->max_intervals && !counting->interval)
        return error_set(error, EINVAL, "--interval-count needs -I, the length of an interval");
    if (counting->append && !counting->output)
        return error_set(error, EINVAL, "--append needs a file, named with -o");
    return 0;
}

static int run(int argc, char **argv)
{
    struct stat_settings settings = {0};
    struct error error;
    char **words = command_parse(&stat_command, &settings, argc, argv);

    settings.counting.command.argv = words[0] ? words : NULL;

    int status = settle(&settings, &error) < 0 ? command_fail(&stat_command, &error)
                                               : counting_run(&settings.counting);

    selection_free(&settings.counting.selection);
    scope_free(&settings.counting.scope);
    return status;
}

static const struct option_use groups[] = {
    {&stat_targets, 0},
    {&event_list_options, AT(counting.selection)},
    {&stat_output, 0},
    {0},
};

const struct command stat_command = {
    .name = "stat",
    .summary = "Count events",
    .usage = "[OPTIONS] [--] [COMMAND [ARG...]]",
    .groups = groups,
    .unsupported =
        "-b -B -d -M -n -r -T --bpf-counters --detailed --log-fd --metric-only --metrics "
        "--null --per-core --per-socket --per-thread --post --pre --repeat --summary "
        "--table --topdown",
    .failure_status = EXIT_OWN_FAILURE,
    .run = run,
};
