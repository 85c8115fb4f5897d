/* Stacks merged into a tree, and the two ways to write one. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"

enum {
    FLAME_MAX_NODES = 1 << 20,
    FLAME_LONGEST_NAME = 512,
    FLAME_DEEPEST = 2048,
};

enum flame_kind {
    FLAME_TASK,
    FLAME_USER,
    FLAME_KERNEL,
    FLAME_LEAF, /* the call or event */
};

struct flame_node {
    const char *name; /* printable UTF-8 */
    struct flame_node *parent, *children, *sibling;
    enum flame_kind kind;
    unsigned depth;
    uint64_t time, count; /* with all that is above it */
};

/* Zeroed is empty. */
struct flame {
    struct flame_node root;
    struct map nodes;
    struct arena memory;
    struct text scratch;
    uint64_t lost; /* calls and events that are in no stack */
    bool is_full;  /* stacks were ended early, at one of the limits */
};

/* The child with this name, which may be any bytes. Past a limit, it is `parent` itself. */
struct flame_node *flame_descend(struct flame *flame, struct flame_node *parent,
                                 enum flame_kind kind, const char *name, size_t length);

/* Counts one stack that ends in `node`. */
void flame_count(struct flame_node *node, uint64_t nanoseconds);

/* Puts each node's children in the order of their names. */
void flame_sort(struct flame_node *node);

void flame_free(struct flame *flame);

static inline uint64_t flame_weight_of(const struct flame_node *node, bool by_time)
{
    return by_time ? node->time : node->count;
}

void flame_add_folded(struct text *text, const struct flame *flame, bool by_time);
void flame_add_svg(struct text *text, const struct flame *flame, bool by_time);

/* The script in the SVG. It puts traced text only in text nodes. */
extern const char flame_script[];
