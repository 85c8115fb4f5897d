#include "source/thread_stack.h"

#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "record/chunks.h"
#include "source/ptrace/copier.h"
#include "source/ptrace/python.h"

#define STOP_PATIENCE (500 * NS_PER_MS)

bool process_maps_python(uint32_t tid)
{
    size_t length = 0;
    AUTO_FREE char *maps = file_read(&length, "/proc/%u/maps", tid);

    return maps && mentions_python(maps, length);
}

static void copy_stack(struct text *buffer, uint32_t pid, uint32_t tid, bool in_call,
                       const struct stack_request *request, bool seeks_python,
                       const struct task_registers *registers)
{
    struct record *record = record_begin(buffer, in_call ? RECORD_ENTER : RECORD_EVENT);
    SCOPED(copier_destroy) struct copier copier;

    record->time = clock_now();
    record->pid = pid;
    record->tid = tid;
    copier_init(&copier, &(struct capture_wants){0});
    copier.memory.guard.is_on = true;
    copier.seeks_python = seeks_python;
    copier_begin(&copier, buffer, PHASE_ENTRY);
    copier_add_stack_at(&copier, request, registers);
}

void thread_stack_peek(uint32_t pid, uint32_t tid, const struct stack_request *request,
                       bool seeks_python, struct record_sink *out)
{
    static const enum abi narrow_abis[] = {[ABI_X86_64] = ABI_I386, [ABI_AARCH64] = ABI_OTHER};
    /* "NUMBER ARGUMENTS... SP IP", or "-1 SP IP" */
    AUTO_FREE char *line = file_read(NULL, "/proc/%u/task/%u/syscall", pid, tid);
    SCOPED(text_free) struct text buffer = {0};
    uint64_t words[1 + SYSCALL_ARGS + 2];
    size_t count = 0;

    for (char *rest = line, *word; count < ARRAY_SIZE(words) && (word = strsep(&rest, " "));)
        words[count++] = strtoull(word, NULL, 0);
    if (count < 3 || !words[count - 1])
        return;

    bool in_call = count > 3, is_narrow = (words[count - 2] | words[count - 1]) >> 32 == 0;
    struct task_registers registers =
        task_registers_from_proc(is_narrow ? narrow_abis[ABI_NATIVE] : ABI_NATIVE,
                                 in_call ? words + 1 : NULL, words[count - 2], words[count - 1]);

    copy_stack(&buffer, pid, tid, in_call, request, seeks_python, &registers);
    out->accept(out, record_in(&buffer));
}

void thread_stack_interrupt(uint32_t pid, uint32_t tid, const struct stack_request *request,
                            bool seeks_python, struct record_sink *out)
{
    SCOPED(text_free) struct text buffer = {0};
    uint64_t deadline = clock_now() + STOP_PATIENCE;
    struct task_registers registers;
    int status = 0;

    if (ptrace(PTRACE_SEIZE, tid, 0, 0) < 0 || ptrace(PTRACE_INTERRUPT, tid, 0, 0) < 0)
        return;
    while (waitpid((pid_t)tid, &status, __WALL | WNOHANG) == 0 && clock_now() < deadline)
        usleep(100);
    /* The kernel lets go of a thread that never stopped when weft exits. */
    if (!WIFSTOPPED(status))
        return;

    bool is_delivery = status >> 16 == 0;

    if (task_registers_read(tid, &registers))
        copy_stack(&buffer, pid, tid, false, request, seeks_python, &registers);
    /* The thread may have entered a call since the caller looked. */
    if (!is_delivery && WSTOPSIG(status) == SIGTRAP)
        task_undo_interruption(tid);
    ptrace(PTRACE_DETACH, tid, 0, is_delivery ? WSTOPSIG(status) : 0);
    if (buffer.length)
        out->accept(out, record_in(&buffer));
}
