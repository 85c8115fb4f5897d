/* Any bytes as a recording, replayed both as calls and for script and report. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "model/tracker.h"
#include "store/replay.h"
#include "support/traceevent_leaks.h"
#include "view/lines.h"
#include "view/samples/report.h"
#include "view/samples/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct sink *new_sinks(struct writer *output, bool as_tracepoints, const size_t *name_width)
{
    if (!as_tracepoints)
        return perf_sink_new(output, &(struct line_options){.decode.string_limit = 32});
    return sink_both(
        script_sink_new(output, &(struct script_options){.most_frames = 100}, name_width),
        report_sink_new(output,
                        &(struct report_options){.show_children = true, .most_frames = 100}));
}

static void replay_file(const char *path, bool as_tracepoints)
{
    const size_t name_width = 20;
    struct error error;
    struct replay *replay = replay_open(path, &error);

    if (!replay)
        return;

    struct writer *output = writer_new(open("/dev/null", O_WRONLY | O_CLOEXEC), "nothing", 1 << 20);
    struct stage *tracker = tracker_new(new_sinks(output, as_tracepoints, &name_width));

    if (as_tracepoints)
        replay_as_tracepoints(replay, true);
    replay_run(replay, tracker, &error);
    tracker->finish(tracker, &error);
    tracker->free(tracker);
    writer_close(output, &error);
    replay_free(replay);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("recording", MFD_CLOEXEC);
    char path[32];

    if (file_write_all(fd, data, size) < 0)
        abort();
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    replay_file(path, false);
    replay_file(path, true);
    close(fd);
    return 0;
}
