/* io_uring requests: syscalls whose arguments come from the fields of an entry. */
#include <ctype.h>

#include "base/alloc.h"
#include "description.h"

#define FIELD_NAME(name) #name,
static const char *const field_names[] = {FOR_EACH_REQUEST_FIELD(FIELD_NAME)};

static uint8_t find_field(const struct token *token, const char *name)
{
    for (size_t field = 0; field < ARRAY_SIZE(field_names); field++)
        if (strcmp(field_names[field], name) == 0)
            return (uint8_t)field;
    fail(token, "'%s' is no field of an entry; see FOR_EACH_REQUEST_FIELD", name);
}

static uint8_t take_field(struct cursor *at)
{
    const struct token *name = cursor_expect_word(at);

    return find_field(name, name->text);
}

static int32_t number_of(struct parser *parser, const struct token *name)
{
    if (token_is(name, "unknown") || token_is(name, "notif"))
        return token_is(name, "unknown") ? REQUEST_UNKNOWN : REQUEST_NOTIFICATION;

    AUTO_FREE char *constant = xasprintf("IORING_OP_%s", name->text);

    for (char *at = constant; *at; at++)
        *at = (char)toupper(*at);

    const struct named_number *opcode = map_get(&parser->constants, name_key(constant));

    if (!opcode)
        fail(name, "there is no %s", constant);

    int32_t number = REQUEST_OPCODES + (int32_t)constant_value(parser, opcode->expression);

    if (!is_request(number))
        fail(name, "%s is beyond REQUEST_CODES", constant);
    return number;
}

/* The stored members of all cases, by the word that each starts in. */
static void find_stored(const struct type *list, unsigned word_size, const struct member **stored)
{
    if (list->code == TYPE_SWITCH)
        find_stored(list->inner, word_size, stored);
    for (size_t i = 0; i < list->choice_count; i++)
        find_stored(list->choices[i].type, word_size, stored);
    for (const struct member *member = list->members; member; member = member->next) {
        if (member->role == MEMBER_SPLICED)
            find_stored(member->type, word_size, stored);
        else if (!member->value && !member->shown)
            stored[member->offset / word_size] = member;
    }
}

/* `from(FIELD, ...)` has a field for each argument. Those of the trailer have their fields' names.
 */
static void parse_sources(struct parser *parser, const struct type *signature,
                          struct request_shape *shape)
{
    const struct member *stored[REQUEST_WORDS] = {0};

    find_stored(signature, parser->word_size, stored);
    cursor_expect(&parser->at, "from");
    cursor_expect(&parser->at, "(");
    for (size_t word = 0; word < REQUEST_WORDS; word++) {
        const struct member *member = stored[word];

        if (!member)
            continue;
        if (word && word < REQUEST_OWN_WORDS)
            cursor_expect(&parser->at, ",");
        shape->words[word] = word < REQUEST_OWN_WORDS ? take_field(&parser->at)
                                                      : find_field(member->token, member->name);
        if (member->type->size > parser->word_size)
            shape->words[word + 1] = shape->words[word] | SQE_HIGH_HALF;
    }
    cursor_expect(&parser->at, ")");
}

static void append_trailer(struct parser *parser, const struct token *name, struct type *signature)
{
    const struct declaration *trailer = find_declaration(parser, "uring_trailer");
    struct member **end = &signature->members;

    if (!trailer)
        fail(name, "a request needs the group 'uring_trailer'");

    struct cursor back = enter_declaration(parser, trailer);

    parser->first_word = REQUEST_OWN_WORDS;
    parser->extra_words = REQUEST_WORDS - SYSCALL_ARGS;
    while (*end)
        end = &(*end)->next;
    *end = xcalloc(1, sizeof(**end));
    **end = (struct member){name, "", MEMBER_SPLICED, .type = parse_signature(parser)};
    leave(parser, back);
}

static void add_syscall_name(struct text *names, const struct parser *parser,
                             const struct token *name)
{
    if (!sources_find(parser->sources, name->text, ~0U, true))
        fail(name, "unknown syscall '%s'", name->text);
    text_printf(names, "%s ", name->text);
    if (names->length >= sizeof(((struct request_shape *)0)->syscalls))
        fail(name, "the request stands for too many syscalls");
}

static void parse_traits(struct parser *parser, struct request_shape *shape, struct text *syscalls)
{
    for (struct cursor *at = &parser->at;;) {
        if (cursor_accept(at, "repeats")) {
            cursor_expect(at, "(");
            shape->repeat_field = take_field(at);
            shape->repeat_mask = cursor_accept(at, "&")
                                     ? (uint32_t)constant_value(parser, parse_expression(parser))
                                     : UINT32_MAX;
            cursor_expect(at, ")");
        } else if (cursor_accept(at, "for")) {
            do
                add_syscall_name(syscalls, parser, cursor_expect_word(at));
            while (cursor_accept(at, "or"));
        } else if (cursor_accept(at, "notifies")) {
            shape->notifies = true;
        } else if (cursor_accept(at, "wide")) {
            shape->is_wide = true;
        } else {
            return;
        }
    }
}

static uint32_t emit_shape(struct emitter *emitter, const struct request_shape *shape,
                           const char *syscalls)
{
    struct text row = {0};

    text_add(&row, "{{");
    for (size_t word = 0; word < REQUEST_WORDS; word++)
        text_printf(&row, "%u,", shape->words[word]);
    text_printf(&row, "},%u,%d,%d,%#x,\"%s\"},\n", shape->repeat_field, shape->notifies,
                shape->is_wide, shape->repeat_mask, syscalls);
    return table_add(&emitter->shapes, text_take(&row), 1);
}

void emit_request(struct emitter *emitter, struct parser *parser,
                  const struct declaration *declaration)
{
    const struct token *name = declaration->name;
    uint32_t *index = &emitter->syscall_indexes[parser->abi][call_column(number_of(parser, name))];
    struct description description = {.row.classes = CLASS_OF_REQUESTS};
    struct syscall *row = &description.row;
    struct request_shape shape = {0};
    struct text syscalls = {0};

    if (*index)
        fail(name, "%s is described twice", name->text);
    parser->at = (struct cursor){name + 1, &(struct scope){0}};
    if (token_is(parser->at.token, "like"))
        add_syscall_name(&syscalls, parser, parser->at.token + 1);
    parser->extra_words = REQUEST_OWN_WORDS - SYSCALL_ARGS;
    parse_description(emitter, parser, &description, NULL);
    append_trailer(parser, name, description.signature);
    parser->first_word = parser->extra_words = 0;
    parse_sources(parser, description.signature, &shape);
    parse_traits(parser, &shape, &syscalls);
    if (parser->at.token->kind != TOKEN_END)
        fail(parser->at.token, "unexpected '%s'", parser->at.token->text);
    parser->at = (struct cursor){0};
    if (MAX(MAX(row->file, row->target), MAX(row->buffer, MAX(row->count, row->flags))) >=
        SYSCALL_ARGS)
        fail(name, "an argument of a role is beyond the sixth word on %s", abi_names[parser->abi]);
    row->shape = (uint16_t)emit_shape(emitter, &shape, text_string(&syscalls));
    *index =
        emit_description(emitter, parser, xasprintf(REQUEST_PREFIX "%s", name->text), &description);
}
