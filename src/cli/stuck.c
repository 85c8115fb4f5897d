/* The command line of `weft stuck`. */
#include <errno.h>

#include "cli/command.h"
#include "cli/options.h"
#include "selection/scope_names.h"
#include "selection/selection.h"
#include "stuck/stuck.h"

enum {
    EXIT_DEADLOCK = 3,
    DEFAULT_FRAMES = 64,
};

struct stuck_settings {
    struct scope scope;
    struct stuck_options options;
    enum {
        AS_TEXT,
        AS_JSON
    } format;
};

#define AT(member) offsetof(struct stuck_settings, member)

static int report(struct stuck_settings *settings)
{
    SCOPED(id_list_free) struct id_list pids = {0};
    SCOPED(text_free) struct text text = {0};
    struct error error;

    if (settings->scope.pids.count + settings->scope.names.count == 0) {
        error_format(&error, EINVAL,
                     "name a process, as in 'weft stuck 4711' or 'weft stuck nginx'");
        return command_fail_usage(&stuck_command, &error);
    }
    if (scope_find_processes(&settings->scope, true, &error) < 0)
        return command_fail(&stuck_command, &error);
    scope_list_processes(&settings->scope, &pids);
    settings->options.is_json = settings->format == AS_JSON;

    int deadlocks = stuck_report(&pids, &settings->options, &text, &error);

    if (deadlocks < 0)
        return command_fail(&stuck_command, &error);
    fwrite(text.data, 1, text.length, stdout);
    return deadlocks ? EXIT_DEADLOCK : 0;
}

static int run(int argc, char **argv)
{
    struct stuck_settings settings = {.options.max_stack = DEFAULT_FRAMES};
    struct error error;
    int status = 0;

    /* Options may follow the processes. */
    for (char **rest; !status && *(rest = command_parse(&stuck_command, &settings, argc, argv));
         argv = rest) {
        if (option_add_processes(&settings.scope, *rest, &error) < 0)
            status = command_fail_usage(&stuck_command, &error);
        argc -= (int)(rest - argv);
    }
    status = status ?: report(&settings);
    scope_free(&settings.scope);
    return status;
}

static const struct option_spec rows[] = {
    {'p', "pid", "PIDS|NAMES", "the processes, as the other commands take them", OPTION_CALLBACK,
     AT(scope), .parse = option_add_processes},
    {0, "max-stack", "N", "show up to N frames of each stack; 64 by default", OPTION_NUMBER,
     AT(options.max_stack), 0, .max = LARGEST_STACK_DEPTH},
    {0, "source-lines", NULL, "show each frame's file and line", OPTION_FLAG,
     .offset = AT(options.source_lines)},
    {0, "format", "text|json", "how to show the report", OPTION_CHOICE, .offset = AT(format)},
};

static const struct option_group options = OPTION_GROUP("Options", rows);
static const struct option_use groups[] = {{&options, 0}, {0}};

const struct command stuck_command = {
    .name = "stuck",
    .summary = "Say what each thread of a process waits for, and find deadlocks",
    .usage = "[OPTIONS] PID|NAME...",
    .groups = groups,
    .run = run,
};
