#include "view/strace/log.h"

#include <unistd.h>

#include "base/alloc.h"
#include "view/interleave.h"

enum {
    MAX_DUMP = 4 << 20,
    MAX_ELEMENTS = 1024, /* of an array that is not abbreviated: the most buffers in a vector */
};

static struct strace_log *log_of(struct view *view)
{
    return CONTAINER_OF(view, struct strace_log, interleave.view);
}

/* Scripts wait for these lines, so they come only once the tasks are being traced. */
static void greet(struct strace_log *log)
{
    const struct id_list *attached = &log->options.attached;

    log->has_greeted = true;
    for (size_t i = 0; i < attached->count && !(log->options.quiet & QUIET_ATTACH); i++) {
        const struct strace_task *task;
        unsigned threads = 0;

        TAILQ_FOREACH(task, &log->tasks, link)
            threads += task->pid == attached->ids[i];
        if (threads > 1)
            strace_remark(log, "Process %u attached with %u threads", attached->ids[i], threads);
        else
            strace_remark(log, "Process %u attached", attached->ids[i]);
    }
}

static void take_leave(struct strace_log *log)
{
    const struct strace_task *task;

    if (log->options.quiet & QUIET_ATTACH)
        return;
    for (size_t i = 0; i < log->options.attached.count; i++)
        if (!id_list_has(&log->shown, log->options.attached.ids[i]))
            strace_remark(log, "Process %u detached", log->options.attached.ids[i]);
    TAILQ_FOREACH(task, &log->tasks, link)
        strace_remark(log, "Process %u detached", task->tid);
}

static bool is_past_limit(const struct strace_log *log)
{
    return log->options.call_limit && log->calls >= log->options.call_limit;
}

static void show_line(struct strace_log *log, const struct item *item, struct line_split split)
{
    if (log->options.remarks_only && item->kind != ITEM_TASK)
        return;
    if (item->kind == ITEM_LOST)
        strace_print_lost(log, item);
    if (item->kind == ITEM_LOST || item->kind == ITEM_TOTALS)
        return;

    size_t known_tasks = log->task_count;

    if (UNLIKELY(item->opens_group)) {
        strace_close_line(&log->shared, " <unfinished ...>");
        text_add(log->shared.text, "--\n");
    }
    log->split = split;
    strace_turn_to(log, item);
    if (item->kind == ITEM_FINISHED)
        strace_print_return(log, item);
    else if (item->kind == ITEM_ENTERED)
        strace_print_entry(log, item);
    else if (item->kind == ITEM_SIGNAL)
        strace_print_signal(log, item);
    else if (item->kind == ITEM_GAP)
        strace_print_gap(log, item);
    else if (item->kind == ITEM_TASK)
        strace_print_task(log, item);
    else
        strace_print_event(log, item);
    /* An event can follow its task's exit, and nothing would end the task again. */
    if (item->event_type && log->task_count > known_tasks)
        strace_forget_task(log->task);
}

static void paint(struct strace_log *log)
{
    if (UNLIKELY(log->unpainted.length)) {
        strace_paint(writer_text(log->writer), &log->unpainted, &log->palette, &log->shared.brush);
        log->unpainted.length = 0;
        writer_commit(log->writer);
    }
}

static void show_item(struct interleave *interleave, const struct item *item,
                      struct line_split split)
{
    struct strace_log *log = log_of(&interleave->view);

    if (UNLIKELY(!log->has_greeted) && item->record->time)
        greet(log);
    show_line(log, item, split);
    if (item->kind == ITEM_FINISHED && ++log->calls == log->options.call_limit) {
        strace_remark(log, "System call limit has been reached, detaching tracees");
        take_leave(log);
    }
    paint(log);
}

static bool flush_log(struct view *view, uint64_t now)
{
    struct strace_log *log = log_of(view);
    struct strace_task *task;

    interleave_tick(view, now);
    if (!log->has_greeted)
        greet(log);
    if (log->options.separate_files)
        TAILQ_FOREACH(task, &log->tasks, link)
            strace_flush_task(log, task);
    paint(log);
    return !log->failure.code;
}

