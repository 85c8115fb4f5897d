#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "record/record.h"
#include "tokens.h"

void fail(const struct token *token, const char *format, ...)
{
    va_list arguments;

    fprintf(stderr, "%s:%u: error: ", token->file, token->line);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(1);
}

static size_t word_length(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static uint64_t abis_of_tag(const struct token *token)
{
    static const struct {
        const char *tag;
        unsigned abis;
    } tags[] = {
        {"x86_64", 1 << ABI_X86_64},
        {"i386", 1 << ABI_I386},
        {"aarch64", 1 << ABI_AARCH64},
        {"x86", 1 << ABI_X86_64 | 1 << ABI_I386},
        {"64", 1 << ABI_X86_64 | 1 << ABI_AARCH64},
    };

    for (size_t i = 0; i < ARRAY_SIZE(tags); i++)
        if (strcmp(token->text, tags[i].tag) == 0)
            return tags[i].abis;
    fail(token, "unknown ABI @%s; there are @x86_64, @i386, @aarch64, @x86 and @64", token->text);
}

static size_t symbol_length(const struct token *token, const char *text)
{
    static const char pairs[][3] = {
        "=>", "->", "==", "!=", "<=", ">=", "<<", ">>", "&&", "||", ".."};

    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
        if (strncmp(text, pairs[i], 2) == 0)
            return 2;
    if (!strchr("(){}[],:=+-*/&|~!<>?.", *text))
        fail(token, "unexpected byte %#x", (unsigned char)*text);
    return 1;
}

static uint64_t number_of(const struct token *token)
{
    char *end;

    errno = 0;

    uint64_t number = strtoull(token->text, &end, 0);

    if (*end || errno)
        fail(token, "'%s' is not a number", token->text);
    return number;
}

/* Returns the text after the token. */
static const char *read_token(struct token *token, const char *text)
{
    size_t lead = 0, length = word_length(text), trail = 0;

    if (length) {
        token->kind = isdigit((unsigned char)*text) ? TOKEN_NUMBER : TOKEN_WORD;
    } else if (*text == '"') {
        token->kind = TOKEN_STRING;
        lead = trail = 1;
        length = strcspn(text + 1, "\"\\\n");
        if (text[1 + length] != '"')
            fail(token, "a string must end on its line, and has no escapes");
    } else if (*text == '\'' && text[1] && text[2] == '\'') {
        token->kind = TOKEN_NUMBER;
        length = 3;
    } else if (*text == '@' || *text == '%') {
        token->kind = *text == '@' ? TOKEN_ABI : TOKEN_CLASS;
        lead = 1;
        length = text[1] == '%' ? 1 + word_length(text + 2) : word_length(text + 1);
    } else {
        token->kind = TOKEN_SYMBOL;
        length = symbol_length(token, text);
    }
    token->text = xstrndup(text + lead, length);
    if (token->kind == TOKEN_NUMBER)
        token->number = *text == '\'' ? (unsigned char)text[1] : number_of(token);
    if (token->kind == TOKEN_ABI)
        token->number = abis_of_tag(token);
    return text + lead + length + trail;
}

/* A declaration starts in the first column, and a TOKEN_END precedes it. Two of them end a file. */
const struct token *tokenize(const char *path)
{
    struct token *tokens = NULL, end = {.text = "the end", .file = path, .line = 1};
    size_t count = 0, length;
    AUTO_FREE char *contents = file_read(&length, "%s", path);
    const char *line_start = contents;
    unsigned line = 1;

    if (!contents)
        fail(&end, "%s", strerror(errno));
    for (const char *text = contents; *text;) {
        if (*text == '#') {
            text += strcspn(text, "\n");
        } else if (*text == '\n') {
            line_start = ++text;
            line++;
        } else if (isspace((unsigned char)*text)) {
            text++;
        } else {
            struct token token = {.file = path, .line = line};

            token.starts_line = line != end.line;
            if (!count || (text == line_start && !strchr(")}", *text)))
                *ARRAY_PUSH(tokens, count) = end;
            text = read_token(&token, text);
            *ARRAY_PUSH(tokens, count) = token;
            end.line = line;
        }
    }
    *ARRAY_PUSH(tokens, count) = end;
    *ARRAY_PUSH(tokens, count) = end;
    return tokens;
}
