#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "tracefs/print/tokens.h"
#include "tracefs/print/tree.h"

enum {
    MAX_DEPTH = 200,
    MAX_WIDTH = 256,
};

/* In the order of enum print_kind, from EITHER. */
static const struct {
    const char *sign;
    unsigned precedence;
} operators[] = {{"||", 1}, {"&&", 2}, {"<<", 8}, {">>", 8}, {"==", 6}, {"!=", 6},
                 {"<=", 7}, {">=", 7}, {"<", 7},  {">", 7},  {"|", 3},  {"^", 4},
                 {"&", 5},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}};

static const struct {
    const char *name;
    enum print_kind kind;
} helpers[] = {
    {"__get_str", FIELD_DATA},
    {"__get_rel_str", FIELD_DATA},
    {"__get_dynamic_array", FIELD_DATA},
    {"__get_rel_dynamic_array", FIELD_DATA},
    {"__get_dynamic_array_len", FIELD_LENGTH},
    {"__get_rel_dynamic_array_len", FIELD_LENGTH},
    {"__get_bitmask", BITMASK},
    {"__get_cpumask", CPUMASK},
    {"__print_flags", FLAGS},
    {"__print_flags_u64", FLAGS},
    {"__print_symbolic", SYMBOLIC},
    {"__print_symbolic_u64", SYMBOLIC},
    {"__print_hex", HEX},
    {"__print_hex_str", HEX_STRING},
    {"__print_array", ARRAY},
};

struct print_parser {
    struct event_format *format;
    struct tokens run;
    unsigned depth;
};

static bool is_number(const struct print_node *node)
{
    return node && node->uses & AS_NUMBER;
}

static unsigned uses_of(const struct print_node *node)
{
    switch (node->kind) {
    case UNKNOWN:
        return 0;
    case CONSTANT:
        return node->number ? AS_NUMBER : AS_NUMBER | AS_TEXT; /* NULL is an empty string */
    case VARIABLE:
    case FIELD_LENGTH:
        return AS_NUMBER;
    case LITERAL:
    case CPUMASK:
    case BITMASK:
        return AS_TEXT;
    case FIELD:
    case FIELD_DATA:
        return AS_TEXT | AS_BYTES | (node->field->shape == FIELD_NUMBER ? AS_NUMBER : 0);
    case CAST:
        return node->first->uses;
    case CHOICE:
        return is_number(node->first)
                   ? node->second->uses & node->third->uses & (AS_NUMBER | AS_TEXT)
                   : 0;
    case FLAGS:
    case SYMBOLIC:
        return is_number(node->first) ? AS_TEXT : 0;
    case ELEMENT:
        return node->first->field && node->first->uses & AS_BYTES && is_number(node->second)
                   ? AS_NUMBER
                   : 0;
    case HEX:
    case HEX_STRING:
    case ARRAY:
        return node->first->uses & AS_BYTES && is_number(node->second) &&
                       (node->kind != ARRAY || is_number(node->third))
                   ? AS_TEXT
                   : 0;
    default:
        return is_number(node->first) && is_number(node->second) ? AS_NUMBER : 0;
    }
}

#define MAKE(parser, ...) make(parser, (struct print_node){.kind = __VA_ARGS__})

/* Folds constants, and bounds the depth of the tree, which is walked by recursion. */
static const struct print_node *make(struct print_parser *parser, struct print_node node)
{
    const struct print_node *operands[] = {node.first, node.second, node.third};
    bool is_constant = node.first;

    for (size_t i = 0; i < ARRAY_SIZE(operands) && operands[i]; i++) {
        node.depth = MAX(node.depth, (uint16_t)(operands[i]->depth + 1));
        is_constant &= operands[i]->kind == CONSTANT;
    }
    node.uses = (uint16_t)uses_of(&node);
    if (node.depth > MAX_DEPTH)
        node = (struct print_node){.kind = UNKNOWN};
    else if (is_constant && node.uses & AS_NUMBER)
        return MAKE(parser, CONSTANT,
                    .number = print_node_number(&node, (struct event_payload){0}));
    return memcpy(arena_alloc(&parser->format->memory, sizeof(node)), &node, sizeof(node));
}

