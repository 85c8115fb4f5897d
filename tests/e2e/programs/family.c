/*
 * family [storm]: an elder, its child and its grandchild; in a storm, the child keeps forking.
 * Once standard input ends, each prints its id and calls getsid once, and all then exit.
 */
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int input_ends_within(int milliseconds)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, milliseconds) > 0;
}

static void finish(void)
{
    input_ends_within(-1);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    (void)!getsid(0);
    while (wait(NULL) > 0)
        continue;
    _exit(0);
}

int main(int argc, __attribute__((unused)) char **argv)
{
    if (fork() != 0)
        finish();
    prctl(PR_SET_NAME, "the child");
    if (fork() == 0) {
        prctl(PR_SET_NAME, "grandchild");
        dprintf(STDOUT_FILENO, "ready\n");
        finish();
    }
    for (int i = 0; argc > 1 && i < 300 && !input_ends_within(4); i++)
        if (fork() == 0)
            finish();
    finish();
}
