/* Adds up finished calls and ITEM_TOTALS by syscall, in memory that does not grow with them. */
#pragma once

#include "base/map.h"
#include "model/view.h"

/* Durations in nanoseconds. Zeroed is empty. */
struct durations {
    uint64_t count, total, shortest, longest;
    double sum_of_squares;
    /* The range of record/latency.h's buckets that is in use. */
    uint64_t *buckets;
    uint32_t first_bucket, bucket_count;
};

/* A batch, which has no buckets of its own. */
struct durations durations_of_one(uint64_t nanoseconds);
/* All of `batch` lies in one bucket. */
void durations_add(struct durations *durations, const struct durations *batch);
void durations_free(struct durations *durations);

/* The duration that `percent` of all do not exceed, to within 1/32 of itself. */
uint64_t durations_percentile(const struct durations *durations, unsigned percent);
/* The standard deviation of the sample. */
double durations_deviation(const struct durations *durations);

struct errno_count {
    int number;
    uint64_t count;
};

struct call_totals {
    char name[32];
    enum abi abi;
    int32_t number;
    struct durations durations;
    uint64_t errors;
    struct errno_count *errnos; /* by number */
    size_t errno_count;
};

void call_totals_count_errno(struct call_totals *row, int number, uint64_t count);

/* Zeroed is empty. */
struct totals {
    struct map calls;
    uint64_t count, errors, time; /* of all calls */
};

/* Whether an item counts: ITEM_TOTALS, or a call that was seen from entry to return. */
static inline bool totals_take(const struct item *item)
{
    return item->kind == ITEM_TOTALS ||
           (item->kind == ITEM_FINISHED && operation_is_timed(item->operation));
}

/* The calls of one syscall and outcome that an item stands for. `durations` has no buckets. */
struct call_batch {
    enum abi abi;
    int32_t number;
    int error;
    struct durations durations;
};

/* Returns false if there are none. */
bool call_batch_of(const struct item *item, struct call_batch *batch);

/* Ignores an item that does not count. */
void totals_add(struct totals *totals, const struct item *item);

void totals_add_batch(struct totals *totals, const struct stream *stream,
                      const struct call_batch *batch);

/* All `calls.count` rows, most time first. The caller frees the array. */
struct call_totals **totals_sorted(const struct totals *totals);

void totals_free(struct totals *totals);

/* A task's latest name. Zeroed is unknown. */
struct task_name {
    char comm[COMM_SIZE];
    uint64_t settled_at; /* by an exec or an exit */
};

/* Whether an item is such a change, which task_name_follow() should see too. */
bool item_settles_name(const struct item *item);
void task_name_follow(struct task_name *name, const struct item *item);
