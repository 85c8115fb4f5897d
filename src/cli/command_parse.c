#include "cli/command.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/arena.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "base/text.h"

enum {
    FIRST_BINDING = 256, /* getopt's codes above every letter */
    PARSED_HELP = 1,
};

struct bound_option {
    const struct option_spec *spec;
    void *setting;
    bool negated;
};

struct option_parser {
    const struct command *command;
    struct bound_option *bindings;
    size_t binding_count;
    struct option *long_options;
    size_t long_count;
    struct text letters;
    struct arena names;
};

static int argument_rule(const struct option_spec *spec)
{
    if (!spec->value)
        return no_argument;
    return spec->value[0] == '[' ? optional_argument : required_argument;
}

static void bind_name(struct option_parser *parser, const char *name, struct bound_option binding)
{
    if (name)
        *ARRAY_PUSH(parser->long_options, parser->long_count) = (struct option){
            name, argument_rule(binding.spec), NULL, FIRST_BINDING + (int)parser->binding_count};
    *ARRAY_PUSH(parser->bindings, parser->binding_count) = binding;
}

static void bind_option(struct option_parser *parser, const struct option_spec *spec, void *setting)
{
    bind_name(parser, spec->name, (struct bound_option){spec, setting, false});
    if (spec->letter)
        text_printf(&parser->letters, "%c%.*s", spec->letter, argument_rule(spec), "::");
    if (spec->type == OPTION_FLAG && spec->name && !starts_with(spec->name, "no-")) {
        char *negated = arena_alloc(&parser->names, strlen(spec->name) + sizeof("no-"));

        stpcpy(stpcpy(negated, "no-"), spec->name);
        bind_name(parser, negated, (struct bound_option){spec, setting, true});
    }
}

static void bind_all(struct option_parser *parser, char *settings)
{
    text_add(&parser->letters, "+:h");
    for (const struct option_use *use = parser->command->groups; use && use->group; use++) {
        char *own = settings + use->offset;

        if (use->group->own_size)
            own = *(char **)(void *)own;
        for (size_t i = 0; i < use->group->count; i++)
            bind_option(parser, &use->group->options[i], own + use->group->options[i].offset);
    }
    *ARRAY_PUSH(parser->long_options, parser->long_count) =
        (struct option){"help", no_argument, NULL, 'h'};
    *ARRAY_PUSH(parser->long_options, parser->long_count) = (struct option){0};
}

static const struct bound_option *find_binding(const struct option_parser *parser, int code)
{
    for (size_t i = 0; i < parser->binding_count; i++)
        if (code == FIRST_BINDING + (int)i || (code && parser->bindings[i].spec->letter == code))
            return &parser->bindings[i];
    return NULL;
}

static bool is_unsupported(const struct command *command, const char *option)
{
    FOR_EACH_WORD(word, command->unsupported)
        if (strcmp(word, option) == 0)
            return true;
    return false;
}

static int apply_quantity(const struct option_spec *spec, const char *shown, const char *value,
                          uint64_t *number, struct error *error)
{
    bool is_size = spec->type == OPTION_SIZE;

    if (spec->type == OPTION_MILLISECONDS) {
        if (parse_duration(value, NS_PER_MS, number))
            return 0;
        return error_set(error, EINVAL,
                         "%s takes milliseconds, such as 10 or 0.5, or a time such as 200us or "
                         "1.5s; not '%s'",
                         shown, value);
    }

    bool is_valid = is_size                          ? parse_size(value, 1, number)
                    : spec->type == OPTION_FREQUENCY ? parse_frequency(value, number)
                                                     : parse_count(value, number);

    if (is_valid && *number >= spec->min && *number <= spec->max)
        return 0;
    return error_set(
        error, EINVAL, "%s takes %sa whole number from %" PRIu64 " to %" PRIu64 ", not '%s'%s",
        shown, is_size ? "a size such as 4K, or " : "", spec->min, spec->max, value,
        !is_valid && strpbrk(value, ",.") ? "; write thousands without a separator" : "");
}

const char *option_value(const struct option_spec *spec, char buffer[OPTION_VALUE_SIZE])
{
    size_t used = 0;

    for (size_t i = 0; spec->registry && spec->registry(i) && used < OPTION_VALUE_SIZE; i++)
        used += (size_t)snprintf(buffer + used, OPTION_VALUE_SIZE - used, "%s%s", i ? "|" : "",
                                 spec->registry(i));
    return used ? buffer : spec->value;
}

/* The place of a word among the option's choices; -1 if it is not one, or there are none. */
static int find_choice(const struct option_spec *spec, const char *word)
{
    char buffer[OPTION_VALUE_SIZE];

    if (spec->type != OPTION_CHOICE && spec->type != OPTION_REGISTERED)
        return -1;
    return parse_choice(word, option_value(spec, buffer));
}

static int apply_choice(const struct option_spec *spec, const char *shown, const char *value,
                        void *setting, struct error *error)
{
    char buffer[OPTION_VALUE_SIZE];
    int index = find_choice(spec, value);

    if (index < 0)
        return error_set(error, EINVAL, "%s takes %s, not '%s'", shown, option_value(spec, buffer),
                         value);
    if (spec->registry)
        *(const char **)setting = spec->registry((size_t)index);
    else
        *(int *)setting = index + (int)spec->min;
    return 0;
}

