/* Parsing the members of structs and the arguments of syscalls, which share one grammar. */
#include "base/alloc.h"
#include "model.h"

/* With `stored`, a computed member does not count: it may hide the one it is computed from. */
static struct member *search(const struct type *list, const char *name, bool stored, bool cases)
{
    struct member *found = NULL;

    if (list->code == TYPE_SWITCH && cases) {
        for (size_t i = 0; i < list->choice_count && !found; i++)
            found = search(list->choices[i].type, name, stored, cases);
        return found ? found : search(list->inner, name, stored, cases);
    }
    if (list->code != TYPE_STRUCT && list->code != TYPE_GROUP)
        return NULL;
    for (struct member *member = list->members; member && !found; member = member->next) {
        if (member->role == MEMBER_SPLICED)
            found = search(member->type, name, stored, cases);
        else if (strcmp(member->name, name) == 0 && !member->shown && !(stored && member->value))
            found = member;
    }
    return found;
}

struct member *find_member(const struct type *list, const char *name)
{
    struct member *found = search(list, name, true, false);

    return found ? found : search(list, name, true, true);
}

struct member *find_member_in_scope(const struct scope *scope, const char *name)
{
    struct member *found = NULL;

    for (int pass = 0; pass < 3; pass++)
        for (const struct scope *each = scope; each && !found; each = each->parent)
            if (each->members)
                found = search(each->members, name, pass != 1, pass == 2);
    return found;
}

static struct member *add_member(struct parser *parser, struct type *list)
{
    struct member **end = &list->members;

    while (*end)
        end = &(*end)->next;
    *end = xcalloc(1, sizeof(**end));
    **end = (struct member){.token = parser->at.token, .name = "", .depth = parser->depth};
    return parser->member = *end;
}

static void add_condition(struct member *member, struct expression *condition)
{
    if (member->condition) {
        struct expression *both =
            expression_binary(EXPRESSION_CHOOSE, condition, expression_constant(0));

        both->condition = member->condition;
        condition = both;
    }
    member->condition = condition;
}

static void parse_member_modifiers(struct parser *parser, struct member *member,
                                   const struct token *name)
{
    struct cursor *at = &parser->at;

    for (;;) {
        if (cursor_accept_modifier(at, "if")) {
            add_condition(member, parse_expression(parser));
        } else if (name && cursor_accept_modifier(at, "nonzero")) {
            struct expression own = {.code = EXPRESSION_NAME, .at = {name, at->scope}};

            add_condition(member, member->value ? member->value : xmemdup(&own, sizeof(own)));
        } else if (cursor_accept_modifier(at, "verbose")) {
            member->options |= MEMBER_IS_VERBOSE;
        } else if (cursor_accept_modifier(at, "late")) {
            member->options |= MEMBER_IS_LATE;
        } else if (cursor_accept_modifier(at, "early")) {
            member->options |= MEMBER_IS_EARLY;
        } else if (cursor_accept_modifier(at, "hidden")) {
            member->is_hidden = true;
        } else if (cursor_accept_modifier(at, "clobbered")) {
            member->is_clobbered = true;
        } else if (cursor_accept_modifier(at, "harmless")) {
            member->is_harmless = true;
        } else {
            return;
        }
    }
}

static const struct token *parse_named(struct parser *parser, struct member *member)
{
    const struct token *name = cursor_expect_word(&parser->at);

    member->name = name->text;
    member->is_hidden = token_is(name, "_");
    cursor_expect(&parser->at, ":");
    member->type = parse_type(parser);
    if (cursor_accept(&parser->at, "="))
        member->value = parse_expression(parser);
    if (!parser->depth && token_is(name, "detail")) {
        member->role = MEMBER_DETAIL;
        member->value = member->value ? member->value : expression_constant(0);
    }
    return name;
}

static const struct token *parse_show(struct parser *parser, struct member *member)
{
    const struct token *name = cursor_expect_word(&parser->at);
    const struct member *shown = find_member_in_scope(parser->at.scope, name->text);

    if (!shown || shown->value || shown->depth != parser->depth)
        fail(name, "no stored member '%s' comes before this for %s", name->text,
             abi_names[parser->abi]);
    member->name = name->text;
    member->type = shown->type;
    member->shown = shown;
    return name;
}

static struct type *parse_group(struct parser *parser);

static struct type *parse_use(struct parser *parser)
{
    const struct token *name = cursor_expect_word(&parser->at);
    const struct declaration *declaration = find_declaration(parser, name->text);

    if (!declaration || !token_is(declaration->keyword, "group"))
        fail(name, "unknown group '%s' for %s", name->text, abi_names[parser->abi]);

