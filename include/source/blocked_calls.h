/* Finds the calls that the targets of -p and -t are already blocked in, without stopping them. */
#pragma once

#include "base/map.h"
#include "source/source.h"

/* Sends an enter with ENTER_FOUND for each. Call it once the source sees new calls. */
void find_blocked_calls(const struct source_config *config, const struct map *stamps,
                        struct record_sink *out);

/* The same where nothing is traced: it also takes a call that a thread makes again and again. */
void sample_blocked_calls(const struct source_config *config, struct record_sink *out);

/*
 * For a source that does not report every call, and so could leave a found one open for good. Call
 * it before tracing starts: with these `stamps`, only threads that have not run since are found.
 */
void stamp_threads(const struct source_config *config, struct map *stamps);
