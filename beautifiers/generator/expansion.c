/* Following a name to the tokens that it stands for. */
#include "base/alloc.h"
#include "model.h"

enum {
    NESTING_LIMIT = 100
};

const char *const abi_names[ABI_COUNT] = {"x86_64", "i386", "aarch64"};

const struct declaration *find_declaration(const struct parser *parser, const char *name)
{
    return sources_find(parser->sources, name, 1U << parser->abi, false);
}

bool applies(struct parser *parser)
{
    return cursor_take_abis(&parser->at) & 1U << parser->abi;
}

static struct cursor jump(struct parser *parser, struct cursor to)
{
    struct cursor back = parser->at;

    if (++parser->nesting > NESTING_LIMIT)
        fail(to.token, "this is defined in terms of itself");
    parser->at = to;
    return back;
}

struct cursor enter_declaration(struct parser *parser, const struct declaration *declaration)
{
    struct scope *scope = xcalloc(1, sizeof(*scope));
    struct cursor inside = {declaration->name + 1, scope};

    scope->parent = parser->at.scope;
    if (cursor_accept(&inside, "(")) {
        do {
            cursor_expect(&parser->at, scope->parameter_count ? "," : "(");
            *ARRAY_PUSH(scope->parameters, scope->parameter_count) = (struct closure){
                cursor_expect_word(&inside)->text, parser->at.token, parser->at.scope};
            cursor_skip_item(&parser->at, false);
        } while (cursor_accept(&inside, ","));
        cursor_expect(&inside, ")");
        cursor_expect(&parser->at, ")");
    }
    return jump(parser, inside);
}

static const struct scope *innermost_declaration(const struct scope *scope)
{
    while (scope && scope->members)
        scope = scope->parent;
    return scope;
}

/* An operand keeps the parameters of where it was written, and sees the members of its use. */
bool enter_parameter(struct parser *parser, struct cursor *back)
{
    const struct scope *scope = innermost_declaration(parser->at.scope);

    for (size_t i = 0; scope && i < scope->parameter_count; i++) {
        const struct closure *parameter = &scope->parameters[i];

        if (cursor_accept(&parser->at, parameter->name)) {
            struct scope *mixed = xmemdup(innermost_declaration(parameter->scope), sizeof(*mixed));

            mixed->parent = parser->at.scope;
            *back = jump(parser, (struct cursor){parameter->token, mixed});
            return true;
        }
    }
    return false;
}

void leave(struct parser *parser, struct cursor back)
{
    const struct token *token = parser->at.token;

    if (token->kind != TOKEN_END && !token_is(token, ",") && !token_is(token, ")"))
        fail(token, "unexpected '%s'", token->text);
    parser->nesting--;
    parser->at = back;
}

void parse_extensions(struct parser *parser, const char *name,
                      void (*parse)(struct parser *parser, void *context), void *context)
{
    struct declaration *each = map_get(&parser->sources->extensions, name_key(name));

    for (; each; each = each->namesake) {
        if (!(each->abis & 1U << parser->abi))
            continue;

        struct cursor back = jump(parser, (struct cursor){each->name + 1, parser->at.scope});

        each->is_applied = true;
        parse(parser, context);
        leave(parser, back);
    }
}
