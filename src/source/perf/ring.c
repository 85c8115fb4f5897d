#include "source/perf/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

int perf_ring_map(struct perf_ring *ring, int fd, uint64_t size)
{
    size_t page = (size_t)getpagesize();
    void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (memory == MAP_FAILED)
        return -errno;
    *ring = (struct perf_ring){
        .fd = fd, .control = memory, .data = (const uint8_t *)memory + page, .size = size};
    return 0;
}

int perf_ring_map_aux(struct perf_ring *ring, uint64_t size, bool overwrite)
{
    ring->control->aux_offset = (uint64_t)getpagesize() + ring->size;
    ring->control->aux_size = size;

    void *memory = mmap(NULL, size, overwrite ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED,
                        ring->fd, (off_t)ring->control->aux_offset);

    if (memory == MAP_FAILED)
        return -errno;
    ring->aux = memory;
    ring->aux_size = size;
    return 0;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    if (ring->aux)
        munmap((void *)ring->aux, ring->aux_size);
    if (ring->control)
        munmap(ring->control, (size_t)getpagesize() + ring->size);
    text_free(&ring->joined);
    *ring = (struct perf_ring){0};
}

uint64_t perf_ring_refresh(struct perf_ring *ring)
{
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    return ring->head - ring->tail;
}

const struct perf_event_header *perf_ring_next(struct perf_ring *ring)
{
    if (ring->tail == ring->head)
        return NULL;

    uint64_t start = ring->tail & (ring->size - 1);
    const struct perf_event_header *header = (const void *)(ring->data + start);

    if (UNLIKELY(header->size < sizeof(*header) || header->size > ring->head - ring->tail)) {
        ring->tail = ring->head;
        return NULL;
    }
    ring->tail += header->size;
    if (start + header->size <= ring->size)
        return header;
    ring->joined.length = 0;
    text_add_from_ring(&ring->joined, ring->data, ring->size, start, header->size);
    return (const void *)ring->joined.data;
}

void perf_ring_release(struct perf_ring *ring)
{
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

void perf_ring_copy_aux(const struct perf_ring *ring, uint64_t offset, uint64_t length,
                        struct text *out)
{
    text_add_from_ring(out, ring->aux, ring->aux_size, offset, length);
}
