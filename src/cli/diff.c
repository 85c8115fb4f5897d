/* weft diff: a session for each of two recordings, and then a comparison. */
#include "view/diff.h"

#include <errno.h>
#include <unistd.h>

#include "cli/options.h"

enum {
    EXIT_DIFFERENT = 1,
    EXIT_TROUBLE = 2,
};

struct diff_settings {
    int is_json;
};

static int read_run(const char *path, struct run_facts *facts)
{
    static const struct line_options lines = {
        {.string_limit = DEFAULT_STRING_LIMIT, .array_limit = DEFAULT_STRING_LIMIT},
        .show_comm = true};
    struct session_settings settings = {.gives_no_advice = true, .failure_status = EXIT_TROUBLE};
    struct session *session = session_new(&settings);
    struct error error;

    option_add_input(&settings, path, &error);

    int result = session_open(session, &error);

    if (result == 0) {
        struct view_context context = session_view_context(session, NULL, &lines);

        session_add_view(session, run_facts_view(facts, &context));
        result = session_run(session, &error);
    }
    result = session_close(session, result < 0 ? &error : NULL);
    session_settings_free(&settings);
    return result;
}

static int compare(char *const paths[2], bool json)
{
    struct run_facts *runs[] = {run_facts_new(paths[0]), run_facts_new(paths[1])};
    int status = read_run(paths[0], runs[0]) ?: read_run(paths[1], runs[1]);
    struct error error;

    if (!status) {
        struct writer *output = writer_new(STDOUT_FILENO, "standard output", WRITER_DEFAULT_QUEUE);

        status = diff_print(runs[0], runs[1], output, json) ? EXIT_DIFFERENT : 0;
        if (writer_close(output, &error) < 0 && error.code != EPIPE)
            status = command_fail(&diff_command, &error);
    }
    run_facts_free(runs[0]);
    run_facts_free(runs[1]);
    return status;
}

static int run(int argc, char **argv)
{
    struct diff_settings settings = {0};
    struct error error;
    char *paths[2];
    size_t count = 0;

    /* Options may follow the files. */
    for (char **rest; *(rest = command_parse(&diff_command, &settings, argc, argv)); argv = rest) {
        paths[count++ % 2] = *rest;
        argc -= (int)(rest - argv);
    }
    if (count == 2)
        return compare(paths, settings.is_json);
    error_format(&error, EINVAL,
                 "name two recordings of 'trace record', as in 'weft diff good.data bad.data'");
    return command_fail_usage(&diff_command, &error);
}

static const struct option_spec rows[] = {
    {0, "format", "text|json", "how to show the differences", OPTION_CHOICE,
     .offset = offsetof(struct diff_settings, is_json)},
};

static const struct option_group options = OPTION_GROUP("Options", rows);
static const struct option_use groups[] = {{&options, 0}, {0}};

const struct command diff_command = {
    .name = "diff",
    .summary = "Say what two recorded runs did differently",
    .usage = "[OPTIONS] GOOD BAD",
    .groups = groups,
    .failure_status = EXIT_TROUBLE,
    .run = run,
};
