/* A queue of copies of items, for a view that gets them later. */
#pragma once

#include "model/view.h"

/* Zeroed is empty. Empty it before the model is freed: it holds each item's task. */
struct held_items {
    struct text bytes;
    size_t first;
};

static inline size_t held_items_size(const struct held_items *held)
{
    return held->bytes.length - held->first;
}

void held_items_add(struct held_items *held, const struct item *item);

/* The oldest, valid until the queue changes; or NULL. */
struct item *held_items_first(struct held_items *held);
void held_items_drop_first(struct held_items *held);
