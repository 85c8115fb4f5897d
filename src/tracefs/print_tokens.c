#include "tracefs/print_tokens.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
    MAX_NESTING = 128,
};

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static struct token read_token(const char *text, const char *end)
{
    struct token token = {.kind = TOKEN_SIGN, .text = text, .span = 1};
    const char *after = text + 1;

    if (*text == '"' || *text == '\'') {
        while (after < end && *after != *text)
            after += *after == '\\' && after + 1 < end ? 2 : 1;
        token.kind = TOKEN_STRING;
        token.text++;
    } else if (is_word_character(*text)) {
        while (after < end && is_word_character(*after))
            after++;
        token.kind = isdigit((unsigned char)*text) ? TOKEN_NUMBER : TOKEN_WORD;
    } else if (after < end && ((*text == '-' && *after == '>') ||
                               (*text && strchr("<>&|=", *text) && *after == *text))) {
        after++;
    }
    token.length = (uint32_t)(after - token.text);
    if (token.kind == TOKEN_NUMBER) {
        char digits[32] = {0};

        memcpy(digits, text, MIN(token.length, sizeof(digits) - 1));
        token.number = strtoull(digits, NULL, 0);
    }
    return token;
}

static bool is_one_of(const struct token *token, const char *signs)
{
    return token->kind == TOKEN_SIGN && token->length == 1 && *token->text &&
           strchr(signs, *token->text);
}

static bool match_brackets(struct token *tokens, size_t count)
{
    size_t open[MAX_NESTING];
    size_t depth = 0;

    for (size_t i = 0; i < count; i++) {
        if (is_one_of(&tokens[i], "([{")) {
            if (depth == MAX_NESTING)
                return false;
            open[depth++] = i;
        } else if (is_one_of(&tokens[i], ")]}")) {
            if (depth-- == 0)
                return false;
            tokens[open[depth]].span = i - open[depth] + 1;
        }
    }
    return depth == 0;
}

struct token *tokens_split(const char *text, size_t length, size_t *count)
{
    struct token *tokens = NULL;

    *count = 0;
    for (size_t place = 0; place < length;) {
        if (isspace((unsigned char)text[place])) {
            place++;
            continue;
        }

        struct token token = read_token(text + place, text + length);

        *ARRAY_PUSH(tokens, *count) = token;
        place += token.length + (token.kind == TOKEN_STRING ? 2 : 0);
    }
    if (match_brackets(tokens, *count))
        return tokens;
    free(tokens);
    return NULL;
}

bool tokens_have(struct tokens run, size_t index, const char *text)
{
    if (index >= (size_t)(run.end - run.first))
        return false;

    const struct token *token = &run.first[index];

    return token->kind != TOKEN_STRING && token->length == strlen(text) &&
           memcmp(token->text, text, token->length) == 0;
}

struct tokens tokens_take_item(struct tokens *list)
{
    struct tokens item = {list->first, list->first};

    while (item.end < list->end && !is_one_of(item.end, ","))
        item.end += item.end->span;
    list->first = item.end < list->end ? item.end + 1 : list->end;
    return item;
}

struct tokens tokens_inside(const struct token *bracket)
{
    return (struct tokens){bracket + 1, bracket + bracket->span - 1};
}

/* Types are told from enum constants that the kernel left unresolved by their lower case. */
static bool starts_with_cast(struct tokens run)
{
    if (!tokens_have(run, 0, "(") || run.first + run.first->span == run.end)
        return false;

    struct tokens type = tokens_inside(run.first);

    for (const struct token *token = type.first; token < type.end; token++)
        if (token->kind == TOKEN_WORD ? isupper((unsigned char)*token->text)
                                      : token == type.first || !is_one_of(token, "*"))
            return false;
    return true;
}

struct tokens tokens_unwrap(struct tokens run)
{
    while (tokens_have(run, 0, "(")) {
        if (run.first + run.first->span == run.end)
            run = tokens_inside(run.first);
        else if (starts_with_cast(run))
            run.first += run.first->span;
        else
            break;
    }
    return run;
}

/* These take their tokens from the start of `run`. */
static bool take_operand(struct tokens *run, unsigned depth, uint64_t *value)
{
    while (starts_with_cast(*run))
        run->first += run->first->span;
    if (run->first == run->end || depth > MAX_NESTING)
        return false;

    const struct token *token = run->first;

    run->first += token->span;
    if (is_one_of(token, "("))
        return tokens_evaluate(tokens_inside(token), value);
    *value = token->number;
    if (!is_one_of(token, "-~+") || !take_operand(run, depth + 1, value))
        return token->kind == TOKEN_NUMBER;
    if (*token->text != '+')
        *value = ~*value + (*token->text == '-');
    return true;
}

static unsigned precedence_of_next(struct tokens run)
{
    static const struct {
        const char *sign;
        unsigned precedence;
    } operators[] = {{"|", 1},  {"^", 2}, {"&", 3}, {"<<", 4},
                     {">>", 4}, {"+", 5}, {"-", 5}, {"*", 6}};

    for (size_t i = 0; i < ARRAY_SIZE(operators); i++)
        if (tokens_have(run, 0, operators[i].sign))
            return operators[i].precedence;
    return 0;
}

static uint64_t apply(char sign, uint64_t left, uint64_t right)
{
    switch (sign) {
    case '|':
        return left | right;
    case '^':
        return left ^ right;
    case '&':
        return left & right;
    case '<':
        return right < 64 ? left << right : 0;
    case '>':
        return right < 64 ? left >> right : 0;
    case '+':
        return left + right;
    case '-':
        return left - right;
    default:
        return left * right;
    }
}

static bool take_expression(struct tokens *run, unsigned least_precedence, uint64_t *value)
{
    if (!take_operand(run, 0, value))
        return false;
    for (unsigned precedence; (precedence = precedence_of_next(*run)) >= least_precedence;) {
        char sign = *run->first++->text;
        uint64_t right;

        if (!take_expression(run, precedence + 1, &right))
            return false;
        *value = apply(sign, *value, right);
    }
    return true;
}

bool tokens_evaluate(struct tokens run, uint64_t *value)
{
    return take_expression(&run, 1, value) && run.first == run.end;
}
