#include "store/deferred_callchains.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "record/chunks.h"

#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

enum {
    MAX_HELD_BYTES = 128 << 20,
};

struct held_record {
    struct held_record *next, *next_waiting;
    uint64_t cookie; /* 0 once it waits no longer */
    struct record *record;
};

struct deferred_body {
    struct perf_event_header header;
    uint64_t cookie, count, addresses[];
};

struct deferring_task {
    struct held_record *waiting;
    /* The latest callchain. A sample on the way out of the kernel can come after it. */
    uint64_t cookie;
    struct text addresses;
};

uint64_t sample_take_cookie(struct perf_sample *sample)
{
    uint32_t length = sample->callchain_length;

    if (length < 2 || sample->callchain[length - 2] != CONTEXT_USER_DEFERRED)
        return 0;
    sample->callchain_length -= 2;
    return sample->callchain[length - 1];
}

/* The mark is a last chunk that is an empty user callchain, which no other record has. */
void record_add_cookie(struct text *record, uint64_t cookie)
{
    record_add_chunk(record, (struct chunk){.kind = CHUNK_USER_CALLCHAIN, .address = cookie}, NULL);
}

static uint64_t cookie_of(const struct record *record)
{
    FOR_EACH_CHUNK(chunk, record)
        if (chunk->kind == CHUNK_USER_CALLCHAIN && !chunk->length)
            return chunk->address;
    return 0;
}

/* Ends the wait of all of a task's samples. Those of another cookie have lost their callchain. */
static void settle(struct deferred_callchains *queue, struct deferring_task *task)
{
    for (struct held_record *held; (held = task->waiting); task->waiting = held->next_waiting) {
        bool joins =
            held->cookie == task->cookie && queue->held_bytes <= 2 * (size_t)MAX_HELD_BYTES;
        size_t length = joins ? task->addresses.length : 0;
        size_t mark = held->record->size - sizeof(struct chunk);
        struct text record = {(char *)held->record, mark, mark};

        queue->missing += !joins;
        queue->held_bytes -= held->record->size;
        held->record->size = (uint32_t)mark;
        if (length)
            record_add_chunk(
                &record, (struct chunk){.kind = CHUNK_USER_CALLCHAIN, .length = (uint32_t)length},
                task->addresses.data);
        held->record = record_in(&record);
        held->cookie = 0;
        queue->held_bytes += held->record->size;
    }
}

static struct deferring_task *task_of(struct deferred_callchains *queue, uint32_t tid)
{
    struct deferring_task *task = map_get(&queue->tasks, tid);

    if (!task)
        map_put(&queue->tasks, tid, task = xcalloc(1, sizeof(*task)));
    return task;
}

static void free_task(void *task)
{
    text_free(&((struct deferring_task *)task)->addresses);
    free(task);
}

static void take_callchain(struct deferred_callchains *queue, const struct record *record)
{
    const struct chunk *raw = record_find_chunk(record, CHUNK_RAW);
    const struct deferred_body *body = chunk_data(raw);

    if (raw->length < sizeof(*body) || body->count > (raw->length - sizeof(*body)) / 8)
        return;

    struct deferring_task *task = task_of(queue, record->tid);

    task->cookie = body->cookie;
    task->addresses.length = 0;
    for (size_t i = 0; i < body->count; i++)
        if (body->addresses[i] < PERF_CONTEXT_MAX)
            put_u64(&task->addresses, body->addresses[i]);
    settle(queue, task);
}

void deferred_callchains_add(struct deferred_callchains *queue, const struct record *record)
{
    if (record->type == RECORD_PASSTHROUGH)
        return take_callchain(queue, record);

    struct held_record *held = xcalloc(1, sizeof(*held));
    struct deferring_task *task;

    held->record = xmemdup(record, record->size);
    held->cookie = cookie_of(record);
    *(queue->first ? &queue->last->next : &queue->first) = held;
    queue->last = held;
    queue->held_bytes += record->size;
    if (held->cookie) {
        task = task_of(queue, record->tid);
        held->next_waiting = task->waiting;
        task->waiting = held;
        if (held->cookie == task->cookie)
            settle(queue, task);
    } else if (record->type == RECORD_TASK && RECORD_AS(task, record)->change == TASK_GONE &&
               (task = map_remove(&queue->tasks, record->tid))) {
        settle(queue, task);
        free_task(task);
    }
}

const struct record *deferred_callchains_next(struct deferred_callchains *queue, bool has_ended)
{
    struct held_record *held = queue->first;

    if (queue->given)
        free(queue->given->record);
    free(queue->given);
    queue->given = NULL;
    if (held && held->cookie && (has_ended || queue->held_bytes > MAX_HELD_BYTES))
        settle(queue, task_of(queue, held->record->tid));
    if (!held || held->cookie)
        return NULL;
    queue->first = held->next;
    queue->given = held;
    queue->held_bytes -= held->record->size;
    return held->record;
}

uint64_t deferred_callchains_done_until(const struct deferred_callchains *queue, uint64_t now)
{
    return queue->first ? MIN(now, queue->first->record->time) : now;
}

void deferred_callchains_free(struct deferred_callchains *queue)
{
    map_free(&queue->tasks, free_task);
}
