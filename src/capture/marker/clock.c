#include "capture/marker/clock.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/marker/line.h"

enum {
    TRIALS = 32,
};

static const char *after(const char *text, const char *label)
{
    const char *place = text ? strstr(text, label) : NULL;

    return place ? place + strlen(label) : "";
}

/* The statistics give the time in whole microseconds, at some moment of the read. */
static void narrow(int fd, struct ftrace_clock *clock, int64_t *least, int64_t *most)
{
    char text[512];
    uint64_t stamp;
    uint64_t before = clock_now();
    ssize_t length = pread(fd, text, sizeof(text) - 1, 0);
    uint64_t later = clock_now();

    text[MAX(length, 0)] = '\0';
    if (!ftrace_stamp_parse(after(text, "now ts:"), &stamp, &clock->counts_time))
        return;
    *least = MAX(*least, (int64_t)(before - stamp - NS_PER_US / 2));
    *most = MIN(*most, (int64_t)(later - stamp + NS_PER_US / 2));
}

void ftrace_clock_measure(const struct tracing_folder *folder, uint32_t cpu,
                          struct ftrace_clock *clock)
{
    char *names = file_read(NULL, "%s/trace_clock", folder->path);
    bool is_ours = names && strstr(names, "[mono]");
    int64_t least = INT64_MIN, most = INT64_MAX;
    char path[48];

    free(names);
    *clock = (struct ftrace_clock){.counts_time = is_ours};
    snprintf(path, sizeof(path), "per_cpu/cpu%u/stats", cpu);

    int fd = is_ours ? -1 : openat(folder->fd, path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return;
    for (int trial = 0; trial < TRIALS; trial++)
        narrow(fd, clock, &least, &most);
    close(fd);
    if (!clock->counts_time)
        return;
    clock->offset = least + (most - least) / 2;
    clock->uncertainty = (uint64_t)llabs(most - least) / 2;
}

uint64_t ftrace_entries_written(const struct tracing_folder *folder, uint32_t cpu)
{
    static const char *const labels[] = {
        "entries:", "\noverrun:", "dropped events:", "read events:"};
    char *text = file_read(NULL, "%s/per_cpu/cpu%u/stats", folder->path, cpu);
    uint64_t total = 0;

    for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
        total += strtoull(after(text, labels[i]), NULL, 10);
    free(text);
    return total;
}
