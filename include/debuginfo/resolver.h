/* Names addresses, against what was mapped when each record was made. */
#pragma once

#include "record/stage.h"

struct resolver_options {
    bool source_lines;
    bool keep_callchains; /* for a recording: also pass on CHUNK_*_CALLCHAIN, unwound */
    bool live;            /* the tasks and the kernel are this machine's, so /proc may be read */
    const char *symfs;    /* a root to look for files under; or NULL */
};

/*
 * Takes records in time order, and follows RECORD_MAPPING and RECORD_TASK. Replaces a record's
 * callchains, registers and stack with CHUNK_FRAMES, unless it has those already, and fills in each
 * empty CHUNK_SYMBOL. Everything else passes unchanged. Owns `next`.
 */
struct stage *resolver_new(const struct resolver_options *options, struct stage *next);
