/* What the strace sink remembers of each task, and the files of -ff. */
#include "view/strace/log.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"

static void open_file(struct strace_log *log, struct strace_task *task)
{
    struct strace_file *file = task->file = xcalloc(1, sizeof(*file));
    char *path = xasprintf("%s.%u", log->options.separate_files, task->tid);

    file->output.text = &file->text;
    file->fd =
        log->failure.code ? -1 : file_open_output(path, log->options.existing, 0666, &log->failure);
    free(path);
}

struct strace_task *strace_leader_of(const struct strace_log *log, const struct strace_task *task)
{
    return task->pid == task->tid ? NULL : map_get(&log->tasks, task->pid);
}

static struct strace_task *find_task(struct strace_log *log, const struct item *item)
{
    struct strace_task *task = map_get(&log->tasks, item->record->tid);

    if (task)
        return task;
    task = xmalloc(sizeof(*task));
    *task = (struct strace_task){
        .pid = item->record->pid,
        .tid = item->record->tid,
        .abi = abi_of_machine(item->stream->session.machine),
    };
    map_put(&log->tasks, task->tid, task);
    if (strace_leader_of(log, task))
        strace_leader_of(log, task)->other_threads++;
    if (log->options.separate_files)
        open_file(log, task);
    return task;
}

void strace_turn_to(struct strace_log *log, const struct item *item)
{
    struct strace_task *task = log->task;

    if (!task || task->tid != item->record->tid)
        task = log->task = find_task(log, item);
    if (log->options.style.comms)
        strncpy(task->comm, item->comm, COMM_SIZE - 1);
    log->output = task->file ? &task->file->output : &log->shared;
    log->printer = (struct strace_printer){
        .text = log->output->text,
        .style = &log->options.style,
        .tasks = &log->tasks,
        .abi = task->abi,
    };
}

void strace_flush_task(struct strace_log *log, struct strace_task *task)
{
    struct strace_file *file = task->file;

    if (!file || !file->text.length)
        return;

    int code =
        log->failure.code ? 0 : -file_write_all(file->fd, file->text.data, file->text.length);

    if (code)
        error_format(&log->failure, code, "cannot write to %s.%u: %s; tracing has ended",
                     log->options.separate_files, task->tid, strerror(code));
    file->text.length = 0;
}

static void free_task(void *memory)
{
    struct strace_task *task = memory;

    if (task->file) {
        if (task->file->fd >= 0)
            close(task->file->fd);
        text_free(&task->file->text);
        free(task->file);
    }
    free(task);
}

void strace_forget_task(struct strace_log *log, uint32_t tid)
{
    struct strace_task *task = map_remove(&log->tasks, tid);

    if (!task)
        return;

    struct strace_task *leader = strace_leader_of(log, task);

    if (leader && leader->other_threads)
        leader->other_threads--;
    if (task->file)
        strace_close_line(&task->file->output, " <unfinished ...>");
    strace_flush_task(log, task);
    if (log->task == task)
        log->task = NULL;
    free_task(task);
}

void strace_free_tasks(struct strace_log *log)
{
    map_free(&log->tasks, free_task);
}
