/* The notes that are worked out in user space, in a live trace. */
#pragma once

#include "model/view.h"

struct why;

/* `sees` has the SEES_* of record/failure.h that the backend gives. */
struct why *why_new(unsigned sees, uint64_t slow_call, bool is_deep);
void why_free(struct why *why);

/*
 * Both of these add notes to the exit of an ITEM_FINISHED, and change `item` to match until the
 * next one. The first takes every call before the filter does, and notes a failure that it
 * delivered as a success. The second then takes the call if it will be shown.
 */
void why_examine(struct why *why, struct item *item);
void why_explain(struct why *why, struct item *item);
