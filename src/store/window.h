/* The latest blocks of a trace, in segments that each start with a checkpoint. */
#pragma once

#include <sys/queue.h>

#include "store/snapshot.h"

/* How many records one process made. */
struct process_share {
    uint32_t pid;
    char comm[COMM_SIZE];
    uint64_t records;
};

struct window_segment {
    STAILQ_ENTRY(window_segment) link;
    uint64_t start;
    struct coded_block **blocks;
    size_t block_count;
    size_t bytes, record_bytes; /* of all its blocks, and of those that are no checkpoint */
    uint64_t matches;           /* that are in no file yet */
    uint64_t records;
    struct process_share busiest; /* once it has ended */
};

struct window {
    STAILQ_HEAD(, window_segment) segments;
    struct window_segment *latest;
    size_t count, bytes;
    struct map shares;           /* in the latest segment, by pid */
    struct process_share *share; /* of the latest record; or NULL */
    bool has_several_processes;  /* since the start */
};

void window_init(struct window *window);
void window_free(struct window *window);

void window_begin_segment(struct window *window, uint64_t now);
/* Takes over the block. */
void window_add(struct window *window, struct coded_block *block);
void window_drop_oldest(struct window *window);

void window_turn_to(struct window *window, const struct task *task);

static inline void window_count(struct window *window, const struct task *task)
{
    if (UNLIKELY(!window->share || window->share->pid != task->process->pid))
        window_turn_to(window, task);
    if (UNLIKELY(++window->share->records % 256 == 1)) /* An exec changes the name. */
        memcpy(window->share->comm, task->comm, COMM_SIZE);
}

/* The process that made the most records, and at least what `*percent` of them. */
struct process_share window_busiest(const struct window *window, unsigned *percent);

/* Shares every block with the snapshot. */
void window_fill(const struct window *window, struct snapshot *snapshot);
