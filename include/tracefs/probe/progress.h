/* Tells of probes that are made one at a time, and of those that are left out. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Set the first two, and zero the rest. */
struct probe_progress {
    bool (*is_interrupted)(const void *context);
    const void *context;
    uint64_t next_time;
    bool is_shown, was_mentioned;
};

/* Call it before each probe. Fails with EINTR once weft is to end. `progress` may be NULL. */
int probe_progress_step(struct probe_progress *progress, const char *verb, size_t done,
                        size_t total, struct error *error);
/* Clears the terminal's line. */
void probe_progress_end(struct probe_progress *progress);

enum refusal_reason {
    REFUSED_BLACKLISTED,
    REFUSED_UNTRACEABLE,
    REFUSED_INSTRUCTION,
    REFUSED_NOT_CALLED,
    REFUSED_NO_OBJECT,
    REFUSAL_REASONS,
};

/* Zeroed is empty. */
struct probe_refusals {
    size_t counts[REFUSAL_REASONS];
    char first_names[REFUSAL_REASONS][200];
};

void probe_refusals_add(struct probe_refusals *refusals, enum refusal_reason reason,
                        const char *name);
/* One notice for them all, if there are any. */
void probe_refusals_report(const struct probe_refusals *refusals, size_t total);
