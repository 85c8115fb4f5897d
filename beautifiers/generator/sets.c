/* Enums and flag sets. */
#include <inttypes.h>

#include "base/alloc.h"
#include "model.h"

struct set_reading {
    struct set *set;
    const struct token *prefixes;
    struct expression *mask; /* of the field that the cursor is in */
    bool is_own;
    bool has_payloads; /* of attributes, which attributes.c reads */
};

static unsigned prefix_length(const struct token *prefix, const char *name)
{
    size_t longest = 0;

    for (; prefix->kind == TOKEN_STRING; prefix++) {
        size_t length = strlen(prefix->text);

        if (strncmp(name, prefix->text, length) == 0 && name[length])
            longest = MAX(longest, length);
    }
    return (unsigned)longest;
}

/* A name without a value follows the one before it: by one in an enum, by a bit in flags. */
static struct expression *next_value(const struct set_reading *reading, struct expression *previous)
{
    if (!reading->set->is_flags || reading->set->numbers_bits || reading->mask)
        return previous ? expression_binary(EXPRESSION_ADD, previous, expression_constant(1))
                        : expression_constant(0);
    return previous ? expression_binary(EXPRESSION_SHIFT_LEFT, previous, expression_constant(1))
                    : expression_constant(1);
}

static void include_set(struct parser *parser, const struct set_reading *reading, bool wanted)
{
    const struct token *name = cursor_expect_word(&parser->at);
    const struct declaration *declaration = find_declaration(parser, name->text);

    if (!wanted)
        return;

    const struct set *other = declaration ? parse_set(parser, declaration) : NULL;
    struct set *set = reading->set;

    if (!other || !other->is_complete)
        fail(name, "'%s' is not another enum or flag set", name->text);
    for (size_t i = 0; i < other->count; i++) {
        struct set_item *item = ARRAY_PUSH(set->items, set->count);

        *item = other->items[i];
        item->is_own |= reading->is_own;
        if (reading->mask)
            item->mask = reading->mask;
    }
}

static void parse_items(struct parser *parser, struct set_reading reading)
{
    struct expression *previous = NULL;
    struct cursor *at = &parser->at;

    cursor_expect(at, "{");
    while (!cursor_accept(at, "}")) {
        bool wanted = applies(parser);

        if (reading.has_payloads && cursor_accept(at, ":")) {
            cursor_skip_item(at, true);
        } else if (reading.has_payloads && token_is(at->token + 1, ":") &&
                   (token_is(at->token, "default") || set_find(reading.set, at->token->text))) {
            at->token++;
        } else if (cursor_accept(at, "use") ||
                   (reading.has_payloads && cursor_accept(at, "like"))) {
            include_set(parser, &reading, wanted);
        } else if (reading.set->is_flags && cursor_accept(at, "field")) {
            struct set_reading field = reading;
            struct set dropped = {.is_flags = true};

            field.mask = parse_expression(parser);
            field.set = wanted ? reading.set : &dropped;
            parse_items(parser, field);
        } else if (cursor_accept(at, "own")) {
            struct set_reading own = reading;
            struct set dropped = {.is_flags = reading.set->is_flags};

            own.is_own = true;
            own.set = wanted ? reading.set : &dropped;
            parse_items(parser, own);
        } else {
            struct named_number *number = xcalloc(1, sizeof(*number));

            number->name = cursor_expect_word(at);
            number->expression =
                cursor_accept(at, "=") ? parse_expression(parser) : next_value(&reading, previous);
            if (wanted) {
                previous = number->expression;
                *ARRAY_PUSH(reading.set->items, reading.set->count) = (struct set_item){
                    number, reading.mask, prefix_length(reading.prefixes, number->name->text),
                    reading.is_own};
            }
        }
        cursor_accept(at, ",");
    }
}

static void parse_more_items(struct parser *parser, void *reading)
{
    parse_items(parser, *(struct set_reading *)reading);
}

static bool declares_set(const struct declaration *declaration)
{
    return token_is(declaration->keyword, "enum") || token_is(declaration->keyword, "flags") ||
           token_is(declaration->keyword, "attributes");
}

/* Returns NULL if the declaration is not of a set. */
struct set *parse_set(struct parser *parser, const struct declaration *declaration)
{
    uint64_t key = name_key(declaration->name->text);
    struct set *set = map_get(&parser->sets, key);
    bool is_flags = token_is(declaration->keyword, "flags");

    if (set || !declares_set(declaration))
        return set;
    set = xcalloc(1, sizeof(*set));
    set->is_flags = is_flags;
    map_put(&parser->sets, key, set);

    struct cursor back = enter_declaration(parser, declaration);

    set->is_catalog = !is_flags && cursor_accept(&parser->at, "catalog");
    set->numbers_bits = is_flags && cursor_accept(&parser->at, "bits");
    if (cursor_accept(&parser->at, ":"))
        set->storage = cursor_expect_word(&parser->at);

    const struct token *prefixes = parser->at.token;

    if (prefixes->kind == TOKEN_STRING && prefixes->text[0])
        set->family = prefixes->text;
    while (parser->at.token->kind == TOKEN_STRING)
        parser->at.token++;

    struct set_reading reading = {.set = set,
                                  .prefixes = prefixes,
                                  .has_payloads = token_is(declaration->keyword, "attributes")};

    parse_items(parser, reading);
    parse_extensions(parser, declaration->name->text, parse_more_items, &reading);
    leave(parser, back);
    set->is_complete = true;
    return set;
}

struct set *set_of_bits(struct parser *parser, const struct set *names, uint64_t first)
{
    struct set *set = xcalloc(1, sizeof(*set));

    *set = (struct set){names->family, .is_flags = true, .is_complete = true};
    for (size_t i = 0; i < names->count; i++) {
        const struct set_item *item = &names->items[i];
        uint64_t bit = constant_value(parser, item->number->expression) - first;
        struct named_number number = {item->number->name,
                                      .expression = expression_constant(UINT64_C(1) << bit % 64)};

        if (bit < 64)
            *ARRAY_PUSH(set->items, set->count) = (struct set_item){
                xmemdup(&number, sizeof(number)), .prefix_length = item->prefix_length};
    }
    return set;
}

static void check_values(struct parser *parser, const struct set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct named_number *number = set->items[i].number;
        const struct named_number *first =
            map_get(&parser->constants, name_key(number->name->text));
        uint64_t value = constant_value(parser, number->expression);

        if (value != constant_value(parser, first->expression))
            fail(number->name, "%s has another value at %s:%u", number->name->text,
                 first->name->file, first->name->line);
        if (set->items[i].mask && value & ~constant_value(parser, set->items[i].mask))
            fail(number->name, "%s lies outside its field", number->name->text);
        text_printf(parser->facts, "constant %s %s %#" PRIx64 "\n", abi_names[parser->abi],
                    number->name->text, value);
    }
}

void parse_sets(struct parser *parser)
{
    struct set **sets = NULL;
    size_t count = 0;

    for (const struct declaration *each = parser->sources->first; each; each = each->next)
        if (each->abis & 1U << parser->abi && declares_set(each))
            *ARRAY_PUSH(sets, count) = parse_set(parser, each);
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < sets[i]->count; k++) {
            struct named_number *number = sets[i]->items[k].number;
            uint64_t key = name_key(number->name->text);

            if (!map_get(&parser->constants, key))
                map_put(&parser->constants, key, number);
        }
    }
    for (size_t i = 0; i < count; i++)
        check_values(parser, sets[i]);
}
