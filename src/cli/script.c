/* weft script: the events of a recording, a line for each. */
#include <errno.h>

#include "cli/reading.h"
#include "view/lines.h"
#include "view/samples/script.h"

#define AT(field) offsetof(struct script_settings, field)

enum script_format {
    SCRIPT_PERF,
    SCRIPT_JSON,
};

struct script_settings {
    struct reading reading;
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
    {0, "max-stack", "N", "show up to N frames", OPTION_NUMBER, AT(lines.most_frames), 0,
     .most = INT32_MAX},
    {0, "show-lost-events", NULL, "show where events were lost", OPTION_FLAG,
     .offset = AT(lines.show_lost)},
};

static const struct option_group output_options = OPTION_GROUP("Output", rows);

static struct sink *make_sink(struct writer *output, void *context)
{
    struct script_settings *settings = context;

    if (settings->format == SCRIPT_JSON)
        return json_sink_new(
            output, &(struct line_options){.absolute_time = !settings->lines.relative_time});
    return script_sink_new(output, &settings->lines, &settings->reading.name_width);
}

static bool shapes_lines(const struct script_options *lines)
{
    for (size_t i = 0; i < CLASS_COUNT; i++)
        if (lines->fields[i].is_whole_list || lines->fields[i].added || lines->fields[i].removed)
            return true;
    return lines->hide_callchains || lines->most_frames != UINT64_MAX;
}

static int script(struct script_settings *settings)
{
    struct error error;

    if (settings->format == SCRIPT_JSON && shapes_lines(&settings->lines)) {
        error_format(&error, EINVAL,
                     "JSON has every field and frame; leave out -F, -G and --max-stack");
        return command_fail_usage(&script_command, &error);
    }
    settings->reading.names_ips = script_shows_ips(&settings->lines);
    settings->reading.symbols.source_lines = script_shows_source_lines(&settings->lines);
    return reading_run(&settings->reading, make_sink, settings);
}

static int run(int argc, char **argv)
{
    struct script_settings settings = {.lines.most_frames = UINT64_MAX};
    int status;
    char **words = command_parse(&script_command, &settings, argc, argv, &status);

    if (words)
        status = words[0] ? reading_refuse_word(&script_command, words[0]) : script(&settings);
    reading_free(&settings.reading);
    return status;
}

static const struct option_use groups[] = {
    {&reading_options, AT(reading)},
    {&output_options, 0},
    {0},
};

const struct command script_command = {
    .name = "script",
    .summary = "Print the events of a recording",
    .usage = "[OPTIONS]",
    .groups = groups,
    .unsupported = "-D -g -k -l -L -s -S --deltatime --dlfilter --dump-raw-trace --gen-script "
                   "--header --header-only --inline --insn-trace --itrace --kallsyms --list "
                   "--per-event-dump --script --show-mmap-events --show-switch-events "
                   "--show-task-events --symbols --vmlinux",
    .run = run,
};
