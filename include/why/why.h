/* The notes that are worked out in user space, for the calls of a live trace that will be shown. */
#pragma once

#include "model/view.h"

struct why;

struct why *why_new(void);
void why_free(struct why *why);

/* Adds notes to the exit of an ITEM_FINISHED, and changes `item` to match, until the next call. */
void why_explain(struct why *why, struct item *item);
