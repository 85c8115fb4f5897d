/* Types, members and expressions as the nodes of abi/nodes.h. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "emitter.h"

struct known_rows {
    char *rows;
    uint32_t index;
};

uint32_t table_add(struct table *table, char *rows, size_t count)
{
    uint64_t key = name_key(rows);
    const struct known_rows *known = map_get(&table->known, key);
    struct known_rows added = {rows, table->count};

    if (known && strcmp(known->rows, rows) == 0) {
        free(rows);
        return known->index;
    }
    map_put(&table->known, key, xmemdup(&added, sizeof(added)));
    text_add(&table->rows, rows);
    table->count += (uint32_t)count;
    return added.index;
}

uint32_t names_add(struct names *names, const char *name)
{
    for (uint32_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return i;
    *ARRAY_PUSH(names->items, names->count) = name;
    return (uint32_t)names->count - 1;
}

uint32_t emit_string(struct emitter *emitter, const char *string)
{
    return table_add(&emitter->strings, xasprintf("\"%s\\0\"\n", string), strlen(string) + 1);
}

void emitter_init(struct emitter *emitter)
{
    struct table *tables[] = {
        &emitter->types,     &emitter->members,   &emitter->choices,  &emitter->expressions,
        &emitter->constants, &emitter->entries,   &emitter->sets,     &emitter->plans,
        &emitter->syscalls,  &emitter->arguments, &emitter->catalogs,
    };

    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        table_add(tables[i], xstrdup("{0},\n"), 1);
    table_add(&emitter->shapes, xstrdup("{.words={0}},\n"), 1);
    emit_string(emitter, "");
}

static uint32_t emit_expression(struct emitter *emitter, const struct expression *expression)
{
    if (!expression)
        return 0;

    uint32_t left = emit_expression(emitter, expression->left);
    uint32_t right = emit_expression(emitter, expression->right);
    uint64_t value =
        expression->condition ? emit_expression(emitter, expression->condition) : expression->value;

    return table_add(&emitter->expressions,
                     xasprintf("{%u,%u,%u,%u,%u,%u,%#" PRIx64 "},\n", expression->code,
                               expression->depth, expression->size, expression->is_signed, left,
                               right, value),
                     1);
}

/* A group that adds no condition is merged into the list around it. */
static uint32_t add_members(struct emitter *emitter, struct parser *parser,
                            const struct member *member, struct text *rows)
{
    uint32_t count = 0;

    for (; member; member = member->next) {
        if (member->is_hidden)
            continue;
        if (member->role == MEMBER_SPLICED && member->type->code == TYPE_GROUP &&
            !member->condition && !member->options) {
            count += add_members(emitter, parser, member->type->members, rows);
            continue;
        }

        uint32_t name = emit_string(emitter, member->name ? member->name : "");
        uint32_t type = emit_type(emitter, parser, member->type);
        uint32_t condition = emit_expression(emitter, member->condition);

        text_printf(rows, "{%u,%u,%u,%u,%u,%u,%u},\n", name, type, condition,
                    emit_expression(emitter, member->value), member->offset, member->role,
                    member->options);
        count++;
    }
    return count;
}

static void emit_children(struct emitter *emitter, struct parser *parser, const struct type *type,
                          struct type_node *node)
{
    struct text rows = {0};

    if (type->code == TYPE_SWITCH) {
        for (; node->count < type->choice_count; node->count++)
            text_printf(&rows, "{%#" PRIx64 ",%u},\n", type->choices[node->count].value,
                        emit_type(emitter, parser, type->choices[node->count].type));
        node->first = table_add(&emitter->choices, text_take(&rows), node->count);
    } else if (type->code == TYPE_SEQUENCE) {
        node->first = type->members->offset;
        node->count = type->members->type->size;
        node->alignment = (uint8_t)type->min;
    } else if (type->members) {
        node->count = add_members(emitter, parser, type->members, &rows);
        node->first = table_add(&emitter->members, text_take(&rows), node->count);
    } else {
        node->count = type->min;
    }
}

uint32_t emit_type(struct emitter *emitter, struct parser *parser, const struct type *type)
{
    if (!type || type->code == TYPE_VOID)
        return 0;

    struct type_node node = {.max = type->max};

    node.inner = emit_type(emitter, parser, type->inner);
    if (type->set)
        *(type->inner ? &node.max : &node.inner) = emit_set(emitter, parser, type->set);
    node.expression = emit_expression(emitter, type->expression);
    if (type->decoder)
        node.max = names_add(&emitter->decoders, type->decoder);
    if (type->form)
        names_add(&emitter->forms, type->form);
    emit_children(emitter, parser, type, &node);
    return table_add(&emitter->types,
                     xasprintf("{%u,%u,%u,%u,%u,FORM_%s,%u,%u,%u,%u,%u,%u},\n", type->code,
                               type->kind, type->options, node.alignment, type->flags,
                               type->form ? type->form : "NONE", type->size, node.inner,
                               node.expression, node.max, node.first, node.count),
                     1);
}
