/* What the strace view remembers of each task, and the files of -ff. */
#include "view/strace/log.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"

static void open_file(struct strace_log *log, struct strace_task *task)
{
    struct strace_file *file = task->file = xcalloc(1, sizeof(*file));
    AUTO_FREE char *path = xasprintf("%s.%u", log->options.separate_files, task->tid);

    file->output.text = &file->text;
    file->fd =
        log->failure.code ? -1 : file_open_output(path, log->options.existing, 0666, &log->failure);
}

static void drop_task(void *memory)
{
    struct strace_task *task = memory;

    if (!task->log)
        return;
    if (task->file) {
        strace_close_line(&task->file->output, " <unfinished ...>");
        strace_flush_task(task->log, task);
        if (task->file->fd >= 0)
            close(task->file->fd);
        text_free(&task->file->text);
        free(task->file);
    }
    free(task->context);
    text_free(&task->exec_entry);
    TAILQ_REMOVE(&task->log->tasks, task, link);
    task->log->task_count--;
    task->log = NULL;
}

static struct strace_task *attached_to(const struct strace_log *log, struct task *task)
{
    return attachment_get(&task->attachments, log, sizeof(struct strace_task), drop_task);
}

struct strace_task *strace_task_of(const struct strace_log *log, struct task *task)
{
    return task && attached_to(log, task)->log ? attached_to(log, task) : NULL;
}

struct strace_task *strace_leader_of(const struct strace_log *log, const struct task *task)
{
    return task->process->leader == task ? NULL : strace_task_of(log, task->process->leader);
}

static struct strace_task *find_task(struct strace_log *log, const struct item *item)
{
    struct strace_task *task = attached_to(log, item->task);

    if (task->log)
        return task;
    *task = (struct strace_task){
        .log = log,
        .task = item->task,
        .pid = item->record->pid,
        .tid = item->record->tid,
        .abi = abi_of_machine(item->stream->session.machine),
    };
    TAILQ_INSERT_TAIL(&log->tasks, task, link);
    log->task_count++;
    if (id_list_has(&log->options.attached, task->tid))
        id_list_add(&log->shown, task->tid);
    if (strace_leader_of(log, item->task))
        strace_leader_of(log, item->task)->other_threads++;
    if (log->options.separate_files)
        open_file(log, task);
    return task;
}

void strace_turn_to(struct strace_log *log, const struct item *item)
{
    struct strace_task *task = log->task = find_task(log, item);

    log->output = task->file ? &task->file->output : &log->shared;
    log->printer = (struct strace_printer){
        .text = log->output->text,
        .style = &log->options.style,
        .tasks = &item->stream->tasks,
        .user = item->event_type ? NULL : item->task,
        .abi = task->abi,
    };
}

void strace_flush_task(struct strace_log *log, struct strace_task *task)
{
    struct strace_file *file = task->file;

    if (!file || !file->text.length)
        return;

    SCOPED(text_free) struct text painted = {0};
    const struct text *text = log->options.colours ? &painted : &file->text;

    if (log->options.colours)
        strace_paint(&painted, &file->text, &log->palette, &file->output.brush);

    int code = log->failure.code ? 0 : -file_write_all(file->fd, text->data, text->length);

    if (code)
        error_format(&log->failure, code, "cannot write to %s.%u: %s; tracing has ended",
                     log->options.separate_files, task->tid, strerror(code));
    file->text.length = 0;
}

void strace_forget_task(struct strace_task *task)
{
    struct strace_task *leader = strace_leader_of(task->log, task->task);

    if (leader && leader->other_threads)
        leader->other_threads--;
    drop_task(task);
}
