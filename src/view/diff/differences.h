/* Where the facts of two runs disagree. */
#pragma once

#include "view/diff/facts.h"

/* The first three are as in enum subject_kind, and are about a subject. The others are of a call.
 */
enum difference_kind {
    DIFFERS_IN_PROGRAM,
    DIFFERS_IN_FILE,
    DIFFERS_IN_PEER,
    DIFFERS_IN_RESULT,
    DIFFERS_IN_COUNT,
    DIFFERS_IN_TIME,
};

struct paired_fact {
    struct run_fact *fact;
    const char *subject; /* as both runs would have it; equal ones have one address */
    unsigned side;
};

/* What one run has of some facts. */
struct run_side {
    uint64_t calls, time, read, written;
    uint64_t settled_calls;       /* those without OUTCOME_PASSING */
    const struct run_fact *first; /* at best, of those that the other run lacks; or NULL */
};

struct run_difference {
    enum difference_kind kind;
    const struct paired_fact *begin, *end;
    struct run_side sides[2];
    bool is_minor; /* two runs of one program can differ so */
};

struct run_differences {
    struct run_facts *runs[2];
    struct paired_fact *facts;
    struct interner subjects;
    struct run_difference *list; /* by kind, and then with what came first or is largest first */
    size_t count;
    const struct run_difference *first; /* that matters; NULL if all are minor */
};

/* Fills in all but `runs`. */
void differences_find(struct run_differences *all);
void differences_free(struct run_differences *all);

/* The like of `fact` that a run did at the same point instead; or NULL. */
const struct run_fact *differences_find_instead(const struct run_differences *all, unsigned side,
                                                const struct run_fact *fact);
