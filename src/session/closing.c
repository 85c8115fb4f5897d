#include "session/closing.h"

#include <inttypes.h>

void report_loss(const struct tally *tally, const struct session_settings *settings)
{
    if (!tally->lost)
        return;
    if (settings->input_count)
        notice("%" PRIu64 " events were lost while this was recorded", tally->lost);
    else if (settings->loss_is_grave)
        notice("THIS TRACE IS INCOMPLETE: %" PRIu64 " calls were lost; --backend ptrace is slower, "
               "but never loses one",
               tally->lost);
    else
        notice("%" PRIu64 " events were lost because weft or its output fell behind; select fewer "
               "with -e, write to a file with -o, or raise -m or --queue-size",
               tally->lost);
}

void report_missing_notes(const struct tally *tally, const struct session_settings *settings)
{
    if (settings->why && settings->input_count && !tally->has_notes && !tally->was_stopped)
        notice("this recording holds no notes for --why to show; 'trace record --why' makes them");
}

void report_tool_stats(const struct sources *sources, size_t queue_peak, size_t queue_limit)
{
    for (size_t i = 0; i < sources->count; i++) {
        const struct source_stats *stats = &sources->list[i]->stats;

        notice("%s: %" PRIu64 " records, %" PRIu64 " lost; ring peak %" PRIu64 " of %" PRIu64
               " KiB",
               stats->name, stats->records, stats->lost, stats->ring_peak / 1024,
               stats->ring_bytes / 1024);
    }
    notice("output queue: peak %zu of %zu KiB", queue_peak / 1024, queue_limit / 1024);
}