    struct cursor back = enter_declaration(parser, declaration);
    struct type *group = parse_group(parser);

    leave(parser, back);
    return group;
}

static void parse_member(struct parser *parser, struct type *list)
{
    struct member *member = add_member(parser, list);
    struct cursor *at = &parser->at;
    const struct token *name = NULL;

    if (cursor_accept_modifier(at, "switch"))
        member->type = parse_switch(parser, parse_group);
    else if (cursor_accept_modifier(at, "use"))
        member->type = parse_use(parser);
    else if (token_is(at->token, "(") || token_is(at->token, "{"))
        member->type = parse_group(parser);
    else if (cursor_accept_modifier(at, "show"))
        name = parse_show(parser, member);
    else
        name = parse_named(parser, member);
    if (!name)
        member->role = MEMBER_SPLICED;
    parse_member_modifiers(parser, member, name);
    if (!cursor_accept(at, ",") && !at->token->starts_line && !token_is(at->token, ")") &&
        !token_is(at->token, "}"))
        fail(at->token, "expected ',' or a new line before '%s'", at->token->text);
}

static void parse_result(struct parser *parser, struct type *list)
{
    struct member *member = add_member(parser, list);

    if (parser->depth)
        fail(member->token, "only a syscall has a result");
    member->role = MEMBER_RESULT;
    member->type = parse_type(parser);
    member->value = expression_constant(0);
    member->value->code = EXPRESSION_RESULT;
}

static struct type *parse_members(struct parser *parser, enum type_code code)
{
    struct type *list = type_new(parser, code);
    struct member *outer = parser->member;
    struct cursor *at = &parser->at;
    struct scope scope = {.parent = at->scope, .members = list};
    const char *closer = token_is(at->token, "(") ? ")" : "}";

    at->scope = xmemdup(&scope, sizeof(scope));
    cursor_expect(at, *closer == ')' ? "(" : "{");
    while (!cursor_accept(at, closer)) {
        if (applies(parser)) {
            parse_member(parser, list);
        } else {
            cursor_skip_item(at, true);
            cursor_accept(at, ",");
        }
    }
    if (code == TYPE_GROUP && cursor_accept(at, "->"))
        parse_result(parser, list);
    at->scope = scope.parent;
    parser->member = outer;
    return list;
}

static struct type *parse_group(struct parser *parser)
{
    return cursor_accept_modifier(&parser->at, "use") ? parse_use(parser)
                                                      : parse_members(parser, TYPE_GROUP);
}

static void note_fields(struct parser *parser, const struct type *list, const char *owner)
{
    for (size_t i = 0; i < list->choice_count; i++)
        note_fields(parser, list->choices[i].type, owner);
    if (list->code == TYPE_SWITCH)
        note_fields(parser, list->inner, owner);
    for (const struct member *member = list->members; member; member = member->next) {
        if (member->role == MEMBER_SPLICED)
            note_fields(parser, member->type, owner);
        else if (!member->value && !member->shown && strcmp(member->name, "_") != 0)
            text_printf(parser->facts, "field %s %s %u %u\n", owner, member->name, member->offset,
                        member->type->size);
    }
}

struct type *parse_struct(struct parser *parser)
{
    struct cursor *at = &parser->at;
    bool is_packed = false;
    char *owner = NULL;

    for (;;) {
        bool wanted = applies(parser);

        if (cursor_accept(at, "packed")) {
            is_packed |= wanted;
        } else if (cursor_accept(at, "uapi")) {
            if (at->token[0].kind != TOKEN_STRING || at->token[1].kind != TOKEN_STRING)
                fail(at->token, "expected a header and a C type, both in quotes");
            if (wanted)
                owner = xasprintf("%s \"%s\" \"%s\"", abi_names[parser->abi], at->token[0].text,
                                  at->token[1].text);
            at->token += 2;
        } else {
            break;
        }
    }
    if (++parser->depth == STRUCT_DEPTH_LIMIT)
        fail(at->token, "structs are nested too deeply");

    struct type *type = parse_members(parser, TYPE_STRUCT);

    parser->depth--;
    type->is_packed = is_packed;
    lay_out_struct(type);
    if (owner) {
        text_printf(parser->facts, "struct %s %u %s\n", owner, type->size,
                    type->is_flexible ? "flexible" : "fixed");
        note_fields(parser, type, owner);
    }
    return type;
}

struct type *parse_signature(struct parser *parser)
{
    struct type *type = parse_group(parser);

    lay_out_arguments(type, parser);
    resolve_type(parser, type);
    return type;
}
