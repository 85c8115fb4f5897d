#include "store/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define FIRST_DELAY (500 * NS_PER_MS)
#define INTERVAL (100 * NS_PER_MS)

void progress_start(struct progress *progress)
{
    progress->is_wanted = tcgetpgrp(STDERR_FILENO) == getpgrp();
    progress->next_time = clock_now() + FIRST_DELAY;
}

void progress_watch_output(struct progress *progress, struct writer *output)
{
    struct stat status;
    int fd = writer_fd(output);

    /* A pipe most often ends at a pager or a filter on that terminal. */
    if (isatty(fd) || (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode)))
        progress->output = output;
}

void progress_update(struct progress *progress, uint64_t done, uint64_t total)
{
    if (!progress->is_wanted)
        return;
    if (progress->output &&
        (writer_peak(progress->output) || writer_text(progress->output)->length))
        return progress_end(progress);
    if (clock_now() < progress->next_time)
        return;
    progress->next_time = clock_now() + INTERVAL;
    progress->is_shown = true;
    if (total)
        fprintf(stderr, "weft: read %" PRIu64 " of %" PRIu64 " MiB (%.0f%%)\033[K\r", done >> 20,
                total >> 20, 100.0 * (double)done / (double)total);
    else
        fprintf(stderr, "weft: read %" PRIu64 " MiB\033[K\r", done >> 20);
}

void progress_end(struct progress *progress)
{
    if (progress->is_shown)
        fputs("\033[K", stderr);
    progress->is_shown = progress->is_wanted = false;
}
