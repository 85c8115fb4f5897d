#include "view/samples/call_tree.h"

#include <stdlib.h>

#include "base/alloc.h"

#define MARGIN "            "
#define BRANCH_GOES_ON "|          "
#define BRANCH_HAS_ENDED "           "

struct tree_printer {
    struct text *out;
    struct text margin;
    uint64_t total;
    double min_weight;
};

struct call_node *call_tree_add(struct interner *nodes, struct call_node *parent, const char *name,
                                uint64_t weight)
{
    const void *key[] = {parent, name};
    bool is_new;
    struct call_node *child = intern(nodes, key, sizeof(key), sizeof(*child), &is_new);

    if (is_new) {
        *child = (struct call_node){.name = name, .sibling = parent->first_child};
        parent->first_child = child;
    }
    child->weight += weight;
    return child;
}

static int by_weight(const void *a, const void *b)
{
    const struct call_node *first = *(const struct call_node *const *)a;
    const struct call_node *second = *(const struct call_node *const *)b;

    if (first->weight != second->weight)
        return first->weight > second->weight ? -1 : 1;
    return strcmp(first->name, second->name);
}

static void draw_line(struct tree_printer *drawing, const char *start, const char *name)
{
    text_add_bytes(drawing->out, drawing->margin.data, drawing->margin.length);
    text_printf(drawing->out, "%s%s\n", start, name);
}

static bool has_one_path(const struct call_node *node)
{
    return node->first_child && node->first_child->weight == node->weight;
}

static void draw_below(struct tree_printer *drawing, const struct call_node *node)
{
    AUTO_FREE const struct call_node **shown = NULL;
    size_t count = 0;
    size_t margin = drawing->margin.length;

    for (; has_one_path(node); node = node->first_child)
        draw_line(drawing, "", node->first_child->name);
    for (const struct call_node *child = node->first_child; child; child = child->sibling)
        if ((double)child->weight >= drawing->min_weight)
            *ARRAY_PUSH(shown, count) = child;
    if (count)
        qsort(shown, count, sizeof(*shown), by_weight);
    for (size_t i = 0; i < count; i++) {
        draw_line(drawing, BRANCH_GOES_ON, "");
        text_add_bytes(drawing->out, drawing->margin.data, margin);
        text_printf(drawing->out, "%c--%.2f%%--%s\n", i + 1 < count ? '|' : ' ',
                    100.0 * (double)shown[i]->weight / (double)drawing->total, shown[i]->name);
        text_add(&drawing->margin, i + 1 < count ? BRANCH_GOES_ON : BRANCH_HAS_ENDED);
        draw_below(drawing, shown[i]);
        drawing->margin.length = margin;
    }
}

void call_tree_draw(const struct call_node *root, uint64_t total, double min_share,
                    struct text *out)
{
    struct tree_printer drawing = {out, .total = total, .min_weight = min_share * (double)total};
    size_t start = out->length;

    if (!root->first_child || (double)root->weight < drawing.min_weight)
        return;
    text_add(&drawing.margin, MARGIN);
    if (has_one_path(root)) {
        root = root->first_child;
        draw_line(&drawing, "|", "");
        draw_line(&drawing, "---", root->name);
        text_add(&drawing.margin, "   ");
    }
    draw_below(&drawing, root);
    if (out->length > start)
        text_add_char(out, '\n');
    text_free(&drawing.margin);
}
