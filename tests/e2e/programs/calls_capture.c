/* What every backend must get right about memory, descriptors and tasks, whatever the syscall. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>

#include "harness.h"

static void paths_at_the_edge(void)
{
    char *longest = at_page_end(PATH_MAX);

    CALL(chdir, copy_at_page_end("./absent", sizeof("./absent")));
    EXPECT("chdir(filename: ./absent)");

    char *unterminated = copy_at_page_end("./abc", strlen("./abc"));

    CALL(chdir, unterminated);
    EXPECT("chdir(filename: %p)", unterminated);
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
    EXPECT("write(fd: -1, buf: %p, count: 5)", buffer);

    long fd = MUST(CALL(openat, AT_FDCWD, "./file", O_CREAT | O_WRONLY, 0600));

    CALL(dup3, fd, ends[0], 0);
    CALL(close, ends[0]);
    EXPECT("close(fd: %d</<*>/file>)", ends[0]);
    CALL(close, ends[0]);
    EXPECT("close(fd: %d)", ends[0]);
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
    in_a_child();
    return end_calls();
}
