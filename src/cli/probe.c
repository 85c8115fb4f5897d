/* The command line of `weft probe`. */
#include "tracefs/probe/actions.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/parse.h"
#include "cli/command.h"

static int request(void *setting, enum probe_action action, const char *text, struct error *error)
{
    static const char *const names[] = {"--add",  "--definition", "--del",    "--list",   "--line",
                                        "--vars", "--funcs",      "--layout", "--globals"};
    struct probe_settings *settings = setting;
    enum probe_action first = settings->requests ? settings->requests->action : action;
    bool replaces = (first == PROBE_ADD && action == PROBE_DELETE) ||
                    (first == PROBE_DELETE && action == PROBE_ADD);

    if (first != action && !replaces)
        return error_set(error, EINVAL, "%s cannot be combined with %s", names[action],
                         names[first]);
    if (text)
        typed_trim((char *)text);
    *ARRAY_PUSH(settings->requests, settings->count) =
        (struct action_request){action, text, settings->target.binary, settings->target.module};
    return text ? check_typography(text, error) : 0;
}

#define REQUEST_PARSER(name, action)                                       \
    static int name(void *setting, const char *value, struct error *error) \
    {                                                                      \
        return request(setting, action, value, error);                     \
    }

REQUEST_PARSER(parse_add, PROBE_ADD)
REQUEST_PARSER(parse_define, PROBE_DEFINE)
REQUEST_PARSER(parse_delete, PROBE_DELETE)
REQUEST_PARSER(parse_list, PROBE_LIST)
REQUEST_PARSER(parse_lines, PROBE_LINES)
REQUEST_PARSER(parse_variables, PROBE_VARIABLES)
REQUEST_PARSER(parse_functions, PROBE_FUNCTIONS)
REQUEST_PARSER(parse_layout, PROBE_LAYOUT)
REQUEST_PARSER(parse_globals, PROBE_GLOBALS)

static int choose_target(struct probe_settings *settings, const char *binary, const char *module,
                         struct error *error)
{
    bool first = !settings->target.binary && !settings->target.module;

    settings->target.binary = binary;
    settings->target.module = module;
    for (size_t i = 0; first && i < settings->count; i++) {
        settings->requests[i].binary = binary;
        settings->requests[i].module = module;
    }
    return check_typography(binary ? binary : module, error);
}

static int parse_binary(void *setting, const char *value, struct error *error)
{
    return choose_target(setting, value, NULL, error);
}

static int parse_module(void *setting, const char *value, struct error *error)
{
    return choose_target(setting, NULL, typed_trim((char *)value), error);
}

static int parse_format(void *setting, const char *value, struct error *error)
{
    int choice = parse_choice(value, "text|json");

    ((struct probe_settings *)setting)->types.json = choice == 1;
    return choice < 0 ? error_set(error, EINVAL, "--format takes text or json, not '%s'", value)
                      : 0;
}

#define CALL(function) .type = OPTION_CALLBACK, .parse = function
#define SET(option_type, member) \
    .type = (option_type), .offset = offsetof(struct probe_settings, member)

static const struct option_spec actions[] = {
    {'a', "add", "PROBE", "add a probe: [[GROUP:]EVENT=]POINT [ARGUMENT...]", CALL(parse_add)},
    {'d', "del", "FILTER", "delete the probes that match [GROUP:]EVENT", CALL(parse_delete)},
    {'l', "list", "[FILTER]", "list the installed probes", CALL(parse_list)},
    {'L', "line", "LINES", "show the source lines that can be probed", CALL(parse_lines)},
    {'V', "vars", "POINT", "show the variables that can be fetched", CALL(parse_variables)},
    {'F', "funcs", "[FILTER]", "list the functions that can be probed", CALL(parse_functions)},
    {'D', "definition", "PROBE", "print the kernel's definition, and add nothing",
     CALL(parse_define)},
    {0, "layout", "[TYPE]", "show a struct's holes and cache lines, or the structs that waste most",
     CALL(parse_layout)},
    {0, "diff", "OLD", "show the types and functions that differ from this build",
     SET(OPTION_STRING, old_build)},
    {0, "globals", "[FILTER]", "list the global variables", CALL(parse_globals)},
};

static const struct option_spec targets[] = {
    {'x', "exec", "FILE", "probe a program or a shared library", CALL(parse_binary)},
    {'m', "module", "MODULE", "probe a kernel module, by name or path", CALL(parse_module)},
    {'k', "vmlinux", "FILE", "the kernel's debuginfo", SET(OPTION_STRING, target.vmlinux)},
    {'s', "source", "DIR", "the top of the source tree", SET(OPTION_STRING, target.source)},
    {0, "symfs", "DIR", "look for debuginfo under this root", SET(OPTION_STRING, target.symfs)},
};

