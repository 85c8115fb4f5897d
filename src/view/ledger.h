/* Adds up calls by any keys, for --by and --top. */
#pragma once

#include "decode/uses.h"
#include "view/labels.h"
#include "view/sheet.h"
#include "view/totals.h"

enum ledger_period {
    PERIOD_RUNNING, /* since the latest ledger_turn() */
    PERIOD_LATEST,  /* the one before it */
    PERIOD_WHOLE,   /* all but the running one */
    PERIODS,
};

#define LEDGER_ORDERS "calls|errors|time|bytes|name"

enum ledger_order {
    SORT_CALLS,
    SORT_ERRORS,
    SORT_TIME,
    SORT_BYTES,
    SORT_NAME,
};

struct call_counts {
    uint64_t calls, errors, time, read, written;
};

/* The data of a BY_FILE, whose key is its path; that is empty if the file has no name. */
struct file_facts {
    bool exists; /* some call on it did not fail with ENOENT */
};

enum {
    FILE_FOUND_AS /* among its links: where a search that missed it went on to find its name */
};

struct process_key {
    uint64_t forked_at; /* or 0 */
    uint32_t stream, pid;
};

/* The data of a BY_PROCESS. */
struct process_facts {
    struct task_name name;
    const char *host; /* if there are several */
};

struct ledger_table {
    unsigned keys; /* a bit for each enum label_kind */
    struct label **rows;
    size_t row_count;
    struct call_counts merged[PERIODS]; /* of the rows that had to go */
    uint64_t merged_rows;
};

struct ledger {
    struct labels labels;
    struct ledger_table *tables;
    size_t table_count;
    unsigned keys; /* of all tables */
    struct call_counts all[PERIODS];
    uint64_t calls_without_bytes; /* they moved some that were not captured */
    bool is_live;

    /* If set, it sees each key of each call that is counted. */
    void (*watch)(struct ledger *ledger, const struct item *item, struct label *key);

    struct call_uses uses;
    struct text scratch;
    uint64_t additions;
    size_t tidy_count, tidy_bytes; /* of labels, at which the next sweep is due */
};

void ledger_init(struct ledger *ledger, const struct view_context *context);
void ledger_add_table(struct ledger *ledger, unsigned keys);
struct capture_wants ledger_wants(const struct ledger *ledger);
void ledger_destroy(struct ledger *ledger);

/* Takes any item. This may free each label that is not pinned. */
void ledger_add(struct ledger *ledger, const struct item *item);
/* Ends the running period. */
void ledger_turn(struct ledger *ledger);

struct listed_row {
    struct label *keys[BY_KINDS]; /* NULL where one does not apply */
    struct call_counts counts;
    char *name; /* all keys as escaped text */
    uint64_t score;
};

/* Zeroed is empty. Its labels are pinned. */
struct row_list {
    struct listed_row *rows;
    size_t count;
};

/* The rows that have calls in the period. */
struct row_list ledger_list(struct ledger *ledger, size_t table, enum ledger_period period,
                            enum ledger_order order);
void row_list_free(struct row_list *list);

/* keys.c */

/* For BY_PROCESS and the kinds after it; or NULL. */
struct label *key_of_call(struct ledger *ledger, enum label_kind kind, const struct item *item,
                          const struct call_batch *batch);
/* NULL for a pipe or a socket. */
struct label *key_of_file(struct ledger *ledger, const struct item *item,
                          const struct call_use *use);
void keys_follow_task(struct ledger *ledger, const struct item *item);

/* As escaped text, or as keys of a JSON object. A stack gives nothing. */
void key_add(struct text *text, const struct label *key, bool json);

/* peers.c */

/* A LABEL_CHANNEL: one connection or one end of a pipe. NULL if the use has no other end. */
struct label *channel_of_use(struct ledger *ledger, const struct item *item,
                             const struct call_use *use);
/* The BY_PEER, by what is known so far. With `holders`, /proc is asked about an untraced end. */
struct open_files;
struct label *channel_peer(struct ledger *ledger, struct label *channel,
                           struct open_files *holders);
/* Whether the channel is, or may turn out to be, to that peer. */
bool channel_may_reach(struct ledger *ledger, struct label *channel, const struct label *peer);
void peer_add(struct text *text, const struct label *peer, bool json);
