/* A choice among types or groups of members, which other files may add cases to. */
#include <stdlib.h>

#include "base/alloc.h"
#include "model.h"

enum {
    LONGEST_RANGE = 1024
};

struct switch_reading {
    struct type *type;
    struct type *(*parse_case)(struct parser *parser);
    bool has_default;
};

static int compare_choices(const void *a, const void *b)
{
    uint64_t left = ((const struct choice *)a)->value, right = ((const struct choice *)b)->value;

    return (left > right) - (left < right);
}

void sort_choices(struct type *type)
{
    if (type->choice_count)
        qsort(type->choices, type->choice_count, sizeof(*type->choices), compare_choices);
}

static void add_label(struct type *type, const struct token *token, uint64_t value)
{
    for (size_t i = 0; i < type->choice_count; i++)
        if (type->choices[i].value == value)
            fail(token, "there is already a case with the value of '%s'", token->text);
    ARRAY_PUSH(type->choices, type->choice_count)->value = value;
}

static void parse_labels(struct parser *parser, struct type *type)
{
    do {
        const struct token *token = parser->at.token;
        uint64_t first = constant_value(parser, parse_expression(parser)), last = first;

        if (cursor_accept(&parser->at, ".."))
            last = constant_value(parser, parse_expression(parser));
        if (last - first >= LONGEST_RANGE)
            fail(token, "a range goes upward, and has at most %d values", LONGEST_RANGE);
        for (uint64_t i = 0; i <= last - first; i++)
            add_label(type, token, first + i);
    } while (cursor_accept(&parser->at, ","));
}

static void parse_one_case(struct parser *parser, struct switch_reading *reading)
{
    struct type *type = reading->type;
    size_t first = type->choice_count;
    bool is_default = cursor_accept(&parser->at, "default");

    if (!is_default)
        parse_labels(parser, type);
    else if (reading->has_default)
        fail(parser->at.token, "there is already a default");
    reading->has_default |= is_default;
    cursor_expect(&parser->at, "=>");

    struct type *chosen = reading->parse_case(parser);

    if (is_default)
        type->inner = chosen;
    for (size_t i = first; i < type->choice_count; i++)
        type->choices[i].type = chosen;
    type->size = MAX(type->size, chosen->size);
    type->alignment = MAX(type->alignment, chosen->alignment);
    type->is_flexible |= chosen->is_flexible;
}

static void parse_cases(struct parser *parser, void *reading)
{
    struct cursor *at = &parser->at;

    for (cursor_expect(at, "{"); !cursor_accept(at, "}"); cursor_accept(at, ",")) {
        if (applies(parser)) {
            parse_one_case(parser, reading);
            continue;
        }
        while (at->token->kind != TOKEN_END && !token_is(at->token, "=>"))
            at->token++;
        cursor_skip_item(at, true);
    }
}

struct type *parse_switch(struct parser *parser, struct type *(*parse_case)(struct parser *))
{
    struct type *type = type_new(parser, TYPE_SWITCH);
    struct switch_reading reading = {type, parse_case, false};

    type->expression = parse_expression(parser);
    type->inner = type_new(parser, TYPE_VOID);

    const struct token *name =
        cursor_accept(&parser->at, "named") ? cursor_expect_word(&parser->at) : NULL;

    parse_cases(parser, &reading);
    if (name)
        parse_extensions(parser, name->text, parse_cases, &reading);
    sort_choices(type);
    return type;
}
