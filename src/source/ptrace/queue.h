/* Carries records from the tracer's thread to the one that drains. A full queue blocks. */
#pragma once

#include <pthread.h>

#include "base/text.h"
#include "record/sink.h"

struct record_queue {
    pthread_mutex_t lock;
    pthread_cond_t has_room;
    struct text filling, draining;
    int wake_fd;
    bool woken, unbounded;
    uint64_t drained_at;
    uint64_t records, peak;
};

enum {
    QUEUE_LIMIT = 1 << 20,
};

void queue_init(struct record_queue *queue);
void queue_destroy(struct record_queue *queue);

/*
 * The producer reads the clock and adds records only between these two. A drain therefore never
 * passes a record that has its time but is still being made.
 */
void queue_enter(struct record_queue *queue);
void queue_leave(struct record_queue *queue);
void queue_add(struct record_queue *queue, const struct record *record);

/* Locks out the producer. Fails after 20 ms, as when the producer waits for a tracee's page. */
bool queue_try_lock(struct record_queue *queue);
void queue_unlock(struct record_queue *queue);

/* As drain() of struct source. */
void queue_drain(struct record_queue *queue, struct record_sink *out, uint64_t *complete);

/* For the end of tracing, when nobody drains for a while. */
void queue_lift_limit(struct record_queue *queue);
