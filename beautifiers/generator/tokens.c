#include "tokens.h"

#include <string.h>

#include "base/alloc.h"
#include "record/record.h"

uint64_t name_key(const char *name)
{
    return hash_bytes(name, strlen(name), 0);
}

bool token_is(const struct token *token, const char *text)
{
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL) &&
           strcmp(token->text, text) == 0;
}

bool cursor_accept(struct cursor *cursor, const char *text)
{
    if (!token_is(cursor->token, text))
        return false;
    cursor->token++;
    return true;
}

bool cursor_accept_modifier(struct cursor *cursor, const char *word)
{
    return token_is(cursor->token, word) && !token_is(cursor->token + 1, ":") &&
           cursor_accept(cursor, word);
}

void cursor_expect(struct cursor *cursor, const char *text)
{
    if (!cursor_accept(cursor, text))
        fail(cursor->token, "expected '%s' before '%s'", text, cursor->token->text);
}

const struct token *cursor_expect_word(struct cursor *cursor)
{
    if (cursor->token->kind != TOKEN_WORD)
        fail(cursor->token, "expected a name before '%s'", cursor->token->text);
    return cursor->token++;
}

unsigned cursor_take_abis(struct cursor *cursor)
{
    unsigned abis = 0;

    while (cursor->token->kind == TOKEN_ABI)
        abis |= (unsigned)cursor->token++->number;
    return abis ? abis : (1U << ABI_COUNT) - 1;
}

void cursor_skip_item(struct cursor *cursor, bool by_line)
{
    const struct token *start = cursor->token;

    for (int depth = 0;; cursor->token++) {
        const struct token *token = cursor->token;
        bool closes = token_is(token, ")") || token_is(token, "}");

        if (token->kind == TOKEN_END)
            fail(start, "a bracket is not closed");
        if (!depth &&
            (closes || token_is(token, ",") || (by_line && token->starts_line && token != start)))
            return;
        depth += (token_is(token, "(") || token_is(token, "{")) - closes;
    }
}

const struct declaration *sources_find(const struct sources *sources, const char *name,
                                       unsigned abis, bool is_syscall)
{
    const struct declaration *found = map_get(&sources->by_name, name_key(name));

    while (found && !(found->abis & abis && token_is(found->name, name) &&
                      token_is(found->keyword, "syscall") == is_syscall))
        found = found->namesake;
    return found;
}

/* A syscall has one number for all ABIs, or a column for each, with '-' where it is absent. */
static unsigned abis_of_numbers(const struct token *numbers)
{
    unsigned abis = 0, count = 0;

    for (; numbers[count].kind == TOKEN_NUMBER || token_is(&numbers[count], "-"); count++)
        if (numbers[count].kind == TOKEN_NUMBER && count < ABI_COUNT)
            abis |= 1U << count;
    if (!abis || (count != 1 && count != ABI_COUNT))
        fail(numbers, "expected one number, or those for x86_64, i386 and aarch64");
    return count == 1 ? (1U << ABI_COUNT) - 1 : abis;
}

static void add_extension(struct sources *sources, struct declaration *extension)
{
    uint64_t key = name_key(extension->name->text);
    struct declaration *last = map_get(&sources->extensions, key);

    while (last && last->namesake)
        last = last->namesake;
    if (last)
        last->namesake = extension;
    else
        map_put(&sources->extensions, key, extension);
    extension->next = sources->last_extension;
    sources->last_extension = extension;
}

void sources_check_extensions(const struct sources *sources)
{
    for (const struct declaration *each = sources->last_extension; each; each = each->next)
        if (!each->is_applied)
            fail(each->name, "no set, and no switch in use, is named '%s'", each->name->text);
}

static void declare(struct sources *sources, struct cursor *cursor)
{
    static const char *const keywords[] = {"syscall", "enum",   "flags",   "struct",     "type",
                                           "group",   "define", "form",    "superseded", "served",
                                           "labels",  "extend", "request", "attributes"};
    struct declaration *declaration = xcalloc(1, sizeof(*declaration));
    size_t which = 0;

    declaration->abis = cursor_take_abis(cursor);
    declaration->is_exported = cursor_accept(cursor, "export");
    declaration->keyword = cursor_expect_word(cursor);
    while (!token_is(declaration->keyword, keywords[which]))
        if (++which == ARRAY_SIZE(keywords))
            fail(declaration->keyword, "'%s' starts no declaration; indent a line that goes on",
                 declaration->keyword->text);

    const struct token *name = declaration->name = cursor_expect_word(cursor);
    bool is_syscall = which == 0;

    if (token_is(declaration->keyword, "extend")) {
        add_extension(sources, declaration);
        return;
    }
    if (is_syscall)
        declaration->abis &= abis_of_numbers(cursor->token);
    if (!token_is(declaration->keyword, "form") && !token_is(declaration->keyword, "superseded") &&
        !token_is(declaration->keyword, "served") && !token_is(declaration->keyword, "labels") &&
        !token_is(declaration->keyword, "request")) {
        const struct declaration *twin =
            sources_find(sources, name->text, declaration->abis, is_syscall);

        if (twin)
            fail(name, "'%s' is also declared at %s:%u", name->text, twin->name->file,
                 twin->name->line);
        declaration->namesake = map_put(&sources->by_name, name_key(name->text), declaration);
    }
    *(sources->last ? &sources->last->next : &sources->first) = declaration;
    sources->last = declaration;
}

void sources_add(struct sources *sources, const char *path)
{
    struct cursor cursor = {.token = tokenize(path)};

    while ((++cursor.token)->kind != TOKEN_END) {
        declare(sources, &cursor);
        while (cursor.token->kind != TOKEN_END)
            cursor.token++;
    }
}
