/* Any bytes as a recording, replayed both as calls and for script and report. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "session/session.h"
#include "support/traceevent_leaks.h"
#include "view/samples/report.h"
#include "view/samples/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Two copies of the file are merged. */
static void replay_file(const char *path, bool as_tracepoints, size_t copies)
{
    struct session_settings settings = {.filter.only_samples = as_tracepoints,
                                        .names_ips = true,
                                        .symbols.symfs = "/nonexistent",
                                        .queue_bytes = 1 << 20};
    struct line_options lines = {.decode.string_limit = 32};
    struct error error;

    while (settings.input_count < copies)
        *ARRAY_PUSH(settings.inputs, settings.input_count) = path;

    struct session *session = session_new(&settings);

    if (session_open(session, &error) == 0) {
        struct writer *output =
            session_adopt_output(session, open("/dev/null", O_WRONLY | O_CLOEXEC), "nothing");
        struct view_context context = session_view_context(session, output, &lines);

        if (as_tracepoints) {
            session_add_view(session,
                             script_view_new(output, &(struct script_options){.max_frames = 100}));
            session_add_view(session,
                             report_view_new(output, &(struct report_options){.show_children = true,
                                                                              .max_frames = 100}));
        } else {
            session_add_view(session, perf_line_format.open(&context));
        }
        session_run(session, &error);
    }
    session_close(session, NULL);
    session_settings_free(&settings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("recording", MFD_CLOEXEC);
    char path[32];

    if (file_write_all(fd, data, size) < 0)
        abort();
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    replay_file(path, false, 1 + size / 8 % 2);
    replay_file(path, true, 1);
    close(fd);
    return 0;
}
