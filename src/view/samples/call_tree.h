/* Callchains added up as a tree, and drawn as `perf report --stdio` draws one. */
#pragma once

#include "base/intern.h"
#include "base/text.h"

/* Zeroed is a root. */
struct call_node {
    const char *name;
    uint64_t weight;
    struct call_node *first_child, *sibling;
};

/* Adds weight to a child, and gives it. Equal names must have the same address. */
struct call_node *call_tree_add(struct interner *nodes, struct call_node *parent, const char *name,
                                uint64_t weight);

/* Leaves out the branches below `min_share` of `total`, which percentages are of. */
void call_tree_draw(const struct call_node *root, uint64_t total, double min_share,
                    struct text *out);
