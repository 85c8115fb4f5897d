/* The C text of a tracepoint's print format or filter, as tokens. Any bytes are safe. */
#pragma once

#include <stdbool.h>

#include "base/util.h"

enum token_kind {
    TOKEN_NUMBER,
    TOKEN_WORD,
    TOKEN_STRING, /* without its quotes */
    TOKEN_SIGN,
};

struct token {
    enum token_kind kind;
    uint32_t length;
    const char *text;
    uint64_t number;
    size_t span; /* 1; or, for an opening bracket, the tokens up to and with its closing one */
};

/* A run of tokens whose brackets match. */
struct tokens {
    const struct token *first, *end;
};

/* Gives an array to free; or NULL if there is nothing, or the brackets do not match. */
struct token *tokens_split(const char *text, size_t length, size_t *count);

/* Whether the run has this word or sign at `index`. */
bool tokens_have(struct tokens run, size_t index, const char *text);
