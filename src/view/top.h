/* --top: the busiest processes, files, peers and syscalls. */
#pragma once

#include "view/ledger.h"

/* Each page after the first has one table of the ledger, in this order. */
enum top_page {
    PAGE_BOTH, /* processes and syscalls */
    PAGE_PROCESSES,
    PAGE_FILES,
    PAGE_PEERS,
    PAGE_SYSCALLS,
    PAGES,
};

struct top_tables {
    struct ledger ledger;
    uint64_t lengths[PERIODS]; /* in nanoseconds */
    uint64_t counted_length;   /* of the start, in which the kernel counted the calls */
    uint64_t lost;
};

struct top_layout {
    enum top_page page;
    enum ledger_period period;
    enum ledger_order order;
    size_t lines, width; /* that the tables may take; a width of 0 is any */
    const char *search;  /* only the rows whose name has this; or NULL */
    size_t cursor;       /* a row, which is kept in sight */
    struct label *key;   /* pinned; if it has a row, the cursor goes there. Or NULL. */

    /* Set by top_tables_print(). */
    size_t cursor_line;       /* or 0 */
    struct label *cursor_key; /* pinned; or NULL */
};

void top_tables_init(struct top_tables *tables, const struct view_context *context);
/* Ends the running period, after `length` nanoseconds. */
void top_tables_turn(struct top_tables *tables, uint64_t length);
/* Lines that are safe for a terminal: the totals, and for each table an empty line and a heading.
 */
void top_tables_print(struct top_tables *tables, struct top_layout *layout, struct text *text);

/* Pins `label`, and gives up the pin of what was held. Either may be NULL. */
static inline void label_hold(struct label **holder, struct label *label)
{
    if (label)
        label->pins++;
    if (*holder)
        (*holder)->pins--;
    *holder = label;
}

/* What the user has chosen on the screen. */
struct top_choices {
    struct top_layout layout;
    struct text search;
    struct label *followed; /* pinned: the key whose lines are shown; or NULL */
    struct text lines;
    size_t lines_back; /* how far they are scrolled */
    bool is_typing, is_paused, has_quit;
};

/* Takes what getch() gives. */
void top_take_key(struct top_choices *choices, int key);
