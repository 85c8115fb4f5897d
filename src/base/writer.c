#include "base/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/thread.h"

enum {
    BATCH_SIZE = 256 * 1024,
    MAX_SPARES = 4,
};

struct batch {
    struct batch *next;
    struct text text;
};

struct writer {
    struct text text;
    int fd;
    char *name;
    size_t queue_limit;
    size_t peak;
    bool threaded;
    pthread_t thread;

    pthread_mutex_t lock; /* guards everything below */
    pthread_cond_t changed;
    struct batch *first, *last, *spares;
    size_t spare_count;
    size_t queued;
    bool closing;
    int failure;
};

static void free_batch(struct batch *batch)
{
    text_free(&batch->text);
    free(batch);
}

/* Called with the lock, which it gives up while writing. */
static void write_first(struct writer *writer)
{
    struct batch *batch = writer->first;
    int failure = writer->failure;

    writer->first = batch->next;
    pthread_mutex_unlock(&writer->lock);
    if (!failure)
        failure = -file_write_all(writer->fd, batch->text.data, batch->text.length);
    pthread_mutex_lock(&writer->lock);

    writer->failure = failure;
    writer->queued -= batch->text.length;
    if (writer->spare_count < MAX_SPARES) {
        batch->text.length = 0;
        batch->next = writer->spares;
        writer->spares = batch;
        writer->spare_count++;
    } else {
        free_batch(batch);
    }
    pthread_cond_broadcast(&writer->changed);
}

static void *write_queue(void *argument)
{
    struct writer *writer = argument;

    pthread_mutex_lock(&writer->lock);
    while (writer->first || !writer->closing) {
        if (writer->first)
            write_first(writer);
        else
            pthread_cond_wait(&writer->changed, &writer->lock);
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

struct writer *writer_new(int fd, const char *name, size_t queue_limit)
{
    struct writer *writer = xcalloc(1, sizeof(*writer));

    writer->fd = fd;
    writer->name = xstrdup(name);
    writer->queue_limit = queue_limit;
    pthread_mutex_init(&writer->lock, NULL);
    pthread_cond_init(&writer->changed, NULL);
    return writer;
}

struct text *writer_text(struct writer *writer)
{
    return &writer->text;
}

static void enqueue(struct writer *writer)
{
    size_t length = writer->text.length;

    while (writer->queued && writer->queued + length > writer->queue_limit)
        pthread_cond_wait(&writer->changed, &writer->lock);
    writer->queued += length;
    writer->peak = MAX(writer->peak, writer->queued);

    /* Joining small pieces keeps the queue's memory close to its contents. */
    if (writer->first && writer->last->text.length + length <= BATCH_SIZE) {
        text_add_bytes(&writer->last->text, writer->text.data, length);
        writer->text.length = 0;
        return;
    }

    struct batch *batch = writer->spares ? writer->spares : xcalloc(1, sizeof(*batch));
    struct text empty = batch->text;

    writer->spare_count -= batch == writer->spares;
    writer->spares = batch->next;
    *batch = (struct batch){.text = writer->text};
    writer->text = empty;
    *(writer->first ? &writer->last->next : &writer->first) = batch;
    writer->last = batch;
}

bool writer_flush(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    if (writer->text.length) {
        enqueue(writer);
        /* The thread starts late, so that a command is forked from a single thread. */
        if (!writer->threaded && !writer->closing)
            writer->threaded = thread_start(&writer->thread, write_queue, writer) == 0;
        if (!writer->threaded)
            write_first(writer);
    }
    bool healthy = !writer->failure;
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_broadcast(&writer->changed);
    return healthy;
}

void writer_commit(struct writer *writer)
{
    if (writer->text.length >= BATCH_SIZE)
        writer_flush(writer);
}

int writer_fd(const struct writer *writer)
{
    return writer->fd;
}

size_t writer_peak(const struct writer *writer)
{
    return writer->peak;
}

int writer_close(struct writer *writer, struct error *error)
{
    writer_flush(writer);
    pthread_mutex_lock(&writer->lock);
    writer->closing = true;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
    if (writer->threaded)
        pthread_join(writer->thread, NULL);

    int failure = writer->failure;

    if (writer->fd > STDERR_FILENO && close(writer->fd) != 0 && !failure)
        failure = errno;
    if (failure)
        error_format(error, failure, "cannot write to %s: %s", writer->name, strerror(failure));
    for (struct batch *batch = writer->spares, *next; batch; batch = next) {
        next = batch->next;
        free_batch(batch);
    }
    pthread_cond_destroy(&writer->changed);
    pthread_mutex_destroy(&writer->lock);
    text_free(&writer->text);
    free(writer->name);
    free(writer);
    return -failure;
}