static bool take(struct tokens *run, const char *text)
{
    bool is_there = tokens_have(*run, 0, text);

    run->first += is_there;
    return is_there;
}

static bool take_brackets(struct tokens *run, const char *opening, struct tokens *inside)
{
    const struct token *bracket = run->first;

    if (!tokens_have(*run, 0, opening))
        return false;
    run->first += bracket->span;
    *inside = (struct tokens){bracket + 1, bracket + bracket->span - 1};
    return true;
}

/* Removes the first item of a comma-separated list, and returns it. */
static struct tokens take_item(struct tokens *list)
{
    struct tokens item = {list->first, list->first};

    while (list->first < list->end && !take(list, ","))
        item.end = list->first += list->first->span;
    return item;
}

/* Joins the string literals at the start of `run`. */
static char *take_text(struct print_parser *parser, struct tokens *run)
{
    SCOPED(text_free) struct text text = {0};

    for (; run->first < run->end && run->first->kind == TOKEN_STRING; run->first++) {
        const char *end = run->first->text + run->first->length;

        for (const char *next = run->first->text; next < end; next++) {
            bool is_escape = *next == '\\' && next + 1 < end;

            next += is_escape;
            if (is_escape && (*next == 'n' || *next == 't'))
                text_add_char(&text, *next == 'n' ? '\n' : '\t');
            else
                text_add_char(&text, *next);
        }
    }

    return arena_copy(&parser->format->memory, text_string(&text), text.length);
}

static const struct print_node *take_choice(struct print_parser *parser);
static const struct print_node *take_operand(struct print_parser *parser);

static const struct print_node *parse(struct print_parser *outer, struct tokens run)
{
    struct print_parser inner = {outer->format, run, outer->depth + 1};
    const struct print_node *node = take_choice(&inner);

    return inner.run.first == inner.run.end ? node : MAKE(outer, UNKNOWN, .first = node);
}

static const struct print_node *take_field(struct print_parser *parser, enum print_kind kind,
                                           struct tokens *run)
{
    for (size_t i = 0; i < parser->format->field_count; i++)
        if (take(run, parser->format->fields[i].name))
            return MAKE(parser, kind, .field = &parser->format->fields[i]);
    return MAKE(parser, UNKNOWN);
}

/* Reads `{ VALUE, "NAME" }, ...`. A VALUE that the kernel left as an enum's name is skipped. */
static void take_names(struct print_parser *parser, struct print_node *table, struct tokens list)
{
    size_t room = 0;

    for (struct tokens rest = list; rest.first < rest.end; room++)
        take_item(&rest);

    struct field_name *names = arena_alloc(&parser->format->memory, room * sizeof(*names));

    while (list.first < list.end) {
        struct tokens item = take_item(&list);

        if (!take_brackets(&item, "{", &item))
            continue;

        const struct print_node *value = parse(parser, take_item(&item));

        if (value->kind == CONSTANT && item.first < item.end && item.first->kind == TOKEN_STRING)
            names[table->number++] = (struct field_name){take_text(parser, &item), value->number};
    }
    table->names = names;
}

static const struct print_node *parse_call(struct print_parser *parser, struct tokens name,
                                           struct tokens arguments)
{
    struct print_node call = {.kind = UNKNOWN};

    for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
        if (tokens_have(name, 0, helpers[i].name))
            call.kind = helpers[i].kind;
    if (call.kind >= FIELD_DATA && call.kind <= BITMASK)
        return take_field(parser, call.kind, &arguments);
    call.first = parse(parser, take_item(&arguments));
    if (call.kind == FLAGS) {
        struct tokens joint = take_item(&arguments);

        call.text = take_text(parser, &joint);
    }
    if (call.kind == FLAGS || call.kind == SYMBOLIC) {
        take_names(parser, &call, arguments);
    } else {
        call.second = parse(parser, take_item(&arguments));
        call.third = parse(parser, take_item(&arguments));
    }
    return make(parser, call);
}

/*
 * The bytes of a type; -1 if they are not known, and 0 if the run is no type. Lower case tells a
 * type from an enum constant that the kernel left unresolved.
 */
