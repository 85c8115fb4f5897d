#include "source/bpf/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ROUND_BYTES = 512 << 10,
};

/* The kernel offers the data twice in a row, but mapping and unmapping it takes milliseconds. */
static size_t readable_size(uint64_t size)
{
    return (size_t)getpagesize() + size;
}

int ring_reader_open(struct ring_reader *reader, int fd, uint64_t size)
{
    size_t page = (size_t)getpagesize();
    void *consumed = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (consumed == MAP_FAILED)
        return -errno;

    void *produced = mmap(NULL, readable_size(size), PROT_READ, MAP_SHARED, fd, (off_t)page);

    if (produced == MAP_FAILED) {
        munmap(consumed, page);
        return -ENOMEM;
    }
    *reader = (struct ring_reader){consumed, produced, (char *)produced + page, .size = size};
    return 0;
}

void ring_reader_close(struct ring_reader *reader)
{
    if (!reader->size)
        return;
    munmap(reader->consumed, (size_t)getpagesize());
    munmap((void *)reader->produced, readable_size(reader->size));
    text_free(&reader->joined);
}

static inline const struct record *record_at(struct ring_reader *reader, uint64_t start,
                                             uint32_t length)
{
    if (start + length <= reader->size)
        return (const void *)(reader->data + start);
    reader->joined.length = 0;
    text_add_from_ring(&reader->joined, reader->data, reader->size, start, length);
    return (const void *)reader->joined.data;
}

void ring_reader_drain(struct ring_reader *reader, struct record_sink *out, uint64_t *complete)
{
    uint64_t position = *reader->consumed;
    uint64_t end = __atomic_load_n(reader->produced, __ATOMIC_ACQUIRE);
    uint64_t stop = MIN(end, position + ROUND_BYTES);
    uint64_t latest = 0;

    reader->peak = MAX(reader->peak, end - position);
    while (position < stop) {
        uint64_t start = position & (reader->size - 1);
        const char *entry = reader->data + start;
        uint32_t length = __atomic_load_n((const uint32_t *)(const void *)entry, __ATOMIC_ACQUIRE);

        if (length & BPF_RINGBUF_BUSY_BIT)
            break;
        __builtin_prefetch(entry + 1024);
        if (!(length & BPF_RINGBUF_DISCARD_BIT)) {
            const struct record *record = record_at(reader, start + BPF_RINGBUF_HDR_SZ, length);

            latest = MAX(latest, record->time);
            reader->records++;
            out->accept(out, record);
        }
        position += BPF_RINGBUF_HDR_SZ + ALIGN8(length & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT);
    }
    __atomic_store_n(reader->consumed, position, __ATOMIC_RELEASE);
    if (position < end)
        *complete = MIN(*complete, latest);
}
