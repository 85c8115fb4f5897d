/* The built-in types that take operands. */
#include "base/alloc.h"
#include "decode/value.h"
#include "model.h"

enum {
    PAGE = 4096,
    LARGEST_CHAIN = 64 << 10,
    LARGEST_COPY = 1 << 20,
};

static unsigned parse_bound(struct parser *parser)
{
    const struct token *token = parser->at.token;
    uint64_t bound = constant_value(parser, parse_expression(parser));

    if (bound > LARGEST_COPY)
        fail(token, "a bound is at most %d", LARGEST_COPY);
    return (unsigned)bound;
}

static unsigned optional_bound(struct parser *parser, unsigned otherwise)
{
    return cursor_accept(&parser->at, ",") ? parse_bound(parser) : otherwise;
}

static void parse_count(struct parser *parser, struct type *type, unsigned element_size)
{
    uint64_t count;

    type->expression = parse_expression(parser);
    type->is_flexible = !fold(parser, type->expression, &count);
    if (!type->is_flexible && count > LARGEST_COPY)
        fail(type->token, "this is too large");
    type->size = type->is_flexible ? 0 : (unsigned)count * element_size;
}

static void parse_bytes(struct parser *parser, struct type *type)
{
    type->kind = VALUE_STRING;
    parse_count(parser, type, 1);
    type->max = optional_bound(parser, type->size);
}

static void parse_chars(struct parser *parser, struct type *type)
{
    type->options = TYPE_IS_TERMINATED;
    parse_bytes(parser, type);
}

static void parse_cstring(struct parser *parser, struct type *type)
{
    type->kind = VALUE_STRING;
    type->is_flexible = true;
    type->max = parse_bound(parser);
}

static void parse_element(struct parser *parser, struct type *type)
{
    type->inner = parse_type(parser);
    type->alignment = type->inner->alignment;
    type->is_flexible = true;
    if (!type->inner->size)
        fail(type->token, "an element needs a size");
}

static void parse_array(struct parser *parser, struct type *type)
{
    parse_element(parser, type);
    cursor_expect(&parser->at, ",");
    parse_count(parser, type, type->inner->size);
    type->max = optional_bound(parser, type->size / type->inner->size);
}

static void parse_list(struct parser *parser, struct type *type)
{
    parse_element(parser, type);
    if (type->inner->size != 4 && type->inner->size != 8)
        fail(type->token, "a list holds pointers, or numbers of 4 or 8 bytes");
    type->max = optional_bound(parser, 0);
}

/* Makes the number in a record that leads to the next the type's first member. */
static void parse_link(struct parser *parser, struct type *type)
{
    const struct token *name = cursor_expect_word(&parser->at);
    const struct member *length = find_member(storage_of(type->inner), name->text);

    if (!length || length->value || storage_of(length->type)->code != TYPE_NUMBER)
        fail(name, "the record has no stored number '%s'", name->text);
    type->members = xcalloc(1, sizeof(*type->members));
    *type->members =
        (struct member){.type = type_new(parser, TYPE_NUMBER), .offset = length->offset};
    type->members->type->size = length->type->size;
}

static void parse_sequence(struct parser *parser, struct type *type)
{
    parse_element(parser, type);
    cursor_expect(&parser->at, ",");
    type->expression = parse_expression(parser);
    cursor_expect(&parser->at, ",");

    const struct token *name = parser->at.token;

    parse_link(parser, type);
    type->min = optional_bound(parser, 1);
    if (!type->min || type->min > 64 || type->min & (type->min - 1))
        fail(name, "an alignment is a power of two up to 64");
    type->max = optional_bound(parser, PAGE);
}

