/* Writes a compact recording as the trace goes on. A thread compresses and writes the blocks. */
#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/thread.h"
#include "store/compact_file.h"
#include "store/writers.h"

/* What a kill can lose, beside the blocks that wait for the disk. */
#define LONGEST_BLOCK (500 * NS_PER_MS)

enum {
    BLOCK_SIZE = 1 << 20,
    QUEUE_SLOTS = 256,
    /* A seek decodes up to this much before it gets to its time, */
    LEAST_CHECKPOINT_DISTANCE = 512 << 10,
    /* or more where checkpoints would otherwise take more than this part of the file. */
    CHECKPOINT_SHARE = 32,
};

struct compact_writer {
    struct recording_writer public;
    const struct recording_options *options;
    struct recording_totals *totals;
    struct block_maker maker;
    size_t since_checkpoint;
    bool has_started, threaded;
    struct error failure; /* of opening the file */
    pthread_t thread;
    struct compact_file file; /* the thread's, while that runs */

    pthread_mutex_t lock; /* guards everything below */
    pthread_cond_t changed;
    struct coded_block *queue[QUEUE_SLOTS];
    size_t first, end, queued_bytes;
    bool is_closing, has_failed;
};

static struct compact_writer *writer_of(struct recording_writer *writer)
{
    return CONTAINER_OF(writer, struct compact_writer, public);
}

static void *write_queue(void *argument)
{
    struct compact_writer *self = argument;

    pthread_setname_np(pthread_self(), "weft-compress");
    pthread_mutex_lock(&self->lock);
    while (self->first != self->end || !self->is_closing) {
        if (self->first == self->end) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }

        struct coded_block *block = self->queue[self->first++ % QUEUE_SLOTS];
        size_t size = block->size;

        pthread_mutex_unlock(&self->lock);
        compact_file_add(&self->file, block);
        block_release(block);
        pthread_mutex_lock(&self->lock);
        self->queued_bytes -= size;
        self->has_failed = self->file.failure;
        pthread_cond_signal(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static int open_file(struct compact_writer *self, struct error *error)
{
    return self->file.fd = recording_file_open(self->options->path, &(bool){0}, error);
}

/* Returns whether there is a file to write to. */
static bool start(struct compact_writer *self)
{
    if (!self->has_started && (self->file.fd >= 0 || open_file(self, &self->failure) >= 0)) {
        compact_file_start(&self->file);
        self->has_failed = self->file.failure;
        self->threaded = thread_start(&self->thread, write_queue, self) == 0;
    }
    self->has_started = true;
    return self->file.fd >= 0;
}

static void enqueue(struct compact_writer *self, struct coded_block *block)
{
    pthread_mutex_lock(&self->lock);
    while (self->end - self->first == QUEUE_SLOTS ||
           (self->queued_bytes && self->queued_bytes + block->size > self->options->queue_bytes))
        pthread_cond_wait(&self->changed, &self->lock);
    self->queue[self->end++ % QUEUE_SLOTS] = block;
    self->queued_bytes += block->size;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->changed);
}

static void take_block(struct block_maker *maker, struct coded_block *block)
{
    struct compact_writer *self = CONTAINER_OF(maker, struct compact_writer, maker);

    /* No event can be read without its type, so a second copy of that follows soon. */
    if (block->header.kind == BLOCK_RECORDS) {
        self->since_checkpoint += block->size;
        self->public.wants_checkpoint =
            maker->has_new_types ||
            self->since_checkpoint >=
                MAX(LEAST_CHECKPOINT_DISTANCE, CHECKPOINT_SHARE * maker->checkpoint_size);
    }
    if (start(self) && self->threaded)
        return enqueue(self, block);
    if (self->file.fd >= 0)
        compact_file_add(&self->file, block);
    self->has_failed = self->file.failure;
    block_release(block);
}

static void write_record(struct recording_writer *writer, const struct record *record,
                         UNUSED struct task *task)
{
    block_maker_add(&writer_of(writer)->maker, record);
}

static void checkpoint(struct recording_writer *writer, const struct stream *stream,
                       const struct operation_marks *open)
{
    block_maker_checkpoint(&writer_of(writer)->maker, stream, open);
    writer_of(writer)->since_checkpoint = 0;
    writer->wants_checkpoint = false;
}

static bool end_round(struct recording_writer *writer, uint64_t now)
{
    struct compact_writer *self = writer_of(writer);

    if (!start(self))
        return false;
    self->maker.now = MAX(self->maker.now, now);
    if (self->options->is_live && now >= self->maker.header.time + LONGEST_BLOCK)
        block_maker_flush(&self->maker);
    pthread_mutex_lock(&self->lock);

    bool has_failed = self->has_failed;

    pthread_mutex_unlock(&self->lock);
    return !has_failed;
}

static void end_thread(struct compact_writer *self)
{
    if (!self->threaded)
        return;
    pthread_mutex_lock(&self->lock);
    self->is_closing = true;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->changed);
    pthread_join(self->thread, NULL);
    self->threaded = false;
}

static int finish(struct recording_writer *writer, struct error *error)
{
    struct compact_writer *self = writer_of(writer);
    struct compact_file *file = &self->file;

    if (!start(self)) {
        *error = self->failure;
        return error_result(error);
    }
    block_maker_flush(&self->maker);
    end_thread(self);
    compact_file_end(file, self->maker.now);
    *self->totals = file->totals;
    if (close(file->fd) != 0 && !file->failure)
        file->failure = errno;
    file->fd = -1;
    if (!file->failure)
        return 0;
    return error_set(error, file->failure,
                     "cannot write to %s: %s; weft can still read what was written before",
                     recording_name(self->options->path), strerror(file->failure));
}

static void free_writer(struct recording_writer *writer)
{
    AUTO_FREE struct compact_writer *self = writer_of(writer);

    end_thread(self);
    close_pointee(&self->file.fd);
    compact_file_free(&self->file);
    block_maker_free(&self->maker);
}

struct recording_writer *compact_writer_new(const struct recording_options *options,
                                            struct recording_totals *totals, int *fd,
                                            struct error *error)
{
    struct compact_writer *self = xmalloc(sizeof(*self));

    *self = (struct compact_writer){
        .public = {write_record, end_round, finish, free_writer, .checkpoint = checkpoint},
        .options = options,
        .totals = totals,
        .maker = {take_block, .block_size = BLOCK_SIZE},
        .file.fd = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    if (!file_output_can_wait(options->path) && (*fd = open_file(self, error)) < 0) {
        free_writer(&self->public);
        return NULL;
    }
    return &self->public;
}