static int apply(const struct bound_option *binding, const char *shown, char *value,
                 struct error *error)
{
    switch (binding->spec->type) {
    case OPTION_FLAG:
        *(bool *)binding->setting = !binding->negated;
        return 0;
    case OPTION_COUNT:
        ++*(unsigned *)binding->setting;
        return 0;
    case OPTION_CONSTANT:
        *(int *)binding->setting = (int)binding->spec->min;
        return 0;
    case OPTION_STRING:
        *(const char **)binding->setting = value;
        return 0;
    case OPTION_NAME:
        *(const char **)binding->setting = typed_trim(value);
        return 0;
    case OPTION_CHOICE:
    case OPTION_REGISTERED:
        return apply_choice(binding->spec, shown, value ?: "", binding->setting, error);
    case OPTION_CALLBACK:
        return binding->spec->parse(binding->setting, value, error);
    default:
        return apply_quantity(binding->spec, shown, value ?: "", binding->setting, error);
    }
}

/* A word such as "json" may be one of an option's values; else it is near an option's name. */
static struct suggestions find_nearest(const struct option_parser *parser, const char *word)
{
    struct suggestions bare = {.wanted = word};
    struct suggestions nearest = {0};

    for (size_t i = 0; i < parser->binding_count; i++) {
        const struct option_spec *spec = parser->bindings[i].spec;

        if (find_choice(spec, word) >= 0 && nearest.count < SUGGESTION_COUNT)
            snprintf(nearest.names[nearest.count++], SUGGESTION_LENGTH, "--%s %.64s", spec->name,
                     word);
    }
    for (const struct option *option = parser->long_options; option->name && !nearest.count;
         option++)
        suggestions_offer(&bare, option->name);
    for (size_t i = 0; i < bare.count; i++)
        snprintf(nearest.names[nearest.count++], SUGGESTION_LENGTH, "--%.100s", bare.names[i]);
    return nearest;
}

static int refuse(const struct option_parser *parser, const char *shown, struct error *error)
{
    bool is_long = shown[1] == '-';
    struct suggestions nearest =
        is_long ? find_nearest(parser, shown + 2) : (struct suggestions){0};
    const char *name = parser->command->name;
    const char *advice = is_long ? "" : parser->command->other_options ?: "";

    if (is_unsupported(parser->command, shown))
        return error_set(error, ENOTSUP, "%s is not supported; 'weft %s --help' lists what is%s",
                         shown, name, advice);
    error_format(error, EINVAL, "unknown option '%s'", shown);
    suggestions_append(&nearest, error);
    if (nearest.count == 0)
        error_append(error, "; 'weft %s --help' lists the options%s", name, advice);
    return -EINVAL;
}

static int parse_words(const struct option_parser *parser, int argc, char **argv,
                       const char *letters, struct error *error)
{
    optind = 0;
    for (;;) {
        const char *word = argv[MAX(optind, 1)];
        int code = getopt_long(argc, argv, letters, parser->long_options, NULL);
        int meant = code == '?' || code == ':' ? optopt : code;
        const struct bound_option *binding = find_binding(parser, meant);
        char shown[SUGGESTION_LENGTH];

        if (code == -1) /* A pasted dash would otherwise be taken for a command. */
            return word && starts_with(word, "\xe2") ? check_typography(word, error) : 0;
        if (code == 'h')
            return PARSED_HELP;
        if (word[1] == '-')
            snprintf(shown, sizeof(shown), "%.*s", (int)strcspn(word, "="), word);
        else
            snprintf(shown, sizeof(shown), "-%c", meant);
        /* An unsupported name must not pass as the abbreviation of another. */
        if (!binding || is_unsupported(parser->command, shown))
            return refuse(parser, shown, error);
        if (code == ':')
            return error_set(error, EINVAL, "%s needs a value: %s %s", shown, shown,
                             option_value(binding->spec, (char[OPTION_VALUE_SIZE]){0}));
        if (code == '?')
            return error_set(error, EINVAL, "%s takes no value", shown);

        int result = apply(binding, shown, optarg, error);

        if (result < 0 && shown[1] != '-' && strchr(parser->command->other_letters ?: "", meant))
            error_append(error, "%s", parser->command->other_options);
        if (result < 0)
            return result;
    }
}

char **command_parse(const struct command *command, void *settings, int argc, char **argv)
{
    struct option_parser parser = {.command = command};
    struct error error;

    bind_all(&parser, settings);

    int result = parse_words(&parser, argc, argv, text_string(&parser.letters), &error);

    free(parser.bindings);
    free(parser.long_options);
    text_free(&parser.letters);
    arena_free(&parser.names);
    if (result == PARSED_HELP)
        command_print_help(command, stdout);
    if (result != 0)
        command_exit(result < 0 ? command_fail_usage(command, &error) : 0);
    return argv + optind;
}
