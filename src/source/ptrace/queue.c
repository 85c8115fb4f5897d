#include "source/ptrace/queue.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

#define LOCK_PATIENCE (20 * NS_PER_MS)

void queue_init(struct record_queue *queue)
{
    *queue = (struct record_queue){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_room = PTHREAD_COND_INITIALIZER,
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
}

void queue_destroy(struct record_queue *queue)
{
    text_free(&queue->filling);
    text_free(&queue->draining);
    if (queue->wake_fd >= 0)
        close(queue->wake_fd);
}

void queue_enter(struct record_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->filling.length >= QUEUE_LIMIT && !queue->unbounded)
        pthread_cond_wait(&queue->has_room, &queue->lock);
}

void queue_leave(struct record_queue *queue)
{
    bool is_urgent = !queue->woken && queue->filling.length >= QUEUE_LIMIT / 4;

    queue->woken |= is_urgent;
    pthread_mutex_unlock(&queue->lock);
    if (is_urgent)
        eventfd_write(queue->wake_fd, 1);
}

void queue_add(struct record_queue *queue, const struct record *record)
{
    text_add_bytes(&queue->filling, record, record->size);
}

bool queue_try_lock(struct record_queue *queue)
{
    uint64_t end = clock_now() + LOCK_PATIENCE;
    struct timespec deadline = {(time_t)(end / NS_PER_SECOND), (long)(end % NS_PER_SECOND)};

    return pthread_mutex_clocklock(&queue->lock, CLOCK_MONOTONIC, &deadline) == 0;
}

void queue_unlock(struct record_queue *queue)
{
    pthread_mutex_unlock(&queue->lock);
}

void queue_drain(struct record_queue *queue, struct record_sink *out, uint64_t *complete)
{
    if (!queue_try_lock(queue)) {
        *complete = MIN(*complete, queue->drained_at);
        return;
    }

    struct text ready = queue->filling;

    queue->filling = queue->draining;
    queue->woken = false;
    queue->drained_at = clock_now();
    queue_unlock(queue);
    pthread_cond_signal(&queue->has_room);
    for (size_t offset = 0; offset < ready.length; queue->records++) {
        const struct record *record = (const void *)(ready.data + offset);

        offset += record->size;
        out->accept(out, record);
    }
    queue->peak = MAX(queue->peak, ready.length);
    ready.length = 0;
    queue->draining = ready;
}

void queue_lift_limit(struct record_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->unbounded = true;
    queue_unlock(queue);
    pthread_cond_signal(&queue->has_room);
}
