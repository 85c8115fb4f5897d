#include "session/record.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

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

static int run_into_file(struct session *session, struct record_options *options,
                         const struct capture_wants *wants, struct error *error)
{
    struct session_settings *settings = session->settings;
    int fd;

    options->file.queue_bytes = settings->queue_bytes;
    options->file.quiet = options->quiet;

    struct recording_writer *writer =
        recording_writer_new(&options->file, &options->totals, &fd, error);

    if (!writer)
        return error_result(error);
    if (options->file.is_live && (settings->scope.system_wide || settings->scope.children) &&
        fd >= 0)
        feedback_exclude(&settings->scope, &settings->selection, fd);
    if (writer->trigger)
        match_context_trigger(session->context, writer);
    session_add_view(session, recorder_new(writer, wants));

    int result = session_run(session, error);

    if (result == 0 && !options->quiet)
        say_what_was_written(options->file.path, &options->totals);
    return result;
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

    options->file.is_live = true;
    options->file.compact = settings->records_compactly = options->form == FORM_COMPACT;
    options->file.has_calls = settings->selection.any_syscalls;
    options->file.calls_have_stacks = calls_have_stacks(&settings->selection);
    options->file.snapshot = settings->snapshot;
    options->file.system_wide = settings->scope.system_wide;
    return run_into_file(session, options, &wants, error);
}

/* What a writer must know before the first record. */
struct recording_survey {
    struct record_sink sink;
    bool has_calls, calls_have_stacks, has_lines, has_aux;
};

static void survey_record(struct record_sink *sink, const struct record *record)
{
    struct recording_survey *survey = CONTAINER_OF(sink, struct recording_survey, sink);
    bool is_call = record->type == RECORD_ENTER || record->type == RECORD_EXIT;

    survey->has_aux |=
        record->type == RECORD_EVENT_TYPE && RECORD_AS(event_type, record)->kind == EVENT_AUX;
    survey->has_lines |= is_call || record->type == RECORD_EVENT;
    survey->has_calls |= is_call;
    survey->calls_have_stacks |= is_call && record_find_chunk(record, CHUNK_FRAMES);
}

/* perf's form gives all calls one layout, with a callchain or without. A pipe is read only once. */
static struct recording_survey survey_recording(const char *path, bool needs_layout)
{
    struct recording_survey survey = {.sink.accept = survey_record};
    struct stat status;
    struct error error;
    bool is_file = strcmp(path, "-") != 0 && stat(path, &status) == 0 &&
                   (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
    struct replay *replay = is_file ? replay_open(path, &error) : NULL;

    while (replay && !(needs_layout ? survey.calls_have_stacks : survey.has_lines) &&
           replay_read(replay, &survey.sink, &(uint64_t){0}, &error) > 0)
        continue;
    survey.has_calls |= !replay;
    survey.calls_have_stacks |= !replay;
    if (replay)
        replay_free(replay);
    return survey;
}

static int refuse_aux(const struct session *session, struct error *error)
{
    return error_set(
        error, EINVAL,
        "%s holds a hardware trace, whose data a conversion would lose; keep it as it is",
        replay_name(session->recordings.items->replay));
}

int session_convert(struct session *session, struct record_options *options, struct error *error)
{
    bool reads_compact = replay_is_compact(session->recordings.items->replay);

    options->file.compact = options->form ? options->form == FORM_COMPACT : !reads_compact;

    struct recording_survey survey =
        survey_recording(session->settings->inputs[0], !options->file.compact);

    options->file.has_calls = survey.has_calls;
    options->file.calls_have_stacks = survey.calls_have_stacks;
    if (survey.has_aux)
        return refuse_aux(session, error);

    int result = run_into_file(session, options, &(struct capture_wants){.signals = true}, error);

    return result == 0 && session->dispatch.tally.aux.count ? refuse_aux(session, error) : result;
}
