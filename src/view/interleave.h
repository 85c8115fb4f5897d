/* Decides which operations a line-by-line format shows in two parts. */
#pragma once

#include "model/view.h"

/* How a finished operation's line relates to earlier lines. Zeroed is a whole line. */
struct line_split {
    bool announced; /* it was shown as unfinished */
    /*
     * Its entry lies before a line that was shown, and was not shown itself, or not with all
     * inputs. A format with a time column shows it as continued, at its return, with all its
     * arguments.
     */
    bool late;
};

/* Operations that are not shown yet, by entry. */
struct waiting_entries {
    struct waiting_entry *items;
    size_t first, end, capacity;
};

/* A format embeds this struct. */
struct interleave {
    struct view view;
    void (*show)(struct interleave *interleave, const struct item *item, struct line_split split);

    struct waiting_entries calls, requests;
    uint64_t shown;                   /* the time of the latest line */
    struct operation_marks announced; /* the size that the enter had then */
};

/*
 * For `view`. They pass ITEM_ENTERED to `show` only when another line comes before the return, or
 * the operation is still blocked after 100 ms. Requests overlap all the time, so only the second
 * holds for them.
 */
void interleave_accept(struct view *view, const struct item *item);
bool interleave_tick(struct view *view, uint64_t now);

void interleave_destroy(struct interleave *interleave);
