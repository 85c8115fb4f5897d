/*
 * Takes each argument as a step. All calls are numbered from 1, in their second argument.
 *   N         N calls that succeed: lseek
 *   fail      one that fails with EBADF
 *   nap=MS    a sleep
 *   wait      prints a line, and reads a byte
 *   forks=N   N children, one after the other, that each make a call
 *   apart=N   one child, named "noisy", that makes N calls
 *   thread    another thread, which stays blocked in pause
 *   die       SIGKILL
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void make_calls(int fd, long *number, long count)
{
    while (count--)
        syscall(SYS_lseek, fd, ++*number, SEEK_SET);
}

static void call_in_child(int fd, long *number, long count)
{
    if (fork() == 0) {
        prctl(PR_SET_NAME, "noisy");
        make_calls(fd, number, count);
        _exit(0);
    }
    *number += count;
    wait(NULL);
}

static void wait_for_byte(void)
{
    char byte;

    if (write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0)
        exit(1);
}

static void *stay_blocked(void *nothing)
{
    pause();
    return nothing;
}

int main(__attribute__((unused)) int argc, char **argv)
{
    int fd = open("/dev/null", O_RDONLY);
    long number = 0;

    while (*++argv) {
        long amount = strtol(*argv + strcspn(*argv, "0123456789"), NULL, 10);

        if (strcmp(*argv, "fail") == 0)
            make_calls(-1, &number, 1);
        else if (strncmp(*argv, "nap", 3) == 0)
            syscall(SYS_nanosleep, &(struct timespec){amount / 1000, amount % 1000 * 1000000},
                    NULL);
        else if (strcmp(*argv, "wait") == 0)
            wait_for_byte();
        else if (strncmp(*argv, "forks", 5) == 0)
            while (amount--)
                call_in_child(fd, &number, 1);
        else if (strncmp(*argv, "apart", 5) == 0)
            call_in_child(fd, &number, amount);
        else if (strcmp(*argv, "thread") == 0)
            pthread_create(&(pthread_t){0}, NULL, stay_blocked, NULL);
        else if (strcmp(*argv, "die") == 0)
            raise(SIGKILL);
        else
            make_calls(fd, &number, amount);
    }
    return 0;
}
