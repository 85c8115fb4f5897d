/* Finds the names nearest to one that was mistyped. */
#pragma once

#include "base/error.h"

enum {
    SUGGESTION_COUNT = 3,
    SUGGESTION_LENGTH = 128,
};

/* Set `wanted` and zero the rest. */
struct suggestions {
    const char *wanted;
    size_t count;
    size_t distance;
    char names[SUGGESTION_COUNT][SUGGESTION_LENGTH];
};

/* Keeps a copy of the candidate if it is close, and as close as any so far. */
void suggestions_offer(struct suggestions *suggestions, const char *candidate);

/* Appends "; did you mean 'a' or 'b'?" if anything was close. Returns error_result(). */
int suggestions_append(const struct suggestions *suggestions, struct error *error);
