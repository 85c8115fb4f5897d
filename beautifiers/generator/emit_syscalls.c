/* Syscalls as the rows behind abi/table.h. */
#include <inttypes.h>
#include <stdlib.h>

#include "abi/generated.h"
#include "decode/value.h"
#include "description.h"
#include "planner.h"
#include "roles.h"

static const struct syscall_class classes[] = {
    {"file", 1 << 0},
    {"desc", 1 << 1},
    {"process", 1 << 2},
    {"network", CLASS_OF_NETWORK},
    {"net", CLASS_OF_NETWORK},
    {"signal", 1 << 4},
    {"ipc", 1 << 5},
    {"memory", 1 << 6},
    {"creds", 1 << 7},
    {"clock", 1 << 8},
    {"stat", 1 << 9},
    {"lstat", 1 << 10},
    {"fstat", 1 << 11},
    {"%stat", 1 << 12},
    {"statfs", 1 << 13},
    {"fstatfs", 1 << 14},
    {"%statfs", 1 << 15},
    {"pure", 1 << 16},
    {"uring", CLASS_OF_REQUESTS},
};

struct argument_list {
    struct text rows;
    struct names names;
    unsigned paths, registers;
};

void emit_classes(struct text *out)
{
    for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
        text_printf(out, "{\"%s\",%#x},\n", classes[i].name, classes[i].bit);
    text_add(out, "{0},\n");
}

static unsigned class_of(const struct token *token)
{
    for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
        if (strcmp(classes[i].name, token->text) == 0)
            return classes[i].bit;
    fail(token, "unknown class %%%s", token->text);
}

static unsigned take_number(struct parser *parser)
{
    const struct token *numbers = parser->at.token;

    while (parser->at.token->kind == TOKEN_NUMBER || token_is(parser->at.token, "-"))
        parser->at.token++;
    if (parser->at.token - numbers > 1)
        numbers += parser->abi;
    if (numbers->number >= SYSCALL_NUMBERS)
        fail(numbers, "a syscall's number is below %d", SYSCALL_NUMBERS);
    return (unsigned)numbers->number;
}

void parse_description(struct emitter *emitter, struct parser *parser,
                       struct description *description, struct names *aliases)
{
    struct cursor *at = &parser->at;

    if (cursor_accept(at, "like")) {
        const struct token *name = cursor_expect_word(at);
        const struct declaration *model =
            sources_find(parser->sources, name->text, 1U << parser->abi, true);

        if (!model && !(model = sources_find(parser->sources, name->text, ~0U, true)))
            fail(name, "unknown syscall '%s'", name->text);

        struct cursor back = enter_declaration(parser, model);

        take_number(parser);
        parse_description(emitter, parser, description, NULL);
        leave(parser, back);
    } else {
        description->signature = parse_signature(parser);
        infer_roles(&description->row, description->signature, parser->word_size);
    }
    for (;;) {
        if (at->token->kind == TOKEN_CLASS)
            description->row.classes |= class_of(at->token++);
        else if (cursor_accept(at, "alias"))
            names_add(aliases ? aliases : &(struct names){0}, cursor_expect_word(at)->text);
        else if (!parse_role(emitter, parser, &description->row, description->signature,
                             description->number))
            return;
    }
}

static uint32_t emit_plan(struct emitter *emitter, const struct parser *parser,
                          const struct type *signature, enum plan_kind kind)
{
    size_t count;
    struct plan_op *ops = plan_signature(signature, parser->word_size, kind, &count);
    /* Targets are absolute, so the text that identifies a plan counts them from a macro. */
    struct text rows = {0};

    if (!count)
        return 0;
    for (const struct plan_op *op = ops; op < ops + count; op++) {
        bool jumps = op->code >= PLAN_JUMP_EQUAL && op->code <= PLAN_JUMP_NOT_LESS;

        if (MAX(op->a, op->b) >= PLAN_REGISTERS)
            fail(signature->token, "what is captured depends on a word beyond the sixth");
        text_printf(&rows, "{%u,%u,%u,%u,%s%u,%#" PRIx64 "},\n", op->code, op->a, op->b, op->flags,
                    jumps ? "START+" : "", op->target, op->immediate);
    }
    free(ops);

    uint32_t index = table_add(&emitter->plans, text_take(&rows), count);

    if (index + count == emitter->plans.count)
        text_printf(&emitter->plans.rows, "#undef START\n#define START %u\n", emitter->plans.count);
    return index;
}

