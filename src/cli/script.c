/* weft script: the events of a recording, a line for each. */

#include "view/samples/script.h"
#include "cli/replay_options.h"
#include "view/registry.h"

#define AT(field) offsetof(struct script_settings, field)

enum script_format {
    SCRIPT_PERF,
    SCRIPT_JSON,
};

struct script_settings {
    struct replay_options replay;
    struct script_options lines;
    enum script_format format;
};

static int parse_fields(void *setting, const char *value, struct error *error)
{
    return script_choose_fields(setting, value, error);
}

static const struct option_spec rows[] = {
    {'F', "fields", "LIST", "show these: comm,tid,time; or add and remove some: +pid,-cpu",
     OPTION_CALLBACK, AT(lines), .parse = parse_fields},
    {0, "format", "perf|json", "how to spell events", OPTION_CHOICE, .offset = AT(format)},
    {0, "ns", NULL, "show times to the nanosecond", OPTION_FLAG, .offset = AT(lines.nanoseconds)},
    {0, "reltime", NULL, "show the time since the first event", OPTION_FLAG,
     .offset = AT(lines.relative_time)},
    {'G', "hide-call-graph", NULL, "show no callchains", OPTION_FLAG,
     .offset = AT(lines.hide_callchains)},
    {0, "max-stack", "N", "show up to N frames", OPTION_NUMBER, AT(lines.max_frames), 0,
     .max = INT32_MAX},
    {0, "show-lost-events", NULL, "show where events were lost", OPTION_FLAG,
     .offset = AT(lines.show_lost)},
};

static const struct option_group output_options = OPTION_GROUP("Output", rows);

static struct view *open_view(struct view_context *context, void *options)
{
    struct script_settings *settings = options;
    struct line_options lines = {.absolute_time = !settings->lines.relative_time};

    if (settings->format != SCRIPT_JSON)
        return script_view_new(context->output, &settings->lines);
    return json_line_format.open(&(struct view_context){context->output, &lines, context->decoders,
                                                        .spare_cpus = context->spare_cpus});
}

static bool shapes_lines(const struct script_options *lines)
{
    for (size_t i = 0; i < CLASS_COUNT; i++)
        if (lines->fields[i].is_whole_list || lines->fields[i].added || lines->fields[i].removed)
            return true;
    return lines->hide_callchains || lines->max_frames != UINT64_MAX;
}

static int run(int argc, char **argv)
{
    struct script_settings settings = {.lines.max_frames = UINT64_MAX};
    char **words = command_parse(&script_command, &settings, argc, argv);

    if (settings.format == SCRIPT_JSON && shapes_lines(&settings.lines)) {
        notice("JSON has every field and frame; leave out -F, -G and --max-stack");
        command_exit(EXIT_USAGE);
    }
    settings.replay.session.names_ips = script_shows_ips(&settings.lines);
    settings.replay.session.symbols.source_lines = script_shows_source_lines(&settings.lines);
    return replay_command_run(&script_command, words, &settings.replay, open_view, &settings);
}

static const struct option_use groups[] = {
    {&replay_options, AT(replay)},
    {&output_options, 0},
    {0},
};

const struct command script_command = {
    .name = "script",
    .summary = "Print the events of a recording",
    .usage = "[OPTIONS]",
    .groups = groups,
    .unsupported = "-D -g -k -l -L -s -S --deltatime --dlfilter --dump-raw-trace --gen-script "
                   "--inline --insn-trace --itrace --kallsyms --list "
                   "--per-event-dump --script --show-mmap-events --show-switch-events "
                   "--show-task-events --symbols --vmlinux",
    .run = run,
};
