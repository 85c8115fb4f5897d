/* Traces a child of its own, which therefore must not be followed. */
#include <elf.h>
#include <linux/ptrace.h>
#include <signal.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "harness.h"

static void resume(long child, int request, int signal)
{
    int status;

    MUST(CALL(ptrace, request, child, 0, signal));
    MUST(CALL(wait4, child, &status, 0, NULL));
}

static void inspect(long child)
{
    static const long word = 0x1234;
    long data[128];
    struct iovec registers = {data, sizeof(data)};

    CALL(ptrace, PTRACE_PEEKDATA, child, &word, data);
    EXPECT("ptrace(request: PEEKDATA, pid: %ld, addr: %p, data: 0x1234)", child, (void *)&word);
    CALL(ptrace, PTRACE_GETSIGINFO, child, 0, data);
    EXPECT("ptrace(request: GETSIGINFO, pid: %ld, data: {signo: STOP, code: USER, pid: %ld, <*>})",
           child, child);
    CALL(ptrace, PTRACE_GETREGSET, child, NT_PRSTATUS, &registers);
    EXPECT("ptrace(request: GETREGSET, pid: %ld, addr: PRSTATUS, data: {iov_base: {<*>: <*>}, "
           "iov_len: %zu => %zu})",
           child, sizeof(data), registers.iov_len);
}

static void follow_a_call(long child)
{
    struct ptrace_syscall_info info;

    resume(child, PTRACE_SYSCALL, 0);
    EXPECT("wait4(upid: %ld, stat_addr: {stopped: TRAP, in_syscall: 1})", child);
    CALL(ptrace, PTRACE_GET_SYSCALL_INFO, child, sizeof(info), &info);
    EXPECT("ptrace(request: GET_SYSCALL_INFO, <*>{op: ENTRY, <*>{nr: dup, args: [0x270f, <*>]}})");
    resume(child, PTRACE_SYSCALL, 0);
    CALL(ptrace, PTRACE_GET_SYSCALL_INFO, child, sizeof(info), &info);
    EXPECT("ptrace(request: GET_SYSCALL_INFO, <*>{op: EXIT, <*>{rval: EBADF, is_error: 1}})");
}

int main(void)
{
    int status;

    begin_calls();

    long child = MUST(fork());

    if (child == 0) {
        MUST(CALL(ptrace, PTRACE_TRACEME));
        kill(getpid(), SIGSTOP);
        CALL(dup, 9999);
        _exit(2);
    }
    CALL(wait4, child, &status, 0, NULL);
    EXPECT("wait4(upid: %ld, stat_addr: {stopped: STOP})", child);
    MUST(CALL(ptrace, PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXIT));
    inspect(child);
    follow_a_call(child);
    resume(child, PTRACE_CONT, 0);
    EXPECT("wait4(upid: %ld, stat_addr: {stopped: TRAP, event: EXIT})", child);
    resume(child, PTRACE_CONT, 0);
    EXPECT("wait4(upid: %ld, stat_addr: {exited: 2})", child);
    return end_calls();
}
