/* Parsing types: numbers, pointers, declared names, and the modifiers after them. */
#include "base/alloc.h"
#include "decode/value.h"
#include "model.h"

struct type *type_new(const struct parser *parser, enum type_code code)
{
    struct type type = {.token = parser->at.token, .code = code, .alignment = 1};

    return xmemdup(&type, sizeof(type));
}

struct type *type_around(const struct parser *parser, enum type_code code, struct type *inner)
{
    struct type *type = type_new(parser, code);

    type->inner = inner;
    type->size = inner->size;
    type->alignment = inner->alignment;
    type->is_flexible = inner->is_flexible;
    return type;
}

static void set_size(const struct parser *parser, struct type *type, unsigned size)
{
    type->size = size;
    type->alignment = MIN(size, parser->word_size);
}

static struct type *parse_integer(struct parser *parser)
{
    static const struct {
        const char *name;
        unsigned size; /* 0 for a word */
        bool is_signed;
    } integers[] = {
        {"s8", 1, true},   {"u8", 1, false},    {"s16", 2, true}, {"u16", 2, false},
        {"s32", 4, true},  {"u32", 4, false},   {"s64", 8, true}, {"u64", 8, false},
        {"long", 0, true}, {"ulong", 0, false}, {"int", 4, true}, {"uint", 4, false},
    };

    for (size_t i = 0; i < ARRAY_SIZE(integers); i++) {
        if (cursor_accept(&parser->at, integers[i].name)) {
            struct type *type = type_new(parser, TYPE_NUMBER);

            set_size(parser, type, integers[i].size ? integers[i].size : parser->word_size);
            type->kind = integers[i].is_signed ? VALUE_SIGNED : VALUE_UNSIGNED;
            type->options = integers[i].is_signed ? TYPE_IS_SIGNED : 0;
            return type;
        }
    }
    return NULL;
}

static struct type *parse_pointer(struct parser *parser)
{
    static const char *const directions[] = {"ref", "in", "out", "inout", "update"};

    for (unsigned i = 0; i < ARRAY_SIZE(directions); i++) {
        if (cursor_accept(&parser->at, directions[i])) {
            struct type *type = type_new(parser, TYPE_POINTER);

            set_size(parser, type, parser->word_size);
            type->kind = i;
            type->inner = parse_type(parser);
            if (type->inner->code == TYPE_STRING && type->inner->kind == VALUE_PATH)
                type->options = TYPE_LEADS_TO_PATH;
            if (cursor_accept_modifier(&parser->at, "when"))
                type->expression = parse_expression(parser);
            return type;
        }
    }
    return NULL;
}

struct type *type_of_set(struct parser *parser, struct set *set)
{
    static const struct token plain[] = {{.kind = TOKEN_WORD, .text = "uint"}};
    struct parser storage = *parser;

    storage.at.token = set->storage ? set->storage : plain;

    struct type *type = parse_integer(&storage);

    if (!type)
        fail(storage.at.token, "a set is stored in an integer type");
    type->token = parser->at.token;
    type->kind = VALUE_CONSTANTS;
    type->set = set;
    return type;
}

static struct type *parse_declared(struct parser *parser)
{
    const struct token *name = cursor_expect_word(&parser->at);
    const struct declaration *declaration = find_declaration(parser, name->text);

    if (!declaration)
        fail(name, "unknown type '%s' for %s", name->text, abi_names[parser->abi]);

    if (token_is(declaration->keyword, "attributes")) {
        struct type *list = type_new(parser, TYPE_ATTRIBUTES);

        parse_attributes(parser, list, declaration);
        return list;
    }

    struct set *set = parse_set(parser, declaration);

    if (set)
        return type_of_set(parser, set);

    bool is_struct = token_is(declaration->keyword, "struct");

    if (!is_struct && !token_is(declaration->keyword, "type"))
        fail(name, "'%s' is a %s, not a type", name->text, declaration->keyword->text);

    struct cursor back = enter_declaration(parser, declaration);

    if (!is_struct)
        cursor_expect(&parser->at, "=");

    struct type *type = is_struct ? parse_struct(parser) : parse_type(parser);

    leave(parser, back);
    return type;
}

static struct type *parse_unmodified(struct parser *parser)
{
    struct type *type;
    struct cursor back;

    if (enter_parameter(parser, &back)) {
        type = parse_type(parser);
        leave(parser, back);
    } else if (cursor_accept(&parser->at, "(")) {
        type = parse_type(parser);
        cursor_expect(&parser->at, ")");
    } else if (cursor_accept(&parser->at, "void")) {
        type = type_new(parser, TYPE_VOID);
    } else if (cursor_accept(&parser->at, "struct")) {
        type = parse_struct(parser);
    } else if (cursor_accept(&parser->at, "switch")) {
        type = parse_switch(parser, parse_type);
    } else if (!(type = parse_integer(parser)) && !(type = parse_pointer(parser)) &&
               !(type = parse_constructor(parser))) {
        type = parse_declared(parser);
    }
    return type;
}

