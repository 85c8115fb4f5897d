#include "tracefs/print_compiler.h"

#include "base/escape.h"

enum {
    MAX_DEPTH = 200,
};

/* In the order of enum operation: longer signs before those that they start with. */
static const struct {
    const char *sign;
    unsigned precedence;
} operators[] = {{"||", 1}, {"&&", 2}, {"<<", 8}, {">>", 8}, {"==", 6}, {"!=", 6},
                 {"<=", 7}, {">=", 7}, {"<", 7},  {">", 7},  {"|", 3},  {"^", 4},
                 {"&", 5},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}};

struct compiler {
    struct event_format *format;
    struct tokens run;
    unsigned depth;
};

static bool is_number(const struct expression *expression)
{
    if (!expression || expression->operation == CHOICE)
        return expression && is_number(expression->second);
    if (expression->operation == FIELD)
        return expression->field->shape == FIELD_NUMBER;
    return expression->operation < LITERAL || expression->operation > SYMBOLIC;
}

static const struct expression *make(struct compiler *compiler, struct expression expression)
{
    const struct expression *operands[] = {expression.first, expression.second, expression.third};

    for (size_t i = 0; i < ARRAY_SIZE(operands); i++)
        if (operands[i])
            expression.depth = MAX(expression.depth, operands[i]->depth + 1);
    if (expression.depth > MAX_DEPTH)
        return NULL;
    return memcpy(arena_alloc(&compiler->format->memory, sizeof(expression)), &expression,
                  sizeof(expression));
}

static const struct expression *constant(struct compiler *compiler, uint64_t number)
{
    return make(compiler, (struct expression){CONSTANT, .number = number});
}

static const struct expression *combine(struct compiler *compiler, enum operation operation,
                                        const struct expression *left,
                                        const struct expression *right)
{
    struct expression whole = {operation, .first = left, .second = right};

    if (!is_number(left) || !is_number(right))
        return NULL;
    if (left->operation == CONSTANT && right->operation == CONSTANT)
        return constant(compiler, expression_number(&whole, (struct event_bytes){0}));
    return make(compiler, whole);
}

/* Takes a word, or a sign that may be two tokens. */
static bool take(struct tokens *run, const char *text)
{
    bool is_split = text[0] && text[1] == '=' && text[0] != '=';

    if (!tokens_have(*run, 0, is_split ? (char[]){text[0], '\0'} : text) ||
        (is_split && !tokens_have(*run, 1, "=")))
        return false;
    run->first += 1 + is_split;
    return true;
}

static bool take_brackets(struct tokens *run, const char *opening, struct tokens *inside)
{
    if (!tokens_have(*run, 0, opening))
        return false;

    const struct token *bracket = run->first;

    run->first += bracket->span;
    *inside = tokens_inside(bracket);
    return true;
}

void take_literals(struct tokens *run, struct text *out)
{
    for (; run->first < run->end && run->first->kind == TOKEN_STRING; run->first++) {
        const char *end = run->first->text + run->first->length;

        for (const char *next = run->first->text; next < end; next++) {
            bool is_escape = *next == '\\' && next + 1 < end;

            next += is_escape;
            if (is_escape && (*next == 'n' || *next == 't'))
                text_add_char(out, *next == 'n' ? '\n' : '\t');
            else
                text_add_char(out, *next);
        }
    }
}

static const char *take_text(struct compiler *compiler, struct tokens *run)
{
    struct text plain = {0};
    struct text safe = {0};

    take_literals(run, &plain);
    escape_plain(&safe, text_string(&plain), plain.length);

    const char *text = arena_copy(&compiler->format->memory, text_string(&safe), safe.length);

    text_free(&plain);
    text_free(&safe);
    return text;
}

static const struct expression *take_choice(struct compiler *compiler);

static const struct expression *compile(struct compiler *outer, struct tokens run)
{
    struct compiler inner = {outer->format, run, outer->depth + 1};
    const struct expression *expression = take_choice(&inner);

    return inner.run.first == inner.run.end ? expression : NULL;
}

static const struct expression *take_field(struct compiler *compiler, struct tokens *run)
{
    struct expression expression = {.operation = FIELD};
    struct tokens index;

    if (run->first == run->end)
        return NULL;
    expression.field =
        event_format_field(compiler->format, arena_copy(&compiler->format->memory, run->first->text,
                                                        run->first->length));
    if (!expression.field)
        return NULL;
    run->first += run->first->span;
    if (take_brackets(run, "[", &index)) {
        expression.operation = ELEMENT;
        expression.first = compile(compiler, index);
        if (!is_number(expression.first))
            return NULL;
    }
    return make(compiler, expression);
}

static const struct expression *compile_table(struct compiler *compiler, enum operation operation,
                                              struct tokens list)
{
    struct expression table = {operation, .first = compile(compiler, tokens_take_item(&list))};
    struct field_name *names =
        arena_alloc(&compiler->format->memory, (size_t)(list.end - list.first) * sizeof(*names));

    if (operation == FLAGS) {
        struct tokens joint = tokens_take_item(&list);

        table.text = take_text(compiler, &joint);
    }
    while (list.first < list.end) {
        struct tokens item = tokens_take_item(&list);

        if (!take_brackets(&item, "{", &item))
            return NULL;

        const struct expression *value = compile(compiler, tokens_take_item(&item));

        if (item.first == item.end || item.first->kind != TOKEN_STRING)
            break;
        /* The kernel leaves some enums as names, which can match nothing. */
        if (value && value->operation == CONSTANT)
            names[table.number++] = (struct field_name){take_text(compiler, &item), value->number};
    }
    table.names = names;
    return is_number(table.first) ? make(compiler, table) : NULL;
}