static void parse_chain(struct parser *parser, struct type *type)
{
    struct cursor *at = &parser->at;

    type->inner = parse_type(parser);
    type->is_flexible = true;
    type->max = LARGEST_CHAIN;
    cursor_expect(at, ",");
    type->expression = parse_expression(parser);
    if (!cursor_accept(at, ","))
        return;
    parse_link(parser, type);
    type->kind = cursor_accept(at, "from_record")    ? LINK_FROM_RECORD
                 : cursor_accept(at, "from_start")   ? LINK_FROM_START
                 : cursor_accept(at, "after_record") ? LINK_AFTER_RECORD
                                                     : LINK_NONE;
    if (type->kind == LINK_NONE)
        fail(at->token, "expected 'from_record', 'from_start' or 'after_record'");
    if (cursor_accept(at, ",")) {
        type->members->next = xcalloc(1, sizeof(*type->members));
        type->members->next->value = parse_expression(parser);
    }
}

static void parse_wrapped(struct parser *parser, struct type *type)
{
    *type = *type_around(parser, type->code, parse_type(parser));
}

static void parse_budget(struct parser *parser, struct type *type)
{
    parse_wrapped(parser, type);
    cursor_expect(&parser->at, ",");
    type->expression = parse_expression(parser);
}

static void parse_sized(struct parser *parser, struct type *type)
{
    parse_budget(parser, type);
    type->min = optional_bound(parser, type->size);
    type->max = optional_bound(parser, type->is_flexible ? PAGE : type->size);
    type->size = 0;
    type->is_flexible = true;
}

static void parse_padded(struct parser *parser, struct type *type)
{
    parse_wrapped(parser, type);
    cursor_expect(&parser->at, ",");
    type->size = type->min = type->max = parse_bound(parser);
    type->expression = expression_constant(type->size);
    type->is_flexible = false;
    if (type->inner->size > type->size)
        fail(type->token, "this is smaller than what it pads");
}

static void parse_payload(struct parser *parser, struct type *type)
{
    type->inner = parse_type(parser);
    type->is_flexible = true;
}

static void parse_nested(struct parser *parser, struct type *type)
{
    parse_attributes(parser, type, NULL);
}

static void parse_bits(struct parser *parser, struct type *type)
{
    const struct token *name = cursor_expect_word(&parser->at);
    const struct declaration *declaration = find_declaration(parser, name->text);
    const struct set *names = declaration ? parse_set(parser, declaration) : NULL;

    if (!names || names->is_flags)
        fail(name, "'%s' is not an enum", name->text);
    *type = *type_of_set(parser, set_of_bits(parser, names, optional_bound(parser, 0)));
}

struct type *parse_constructor(struct parser *parser)
{
    static const struct {
        const char *name;
        enum type_code code;
        void (*parse)(struct parser *parser, struct type *type);
    } constructors[] = {
        {"bytes", TYPE_BYTES, parse_bytes},        {"chars", TYPE_BYTES, parse_chars},
        {"cstring", TYPE_STRING, parse_cstring},   {"array", TYPE_ARRAY, parse_array},
        {"list", TYPE_LIST, parse_list},           {"sequence", TYPE_SEQUENCE, parse_sequence},
        {"sized", TYPE_SIZED, parse_sized},        {"budget", TYPE_BUDGET, parse_budget},
        {"changed", TYPE_CHANGED, parse_wrapped},  {"chain", TYPE_CHAIN, parse_chain},
        {"padded", TYPE_SIZED, parse_padded},      {"bits_of", TYPE_NUMBER, parse_bits},
        {"nested", TYPE_ATTRIBUTES, parse_nested}, {"messages", TYPE_MESSAGES, parse_messages},
        {"payload", TYPE_PAYLOAD, parse_payload},

    };

    for (size_t i = 0; i < ARRAY_SIZE(constructors); i++) {
        if (token_is(parser->at.token + 1, "(") &&
            cursor_accept(&parser->at, constructors[i].name)) {
            struct type *type = type_new(parser, constructors[i].code);

            cursor_expect(&parser->at, "(");
            constructors[i].parse(parser, type);
            cursor_expect(&parser->at, ")");
            return type;
        }
    }
    return NULL;
}
