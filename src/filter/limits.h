/* --max-events and nr=N. */
#pragma once

#include "base/map.h"
#include "model/view.h"
#include "selection/selection.h"

struct limits {
    bool any;
    uint64_t left;
    struct map shown; /* by the hash of a name: how many, for those under nr=N */
    size_t unspent;   /* names that can still be shown; SIZE_MAX if that has no end */
};

void limits_init(struct limits *limits, uint64_t max_events, const struct selection *selection);
void limits_free(struct limits *limits);

static inline bool limits_are_spent(const struct limits *limits)
{
    return limits->left == 0 || limits->unspent == 0;
}

/*
 * Counts a call or an event, or returns false if there is no room. `selector` may be NULL.
 * An entry never gets the last place, so that a trace does not end in the middle of its last call.
 */
bool limits_take(struct limits *limits, const struct selector *selector, const struct item *item);
