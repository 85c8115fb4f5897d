/* Parses "[NAME=]EXPRESSION[@user][:TYPE]". */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/suggest.h"
#include "tracefs/probe/definition.h"
#include "tracefs/probe/spec.h"

enum {
    LONGEST_ARGUMENT_NAME = 32,
    MAX_STEPS = 32,
    LARGEST_INDEX = 1 << 24,
};

static const char *take_identifier(const char **text, struct arena *arena)
{
    const char *start = *text;

    while (isalnum((uint8_t)(*text)[0]) || **text == '_')
        ++*text;
    if (*text == start || isdigit((uint8_t)*start))
        return NULL;
    return arena_copy(arena, start, (size_t)(*text - start));
}

static bool take_step(struct access_step *step, const char **text, struct arena *arena)
{
    if (**text == '[') {
        const char *start = *text + 1;
        char *end;

        step->index = strtoll(start, &end, 0);
        *text = end + (*end == ']');
        return end > start && *end == ']' && step->index >= -LARGEST_INDEX &&
               step->index <= LARGEST_INDEX;
    }
    step->arrow = starts_with(*text, "->");
    if (!step->arrow && **text != '.')
        return false;
    *text += step->arrow ? 2 : 1;
    step->member = take_identifier(text, arena);
    return step->member != NULL;
}

static int parse_expression(struct argument_spec *argument, struct arena *arena,
                            struct error *error)
{
    const char *text = argument->expression;
    struct access_step **last = &argument->steps;
    bool good = true;

    if (starts_with(text, "$retval")) {
        argument->variable = "$retval";
        text += 7;
    } else if (*text && strchr("%@$+-\\", *text)) {
        return 0;
    } else {
        argument->variable = take_identifier(&text, arena);
        good = argument->variable != NULL;
    }
    for (int steps = 0; good && *text; last = &(*last)->next) {
        if (++steps > MAX_STEPS)
            return error_set(
                error, E2BIG,
                "an argument takes at most %d members and indices, and '%.40s...' has more",
                MAX_STEPS, argument->expression);
        *last = arena_alloc(arena, sizeof(**last));
        good = take_step(*last, &text, arena);
    }
    if (!good)
        return error_set(error, EINVAL,
                         "cannot read the argument '%s'; write a variable as in a->b.c[2] (a[0] "
                         "for *a), or a place as in +8(%%sp)",
                         argument->expression);
    return 0;
}

static int check_type(const char *type, struct error *error)
{
    static const char *const types[] = {
        "u8",  "u16", "u32", "u64", "s8",  "s16", "s32",  "s64",    "x8",      "x16",    "x32",
        "x64", "u",   "s",   "x",   "%pd", "%pD", "char", "string", "ustring", "symbol", "symstr"};
    struct suggestions nearest = {.wanted = type};
    size_t length = strcspn(type, "[");

    if (type[0] == 'b' && isdigit((uint8_t)type[1]))
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (strlen(types[i]) == length && strncmp(types[i], type, length) == 0)
            return 0;
        suggestions_offer(&nearest, types[i]);
    }
    error_format(error, EINVAL,
                 "unknown type '%s' (there are u8 to u64, s8 to s64, x8 to x64, string, ustring, "
                 "symbol and bWIDTH@SHIFT/SIZE)",
                 type);
    return suggestions_append(&nearest, error);
}

int argument_spec_parse(struct argument_spec *argument, char *word, struct arena *arena,
                        struct error *error)
{
    char *equals = word + strcspn(word, "=\"");

    if (strpbrk(word, "#\n\r"))
        return error_set(error, EINVAL, "the argument '%s' cannot hold '#' or a line's end", word);
    if (*equals == '=') {
        *equals = '\0';
        if (!probe_name_is_valid(word) || strlen(word) > LONGEST_ARGUMENT_NAME)
            return error_set(error, EINVAL,
                             "'%s' cannot name an argument: use up to %d letters, digits and "
                             "underscores, and no digit first",
                             word, LONGEST_ARGUMENT_NAME);
        argument->name = word;
        word = equals + 1;
    }

    char *quote = strrchr(word, '"');
    char *user = strstr(word + (*word != '\0'), "@user");

    if (user && (!user[5] || user[5] == ':') && !quote) {
        argument->user_memory = true;
        memmove(user, user + 5, strlen(user + 5) + 1);
    }

    char *colon = strchr(quote ? quote : word, ':');

    if (colon) {
        *colon = '\0';
        argument->type = colon + 1;
        if (check_type(argument->type, error) < 0)
            return -EINVAL;
    }
    argument->expression = word;
    return parse_expression(argument, arena, error);
}
