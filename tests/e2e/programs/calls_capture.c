/* What every backend must get right about memory, descriptors and tasks, whatever the syscall. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "harness.h"

static void paths_at_the_edge(void)
{
    char *longest = at_page_end(PATH_MAX);

    CALL(chdir, copy_at_page_end("./absent", sizeof("./absent")));
    EXPECT("chdir(filename: ./absent)");

    char *unterminated = copy_at_page_end("./abc", strlen("./abc"));

    CALL(chdir, unterminated);
    EXPECT("chdir(filename: \"./abc\"...<unreadable %p>)", unterminated + strlen("./abc"));
    CALL(chdir, BAD_ADDRESS);
    EXPECT("chdir(filename: %p)", BAD_ADDRESS);
    memset(longest, 'a', PATH_MAX - 1);
    longest[0] = '/';
    CALL(chdir, longest);
    EXPECT("chdir(filename: %s)", longest);
}

static void buffers_and_descriptors(void)
{
    static const char text[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    char *buffer = at_page_end(4);
    int ends[2];

    MUST(pipe(ends));
    CALL(write, ends[1], copy_at_page_end(text, 32), 32);
    EXPECT("write(fd: %d<pipe:<*>>, buf: \"%.32s\", count: 32)", ends[1], text);
    CALL(write, ends[1], text, 33);
    EXPECT("write(fd: %d<pipe:<*>>, buf: \"%.32s\"..., count: 33)", ends[1], text);
    CALL(read, ends[0], buffer, 4);
    EXPECT("read(fd: %d<pipe:<*>>, buf: \"0123\", count: 4)", ends[0]);
    CALL(write, -1, buffer, 5);
    EXPECT("write(fd: -1, buf: \"0123\"...<unreadable %p>, count: 5)", buffer + 4);

    long fd = MUST(CALL(openat, AT_FDCWD, "./file", O_CREAT | O_WRONLY, 0600));

    CALL(dup3, fd, ends[0], 0);
    CALL(close, ends[0]);
    EXPECT("close(fd: %d</<*>/file>)", ends[0]);
    CALL(close, ends[0]);
    EXPECT("close(fd: %d)", ends[0]);
}

static void structs_at_the_edge(void)
{
    long *seconds = copy_at_page_end(&(long){7}, sizeof(long));
    uint64_t *how = copy_at_page_end((uint64_t[]){O_RDWR, 0, 0}, 24);
    struct iovec *vector = copy_at_page_end(&(struct iovec){"ab", 2}, sizeof(*vector));

    CALL(nanosleep, seconds, NULL);
    EXPECT("nanosleep(rqtp: {tv_sec: 7, ...<unreadable %p>})", seconds + 1);
    CALL(nanosleep, (char *)seconds + 1, NULL);
    EXPECT("nanosleep(rqtp: %p)", (char *)seconds + 1);
    CALL(openat2, -1, "x", how, 32);
    EXPECT("openat2(dfd: -1, filename: \"x\", how: {flags: RDWR, resolve: 0, ...<unreadable %p>}, "
           "usize: 32)",
           how + 3);
    CALL(writev, -1, vector, 2);
    EXPECT("writev(fd: -1, vec: [{iov_base: \"ab\", iov_len: 2}, ...<unreadable %p>], vlen: 2)",
           vector + 1);
}

static void in_a_child(void)
{
    sigset_t child_ended;

    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, NULL);
    if (MUST(fork()) == 0) {
        CALL(chdir, "/");
        EXPECT("chdir(filename: /)");
        EXPECT_NEXT("exit_group(error_code: 7) = ?");
        _exit(7);
    }
    MUST(wait(NULL));
}

int main(void)
{
    begin_calls();
    paths_at_the_edge();
    buffers_and_descriptors();
    structs_at_the_edge();
    in_a_child();
    return end_calls();
}
