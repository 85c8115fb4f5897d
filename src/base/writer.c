#include "base/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/thread.h"

enum {
    PIECE_SIZE = 256 * 1024,
    MAX_SPARES = 8,
};

struct writer_piece {
    struct writer_piece *next;
    struct text text;
    bool is_filled;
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
    struct writer_piece *first, *last, *spares;
    size_t spare_count;
    size_t queued;
    bool closing;
    int failure;
};

static void free_piece(struct writer_piece *piece)
{
    text_free(&piece->text);
    free(piece);
}

/* Called with the lock, which it gives up while writing. */
static void write_first(struct writer *writer)
{
    while (!writer->first->is_filled)
        pthread_cond_wait(&writer->changed, &writer->lock);

    struct writer_piece *piece = writer->first;
    int failure = writer->failure;

    writer->first = piece->next;
    pthread_mutex_unlock(&writer->lock);
    if (!failure)
        failure = -file_write_all(writer->fd, piece->text.data, piece->text.length);
    pthread_mutex_lock(&writer->lock);

    writer->failure = failure;
    writer->queued -= piece->text.length;
    if (writer->spare_count < MAX_SPARES) {
        piece->text.length = 0;
        piece->next = writer->spares;
        writer->spares = piece;
        writer->spare_count++;
    } else {
        free_piece(piece);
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

static void wait_for_room(struct writer *writer, size_t length)
{
    while (writer->threaded && writer->queued && writer->queued + length > writer->queue_limit)
        pthread_cond_wait(&writer->changed, &writer->lock);
    writer->peak = MAX(writer->peak, writer->queued + length);
}

static struct writer_piece *add_piece(struct writer *writer)
{
    struct writer_piece *piece = writer->spares;

    if (piece) {
        writer->spares = piece->next;
        writer->spare_count--;
    } else {
        piece = xcalloc(1, sizeof(*piece));
    }
    piece->next = NULL;
    piece->is_filled = false;
    *(writer->first ? &writer->last->next : &writer->first) = piece;
    return writer->last = piece;
}

static void fill(struct writer *writer, struct writer_piece *piece, struct text *text)
{
    struct text empty = piece->text;

    writer->queued += text->length;
    piece->text = *text;
    piece->is_filled = true;
    *text = empty;
}

static void enqueue(struct writer *writer)
{
    size_t length = writer->text.length;

    wait_for_room(writer, length);
    /* Joining small pieces keeps the queue's memory close to its contents. */
    if (writer->first && writer->last->is_filled && length <= PIECE_SIZE / 8 &&
        writer->last->text.length + length <= PIECE_SIZE) {
        text_add_bytes(&writer->last->text, writer->text.data, length);
        writer->queued += length;
        writer->text.length = 0;
    } else {
        fill(writer, add_piece(writer), &writer->text);
    }
}

/* The thread starts late, so that a command is forked from a single thread. */
static bool has_thread(struct writer *writer)
{
    if (!writer->threaded)
        writer->threaded = thread_start(&writer->thread, write_queue, writer) == 0;
    return writer->threaded;
}

static void start_writing(struct writer *writer)
{
    while (writer->first && !has_thread(writer))
        write_first(writer);
}

struct writer_piece *writer_reserve(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    start_writing(writer);
    wait_for_room(writer, 0);

    struct writer_piece *piece = add_piece(writer);

    pthread_mutex_unlock(&writer->lock);
    return piece;
}

void writer_fill(struct writer *writer, struct writer_piece *piece, struct text *text)
{
    pthread_mutex_lock(&writer->lock);
    fill(writer, piece, text);
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_broadcast(&writer->changed);
}

bool writer_flush(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    if (writer->text.length)
        enqueue(writer);
    start_writing(writer);

    bool healthy = !writer->failure, can_write = writer->first && writer->first->is_filled;

    pthread_mutex_unlock(&writer->lock);
    if (can_write)
        pthread_cond_broadcast(&writer->changed);
    return healthy;
}

void writer_commit(struct writer *writer)
{
    if (writer->text.length >= PIECE_SIZE)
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
    for (struct writer_piece *piece = writer->spares, *next; piece; piece = next) {
        next = piece->next;
        free_piece(piece);
    }
    pthread_cond_destroy(&writer->changed);
    pthread_mutex_destroy(&writer->lock);
    text_free(&writer->text);
    free(writer->name);
    free(writer);
    return -failure;
}
