#include "store/window.h"

#include "base/alloc.h"

void window_init(struct window *window)
{
    *window = (struct window){.segments = STAILQ_HEAD_INITIALIZER(window->segments)};
    window_begin_segment(window, 0);
}

void window_free(struct window *window)
{
    while (window->count)
        window_drop_oldest(window);
    map_free(&window->shares, free);
}

static void sum_up_latest(const struct window *window)
{
    struct window_segment *segment = window->latest;
    const struct process_share *share;

    segment->records = 0;
    FOR_EACH_MAP_VALUE(share, &window->shares) {
        segment->records += share->records;
        if (share->records > segment->busiest.records)
            segment->busiest = *share;
    }
}

void window_begin_segment(struct window *window, uint64_t now)
{
    if (window->latest)
        sum_up_latest(window);
    map_free(&window->shares, free);
    window->share = NULL;
    window->latest = xcalloc(1, sizeof(*window->latest));
    window->latest->start = now;
    STAILQ_INSERT_TAIL(&window->segments, window->latest, link);
    window->count++;
}

void window_add(struct window *window, struct coded_block *block)
{
    struct window_segment *segment = window->latest;
    size_t bytes = sizeof(*block) + block->size;

    *ARRAY_PUSH(segment->blocks, segment->block_count) = block;
    segment->record_bytes += block->header.kind == BLOCK_RECORDS ? bytes : 0;
    segment->bytes += bytes;
    window->bytes += bytes;
}

void window_drop_oldest(struct window *window)
{
    AUTO_FREE struct window_segment *oldest = STAILQ_FIRST(&window->segments);

    STAILQ_REMOVE_HEAD(&window->segments, link);
    window->count--;
    window->bytes -= oldest->bytes;
    for (size_t i = 0; i < oldest->block_count; i++)
        block_release(oldest->blocks[i]);
    free(oldest->blocks);
}

void window_turn_to(struct window *window, const struct task *task)
{
    uint32_t pid = task->process->pid;

    window->has_several_processes |= window->share != NULL;
    if (!(window->share = map_get(&window->shares, pid)))
        map_put(&window->shares, pid, window->share = xcalloc(1, sizeof(*window->share)));
    window->share->pid = pid;
}

struct process_share window_busiest(const struct window *window, unsigned *percent)
{
    const struct window_segment *segment, *other;
    struct process_share busiest = {0};
    uint64_t all = 0;

    sum_up_latest(window);
    STAILQ_FOREACH(segment, &window->segments, link)
    {
        uint64_t records = 0;

        all += segment->records;
        STAILQ_FOREACH(other, &window->segments, link)
        records += other->busiest.pid == segment->busiest.pid ? other->busiest.records : 0;
        if (records >= busiest.records && segment->records) {
            busiest = segment->busiest;
            busiest.records = records;
        }
    }
    *percent = all ? (unsigned)(100 * busiest.records / all) : 0;
    return busiest;
}

void window_fill(const struct window *window, struct snapshot *snapshot)
{
    const struct window_segment *segment;

    STAILQ_FOREACH(segment, &window->segments, link)
    {
        for (size_t i = 0; i < segment->block_count; i++) {
            segment->blocks[i]->references++;
            *ARRAY_PUSH(snapshot->blocks, snapshot->block_count) = segment->blocks[i];
        }
    }
}
