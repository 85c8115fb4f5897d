/* One look at running processes: what each thread does, and what or whom it waits for. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/parse.h"
#include "base/text.h"

struct stuck_options {
    uint64_t max_stack; /* frames of each stack */
    bool source_lines;
    bool is_json;
};

/*
 * Watches the processes, and those that they wait for, for half a second, and appends the report.
 * Returns the number of deadlocks, or a negative errno.
 */
int stuck_report(const struct id_list *pids, const struct stuck_options *options,
                 struct text *report, struct error *error);
