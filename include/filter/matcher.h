/* For -B, -A and --keep: tells which of the items that a filter kept are matches. */
#pragma once

#include "filter/filter.h"

struct item_matcher;

/*
 * Takes --failure, --errno, --duration, -P, --peer and each --filter out of the way of a filter:
 * sets `rest` to the options that are left for that. `selection` outlives the matcher.
 */
struct item_matcher *matcher_new(const struct filter_options *options, struct selection *selection,
                                 struct filter_options *rest, struct error *error);
void matcher_free(struct item_matcher *matcher);

void matcher_add_wants(const struct item_matcher *matcher, struct capture_wants *wants);

/* How long after its entry a call that is still blocked may match; or 0 if none can. */
uint64_t matcher_patience(const struct item_matcher *matcher);

/* Takes any item. An ITEM_ENTERED stands for a call that is still blocked at the item's time. */
bool matcher_matches(struct item_matcher *matcher, const struct item *item);

/* As filter_finish(). */
int matcher_finish(struct item_matcher *matcher, struct error *error);