static const struct option_spec others[] = {
    {'f', "force", NULL, "number an event whose name is taken", SET(OPTION_FLAG, force)},
    {'n', "dry-run", NULL, "say what would be added or deleted", SET(OPTION_FLAG, dry_run)},
    {0, "no-inlines", NULL, "leave out inlined copies", SET(OPTION_FLAG, resolve.no_inlines)},
    {0, "max-probes", "N", "the most places for one probe (128)",
     SET(OPTION_NUMBER, resolve.max_probes), .min = 1, .max = 1000000},
    {0, "externs", NULL, "with --vars, show globals too", SET(OPTION_FLAG, variables.externs)},
    {0, "range", NULL, "with --vars, show where each is available",
     SET(OPTION_FLAG, variables.ranges)},
    {0, "pack", NULL, "with --layout, show a smaller order", SET(OPTION_FLAG, types.pack)},
    {0, "statics", NULL, "with --globals, show static ones too", SET(OPTION_FLAG, types.statics)},
    {0, "format", "text|json", "how to show --layout, --diff or --globals", CALL(parse_format)},
    {0, "filter", "FILTER", "narrow any list", SET(OPTION_NAME, variables.filter)},
    {0, "demangle", NULL, "with --funcs, show C++ names readably (the default)",
     SET(OPTION_FLAG, demangled)},
    {'q', "quiet", NULL, "do not report what was added or deleted", SET(OPTION_FLAG, quiet)},
    {'v', "verbose", NULL, "show each definition that is added", SET(OPTION_COUNT, verbose)},
};

static const struct option_group groups[] = {
    OPTION_GROUP("Actions", actions),
    OPTION_GROUP("What is probed", targets),
    OPTION_GROUP("Details", others),
};

/* Words that belong to no option are one probe, or the filter of -l or -F. */
static int take_words(struct probe_settings *settings, const char *words, struct error *error)
{
    struct action_request *last = settings->count ? &settings->requests[settings->count - 1] : NULL;

    if (!*words && !last)
        return error_set(error, EINVAL,
                         "name a probe or an action; 'weft probe --help' lists them");
    if (!*words)
        return 0;
    if (last && !last->text) {
        last->text = typed_trim((char *)words);
        return check_typography(words, error);
    }
    if (last && last->action != PROBE_DELETE)
        return error_set(
            error, EINVAL,
            "'%s' belongs to no option; put a value with spaces in quotes, as in '%s %s'", words,
            last->text, words);
    return request(settings, PROBE_ADD, words, error);
}

static int check_type_options(struct probe_settings *settings, const char *words,
                              struct error *error)
{
    const struct type_report_options *types = &settings->types;

    if (!settings->count && (settings->old_build || types->pack) &&
        request(settings, PROBE_LAYOUT, NULL, error) < 0)
        return error_result(error);
    if (take_words(settings, words, error) < 0)
        return error_result(error);

    enum probe_action action = settings->requests->action;

    if (settings->old_build && (action != PROBE_LAYOUT || types->pack))
        return error_set(error, EINVAL, "--diff goes with no other action than --layout TYPE");
    if (types->pack && action != PROBE_LAYOUT)
        return error_set(error, EINVAL, "--pack goes with --layout");
    if (types->statics && action != PROBE_GLOBALS)
        return error_set(error, EINVAL, "--statics goes with --globals");
    if (types->json && action < PROBE_LAYOUT)
        return error_set(error, EINVAL, "--format json is for --layout, --diff and --globals");
    return 0;
}

/* Each --layout may have a name of its own. */
static bool awaits_name(const struct probe_settings *settings)
{
    return settings->count && settings->requests[settings->count - 1].action >= PROBE_LAYOUT &&
           !settings->requests[settings->count - 1].text;
}

static int run(int argc, char **argv)
{
    struct probe_settings settings = {.resolve.max_probes = DEFAULT_MAX_PROBES, .demangled = true};
    SCOPED(text_free) struct text words = {0}, out = {0};
    struct error error;
    char **rest;
    int status;

    /* Options may follow the probe: parse on, with each word in the place of the command's name. */
    while (*(rest = command_parse(&probe_command, &settings, argc, argv))) {
        bool ended = strcmp(rest[-1], "--") == 0;

        if (awaits_name(&settings))
            settings.requests[settings.count - 1].text = typed_trim(*rest);
        else
            do
                text_printf(&words, "%s%s", words.length ? " " : "", *rest);
            while (rest[1] && (ended || (rest[1][0] == '-' && strchr(rest[1], '('))) && rest++);
        argc -= (int)(rest - argv);
        argv = rest;
    }
    if (check_type_options(&settings, text_string(&words), &error) < 0) {
        status = command_fail_usage(&probe_command, &error);
    } else {
        int result = probe_perform(&settings, &out, &error);

        fwrite(text_string(&out), 1, out.length, stdout);
        fflush(stdout);
        status = result < 0 ? command_fail(&probe_command, &error) : 0;
    }
    free(settings.requests);
    return status;
}

const struct command probe_command = {
    .name = "probe",
    .summary = "Define events on kernel and user functions, lines and variables",
    .usage = "[OPTIONS] [--add] '[[GROUP:]EVENT=]POINT [ARGUMENT...]'\n"
             "[OPTIONS] --line FUNCTION[:LINES] | --vars POINT | --funcs [FILTER]\n"
             "[OPTIONS] --layout [TYPE] [--pack] | --diff OLD | --globals [FILTER]\n"
             "--list [FILTER] | --del FILTER",
    .groups = (const struct option_use[]){{&groups[0], 0}, {&groups[1], 0}, {&groups[2], 0}, {0}},
    .unsupported = "--cache --target-ns --bootconfig --demangle-kernel",
    .run = run,
};
