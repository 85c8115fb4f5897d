/* The view that the model feeds: it passes what the filter keeps to each of the session's views. */
#pragma once

#include "filter/filter.h"
#include "filter/members.h"
#include "session/tally.h"
#include "why/why.h"

/* Zeroed is empty. */
struct dispatch {
    struct view view;
    struct filter *filter;
    enum why_level why_level;
    struct why *why;              /* of a live trace with --why; else NULL */
    struct member_watch *members; /* that items pass first; or NULL */
    struct tally tally;
    struct view **views;
    size_t count;
};

/* Takes over `view`. */
void dispatch_add(struct dispatch *dispatch, struct view *view);

/* Once `filter` is set and the views are added: sets `view`, with what they want captured. */
void dispatch_prepare(struct dispatch *dispatch);

/* Then, for --changes or a recording's --fields. */
void dispatch_watch_members(struct dispatch *dispatch, const struct member_options *options);

void dispatch_free_views(struct dispatch *dispatch);
