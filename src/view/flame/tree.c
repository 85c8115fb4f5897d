#include "view/flame.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/escape.h"

struct flame_node *flame_descend(struct flame *flame, struct flame_node *parent,
                                 enum flame_kind kind, const char *name, size_t length)
{
    flame->scratch.length = 0;
    escape_plain(&flame->scratch, length ? name : "[unknown]",
                 length ? MIN(length, (size_t)FLAME_LONGEST_NAME) : strlen("[unknown]"));

    const char *shown = text_string(&flame->scratch);
    uint64_t key = hash_bytes(shown, flame->scratch.length, (uintptr_t)parent);
    struct flame_node *node;

    for (; (node = map_get(&flame->nodes, key)); key++)
        if (node->parent == parent && strcmp(node->name, shown) == 0)
            return node;
    if (flame->nodes.count >= FLAME_MAX_NODES || parent->depth >= FLAME_DEEPEST) {
        flame->is_full = true;
        return parent;
    }
    node = arena_alloc(&flame->memory, sizeof(*node));
    *node = (struct flame_node){.name = arena_copy(&flame->memory, shown, flame->scratch.length),
                                .parent = parent,
                                .sibling = parent->children,
                                .kind = kind,
                                .depth = parent->depth + 1};
    parent->children = node;
    map_put(&flame->nodes, key, node);
    return node;
}

void flame_count(struct flame_node *node, uint64_t nanoseconds)
{
    for (; node; node = node->parent) {
        node->time += nanoseconds;
        node->count++;
    }
}

static int last_name_first(const void *left, const void *right)
{
    return strcmp((*(struct flame_node *const *)right)->name,
                  (*(struct flame_node *const *)left)->name);
}

void flame_sort(struct flame_node *node)
{
    AUTO_FREE struct flame_node **children = NULL;
    size_t count = 0;

    for (struct flame_node *child = node->children; child; child = child->sibling) {
        flame_sort(child);
        *ARRAY_PUSH(children, count) = child;
    }
    if (count)
        qsort(children, count, sizeof(*children), last_name_first);
    node->children = NULL;
    for (size_t i = 0; i < count; i++) {
        children[i]->sibling = node->children;
        node->children = children[i];
    }
}

void flame_free(struct flame *flame)
{
    map_free(&flame->nodes, NULL);
    arena_free(&flame->memory);
    text_free(&flame->scratch);
}

static void add_stack(struct text *text, const struct flame_node *node)
{
    if (node->depth > 1) {
        add_stack(text, node->parent);
        text_add_char(text, ';');
    }
    for (const char *at = node->name; *at; at++)
        text_add_char(text, (char)(*at == ';' ? ':' : *at));
}

static void fold(struct text *text, const struct flame_node *node, bool by_time)
{
    uint64_t own = flame_weight_of(node, by_time);

    for (const struct flame_node *child = node->children; child; child = child->sibling) {
        own -= flame_weight_of(child, by_time);
        fold(text, child, by_time);
    }
    if (own && node->parent) {
        add_stack(text, node);
        text_add_char(text, ' ');
        text_add_unsigned(text, own);
        text_add_char(text, '\n');
    }
}

void flame_add_folded(struct text *text, const struct flame *flame, bool by_time)
{
    fold(text, &flame->root, by_time);
    /* How long they took is not known, and a line needs some weight. */
    if (flame->lost)
        text_printf(text, "[LOST %" PRIu64 " events] %" PRIu64 "\n", flame->lost,
                    by_time ? 1 : flame->lost);
}
