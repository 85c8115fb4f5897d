#include "source/bpf/cpu_rings.h"

#include <errno.h>
#include <sys/mman.h>

#include "source/bpf/settings.h"

int cpu_ring_reader_open(struct cpu_ring_reader *reader, const struct loaded_programs *programs)
{
    size_t stride = scratch_size(&programs->settings);

    if (!programs->settings.cpu_ring_mask)
        return 0;

    void *scratches = mmap(NULL, programs->scratch_count * stride, PROT_READ | PROT_WRITE,
                           MAP_SHARED, programs->scratches_fd, 0);

    if (scratches == MAP_FAILED)
        return -errno;
    *reader = (struct cpu_ring_reader){scratches, programs->scratch_count, stride,
                                       programs->settings.cpu_ring_mask, 0};
    return 0;
}

void cpu_ring_reader_close(struct cpu_ring_reader *reader)
{
    if (reader->scratches)
        munmap(reader->scratches, reader->count * reader->stride);
}

static void drain_cpu_ring(struct cpu_ring_reader *reader, struct scratch *scratch,
                           struct record_sink *out, uint64_t until)
{
    uint64_t start = scratch->consumed, position = start;
    uint64_t end = __atomic_load_n(&scratch->published, __ATOMIC_ACQUIRE);

    while (position < end) {
        const struct record *record = (const void *)(scratch->cpu_ring + (position & reader->mask));

        if (record->time > until)
            break;
        __builtin_prefetch((const char *)record + 1024);
        reader->records++;
        out->accept(out, record);
        position = cpu_ring_next(position, record->size, reader->mask);
    }
    if (position != start)
        __atomic_store_n(&scratch->consumed, position, __ATOMIC_RELEASE);
}

void cpu_ring_reader_drain(struct cpu_ring_reader *reader, struct record_sink *out, uint64_t until)
{
    for (size_t i = 0; i < reader->count; i++)
        drain_cpu_ring(reader, (void *)(reader->scratches + i * reader->stride), out, until);
}
