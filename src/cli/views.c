#include "cli/views.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/affix.h"
#include "view/top.h"

#define AT(field) offsetof(struct view_settings, field)

static const struct option_spec totals_rows[] = {
    {'s', "summary", NULL, "show only totals for each syscall, at the end", OPTION_FLAG,
     .offset = AT(summary_only)},
    {'S', "with-summary", NULL, "show the lines, and then the totals", OPTION_FLAG,
     .offset = AT(with_summary)},
    {0, "errno-summary", NULL, "totals, with a count for each errno", OPTION_FLAG,
     .offset = AT(summary.errnos)},
    {0, "summary-mode", "thread|total|cgroup", "totals, grouped this way", OPTION_CHOICE,
     AT(summary.mode), .least = SUMMARY_BY_THREAD},
    {0, "histogram", NULL, "totals, with each syscall's latencies drawn", OPTION_FLAG,
     .offset = AT(summary.histogram)},
    {0, "sched", NULL, "totals, with each thread's time on a CPU", OPTION_FLAG,
     .offset = AT(summary.runtime)},
    {0, "top", NULL, "show a live table of the busiest processes and syscalls", OPTION_FLAG,
     .offset = AT(top)},
};

static const struct option_spec picture_rows[] = {
    {0, "timeline", "FILE", "write Trace Event JSON, which Perfetto opens", OPTION_STRING,
     .offset = AT(timeline)},
    {0, "flamegraph", "FILE", "write an SVG flame graph; FILE.folded gets folded stacks",
     OPTION_STRING, .offset = AT(flamegraph)},
    {0, "flamegraph-weight", "time|count", "what a frame's width stands for", OPTION_CHOICE,
     AT(weight), .least = FLAME_BY_TIME},
};

const struct option_group totals_options = OPTION_GROUP("Totals", totals_rows);
const struct option_group picture_options = OPTION_GROUP("Pictures", picture_rows);

static bool wants_summary(const struct view_settings *views)
{
    const struct summary_options *summary = &views->summary;

    return views->summary_only || views->with_summary || summary->errnos || summary->mode ||
           summary->histogram || summary->runtime;
}

bool views_keep_lines(const struct view_settings *views)
{
    if (views->with_summary)
        return true;
    if (wants_summary(views) || views->top)
        return false;
    return views->output || (!views->timeline && !views->flamegraph);
}

static void ask_for_runtime(struct session_settings *settings)
{
    struct selection *selection = &settings->selection;

    settings->narrowing.reports_runtime = true;
    for (size_t i = 0; i < selection->count; i++)
        if (selector_matches_event(&selection->selectors[i], RUNTIME_EVENT))
            return;
    selection_add(selection, SELECT_TRACEPOINT, RUNTIME_EVENT)->only_switches = true;
}

static void ask_for_stacks(struct session_settings *settings)
{
    const struct selection *selection = &settings->selection;
    bool has_stacks = settings->stack.depth || settings->input;

    for (size_t i = 0; i < selection->count; i++)
        has_stacks |= selection->selectors[i].stack.depth || selection->selectors[i].stack.method;
    if (!has_stacks)
        settings->stack.depth = (uint32_t)MAX(settings->narrowing.least_stack, DEFAULT_STACK_DEPTH);
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat one, other;

    if (!first || !second)
        return false;
    if (stat(first, &one) != 0 || stat(second, &other) != 0)
        return strcmp(first, second) == 0;
    return one.st_dev == other.st_dev && one.st_ino == other.st_ino && !S_ISCHR(one.st_mode);
}

static int check_files(const struct view_settings *views, const char *input, struct error *error)
{
    static const char *const options[] = {"--timeline", "--flamegraph", "-o"};
    const char *files[] = {views->timeline, views->flamegraph, views->output, input};

    for (size_t i = 0; i < ARRAY_SIZE(options); i++)
        for (size_t j = i + 1; j < ARRAY_SIZE(files); j++)
            if (is_same_file(files[i], files[j]) && (files[j] != input || strcmp(input, "-") != 0))
                return error_set(error, EINVAL, "'%s' is named twice; give %s a file of its own",
                                 files[i], options[i]);
    return 0;
}

int views_prepare(struct view_settings *views, struct session_settings *settings,
                  struct error *error)
{
    views->replay = settings->input != NULL;
    if (views->top && views->with_summary)
        return error_set(error, EINVAL, "--top takes the screen, so it cannot go with -S; use -s");
    if (views->weight && !views->flamegraph)
        return error_set(error, EINVAL, "--flamegraph-weight needs --flamegraph FILE");
    if (views->summary.runtime)
        ask_for_runtime(settings);
    if (views->flamegraph)
        ask_for_stacks(settings);
    return check_files(views, settings->input, error);
}

static int open_picture(struct session *session, const char *path, struct writer **writer,
                        struct error *error)
{
    *writer = path ? session_open_output(session, path, EXISTING_KEEP_AS_OLD, 0666, error) : NULL;
    return path && !*writer ? error_result(error) : 0;
}

int views_open(const struct view_settings *views, struct session *session, struct writer *output,
               const struct line_options *options, bool json, struct sink **sink,
               struct error *error)
{
    struct summary_options summary = views->summary;
    struct writer *timeline, *flamegraph;

    *sink = NULL;
    if (views->top && json)
        return error_set(error, EINVAL, "--top is for a terminal; -s gives totals as JSON");
    if (open_picture(session, views->timeline, &timeline, error) < 0 ||
        open_picture(session, views->flamegraph, &flamegraph, error) < 0)
        return error_result(error);
    if (views->top) {
        *sink = top_sink_new(output, !views->replay, error);
        if (!*sink)
            return error_result(error);
    }
    summary.json = json;
    summary.is_alone = !views_keep_lines(views);
    if (wants_summary(views))
        *sink = sink_both(*sink, summary_sink_new(output, &summary));
    if (timeline)
        *sink = sink_both(*sink, timeline_sink_new(timeline, &options->decode));
    if (flamegraph)
        *sink = sink_both(*sink, flame_sink_new(flamegraph, views->weight,
                                                ends_with(views->flamegraph, ".folded")));
    return 0;
}
