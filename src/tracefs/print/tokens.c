#include "tracefs/print/tokens.h"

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
                               (*text && strchr("<>=!", *text) && *after == '=') ||
                               (*text && strchr("<>&|", *text) && *after == *text))) {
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

    return token->kind != TOKEN_STRING && *token->text == *text && token->length == strlen(text) &&
           memcmp(token->text, text, token->length) == 0;
}
