/* What -Y and --pidns-translation add after a process id. */
#include "format/strace/printer.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "proc/namespaces.h"

static void add_name(struct strace_printer *printer, const char *name, size_t length)
{
    if (!printer->style->comms || !length)
        return;
    strace_add(printer, "<");
    strace_add_bracketed(printer, name, length);
    strace_add(printer, ">");
}

void strace_add_comm(struct strace_printer *printer, uint32_t tid)
{
    if (!printer->style->comms)
        return;

    const struct task *task = printer->tasks ? tasks_find(printer->tasks, tid) : NULL;

    if (task && !task->ended)
        return add_name(printer, task->comm, strlen(task->comm));

    size_t length = 0;
    AUTO_FREE char *untraced = file_read(&length, "/proc/%u/comm", tid);

    if (untraced && length)
        add_name(printer, untraced, MIN(length, (size_t)COMM_SIZE) - 1);
}

/* The kernel is asked after the call, so an id that was free then may have been taken since. */
static uint32_t find_untraced(const struct strace_printer *printer, uint32_t id)
{
    const struct task *user = printer->user;
    int error = printer->call ? printer->call->error : 0;

    if (error == ESRCH || error == ECHILD)
        return 0;
    return proc_translate_id(user->tid, task_own_id(user)->namespace, id);
}

void strace_form_pid_or_group(struct strace_printer *printer, const struct value *value)
{
    strace_add_plain(printer, value);
}

void strace_add_process(struct strace_printer *printer, const struct value *value)
{
    const struct strace_style *style = printer->style;
    const struct join *join = value->flags & VALUE_JOINED ? value->join : NULL;
    const struct task *user = printer->user;
    int64_t id = (int64_t)value->raw;
    bool has_name = id > 0 && !(value->flags & VALUE_IS_GROUP);

    text_add_signed(printer->text, id);
    if ((!style->comms && !style->translates_pids) || id == 0 || id == -1 || id > INT32_MAX ||
        (id < 0 && value->form != FORM_pid_or_group) || id < -INT32_MAX ||
        (user && !user->has_ids) || (join && join->is_reaped))
        return;
    if (!user || !user->depth) {
        if (has_name)
            strace_add_comm(printer, (uint32_t)id);
        return;
    }

    uint32_t own = join ? join->tid : find_untraced(printer, (uint32_t)llabs(id));

    if (has_name && join)
        add_name(printer, join->comm, strlen(join->comm));
    else if (has_name && own)
        strace_add_comm(printer, own);
    if (own && style->translates_pids)
        text_printf(printer->text, " /* %u in strace's PID NS */", own);
}
