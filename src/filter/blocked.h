/* Keeps the entries that wait for --duration, and gives out those that stay blocked past it. */
#pragma once

#include "model/view.h"

/* Zeroed but for `wait` is empty. */
struct blocked_entries {
    struct map by_operation;
    uint64_t wait;
};

/* Returns when the entry falls due. */
uint64_t blocked_add(struct blocked_entries *blocked, const struct item *entered);
void blocked_remove(struct blocked_entries *blocked, const struct operation *operation);

/*
 * Removes the entries that are due, and passes each to `view`, oldest first and with the time
 * `now`. Returns when to call again.
 */
uint64_t blocked_release(struct blocked_entries *blocked, uint64_t now, struct view *view);

void blocked_free(struct blocked_entries *blocked);
