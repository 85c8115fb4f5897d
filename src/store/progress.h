/* A line on the terminal that says how far a long read has come. */
#pragma once

#include "base/writer.h"

struct progress {
    bool is_wanted, is_shown;
    uint64_t next_time;
    struct writer *output; /* that may reach the same terminal; or NULL */
};

void progress_start(struct progress *progress);
void progress_watch_output(struct progress *progress, struct writer *output);

/* `total` is 0 if it is unknown. */
void progress_update(struct progress *progress, uint64_t done, uint64_t total);
void progress_end(struct progress *progress);
