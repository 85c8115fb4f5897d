/*
 * merge RINGS: feeds the sorter from that many made-up rings, in rounds as a live trace does, and
 * prints the nanoseconds of CPU time for a record.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "model/sorter.h"

enum {
    ROUND_RECORDS = 1 << 15, /* 10 ms of them */
    ROUNDS = 40,
};

struct counter {
    struct record_sink sink;
    uint64_t next;
};

static void count(struct record_sink *sink, const struct record *record)
{
    if (record->time != CONTAINER_OF(sink, struct counter, sink)->next++)
        abort();
}

static int by_ring(const void *left, const void *right)
{
    const struct record *a = left, *b = right;

    return a->cpu != b->cpu ? (int)a->cpu - (int)b->cpu : (int)a->time - (int)b->time;
}

int main(int argc, char **argv)
{
    long rings = argc == 2 ? strtol(argv[1], NULL, 10) : 0;

    if (rings < 1)
        return 2;

    struct record_enter *records = calloc(ROUND_RECORDS, sizeof(*records));
    struct counter counter = {.sink.accept = count};
    struct sorter *sorter = sorter_new();

    /* Each record is in a ring of chance, which is the worst case for a merge. */
    for (uint32_t i = 0; i < ROUND_RECORDS; i++)
        records[i].header = (struct record){sizeof(*records), RECORD_ENTER, .time = i,
                                            .cpu = (uint32_t)(lrand48() % rings)};
    qsort(records, ROUND_RECORDS, sizeof(*records), by_ring);

    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);

    for (uint64_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < ROUND_RECORDS; i++) {
            sorter_add(sorter, &records[i].header);
            records[i].header.time += ROUND_RECORDS;
        }
        sorter_release(sorter, round * ROUND_RECORDS, &counter.sink);
    }
    sorter_release(sorter, UINT64_MAX, &counter.sink);
    printf("%.1f\n", (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - start) / (double)counter.next);
    sorter_free(sorter);
    free(records);
    return counter.next != (uint64_t)ROUNDS * ROUND_RECORDS;
}
