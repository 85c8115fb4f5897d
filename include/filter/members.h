/* Follows the members of the structs that methods are called on, for --changes and --fields. */
#pragma once

#include "model/view.h"

struct member_options {
    const char *names; /* --fields; or NULL for all that were recorded */
    bool only_changes;
    bool keeps_calls; /* beside the changes */
};

struct member_watch;

/* Items go on to `pass`, with `view`. */
struct member_watch *member_watch_new(const struct member_options *options, struct view *view,
                                      void (*pass)(struct view *view, const struct item *item));
void member_watch_free(struct member_watch *watch);

/* Takes every item. A change is an ITEM_EVENT of the function that made it: see EVENT_CHANGES. */
void member_watch_accept(struct member_watch *watch, const struct item *item);

/* For a recording: fails if it has no members, or not one that was named. */
int member_watch_check(const struct member_watch *watch, struct error *error);