static int finish_log(struct view *view, const struct stream *stream UNUSED, struct error *error)
{
    struct strace_log *log = log_of(view);
    struct strace_task *task;

    strace_close_line(&log->shared, " <detached ...>");
    TAILQ_FOREACH(task, &log->tasks, link)
        if (task->file)
            strace_close_line(&task->file->output, " <detached ...>");
    if (!is_past_limit(log))
        take_leave(log);
    flush_log(view, 0);
    if (log->failure.code)
        *error = log->failure;
    return -log->failure.code;
}

static void free_log(struct view *view)
{
    AUTO_FREE struct strace_log *log = log_of(view);

    interleave_destroy(&log->interleave);
    text_free(&log->unpainted);
    id_list_free(&log->shown);
}

struct view *strace_view_open(const struct view_context *context,
                              const struct strace_options *options)
{
    struct strace_log *log = xcalloc(1, sizeof(*log));
    struct decode_options decode = options->decode;

    log->options = *options;
    log->writer = context->output;
    TAILQ_INIT(&log->tasks);
    log->shared.text = options->colours ? &log->unpainted : writer_text(context->output);
    if (options->colours)
        strace_read_palette(&log->palette);
    log->events = decoders_for_events(context->decoders);
    decode.for_strace = true;
    decode.verbose = false;
    log->abbreviating = decoders_for_calls(context->decoders, &decode);
    decode.verbose = memchr(&options->unabbreviated, true, sizeof(options->unabbreviated)) != NULL;
    if (decode.verbose)
        decode.array_limit = MAX(decode.array_limit, (uint32_t)MAX_ELEMENTS);
    log->unabbreviating = decoders_for_calls(context->decoders, &decode);
    if (!id_set_is_empty(&options->read_dumps) || !id_set_is_empty(&options->write_dumps)) {
        decode.for_strace = false;
        decode.plain_data = true;
        decode.string_limit = MAX_DUMP;
        decode.array_limit = MAX(decode.array_limit, (uint32_t)MAX_ELEMENTS);
        log->dumping = decoders_for_calls(context->decoders, &decode);
    }

    struct view *view = &log->interleave.view;

    *view = (struct view){line_wants(&decode), interleave_accept, flush_log, finish_log,
                          .free = free_log};
    log->interleave.show = show_item;
    /* What strace shows depends on whether it can read one more. */
    view->wants.string_limit++;
    view->wants.array_limit++;
    view->wants.descriptors = options->style.descriptors || options->style.contexts;
    view->wants.inspects =
        (options->style.descriptors & SHOW_EVENTFD ? INSPECT_EVENTFD : 0) |
        (options->style.descriptors & SHOW_SIGNALFD ? INSPECT_SIGNALFD : 0) |
        (options->namespaces ? INSPECT_NAMESPACES : 0) |
        (options->style.contexts ? INSPECT_TASK_CONTEXT | INSPECT_FILE_CONTEXT : 0);
    view->wants.working_directory = options->style.descriptors & SHOW_PATH;
    view->wants.context = options->cpus;
    view->wants.nested_ids = options->style.comms || options->style.translates_pids;
    view->wants.ip = options->ips;
    view->wants.ignored_signals = options->ignored_signals;
    if (options->remarks_only)
        view->wants = (struct capture_wants){.totals_suffice = true};
    return view;
}

/* --format strace prints what `strace -f` would. */
static struct view *open_as_format(const struct view_context *context)
{
    const struct line_options *options = context->lines;
    struct strace_options strace = {
        .decode = options->decode,
        .prefix = writer_fd(context->output) == STDERR_FILENO ? PREFIX_IF_SEVERAL : PREFIX_COLUMN,
        .clock = options->wall_clock      ? STRACE_CLOCK_DAY
                 : options->absolute_time ? STRACE_CLOCK_MONOTONIC
                                          : STRACE_CLOCK_NONE,
        .cpus = options->show_cpu,
        .clock_digits = 6,
        .column = STRACE_DEFAULT_COLUMN,
        .why = options->why,
        .print_formats = options->print_formats,
        .quiet = QUIET_ATTACH | QUIET_PERSONALITY,
    };

    memset(&strace.unabbreviated, options->decode.verbose, sizeof(strace.unabbreviated));
    return strace_view_open(context, &strace);
}

const struct line_format strace_line_format = {.open = open_as_format};
