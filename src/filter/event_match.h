/* Decides what becomes of each event, and in a replay applies its filter. */
#pragma once

#include "filter/filter.h"

struct event_choice {
    bool is_refused; /* by its --filter */
    bool is_pending; /* that needs a function's result */
    bool is_shown;
    bool switches_on, switches_off;
    const struct selector *selector; /* or NULL */
};

struct event_match;

struct event_match *event_match_new(const struct filter_options *options,
                                    const struct selection *selection, struct error *error);
void event_match_free(struct event_match *match);

/* For ITEM_EVENT, ITEM_AUX and a function's items. */
struct event_choice event_match_judge(struct event_match *match, const struct item *item);

/* Fails if a filter names a field that none of its events had. */
int event_match_check(const struct event_match *match, struct error *error);
