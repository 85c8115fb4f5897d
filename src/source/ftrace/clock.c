#include "source/ftrace/clock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "proc/time_namespace.h"
#include "source/ftrace/line.h"

enum {
    CLOCK_SAMPLES = 32,
};

static const char *after(const char *text, const char *label)
{
    const char *place = strstr(text, label);

    return place ? place + strlen(label) : "";
}

static uint64_t count_after(const char *text, const char *label)
{
    return strtoull(after(text, label), NULL, 10);
}

struct ftrace_stats ftrace_stats_read(int fd)
{
    struct ftrace_stats stats = {0};
    char text[512];
    ssize_t length = pread(fd, text, sizeof(text) - 1, 0);

    text[MAX(length, 0)] = '\0';
    stats.entries = count_after(text, "entries:");
    stats.written = stats.entries + count_after(text, "\noverrun:") +
                    count_after(text, "dropped events:") + count_after(text, "read events:");
    ftrace_stamp_parse(after(text, "now ts:"), &stats.now, &stats.counts_time);
    return stats;
}

struct ftrace_clock ftrace_clock_measure(const struct tracefs_dir *dir, int stats_fd)
{
    char *names = file_read(NULL, "%s/trace_clock", dir->path);
    bool is_monotonic = names && strstr(names, "[mono]");
    int64_t lowest = INT64_MIN, highest = INT64_MAX;

    free(names);
    if (is_monotonic)
        return (struct ftrace_clock){.counts_time = true, .offset = time_namespace_offset()};
    /* Each read gives the time at some moment within it, rounded to microseconds. */
    for (int i = 0; i < CLOCK_SAMPLES; i++) {
        uint64_t before = clock_now();
        struct ftrace_stats stats = ftrace_stats_read(stats_fd);
        uint64_t later = clock_now();

        if (!stats.counts_time)
            return (struct ftrace_clock){0};
        lowest = MAX(lowest, (int64_t)(before - stats.now - NS_PER_US / 2));
        highest = MIN(highest, (int64_t)(later - stats.now + NS_PER_US / 2));
    }
    return (struct ftrace_clock){true, lowest + (highest - lowest) / 2,
                                 (uint64_t)llabs(highest - lowest) / 2};
}
