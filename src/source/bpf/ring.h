/*
 * Reads a BPF ring. libbpf's reader cannot stop after a given amount, and writes the shared
 * position after every record, which slows the traced CPUs.
 */
#pragma once

#include "base/text.h"
#include "record/sink.h"

struct ring_reader {
    uint64_t *consumed;
    const uint64_t *produced;
    const char *data;
    uint64_t size;
    uint64_t peak, records;
    struct text joined; /* a record that runs past the end, in one piece */
};

/* Returns 0 or a negative errno. A zeroed reader may be closed too. */
int ring_reader_open(struct ring_reader *reader, int fd, uint64_t size);
void ring_reader_close(struct ring_reader *reader);

static inline uint64_t ring_reader_unread(const struct ring_reader *reader)
{
    return __atomic_load_n(reader->produced, __ATOMIC_RELAXED) - *reader->consumed;
}

/* As drain() of struct source. */
void ring_reader_drain(struct ring_reader *reader, struct record_sink *out, uint64_t *complete);