/* The bits that a cast keeps; 0 if `type` is not one. */
static uint64_t cast_mask(struct tokens type)
{
    static const struct {
        const char *name;
        uint64_t mask;
    } narrow[] = {{"char", UINT8_MAX},   {"u8", UINT8_MAX},   {"s8", UINT8_MAX},
                  {"short", UINT16_MAX}, {"u16", UINT16_MAX}, {"s16", UINT16_MAX},
                  {"int", UINT32_MAX},   {"u32", UINT32_MAX}, {"s32", UINT32_MAX}};
    size_t count = (size_t)(type.end - type.first);
    uint64_t mask = UINT64_MAX;

    for (size_t i = 0; i < count; i++) {
        if (type.first[i].kind != TOKEN_WORD && !(i && tokens_have(type, i, "*")))
            return 0;
        for (size_t j = 0; j < ARRAY_SIZE(narrow); j++)
            if (tokens_have(type, i, narrow[j].name))
                mask = MIN(mask, narrow[j].mask);
    }
    for (size_t i = 0; i < count; i++)
        if (tokens_have(type, i, "*") || tokens_have(type, i, "long"))
            return UINT64_MAX;
    return count ? mask : 0;
}

static const struct expression *take_operand(struct compiler *compiler);

static const struct expression *take_primary(struct compiler *compiler)
{
    struct tokens *run = &compiler->run;
    struct tokens inside;

    if (run->first->kind == TOKEN_NUMBER)
        return constant(compiler, run->first++->number);
    if (run->first->kind == TOKEN_STRING) {
        if (run->first->text[-1] == '\'')
            return run->first->length == 1 ? constant(compiler, (uint8_t)*run->first++->text)
                                           : NULL;

        const char *text = take_text(compiler, run);

        return make(compiler, (struct expression){LITERAL, .text = text, .number = strlen(text)});
    }
    if (take(run, "REC"))
        return take(run, "->") ? take_field(compiler, run) : NULL;
    if (take(run, "__get_str") || take(run, "__get_rel_str"))
        return take_brackets(run, "(", &inside) ? take_field(compiler, &inside) : NULL;
    if (take(run, "__print_flags") || take(run, "__print_flags_u64"))
        return take_brackets(run, "(", &inside) ? compile_table(compiler, FLAGS, inside) : NULL;
    if (take(run, "__print_symbolic") || take(run, "__print_symbolic_u64"))
        return take_brackets(run, "(", &inside) ? compile_table(compiler, SYMBOLIC, inside) : NULL;
    if (!take_brackets(run, "(", &inside))
        return NULL;

    uint64_t mask = cast_mask(inside);

    if (!mask)
        return compile(compiler, inside);

    const struct expression *operand = take_operand(compiler);

    return mask == UINT64_MAX ? operand
                              : combine(compiler, BIT_AND, operand, constant(compiler, mask));
}

static const struct expression *take_operand(struct compiler *compiler)
{
    const struct expression *result = NULL;

    if (compiler->run.first == compiler->run.end || ++compiler->depth > MAX_DEPTH)
        return NULL;
    if (take(&compiler->run, "-"))
        result = combine(compiler, SUBTRACT, constant(compiler, 0), take_operand(compiler));
    else if (take(&compiler->run, "~"))
        result = combine(compiler, BIT_XOR, constant(compiler, UINT64_MAX), take_operand(compiler));
    else if (take(&compiler->run, "!"))
        result = combine(compiler, EQUAL, constant(compiler, 0), take_operand(compiler));
    else
        result = take_primary(compiler);
    compiler->depth--;
    return result;
}

static const struct expression *take_operations(struct compiler *compiler, unsigned least)
{
    const struct expression *left = take_operand(compiler);

    while (left) {
        struct tokens rest = compiler->run;
        size_t index = 0;

        while (index < ARRAY_SIZE(operators) && !take(&rest, operators[index].sign))
            index++;
        if (index == ARRAY_SIZE(operators) || operators[index].precedence < least)
            break;
        compiler->run = rest;
        left = combine(compiler, (enum operation)(EITHER + index), left,
                       take_operations(compiler, operators[index].precedence + 1));
    }
    return left;
}

static const struct expression *take_choice(struct compiler *compiler)
{
    struct expression choice = {CHOICE, .first = take_operations(compiler, 1)};

    if (!is_number(choice.first) || !take(&compiler->run, "?"))
        return choice.first;
    compiler->depth++;
    choice.second = take_choice(compiler);
    choice.third = choice.second && take(&compiler->run, ":") ? take_choice(compiler) : NULL;
    compiler->depth--;
    if (!choice.third || is_number(choice.second) != is_number(choice.third))
        return NULL;
    return make(compiler, choice);
}

const struct expression *compile_number(struct event_format *format, struct tokens run)
{
    const struct expression *expression = compile(&(struct compiler){.format = format}, run);

    return is_number(expression) ? expression : NULL;
}

const struct expression *compile_string(struct event_format *format, struct tokens run)
{
    const struct expression *expression = compile(&(struct compiler){.format = format}, run);

    return is_number(expression) ? NULL : expression;
}
