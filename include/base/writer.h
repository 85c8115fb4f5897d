/*
 * Buffered output behind a bounded queue. A thread does the writing, so that a slow terminal,
 * pipe or disk holds up the caller only once the queue is full.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/text.h"

#define WRITER_DEFAULT_QUEUE ((size_t)64 << 20)

struct writer;

/* Takes over `fd`, unless it is a standard stream. `name` is for messages, and is copied. */
struct writer *writer_new(int fd, const char *name, size_t queue_limit);

/* Append here. The address is the same for the writer's whole life. */
struct text *writer_text(struct writer *writer);

/* Call after each whole line or record: queues the text once there is enough of it. */
void writer_commit(struct writer *writer);

/* Queues the text now. Returns false once a write has failed; later text is dropped. */
bool writer_flush(struct writer *writer);

/*
 * Keeps a place in the queue, before the text that is not queued yet. Nothing after it is written
 * until it is filled, which must not wait for another call to this writer.
 */
struct writer_piece *writer_reserve(struct writer *writer);
/* From any thread, and without waiting for room. Leaves `text` empty. */
void writer_fill(struct writer *writer, struct writer_piece *piece, struct text *text);

int writer_fd(const struct writer *writer);
/* The most bytes that were queued at once. */
size_t writer_peak(const struct writer *writer);

/* Waits until everything is written, and frees the writer. Reports the first failure. */
int writer_close(struct writer *writer, struct error *error);
