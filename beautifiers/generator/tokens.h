/* Description files as tokens and declarations, and the cursor that the parsers move. */
#pragma once

#include <stdbool.h>

#include "base/map.h"

enum token_kind {
    TOKEN_END, /* of a declaration */
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_STRING, /* without its quotes */
    TOKEN_ABI,    /* @x86: `number` has a bit for each ABI */
    TOKEN_CLASS,  /* %file, without the first '%' */
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    const char *text, *file;
    uint64_t number;
    unsigned line;
    bool starts_line;
};

struct declaration {
    const struct token *keyword, *name;
    unsigned abis;
    bool is_exported;
    bool is_applied; /* of an extension: it has been added to what it names */
    struct declaration *next, *namesake;
};

struct sources {
    struct declaration *first, *last;
    struct map by_name;
    struct map extensions; /* by what they extend: the first, with the others as its namesakes */
    struct declaration *last_extension; /* `next` leads back from it to all the others */
};

/* Where a parameter's tokens are. They are parsed anew at each use. */
struct closure {
    const char *name;
    const struct token *token;
    const struct scope *scope;
};

/* Names resolve outward from the place of use, so a struct sees the arguments around it. */
struct scope {
    const struct scope *parent;
    struct closure *parameters;
    size_t parameter_count;
    struct type *members;
};

struct cursor {
    const struct token *token;
    const struct scope *scope;
};

/* Reports a mistake at a token, and exits. */
_Noreturn void fail(const struct token *token, const char *format, ...) PRINTF_LIKE(2);

uint64_t name_key(const char *name);
const struct token *tokenize(const char *path);
void sources_add(struct sources *sources, const char *path);
/* The declaration for one of `abis`, or NULL. Syscalls have names of their own. */
const struct declaration *sources_find(const struct sources *sources, const char *name,
                                       unsigned abis, bool is_syscall);
/* Exits if an `extend` has been added to nothing. */
void sources_check_extensions(const struct sources *sources);

bool token_is(const struct token *token, const char *text);
bool cursor_accept(struct cursor *cursor, const char *text);
/* The same for a keyword, unless it is the name of the next member. */
bool cursor_accept_modifier(struct cursor *cursor, const char *word);
void cursor_expect(struct cursor *cursor, const char *text);
const struct token *cursor_expect_word(struct cursor *cursor);
/* Takes any @abi tags: the ABIs that they name, or all. */
unsigned cursor_take_abis(struct cursor *cursor);
/* Moves to the next comma or closing bracket that is not nested, or with `by_line` a new line. */
void cursor_skip_item(struct cursor *cursor, bool by_line);
