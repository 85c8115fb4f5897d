/* The lines that are not calls: signals, exits, events and losses. */
#include "view/strace/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "format/notes.h"
#include "model/view.h"

static bool shows_signal(const struct strace_log *log, int number)
{
    return number < 1 || number > 64 || !(log->options.hidden_signals >> (number - 1) & 1);
}

static void begin_notice(struct strace_log *log, const struct item *item, const char *opening)
{
    strace_begin_line(log, item, item->time, item->record);
    text_add(log->output->text, opening);
}

static void end_notice(struct strace_log *log, const struct item *item, const char *ending)
{
    text_add(log->output->text, ending);
    strace_print_frames(log->output->text, item_frames(item));
    strace_end_line(log);
}

void strace_print_signal(struct strace_log *log, const struct item *item)
{
    int number = RECORD_AS(signal, item->record)->signal;
    bool stopped = item->record->flags & SIGNAL_STOPPED;

    if (!shows_signal(log, number))
        return;
    begin_notice(log, item, stopped ? "--- stopped by " : "--- ");
    format_signal(log->output->text, number);
    if (!stopped) {
        strace_add(&log->printer, " ");
        strace_add_value(&log->printer, decode_signal(log->abbreviating, item));
    }
    end_notice(log, item, " ---\n");
}

static void print_exit(struct strace_log *log, const struct item *item, int status)
{
    if (log->options.remarks_only)
        return;
    if (WIFSIGNALED(status) ? !shows_signal(log, WTERMSIG(status))
                            : log->options.quiet & QUIET_EXIT)
        return;
    begin_notice(log, item, "+++ ");
    format_exit_status(log->output->text, status);
    end_notice(log, item, " +++\n");
}

static void end_task(struct strace_log *log, const struct item *item)
{
    struct record_task change = *RECORD_AS(task, item->record);
    const struct strace_task *leader = strace_leader_of(log, item->task);

    if (item_shows_exit(item))
        print_exit(log, item, change.status);
    if (change.header.flags & TASK_DETACHED && !(log->options.quiet & QUIET_ATTACH))
        strace_remark(log, "Process %u detached", change.header.tid);
    strace_forget_task(log->task);
    if (!leader || !leader->has_exited || leader->other_threads)
        return;

    struct item leaders = *item;

    change.header.tid = leader->tid;
    change.header.size = sizeof(change);
    leaders.record = &change.header;
    leaders.comm = leader->task->comm;
    leaders.task = leader->task;
    strace_turn_to(log, &leaders);
    end_task(log, &leaders);
}

static void print_takeover(struct strace_log *log, const struct item *item, uint32_t old_tid)
{
    struct strace_task *thread = strace_task_of(log, tasks_find(&item->stream->tasks, old_tid));
    struct strace_output *output = thread && thread->file ? &thread->file->output : &log->shared;

    if (thread && thread->exec_entry.length)
        text_add_bytes(output->text, thread->exec_entry.data, thread->exec_entry.length);
    if ((thread && thread->exec_entry.length) ||
        (output->open_call && output->open_tid == old_tid)) {
        text_printf(output->text, " <pid changed to %u ...>\n", item->record->tid);
        output->open_call = 0;
    }
    if (thread) {
        log->task->number = thread->number;
        strace_forget_task(thread);
    }
    log->task->has_exited = false;
    if (log->options.quiet & QUIET_THREAD_EXECVE || log->options.remarks_only || item->is_hidden)
        return;
    begin_notice(log, item, "+++ superseded by execve in pid ");
    text_add_unsigned(log->output->text, old_tid);
    end_notice(log, item, " +++\n");
}

static void note_child(struct strace_log *log, const struct item *item, uint32_t parent_tid)
{
    const struct strace_task *parent =
        strace_task_of(log, tasks_find(&item->stream->tasks, parent_tid));

    if (item->stream->tasks.alive == 2)
        log->several_since = item->time;
    if (parent)
        log->task->abi = parent->abi;
    if (!(log->options.quiet & QUIET_ATTACH) && log->task->tid != item->stream->session.header.pid)
        strace_remark(log, "Process %u attached", log->task->tid);
}

void strace_print_task(struct strace_log *log, const struct item *item)
{
    const struct record_task *task = RECORD_AS(task, item->record);
    bool has_ended = item_ends_task(item);

    if (task->change == TASK_FORKED)
        note_child(log, item, task->other_tid);
    else if (item_replaces_leader(item))
        print_takeover(log, item, task->other_tid);
    else if (has_ended && log->task->other_threads)
        log->task->has_exited = true;
    else if (has_ended)
        end_task(log, item);
}

void strace_print_event(struct strace_log *log, const struct item *item)
{
    const struct decoded_event *event = decode_event(log->events, item);
    struct text *text = log->output->text;
    const char *printed = NULL;

    begin_notice(log, item, "--- ");
    escape_plain(text, event->name, strlen(event->name));
    text_add(text, " {");
    if (log->options.print_formats && item->kind == ITEM_EVENT) {
        printed = decode_event_text(log->events, item);
        event = printed ? NULL : decode_event(log->events, item);
    }
    if (printed)
        escape_plain(text, printed, strlen(printed));
    else
        strace_add_fields(&log->printer, event->fields);
    end_notice(log, item, "} ---\n");
}

void strace_print_gap(struct strace_log *log, const struct item *item)
{
    struct operation notes = item_gap_notes(item);

    begin_notice(log, item, "--- no syscalls for ");
    text_printf(log->output->text, "%s%.6f s ---\n",
                item->record->flags & GAP_PARTIAL ? "at least " : "",
                (double)item_gap_length(item) / NS_PER_SECOND);
    format_notes(log->output->text, &notes, 1);
    end_notice(log, item, "");
}

void strace_print_lost(struct strace_log *log, const struct item *item)
{
    struct text *text = log->shared.text;

    strace_close_line(&log->shared, " <unfinished ...>");
    text_add(text, "--- LOST ");
    text_add_unsigned(text, RECORD_AS(lost, item->record)->count);
    text_add(text, " events! ---\n");
    writer_commit(log->writer);
}

void strace_mention_path(const struct strace_options *options, const char *path)
{
    static const struct strace_style plain;
    SCOPED(text_free) struct text text = {0};
    struct strace_printer printer = {.text = &text, .style = &plain};
    AUTO_FREE char *real = options->quiet & QUIET_PATH_RESOLUTION ? NULL : realpath(path, NULL);

    if (!real || strcmp(real, path) == 0)
        return;
    strace_add_string(&printer, path, strlen(path), false);
    strace_add(&printer, " resolved into ");
    strace_add_string(&printer, real, strlen(real), false);
    fprintf(stderr, "strace: Requested path %s\n", text_string(&text));
}
