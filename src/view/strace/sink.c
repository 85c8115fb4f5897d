#include "view/strace/log.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "view/interleave.h"

enum {
    MAX_ELEMENTS = 1024, /* of an array that is not abbreviated: a vector's most buffers */
};

static struct strace_log *log_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct strace_log, sink);
}

/* Scripts wait for these lines, so they come only once the tasks are being traced. */
static void greet(struct strace_log *log)
{
    const struct id_list *attached = &log->options.attached;

    log->has_greeted = true;
    for (size_t i = 0; i < attached->count && !(log->options.quiet & QUIET_ATTACH); i++) {
        const struct strace_task *task;
        unsigned threads = 0;

        FOR_EACH_MAP_VALUE(task, &log->tasks)
            threads += task->pid == attached->ids[i];
        if (threads > 1)
            strace_remark(log, "Process %u attached with %u threads", attached->ids[i], threads);
        else
            strace_remark(log, "Process %u attached", attached->ids[i]);
    }
}

static void accept_item(struct sink *sink, const struct item *item)
{
    struct strace_log *log = log_of(sink);

    if (UNLIKELY(!log->has_greeted) && item->record->time)
        greet(log);
    if (log->options.remarks_only && item->kind != ITEM_TASK)
        return;
    if (item->kind == ITEM_LOST)
        strace_print_lost(log, item);
    if (item->kind == ITEM_LOST || item->kind == ITEM_TOTALS)
        return;

    size_t known_tasks = log->tasks.count;

    strace_turn_to(log, item);
    if (item->kind == ITEM_CALL_FINISHED)
        strace_print_return(log, item);
    else if (item->kind == ITEM_CALL_ENTERED)
        strace_print_entry(log, item);
    else if (item->kind == ITEM_SIGNAL)
        strace_print_signal(log, item);
    else if (item->kind == ITEM_TASK)
        strace_print_task(log, item);
    else
        strace_print_event(log, item);
    /* An event can follow its task's exit, and nothing would end the task again. */
    if (item->event_type && log->tasks.count > known_tasks)
        strace_forget_task(log, item->record->tid);
}

static bool flush_log(struct sink *sink, uint64_t now UNUSED)
{
    struct strace_log *log = log_of(sink);
    struct strace_task *task;

    if (!log->has_greeted)
        greet(log);
    if (log->options.separate_files)
        FOR_EACH_MAP_VALUE(task, &log->tasks)
            strace_flush_task(log, task);
    return writer_flush(log->writer) && !log->failure.code;
}

static int finish_log(struct sink *sink, const struct stream *stream UNUSED, struct error *error)
{
    struct strace_log *log = log_of(sink);
    struct strace_task *task;

    strace_close_line(&log->shared, " <detached ...>");
    FOR_EACH_MAP_VALUE(task, &log->tasks) {
        if (task->file)
            strace_close_line(&task->file->output, " <detached ...>");
        if (!(log->options.quiet & QUIET_ATTACH))
            strace_remark(log, "Process %u detached", task->tid);
    }
    flush_log(sink, 0);
    if (log->failure.code)
        *error = log->failure;
    return -log->failure.code;
}

static void free_log(struct sink *sink)
{
    struct strace_log *log = log_of(sink);

    strace_free_tasks(log);
    call_decoder_free(log->abbreviating);
    call_decoder_free(log->unabbreviating);
    if (log->dumping)
        call_decoder_free(log->dumping);
    event_decoder_free(log->events);
    free(log);
}

static bool is_empty(const struct descriptor_set *set)
{
    return !set->inverted && !set->listed.count;
}

struct sink *strace_sink_open(struct writer *writer, const struct strace_options *options)
{
    struct strace_log *log = xcalloc(1, sizeof(*log));
    struct decode_options decode = options->decode;

    log->options = *options;
    log->writer = writer;
    log->shared.text = writer_text(writer);
    log->events = event_decoder_new();
    decode.register_results = decode.whole_buffers = true;
    decode.verbose = false;
    log->abbreviating = call_decoder_new(&decode);
    decode.verbose = memchr(&options->unabbreviated, true, sizeof(options->unabbreviated)) != NULL;
    if (decode.verbose)
        decode.array_limit = MAX(decode.array_limit, (uint32_t)MAX_ELEMENTS);
    log->unabbreviating = call_decoder_new(&decode);
    if (!is_empty(&options->read_dumps) || !is_empty(&options->write_dumps)) {
        decode.string_limit = LARGEST_STRING_LIMIT;
        decode.array_limit = MAX(decode.array_limit, (uint32_t)MAX_ELEMENTS);
        log->dumping = call_decoder_new(&decode);
    }
    log->sink = (struct sink){line_wants(&decode), accept_item, flush_log, finish_log, free_log};
    log->sink.wants.descriptors = options->style.descriptors != 0;
    log->sink.wants.working_directory = options->style.descriptors & SHOW_PATH;
    log->sink.wants.ip = options->ips;
    log->sink.wants.ignored_signals = options->ignored_signals;
    if (options->remarks_only) {
        log->sink.wants = (struct capture_wants){.totals_suffice = true};
        return &log->sink;
    }
    return interleave_new(&log->sink);
}

struct sink *strace_sink_new(struct writer *writer, const struct line_options *options)
{
    struct strace_options strace = {
        .decode = options->decode,
        .prefix = writer_fd(writer) == STDERR_FILENO ? PREFIX_IF_SEVERAL : PREFIX_COLUMN,
        .clock = options->wall_clock      ? STRACE_CLOCK_DAY
                 : options->absolute_time ? STRACE_CLOCK_MONOTONIC
                                          : STRACE_CLOCK_NONE,
        .clock_digits = 6,
        .column = STRACE_DEFAULT_COLUMN,
        .print_formats = options->print_formats,
        .quiet = QUIET_ATTACH | QUIET_PERSONALITY,
    };

    memset(&strace.unabbreviated, options->decode.verbose, sizeof(strace.unabbreviated));
    return strace_sink_open(writer, &strace);
}
