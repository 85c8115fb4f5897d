#include "cli/closing.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "record/chunks.h"

struct tally_stage {
    struct relay relay;
    struct tally *tally;
    struct selection *selection;
};

static const struct {
    const char *old, *modern;
} siblings[] = {
    {"open", "openat"},
    {"creat", "openat"},
    {"stat", "newfstatat,statx"},
    {"lstat", "newfstatat,statx"},
    {"fstat", "newfstatat,statx"},
    {"access", "faccessat,faccessat2"},
    {"faccessat", "faccessat2"},
    {"readlink", "readlinkat"},
    {"mkdir", "mkdirat"},
    {"mknod", "mknodat"},
    {"rmdir", "unlinkat"},
    {"unlink", "unlinkat"},
    {"link", "linkat"},
    {"symlink", "symlinkat"},
    {"rename", "renameat,renameat2"},
    {"renameat", "renameat2"},
    {"chmod", "fchmodat,fchmodat2"},
    {"chown", "fchownat"},
    {"lchown", "fchownat"},
    {"utime", "utimensat"},
    {"utimes", "utimensat"},
    {"getdents", "getdents64"},
    {"pipe", "pipe2"},
    {"dup2", "dup3"},
    {"fork", "clone,clone3"},
    {"vfork", "clone,clone3"},
    {"clone", "clone3"},
    {"exit", "exit_group"},
    {"waitpid", "wait4,waitid"},
    {"accept", "accept4"},
    {"select", "pselect6"},
    {"poll", "ppoll"},
    {"epoll_create", "epoll_create1"},
    {"epoll_wait", "epoll_pwait,epoll_pwait2"},
    {"eventfd", "eventfd2"},
    {"signalfd", "signalfd4"},
    {"inotify_init", "inotify_init1"},
    {"nanosleep", "clock_nanosleep"},
    {"getrlimit", "prlimit64"},
    {"setrlimit", "prlimit64"},
    {"sigaction", "rt_sigaction"},
    {"sigprocmask", "rt_sigprocmask"},
};

static void note_call(struct tally *tally, uint32_t abi, int32_t number)
{
    tally->called.has[abi][MIN((uint32_t)number, (uint32_t)SYSCALL_NUMBERS)] = true;
}

static void count_record(struct stage *stage, const struct record *record)
{
    struct tally_stage *self = CONTAINER_OF(stage, struct tally_stage, relay.stage);

    if (record->type == RECORD_ENTER)
        note_call(self->tally, RECORD_AS(enter, record)->abi, RECORD_AS(enter, record)->number);
    else if (record->type == RECORD_TOTALS)
        note_call(self->tally, RECORD_AS(totals, record)->abi, RECORD_AS(totals, record)->number);
    else if (record->type == RECORD_LOST)
        self->tally->lost += RECORD_AS(lost, record)->count;
    else if (record->type == RECORD_AUX || record->type == RECORD_EVENT_TYPE)
        aux_totals_add(&self->tally->aux, record);
    else if (record->type == RECORD_SESSION)
        selection_resolve_machine(self->selection, RECORD_AS(session, record)->machine);
    self->relay.next->accept(self->relay.next, record);
}

struct stage *tally_stage_new(struct tally *tally, struct selection *selection, struct stage *next)
{
    struct tally_stage *self = xcalloc(1, sizeof(*self));

    *self = (struct tally_stage){
        {{count_record, relay_tick, relay_finish, relay_free}, next}, tally, selection};
    return &self->relay.stage;
}

void report_loss(const struct tally *tally, const struct session_settings *settings)
{
    if (!tally->lost)
        return;
    if (settings->input)
        notice("%" PRIu64 " events were lost while this was recorded", tally->lost);
    else if (settings->as_strace)
        notice("THIS TRACE IS INCOMPLETE: %" PRIu64 " calls were lost; --backend ptrace is slower, "
               "but never loses one",
               tally->lost);
    else
        notice("%" PRIu64 " events were lost because weft or its output fell behind; select fewer "
               "with -e, write to a file with -o, or raise -m or --queue-size",
               tally->lost);
}

static bool was_called(const struct tally *tally, const char *name)
{
    for (enum abi abi = 0; abi < ABI_COUNT; abi++) {
        int32_t number = syscall_number(abi, name);

        if (number >= 0 && number < SYSCALL_NUMBERS && tally->called.has[abi][number])
            return true;
    }
    return false;
}

static bool is_first_selected(const struct selection *selection, const char *names)
{
    char name[32];

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(names, ","), names);
    return selection_syscall(selection, ABI_NATIVE, syscall_number(ABI_NATIVE, name)) != NULL;
}

void report_modern_siblings(const struct tally *tally, const struct selection *selection)
{
    struct text old = {0};
    struct text modern = {0};

    for (size_t i = 0; i < selection->count && !tally->lost; i++) {
        const struct selector *selector = &selection->selectors[i];

        for (size_t j = 0; j < ARRAY_SIZE(siblings) && !selector->filter; j++) {
            if (strcmp(selector->text, siblings[j].old) != 0 || selector->negated ||
                was_called(tally, siblings[j].old) ||
                is_first_selected(selection, siblings[j].modern))
                continue;
            text_printf(&old, "%s%s", old.length ? " or " : "", siblings[j].old);
            if (!strstr(text_string(&modern), siblings[j].modern))
                text_printf(&modern, "%s%s", modern.length ? "," : "", siblings[j].modern);
        }
    }
    if (old.length)
        notice("nothing called %s; programs now mostly use %s: try -e %s", text_string(&old),
               text_string(&modern), text_string(&modern));
    text_free(&old);
    text_free(&modern);
}

void report_tool_stats(const struct sources *sources, size_t queue_peak, size_t queue_limit)
{
    for (size_t i = 0; i < sources->count; i++) {
        const struct source_stats *stats = &sources->list[i]->stats;

        notice("%s: %" PRIu64 " records, %" PRIu64 " lost; ring peak %" PRIu64 " of %" PRIu64
               " KiB",
               stats->name, stats->records, stats->lost, stats->ring_peak / 1024,
               stats->ring_bytes / 1024);
    }
    notice("output queue: peak %zu of %zu KiB", queue_peak / 1024, queue_limit / 1024);
}
