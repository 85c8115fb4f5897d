#include "session/record.h"

#include <inttypes.h>

#include "session/state.h"
#include "view/recorder.h"

static bool calls_have_stacks(const struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        if (selection->selectors[i].kind == SELECT_SYSCALLS && selection->selectors[i].stack.depth)
            return true;
    return false;
}

static void say_what_was_written(const char *path, const struct recording_totals *totals)
{
    SCOPED(text_free) struct text what = {0};

    if (totals->calls)
        text_printf(&what, "%" PRIu64 " call%s", totals->calls, totals->calls == 1 ? "" : "s");
    if (totals->events || !totals->calls)
        text_printf(&what, "%s%" PRIu64 " event%s", totals->calls ? ", " : "", totals->events,
                    totals->events == 1 ? "" : "s");
    if (totals->aux_bytes)
        text_printf(&what, ", %" PRIu64 " bytes of AUX data", totals->aux_bytes);
    notice("wrote %.3f MB to %s (%s)", (double)totals->bytes / (1 << 20),
           strcmp(path, "-") == 0 ? "standard output" : path, text_string(&what));
}

int session_record(struct session *session, struct record_options *options, struct error *error)
{
    struct session_settings *settings = session->settings;
    /* All that any format or filter of a replay may ask for. */
    const struct capture_wants wants = {
        .paths = true,
        .memory = true,
        .descriptors = true,
        .working_directory = true,
        .file_identities = true,
        .verbose = options->verbosity > 0,
        .whole_arguments = true,
        .context = true,
        .signals = true,
        .processes = true,
        .recording = true,
        .string_limit = (uint32_t)options->string_limit,
        .array_limit = (uint32_t)MAX(options->string_limit, DEFAULT_STRING_LIMIT),
    };
    int fd;

    options->file.queue_bytes = settings->queue_bytes;
    options->file.has_calls = settings->selection.any_syscalls;
    options->file.calls_have_stacks = calls_have_stacks(&settings->selection);
    options->file.snapshot = settings->snapshot;
    options->file.system_wide = settings->scope.system_wide;

    struct recording_writer *writer =
        recording_writer_new(&options->file, &options->totals, &fd, error);

    if (!writer)
        return error_result(error);
    if ((settings->scope.system_wide || settings->scope.children) && fd >= 0)
        feedback_exclude(&settings->scope, &settings->selection, fd);
    session_add_view(session, recorder_new(writer, &wants));

    int result = session_run(session, error);

    if (result == 0 && !options->quiet)
        say_what_was_written(options->file.path, &options->totals);
    return result;
}