static void parse_is(struct parser *parser, struct type *type)
{
    static const struct {
        const char *name;
        unsigned kind, flags, options;
        bool is_number;
    } words[] = {
        {"hex", VALUE_HEX, .is_number = true},
        {"address", VALUE_ADDRESS, .is_number = true},
        {"descriptor", VALUE_DESCRIPTOR, .is_number = true},
        {"mode", VALUE_MODE, .is_number = true},
        {"device", VALUE_DEVICE, .is_number = true},
        {"signal", VALUE_SIGNAL, .is_number = true},
        {"signal_set", VALUE_SIGNAL_SET, .is_number = true},
        {"port", VALUE_PORT, .options = TYPE_IS_BIG_ENDIAN, .is_number = true},
        {"path", .kind = VALUE_PATH},
        {"ip_address", .kind = VALUE_IP_ADDRESS},
        {"big_endian", .options = TYPE_IS_BIG_ENDIAN},
        {"zero_extended", .options = TYPE_IS_ZERO_EXTENDED},
        {"examined", .options = TYPE_IS_EXAMINED},
        {"partial", .options = TYPE_IS_PARTIAL},
        {"binary", .flags = VALUE_BINARY},
        {"date", .flags = VALUE_IS_DATE},
        {"process", .flags = VALUE_IS_PROCESS},
        {"process_group", .flags = VALUE_IS_PROCESS | VALUE_IS_GROUP},
        {"process_like", .flags = VALUE_IS_PROCESS | VALUE_NEVER_JOINED},
        {"cut", .flags = VALUE_CUT},
    };
    const struct token *word = cursor_expect_word(&parser->at);
    bool is_text = type->code == TYPE_BYTES || type->code == TYPE_STRING;

    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (!token_is(word, words[i].name))
            continue;

        bool is_bitmap = words[i].kind == VALUE_DESCRIPTOR && type->code == TYPE_BYTES;

        if (words[i].kind && !is_bitmap &&
            (words[i].is_number ? type->code != TYPE_NUMBER : !is_text))
            fail(word, "this type cannot be '%s'", word->text);
        type->kind = words[i].kind ? words[i].kind : type->kind;
        type->flags |= words[i].flags;
        type->options |= words[i].options;
        return;
    }
    fail(word, "unknown kind '%s'", word->text);
}

static void parse_as(struct parser *parser, struct type *type)
{
    const struct type *storage = parse_unmodified(parser);

    if (storage->code != TYPE_NUMBER || storage->set)
        fail(parser->at.token, "expected an integer type after 'as'");
    for (; type->code == TYPE_VIA || type->code == TYPE_CHANGED; type = type->inner)
        set_size(parser, type, storage->size);
    if (type->code != TYPE_NUMBER && type->code != TYPE_POINTER)
        fail(storage->token, "only a number or a pointer takes 'as'");
    set_size(parser, type, storage->size);
    if (type->code == TYPE_NUMBER)
        type->options = (type->options & ~(unsigned)TYPE_IS_SIGNED) | storage->options;
}

static void parse_or(struct parser *parser, struct type *type)
{
    const struct type *names = parse_unmodified(parser);

    if (type->code != TYPE_NUMBER || type->set || !names->set || names->set->is_flags)
        fail(names->token, "'or' goes between a plain number and an enum");
    type->set = names->set;
}

static struct type *parse_via(struct parser *parser, struct type *inner)
{
    struct type *type = type_around(parser, TYPE_VIA, inner);
    struct member **end = &type->members;

    type->decoder = cursor_expect_word(&parser->at)->text;
    if (!cursor_accept(&parser->at, "("))
        return type;
    for (unsigned count = 0; !count || cursor_accept(&parser->at, ","); count++) {
        if (count == DECODER_OPERANDS)
            fail(type->token, "a decoder takes at most %d operands", DECODER_OPERANDS);
        *end = xcalloc(1, sizeof(**end));
        (*end)->value = parse_expression(parser);
        end = &(*end)->next;
    }
    cursor_expect(&parser->at, ")");
    return type;
}

static unsigned parse_alignment(struct cursor *at)
{
    uint64_t alignment = at->token->number;

    if (at->token->kind != TOKEN_NUMBER || alignment > 4096 || __builtin_popcountll(alignment) != 1)
        fail(at->token, "an alignment is a power of two");
    at->token++;
    return (unsigned)alignment;
}

struct type *parse_type(struct parser *parser)
{
    struct type *type = parse_unmodified(parser);
    struct cursor *at = &parser->at;

    for (;;) {
        if (cursor_accept_modifier(at, "is"))
            parse_is(parser, type);
        else if (cursor_accept_modifier(at, "as"))
            parse_as(parser, type);
        else if (cursor_accept_modifier(at, "or"))
            parse_or(parser, type);
        else if (cursor_accept_modifier(at, "form"))
            type->form = cursor_expect_word(at)->text;
        else if (cursor_accept_modifier(at, "aligned"))
            type->alignment = parse_alignment(at);
        else if (cursor_accept_modifier(at, "via"))
            type = parse_via(parser, type);
        else
            return type;
    }
}
