#include "session/feedback.h"

#include <fnmatch.h>

#include "base/escape.h"
#include "proc/task.h"
#include "session/relays.h"

/* Nearly any event can come from passing on text. */
static bool is_relaying_event(const struct selector *selector)
{
    return selector->kind != SELECT_SYSCALLS && selector->kind != SELECT_MARKER &&
           !selector->only_switches &&
           fnmatch("sched:sched_process_[ef]*", selector->text, FNM_CASEFOLD) != 0;
}

static bool would_feed(const struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        if (is_relaying_event(&selection->selectors[i]))
            return true;
    for (int32_t number = 0; number < SYSCALL_NUMBERS; number++)
        if (selection_syscall(selection, ABI_NATIVE, number) &&
            syscall_has_role(syscall_find(ABI_NATIVE, number), ROLE_RECURS))
            return true;
    return false;
}

void feedback_exclude(struct scope *scope, const struct selection *selection, int output_fd)
{
    struct id_list relays = {0};
    struct id_list family = {0};
    struct text names = {0};

    if (would_feed(selection))
        relays_find(output_fd, scope->command, &relays);
    scope_list_processes(scope, &family);
    for (size_t i = 0; i < relays.count; i++) {
        uint32_t pid = relays.ids[i];
        char comm[COMM_SIZE] = "";

        if (id_list_has(&scope->pids, pid) || id_list_has(&scope->excluded, pid) ||
            (!scope->system_wide && !id_list_has(&family, pid)))
            continue;
        id_list_add(&scope->excluded, pid);
        proc_read_comm(pid, comm);
        text_add(&names, names.length ? ", " : "");
        escape_plain(&names, comm, strlen(comm));
        text_printf(&names, "/%u", pid);
    }
    if (names.length)
        notice("leaving out what carries this output: %s; -o FILE or -p PID brings them in",
               text_string(&names));
    text_free(&names);
    id_list_free(&family);
    id_list_free(&relays);
}
