#include "view/totals.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "abi/table.h"
#include "base/alloc.h"
#include "record/chunks.h"
#include "record/latency.h"

static void widen(struct durations *durations, uint32_t bucket)
{
    uint32_t old_first = durations->bucket_count ? durations->first_bucket : bucket;
    uint32_t first = MIN(old_first, bucket);
    uint32_t count = MAX(old_first + durations->bucket_count, bucket + 1) - first;
    uint64_t *buckets = xcalloc(count, sizeof(*buckets));

    for (uint32_t i = 0; i < durations->bucket_count; i++)
        buckets[old_first - first + i] = durations->buckets[i];
    free(durations->buckets);
    durations->buckets = buckets;
    durations->first_bucket = first;
    durations->bucket_count = count;
}

void durations_add(struct durations *durations, const struct durations *batch)
{
    uint32_t bucket = latency_bucket(batch->shortest);

    if (UNLIKELY(bucket - durations->first_bucket >= durations->bucket_count))
        widen(durations, bucket);
    durations->buckets[bucket - durations->first_bucket] += batch->count;
    if (durations->count == 0 || batch->shortest < durations->shortest)
        durations->shortest = batch->shortest;
    durations->longest = MAX(durations->longest, batch->longest);
    durations->count += batch->count;
    durations->total += batch->total;
    durations->sum_of_squares += batch->sum_of_squares;
}

struct durations durations_of_one(uint64_t nanoseconds)
{
    return (struct durations){.count = 1,
                              .total = nanoseconds,
                              .shortest = nanoseconds,
                              .longest = nanoseconds,
                              .sum_of_squares = (double)nanoseconds * (double)nanoseconds};
}

void durations_free(struct durations *durations)
{
    free(durations->buckets);
    *durations = (struct durations){0};
}

uint64_t durations_percentile(const struct durations *durations, unsigned percent)
{
    uint64_t rank =
        durations->count / 100 * percent + (durations->count % 100 * percent + 99) / 100;
    uint64_t seen = 0;

    if (rank >= durations->count)
        return durations->longest;
    if (rank <= 1)
        return durations->shortest;
    for (uint32_t i = 0; i < durations->bucket_count; i++) {
        seen += durations->buckets[i];
        if (seen < rank)
            continue;

        uint64_t start = latency_bucket_start(durations->first_bucket + i);
        uint64_t width = latency_bucket_start(durations->first_bucket + i + 1) - start;
        uint64_t middle = MAX(start + width / 2, durations->shortest);

        return MIN(middle, durations->longest);
    }
    return durations->longest;
}

double durations_deviation(const struct durations *durations)
{
    if (durations->count < 2)
        return 0;

    double count = (double)durations->count;
    double total = (double)durations->total;
    double variance = (durations->sum_of_squares - total * total / count) / (count - 1);

    return variance > 0 && isfinite(variance) ? sqrt(variance) : 0;
}

static struct call_totals *row_for(struct totals *totals, const struct stream *stream, enum abi abi,
                                   int32_t number)
{
    uint64_t key = (uint64_t)abi << 32 | (uint32_t)number;
    struct call_totals *row = map_get(&totals->calls, key);
    char buffer[32];

    if (row)
        return row;
    row = xcalloc(1, sizeof(*row));
    row->abi = abi;
    row->number = number;
    snprintf(row->name, sizeof(row->name), "%s",
             syscall_name(abi, number, stream->session.machine, buffer));
    map_put(&totals->calls, key, row);
    return row;
}

void call_totals_count_errno(struct call_totals *row, int number, uint64_t count)
{
    size_t place = 0;

    while (place < row->errno_count && row->errnos[place].number < number)
        place++;
    if (place == row->errno_count || row->errnos[place].number != number) {
        row->errnos = array_grow(row->errnos, row->errno_count, sizeof(*row->errnos));
        for (size_t i = row->errno_count++; i > place; i--)
            row->errnos[i] = row->errnos[i - 1];
        row->errnos[place] = (struct errno_count){number, 0};
    }
    row->errnos[place].count += count;
    row->errors += count;
}

bool call_batch_of(const struct item *item, struct call_batch *batch)
{
    if (!totals_take(item))
        return false;
    if (item->kind == ITEM_TOTALS) {
        const struct record_totals *counted = RECORD_AS(totals, item->record);

        *batch = (struct call_batch){counted->abi,
                                     counted->number,
                                     syscall_error(-(int64_t)counted->error),
                                     {.count = counted->count,
                                      .total = counted->total,
                                      .shortest = counted->shortest,
                                      .longest = counted->longest,
                                      .sum_of_squares = counted->sum_of_squares}};
    } else {
        const struct record_exit *exit = item->operation->exit;

        *batch = (struct call_batch){exit->abi, exit->number, syscall_error(exit->result),
                                     durations_of_one(operation_duration(item->operation))};
    }
    return batch->durations.count > 0;
}

void totals_add_batch(struct totals *totals, const struct stream *stream,
                      const struct call_batch *batch)
{
    struct call_totals *row = row_for(totals, stream, batch->abi, batch->number);

    durations_add(&row->durations, &batch->durations);
    totals->count += batch->durations.count;
    totals->time += batch->durations.total;
    if (batch->error) {
        call_totals_count_errno(row, batch->error, batch->durations.count);
        totals->errors += batch->durations.count;
    }
}

void totals_add(struct totals *totals, const struct item *item)
{
    struct call_batch batch;

    if (call_batch_of(item, &batch))
        totals_add_batch(totals, item->stream, &batch);
}

static int max_time_first(const void *left, const void *right)
{
    const struct call_totals *a = *(struct call_totals *const *)left;
    const struct call_totals *b = *(struct call_totals *const *)right;

    if (a->durations.total != b->durations.total)
        return a->durations.total < b->durations.total ? 1 : -1;
    return a->abi != b->abi ? (int)a->abi - (int)b->abi : strcmp(a->name, b->name);
}

struct call_totals **totals_sorted(const struct totals *totals)
{
    return (struct call_totals **)map_sorted(&totals->calls, max_time_first);
}

static void free_row(void *value)
{
    AUTO_FREE struct call_totals *row = value;

    durations_free(&row->durations);
    free(row->errnos);
}

void totals_free(struct totals *totals)
{
    map_free(&totals->calls, free_row);
    *totals = (struct totals){0};
}

bool item_settles_name(const struct item *item)
{
    return item->kind == ITEM_TASK && RECORD_AS(task, item->record)->change != TASK_FORKED &&
           item->record->time;
}

void task_name_follow(struct task_name *name, const struct item *item)
{
    /* Totals come late and in no order, so for a while they may carry the task's old name. */
    bool may_be_stale = item->kind == ITEM_TOTALS && item->time < name->settled_at + NS_PER_SECOND;

    if (!*item->comm || (may_be_stale && name->settled_at))
        return;
    memcpy(name->comm, item->comm, strnlen(item->comm, COMM_SIZE - 1) + 1);
    if (item->kind == ITEM_TASK)
        name->settled_at = item->time;
}