static void list_arguments(struct emitter *emitter, const struct parser *parser,
                           const struct type *group, struct argument_list *list)
{
    if (group->code == TYPE_SWITCH)
        list_arguments(emitter, parser, group->inner, list);
    for (size_t i = 0; i < group->choice_count; i++)
        list_arguments(emitter, parser, group->choices[i].type, list);
    for (const struct member *member = group->members; member; member = member->next) {
        const struct type *type = storage_of(member->type);
        unsigned index = member->offset / parser->word_size;
        size_t known = list->names.count;

        if (member->role == MEMBER_SPLICED)
            list_arguments(emitter, parser, member->type, list);
        if (member->role != MEMBER_PLAIN || member->value || member->shown)
            continue;
        if (index < SYSCALL_ARGS)
            list->registers = MAX(list->registers, index + 1 + (type->size > parser->word_size));
        if (strcmp(member->name, "_") == 0)
            continue;
        if (type->options & TYPE_LEADS_TO_PATH && type->kind <= DIRECTION_IN)
            list->paths |= 1U << index;
        if (names_add(&list->names, member->name) == known)
            text_printf(&list->rows, "{%u,%u,%u,%u,%u},\n", emit_string(emitter, member->name),
                        index, type->size ? type->size : parser->word_size,
                        !!(type->options & TYPE_IS_SIGNED),
                        type->code == TYPE_POINTER ||
                            (type->code == TYPE_NUMBER && type->kind == VALUE_ADDRESS));
    }
}

uint32_t emit_description(struct emitter *emitter, struct parser *parser, const char *name,
                          const struct description *description)
{
    struct argument_list arguments = {0};

    list_arguments(emitter, parser, description->signature, &arguments);
    text_add(&arguments.rows, "{0},\n");

    uint32_t entry = emit_plan(emitter, parser, description->signature, ENTRY_PLAN);
    uint32_t exit = emit_plan(emitter, parser, description->signature, EXIT_PLAN);
    uint32_t output = entry ? emit_plan(emitter, parser, description->signature, OUTPUT_PLAN) : 0;
    uint32_t signature = emit_type(emitter, parser, description->signature);
    uint32_t first =
        table_add(&emitter->arguments, text_take(&arguments.rows), arguments.names.count + 1);
    const struct syscall *row = &description->row;
    struct text text = {0};

    text_printf(&text, "{\"%s\",%#x,%#x,%u,%u,%u,%u,%u,%d,%d,%d,%d,%d,{", name, row->classes,
                row->roles, entry, exit, output, arguments.paths, arguments.registers, row->file,
                row->target, row->buffer, row->count, row->flags);
    for (size_t i = 0; i < SYSCALL_ARGS; i++)
        text_printf(&text, "%d,", row->directories[i]);
    text_printf(&text, "},%u,%u,%u,{%u,%u},%d,%d,%u},\n", row->waits, signature, first,
                row->path_uses[0], row->path_uses[1], row->delivers_error, row->uses_ring,
                row->shape);
    return table_add(&emitter->syscalls, text_take(&text), 1);
}

void emit_syscall(struct emitter *emitter, struct parser *parser,
                  const struct declaration *declaration)
{
    struct cursor back = enter_declaration(parser, declaration);
    unsigned number = take_number(parser);
    struct description description = {.number = number};
    struct names aliases = {0};
    uint32_t *index = &emitter->syscall_indexes[parser->abi][number];

    if (*index)
        fail(declaration->name, "%s has another syscall %u", abi_names[parser->abi], number);
    parse_description(emitter, parser, &description, &aliases);
    leave(parser, back);
    *index = emit_description(emitter, parser, declaration->name->text, &description);
    for (size_t i = 0; i < aliases.count; i++)
        text_printf(&emitter->aliases, "{\"%s\",%u,%u},\n", aliases.items[i], parser->abi, number);
    text_printf(parser->facts, "syscall %s %s %u\n", abi_names[parser->abi],
                declaration->name->text, number);
}
