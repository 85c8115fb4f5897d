/* Records for what was there before tracing began, made from /proc. Their time is 0. */
#pragma once

#include "base/text.h"
#include "record/sink.h"
#include "record/wants.h"
#include "selection/scope.h"

enum seed_parts {
    SEED_TASKS = 1,        /* TASK_RENAMED for each thread */
    SEED_CODE = 2,         /* RECORD_MAPPING for each executable mapping */
    SEED_DATA = 4,         /* and for the others */
    SEED_IDS = 8,          /* a task's CHUNK_NESTED_IDS */
    SEED_PROCESSES = 16,   /* its CHUNK_NAMESPACES and CHUNK_COMMAND_LINE */
    SEED_ONLY_NESTED = 32, /* leave out the processes of the tracer's own PID namespace */
};

static inline enum seed_parts seed_identity_parts(const struct capture_wants *wants)
{
    return wants->processes ? SEED_IDS | SEED_PROCESSES : wants->nested_ids ? SEED_IDS : 0;
}

/* Adds to the RECORD_TASK in `buffer` what /proc says of its task now. */
void proc_add_identity(struct text *buffer, enum seed_parts parts);

/* Adds only the ids, and only if the task that has its id now was there at `time`. */
void proc_add_ids_since(struct text *buffer, uint64_t time);

/* For the process that `tid` belongs to. One that is gone or out of reach gives nothing. */
void proc_seed_process(uint32_t tid, enum seed_parts parts, struct record_sink *out);
/* The same, but its mappings have `time`. */
void proc_seed_process_at(uint64_t time, uint32_t tid, enum seed_parts parts,
                          struct record_sink *out);

/* For `pids` and `tids`, or for every process if the scope is system-wide. Not for the command. */
void proc_seed_scope(const struct scope *scope, enum seed_parts parts, struct record_sink *out);

/* Only the mappings, with the time, ids and name of `task`. */
void proc_seed_mappings(const struct record *task, enum seed_parts parts, struct record_sink *out);
