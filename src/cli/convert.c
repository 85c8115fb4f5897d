/* weft convert: a session from one recording into another. */
#include <errno.h>

#include "cli/options.h"
#include "session/record.h"

#define AT(field) offsetof(struct convert_settings, field)

struct convert_settings {
    struct session_settings session;
    struct record_options output;
    const char *input;
};

static const struct option_spec rows[] = {
    {'i', "input", "FILE", "read this, not perf.data; - is standard input", OPTION_STRING,
     .offset = AT(input)},
    {'o', "output", "FILE", "write here; - is standard output", OPTION_STRING,
     .offset = AT(output.file.path)},
    {0, "compact", NULL, "write the small form, whichever was read", OPTION_CONSTANT,
     AT(output.form), .min = FORM_COMPACT},
    {0, "no-compact", NULL, "write the form that perf reads, whichever was read", OPTION_CONSTANT,
     AT(output.form), .min = FORM_PERF},
    {'q', "quiet", NULL, "do not say what was written", OPTION_FLAG, .offset = AT(output.quiet)},
};

static int run(int argc, char **argv)
{
    struct convert_settings settings = {
        .session = {.filter.min_gap = 1, .gives_no_advice = true, .failure_status = 1},
        .output.file.command_line = argv,
        .input = "perf.data",
    };
    struct error error;

    if (*command_parse(&convert_command, &settings, argc, argv) || !settings.output.file.path) {
        error_format(&error, EINVAL, "convert takes its files as options: '-i FILE -o FILE'");
        return command_fail_usage(&convert_command, &error);
    }
    option_add_input(&settings.session, settings.input, &error);

    struct session *session = session_new(&settings.session);
    bool failed =
        session_open(session, &error) < 0 || session_convert(session, &settings.output, &error) < 0;
    int status = session_close(session, failed ? &error : NULL);

    session_settings_free(&settings.session);
    return status;
}

static const struct option_group options = OPTION_GROUP("Files", rows);
static const struct option_use groups[] = {{&options, 0}, {&range_options, AT(session)}, {0}};

const struct command convert_command = {
    .name = "convert",
    .summary = "Turn a recording into the small form, or into the one that perf reads",
    .usage = "[OPTIONS] [-i FILE] -o FILE",
    .groups = groups,
    .run = run,
};
