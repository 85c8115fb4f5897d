/*
 * Something that takes records. A stage embeds this struct first, and owns the stage after it:
 * it passes on tick, finish and free.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "record/record.h"

struct stage {
    /* The record is valid only during the call. */
    void (*accept)(struct stage *stage, const struct record *record);
    /*
     * Every record before `now` has been passed in. Comes at least every 50 ms of a live trace,
     * and now and then in a replay. Returns false once no more records are wanted.
     */
    bool (*tick)(struct stage *stage, uint64_t now);
    /* The stream has ended. */
    int (*finish)(struct stage *stage, struct error *error);
    void (*free)(struct stage *stage);
};

/* The start of a stage that hands everything but its own business to `next`. */
struct relay {
    struct stage stage;
    struct stage *next;
};

bool relay_tick(struct stage *stage, uint64_t now);
int relay_finish(struct stage *stage, struct error *error);
/* Frees `next`, and then the stage's own allocation. */
void relay_free(struct stage *stage);
