/* One perf_event ring, and the AUX area behind it. Zeroed is unmapped. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "base/text.h"

struct perf_ring {
    int fd; /* not owned */
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    uint64_t size;
    uint64_t head, tail; /* as far as they are known here */
    struct text joined;  /* a record that wraps around the end */
    const uint8_t *aux;
    uint64_t aux_size;
};

/* Sizes are powers of two, of at least a page. Each returns 0 or a negative errno. */
int perf_ring_map(struct perf_ring *ring, int fd, uint64_t size);
/* With `overwrite`, the hardware writes on over old data rather than wait for a reader. */
int perf_ring_map_aux(struct perf_ring *ring, uint64_t size, bool overwrite);
void perf_ring_unmap(struct perf_ring *ring);

/* Learns how far the kernel has written. Returns the bytes that wait. */
uint64_t perf_ring_refresh(struct perf_ring *ring);

/* The next record, in one piece and valid until the next call or a release; NULL at the head. */
const struct perf_event_header *perf_ring_next(struct perf_ring *ring);

/* Gives the room of the records that were read back to the kernel. */
void perf_ring_release(struct perf_ring *ring);

/* Appends `length` bytes of the AUX area, at most its size, from the stream's `offset` on. */
void perf_ring_copy_aux(const struct perf_ring *ring, uint64_t offset, uint64_t length,
                        struct text *out);
