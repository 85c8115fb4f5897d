/* weft report: the events of a recording, ranked. */
#include <errno.h>

#include "cli/replay_options.h"
#include "selection/selection.h"
#include "view/samples/report.h"

#define AT(field) offsetof(struct report_settings, field)

struct report_settings {
    struct replay_options replay;
    struct report_options table;
    bool plain_text;
};

static int parse_percent(void *setting, const char *value, struct error *error)
{
    if (parse_percentage(value, setting))
        return 0;
    return error_set(error, EINVAL, "--percent-limit takes a number from 0 to 100, not '%s'",
                     value);
}

static int parse_keys(void *setting, const char *value, struct error *error)
{
    return report_choose_keys(setting, value, error);
}

static int parse_tree_style(void *setting, const char *value, struct error *error)
{
    struct report_options *table = setting;

    FOR_EACH_WORD(word, value) {
        if (parse_choice(word, "none|graph") >= 0)
            table->hide_trees = typed_equals(word, "none");
        else if (parse_choice(word, "caller|callee") >= 0)
            table->order = typed_equals(word, "caller") ? ORDER_CALLER : ORDER_CALLEE;
        else if (!typed_equals(word, "%") && !parse_percentage(word, &table->min_branch))
            return error_set(error, EINVAL,
                             "-g takes graph, none, caller, callee and a percentage, not '%s'",
                             word);
    }
    return 0;
}

static const struct option_spec rows[] = {
    {'s', "sort", "KEYS", "rank by comm, pid, cpu, trace, dso, symbol and srcline", OPTION_CALLBACK,
     AT(table.sort), .parse = parse_keys},
    {'n', "show-nr-samples", NULL, "show how many events each row has", OPTION_FLAG,
     .offset = AT(table.show_counts)},
    {0, "children", NULL, "count an event for its callers too (the default)", OPTION_FLAG,
     .offset = AT(table.show_children)},
    {'g', "call-graph", "STYLE", "graph or none, caller or callee, and the least percentage (0.5)",
     OPTION_CALLBACK, AT(table), .parse = parse_tree_style},
    {'G', "inverted", NULL, "the same as -g caller", OPTION_CONSTANT, AT(table.order),
     .min = ORDER_CALLER},
    {0, "max-stack", "N", "use up to N frames of each callchain", OPTION_NUMBER,
     AT(table.max_frames), 0, .max = LARGEST_STACK_DEPTH},
    {0, "percent-limit", "PERCENT", "leave out the rows below this", OPTION_CALLBACK,
     AT(table.min_row), .parse = parse_percent},
    {'q', "quiet", NULL, "print no headings", OPTION_FLAG, .offset = AT(table.quiet)},
    {0, "stdio", NULL, "print plain text (always on)", OPTION_FLAG, .offset = AT(plain_text)},
};

static const struct option_group output_options = OPTION_GROUP("Output", rows);

static struct view *open_view(struct view_context *context, void *table)
{
    return report_view_new(context->output, table);
}

static int run(int argc, char **argv)
{
    struct report_settings settings = {
        .replay.session.names_ips = true,
        .table = {.show_children = true, .min_branch = 0.5, .max_frames = LARGEST_STACK_DEPTH},
    };
    char **words = command_parse(&report_command, &settings, argc, argv);

    for (size_t i = 0; i < settings.table.sort.count; i++)
        settings.replay.session.symbols.source_lines |=
            settings.table.sort.keys[i] == SORT_SOURCE_LINE;
    return replay_command_run(&report_command, words, &settings.replay, open_view, &settings.table);
}

static const struct option_use groups[] = {
    {&replay_options, AT(replay)},
    {&output_options, 0},
    {0},
};

const struct command report_command = {
    .name = "report",
    .summary = "Rank the events of a recording",
    .usage = "[OPTIONS]",
    .groups = groups,
    .unsupported = "-b -d -D -F -k -S -t --branch-stack --dsos --dump-raw-trace --field-separator "
                   "--fields --group --gtk --hierarchy --itrace --kallsyms "
                   "--mem-mode --stats --symbols --tui --vmlinux",
    .run = run,
};
