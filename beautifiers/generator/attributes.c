/* Netlink's constructs: lists of attributes, whose names sets.c reads, and of messages. */
#include "base/alloc.h"
#include "model.h"
#include "record/netlink.h"

/* A list that the cursor is in. */
struct open_attributes {
    const struct set *set; /* or NULL */
    unsigned depth;
    const struct open_attributes *outer;
};

const struct set_item *set_find(const struct set *set, const char *name)
{
    for (size_t i = 0; set && i < set->count; i++)
        if (token_is(set->items[i].number->name, name))
            return &set->items[i];
    return NULL;
}

static void set_payload(struct parser *parser, struct type *cases, const struct token *name)
{
    struct type *payload = parse_type(parser);
    size_t i = 0;

    if (token_is(name, "default")) {
        cases->inner = payload;
        return;
    }

    uint64_t number =
        constant_value(parser, set_find(parser->attributes->set, name->text)->number->expression);

    while (i < cases->choice_count && cases->choices[i].value != number)
        i++;
    if (i == cases->choice_count)
        ARRAY_PUSH(cases->choices, cases->choice_count)->value = number;
    cases->choices[i].type = payload;
}

static void parse_declared_payloads(struct parser *parser, struct type *cases,
                                    const struct declaration *declaration);

static void parse_payloads(struct parser *parser, void *cases)
{
    struct cursor *at = &parser->at;

    for (cursor_expect(at, "{"); !cursor_accept(at, "}"); cursor_accept(at, ",")) {
        const struct token *name = cursor_expect_word(at);

        if (token_is(name, "use")) {
            at->token++;
        } else if (token_is(name, "like")) {
            parse_declared_payloads(parser, cases, find_declaration(parser, at->token++->text));
        } else {
            if (cursor_accept(at, "="))
                parse_expression(parser);
            if (cursor_accept(at, ":"))
                set_payload(parser, cases, name);
        }
    }
}

static void parse_declared_payloads(struct parser *parser, struct type *cases,
                                    const struct declaration *declaration)
{
    struct cursor back = enter_declaration(parser, declaration);

    while (parser->at.token->kind == TOKEN_STRING)
        parser->at.token++;
    parse_payloads(parser, cases);
    parse_extensions(parser, declaration->name->text, parse_payloads, cases);
    leave(parser, back);
}

/* A payload counts as a struct of one member, so that it has a `rest`. */
void parse_attributes(struct parser *parser, struct type *type,
                      const struct declaration *declaration)
{
    struct member *outer_member = parser->member;
    struct type *cases = type_new(parser, TYPE_SWITCH);

    type->set = declaration ? parse_set(parser, declaration) : NULL;
    type->size = ATTRIBUTE_HEADER_SIZE;
    type->is_flexible = true;
    type->inner = cases;
    if (++parser->depth == STRUCT_DEPTH_LIMIT)
        fail(type->token, "attributes are nested too deeply");

    struct open_attributes list = {type->set, parser->depth, parser->attributes};

    parser->attributes = &list;
    parser->member = xcalloc(1, sizeof(*parser->member));
    cases->expression = expression_constant(0);
    cases->expression->code = EXPRESSION_ATTRIBUTE_TYPE;
    cases->inner = declaration ? type_new(parser, TYPE_VOID) : parse_type(parser);
    if (declaration)
        parse_declared_payloads(parser, cases, declaration);
    sort_choices(cases);
    parser->member = outer_member;
    parser->attributes = list.outer;
    parser->depth--;
}

void parse_sibling(struct parser *parser, struct expression *expression)
{
    const struct token *name = cursor_expect_word(&parser->at);
    const struct open_attributes *list = parser->attributes;

    while (list && !set_find(list->set, name->text))
        list = list->outer;
    if (!list)
        fail(name, "no list of attributes around this has '%s'", name->text);
    expression->depth = list->depth;
    expression->value = constant_value(parser, set_find(list->set, name->text)->number->expression);
}

void parse_messages(struct parser *parser, struct type *type)
{
    type->inner = parse_type(parser);
    type->size = type->inner->size;
    type->is_flexible = true;

    const struct member *length = type->inner->code == TYPE_STRUCT ? type->inner->members : NULL;

    if (!length || length->value || length->type->code != TYPE_NUMBER)
        fail(type->token, "a message is a struct that starts with its length");
    type->min = length->type->size;
}