static int size_of_type(struct tokens type)
{
    static const char *const names[][4] = {{"char", "u8", "s8", "__u8"},
                                           {"short", "u16", "s16", "__u16"},
                                           {"long", "u64", "s64", "__u64"},
                                           {"int", "u32", "s32", "__u32"}};
    static const int sizes[] = {1, 2, 8, 4};
    size_t count = (size_t)(type.end - type.first);

    for (size_t i = 0; i < count; i++)
        if (type.first[i].kind == TOKEN_WORD ? isupper((unsigned char)*type.first[i].text)
                                             : !i || !tokens_have(type, i, "*"))
            return 0;
    if (count && tokens_have(type, count - 1, "*"))
        return 8;
    for (size_t row = 0; row < ARRAY_SIZE(names); row++)
        for (size_t i = 0; i < count * ARRAY_SIZE(*names); i++)
            if (tokens_have(type, i % count, names[row][i / count]))
                return sizes[row];
    return count ? -1 : 0;
}

static const struct print_node *take_primary(struct print_parser *parser)
{
    struct tokens *run = &parser->run;
    const struct tokens start = *run;
    struct tokens inside;

    if (take(run, "REC") && take(run, "->"))
        return take_field(parser, FIELD, run);
    *run = start;
    if (start.first->kind == TOKEN_STRING && start.first->text[-1] == '"')
        return MAKE(parser, LITERAL, .text = take_text(parser, run));
    if (take_brackets(run, "(", &inside)) {
        int size = run->first < run->end ? size_of_type(inside) : 0;

        /* The kernel's macros write "(REC)->field". */
        if (tokens_have(inside, 0, "REC") && inside.first + 1 == inside.end && take(run, "->"))
            return take_field(parser, FIELD, run);
        return !size ? parse(parser, inside)
                     : MAKE(parser, CAST, .first = take_operand(parser),
                            .number = UINT64_MAX >> (size < 0 ? 0 : 64 - 8 * size));
    }
    run->first += start.first->span;
    if (start.first->kind == TOKEN_NUMBER)
        return MAKE(parser, CONSTANT, .number = start.first->number);
    if (start.first->kind == TOKEN_STRING && start.first->length == 1)
        return MAKE(parser, CONSTANT, .number = (uint8_t)*start.first->text);
    if (start.first->kind != TOKEN_WORD)
        return MAKE(parser, UNKNOWN);
    if (!take_brackets(run, "(", &inside))
        return MAKE(parser, isupper((unsigned char)*start.first->text) ? UNKNOWN : VARIABLE);
    if (tokens_have(start, 0, "__builtin_expect"))
        return parse(parser, take_item(&inside));
    if (tokens_have(start, 0, "sizeof") && size_of_type(inside) > 0)
        return MAKE(parser, CONSTANT, .number = (uint64_t)size_of_type(inside));

    const struct print_node *call = parse_call(parser, start, inside);

    if (tokens_have(start, 0, "sizeof") && call->first && call->first->kind == FIELD)
        return MAKE(parser, CONSTANT, .number = call->first->field->size);
    return call;
}

static const struct print_node *take_operand(struct print_parser *parser)
{
    /* Each unary operator is a binary one with a constant on its left. */
    static const struct {
        const char *sign;
        enum print_kind kind;
        uint64_t left;
    } unary[] = {{"-", SUBTRACT, 0}, {"+", ADD, 0}, {"!", EQUAL, 0}, {"~", BIT_XOR, UINT64_MAX}};
    const struct print_node *node = NULL;
    struct tokens index;

    if (parser->run.first == parser->run.end || parser->depth > MAX_DEPTH) {
        parser->run.first = parser->run.end;
        return MAKE(parser, UNKNOWN);
    }
    parser->depth++;
    if (take(&parser->run, "&")) /* A field stands for its bytes already. */
        node = take_operand(parser);
    for (size_t i = 0; i < ARRAY_SIZE(unary) && !node; i++)
        if (take(&parser->run, unary[i].sign))
            node = MAKE(parser, unary[i].kind, .second = take_operand(parser),
                        .first = MAKE(parser, CONSTANT, .number = unary[i].left));
    node = node ?: take_primary(parser);
    if (take_brackets(&parser->run, "[", &index))
        node = MAKE(parser, ELEMENT, .first = node, .second = parse(parser, index));
    parser->depth--;
    return node;
}

