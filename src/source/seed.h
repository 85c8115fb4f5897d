/* Records for what was there before tracing began, made from /proc. Their time is 0. */
#pragma once

#include "record/sink.h"
#include "selection/scope.h"

enum seed_parts {
    SEED_TASKS = 1, /* TASK_RENAMED for each thread */
    SEED_CODE = 2,  /* RECORD_MAPPING for each executable mapping */
    SEED_DATA = 4,  /* and for the others */
};

/* For the process that `tid` belongs to. One that is gone or out of reach gives nothing. */
void proc_seed_process(uint32_t tid, enum seed_parts parts, struct record_sink *out);
/* The same, but its mappings have `time`. */
void proc_seed_process_at(uint64_t time, uint32_t tid, enum seed_parts parts,
                          struct record_sink *out);

/* For `pids` and `tids`, or for every process if the scope is system-wide. Not for the command. */
void proc_seed_scope(const struct scope *scope, enum seed_parts parts, struct record_sink *out);

/* Only the mappings, with the time, ids and name of `task`. */
void proc_seed_mappings(const struct record *task, enum seed_parts parts, struct record_sink *out);