static const struct print_node *take_operations(struct print_parser *parser, unsigned least)
{
    const struct print_node *left = take_operand(parser);

    while (parser->run.first < parser->run.end) {
        size_t i = 0;

        while (i < ARRAY_SIZE(operators) && !tokens_have(parser->run, 0, operators[i].sign))
            i++;
        if (i == ARRAY_SIZE(operators) || operators[i].precedence < least)
            break;
        parser->run.first++;
        left = MAKE(parser, (enum print_kind)(EITHER + i), .first = left,
                    .second = take_operations(parser, operators[i].precedence + 1));
    }
    return left;
}

static const struct print_node *take_choice(struct print_parser *parser)
{
    struct print_node choice = {CHOICE, .first = take_operations(parser, 1)};

    if (!take(&parser->run, "?"))
        return choice.first;
    parser->depth++;
    choice.second = take_choice(parser);
    choice.third = take(&parser->run, ":") ? take_choice(parser) : MAKE(parser, UNKNOWN);
    parser->depth--;
    return make(parser, choice);
}

/* What the argument of a conversion has to be; 0 if the conversion is not known. */
static unsigned use_by(const struct print_piece *piece)
{
    const char *extension = piece->extension;

    if (piece->conversion != 'p')
        return piece->conversion == 's'               ? AS_TEXT
               : strchr("diuxXoc", piece->conversion) ? AS_NUMBER
                                                      : 0;
    if (!*extension || strchr("sSfFKx", *extension))
        return AS_NUMBER;
    if (strchr("iI", *extension))
        return extension[1] && strchr("46S", extension[1]) ? AS_BYTES : 0;
    return strchr("mMU", *extension) ? AS_BYTES : 0;
}

/* Reads what follows a '%', and takes its arguments. Returns its end. */
static char *take_conversion(struct print_parser *parser, char *next, struct print_piece *piece)
{
    bool is_known = true;

    for (; *next && strchr("-0#+ *", *next); next++) {
        piece->to_the_left |= *next == '-';
        piece->with_zeros |= *next == '0';
        piece->with_prefix |= *next == '#';
        is_known &= !strchr("+ *", *next);
        if (*next == '*')
            take_item(&parser->run);
    }
    if (isdigit((unsigned char)*next))
        piece->width = (unsigned)strtoul(next, &next, 10);
    if (next[0] == '.' && next[1] == '*') {
        piece->precision = parse(parser, take_item(&parser->run));
        next += 2;
    } else if (*next == '.') {
        piece->precision = MAKE(parser, CONSTANT, .number = strtoul(next + 1, &next, 10));
    }
    for (piece->bits = 32; *next && strchr("hlLqzZjt", *next); next++)
        piece->bits = *next == 'h' ? MAX(piece->bits / 2, 8) : 64;
    piece->conversion = *next;
    next += *next != '\0';
    for (size_t i = 0; piece->conversion == 'p' && isalnum((unsigned char)*next); next++)
        if (i + 1 < sizeof(piece->extension))
            piece->extension[i++] = *next;
    piece->argument = parse(parser, take_item(&parser->run));
    parser->format->is_printable &= is_known && piece->conversion && piece->width <= MAX_WIDTH &&
                                    piece->argument->uses & use_by(piece) &&
                                    (!piece->precision || piece->precision->uses & AS_NUMBER);
    return next;
}

void print_format_parse(struct event_format *format, const char *text, size_t length)
{
    size_t count;
    AUTO_FREE struct token *tokens = tokens_split(text, length, &count);

    if (!tokens)
        return;

    struct print_parser parser = {format, {tokens, tokens + count}, 0};
    struct tokens literals = take_item(&parser.run);
    char *next = take_text(&parser, &literals);

    for (size_t end = strlen(next); end && next[end - 1] == '\n';)
        next[--end] = '\0';
    format->is_printable = literals.first == literals.end;
    for (struct print_piece **tail = &format->pieces; *next; tail = &(*tail)->next) {
        struct print_piece *piece = *tail = arena_alloc(&format->memory, sizeof(*piece));

        piece->text = next;
        next += piece->length = strcspn(next, "%");
        if (next[0] && next[1] == '%') {
            piece->length++;
            next += 2;
        } else if (next[0]) {
            next = take_conversion(&parser, next + 1, piece);
        }
    }
}
