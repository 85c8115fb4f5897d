/* Calls for --calls and --methods. Each argument names a scene. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROBED __attribute__((noipa))
#define TAIL_CALLS __attribute__((optimize("optimize-sibling-calls")))

enum colour {
    RED,
    GREEN
};

struct account {
    struct {
        int acc_state;
    } common;
    struct {
        int counter;
    } users;
    long balance;
    unsigned is_open : 1, grade : 3;
    enum colour colour;
    char owner[8];
};

/* NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): no call's parameters */
static jmp_buf back;
static volatile int sink;
/* NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables) */

PROBED static int f_leaf(int n)
{
    return n * 2;
}

PROBED static void f_fill(char *buffer, int *count)
{
    *count = sprintf(buffer, "filled");
}

PROBED static long f_fail(enum colour colour)
{
    return -5L - colour;
}

PROBED static int f_outer(const char *name)
{
    char buffer[16] = "";
    int count = 0;

    sink = f_leaf(1);
    sink = getppid();
    f_fill(buffer, &count);
    sink = (int)f_fail(GREEN);
    return *name;
}

PROBED static int f_sum(int n)
{
    int below = n ? f_sum(n - 1) : 0;

    sink = below;
    return below + n;
}

static int f_odd(int n);

PROBED TAIL_CALLS static int f_even(int n)
{
    return n ? f_odd(n - 1) : 100;
}

PROBED TAIL_CALLS static int f_odd(int n)
{
    return n ? f_even(n - 1) : 200;
}

/* The call with n == 3 catches the jump from that with 0, so those between never return. */
PROBED static int f_jump(int n)
{
    if (n == 0)
        longjmp(back, 1);
    if (n == 3 && setjmp(back))
        return 33;
    sink = f_jump(n - 1);
    return n;
}

PROBED static void f_sleep(int microseconds)
{
    usleep((useconds_t)microseconds);
}

PROBED static void f_slow(void)
{
    sink = f_leaf(2);
    f_sleep(200000);
    sink = f_leaf(3);
}

PROBED static void f_raise(void)
{
    raise(SIGUSR1);
    sink = f_leaf(5);
}

PROBED static int f_fork(void)
{
    int child = fork();

    sink = f_leaf(child ? 6 : 7);
    return child;
}

PROBED static void f_exec(char *program)
{
    execl(program, program, "sum", NULL);
    abort();
}

PROBED static void account_add(struct account *account, long amount)
{
    account->balance += amount;
}

PROBED static long account_peek(const struct account *it)
{
    return it ? it->balance : 0;
}

PROBED static void account_open(struct account *self)
{
    self->common.acc_state = 1;
    account_add(self, 10);
    self->is_open = 1;
    self->grade = 5;
    self->colour = GREEN;
    self->users.counter++;
    strcpy(self->owner, "ann");
}

static void accounts(void)
{
    static struct account first, second;

    printf("%p %p\n", (void *)&first, (void *)&second);
    account_open(&first);
    account_add(&second, -3);
    sink = (int)account_peek(&first);
    first.balance = 99;
    sink = (int)(account_peek(&first) + account_peek(NULL));
}

static void on_signal(int number)
{
    sink = f_leaf(number);
}

static void *churn(void *rounds)
{
    for (long i = 0; i < (long)rounds; i++)
        sink = f_sum((int)(i % 7));
    return NULL;
}

static void run_threads(long rounds)
{
    pthread_t threads[3];

    for (size_t i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, churn, (void *)rounds);
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void play(const char *scene, char *program)
{
    char name[] = "abc";

    if (strcmp(scene, "outer") == 0)
        sink = f_outer(name);
    else if (strcmp(scene, "sum") == 0 || strcmp(scene, "deep") == 0)
        sink = f_sum(*scene == 's' ? 3 : 69);
    else if (strcmp(scene, "tail") == 0)
        sink = f_even(3);
    else if (strcmp(scene, "jump") == 0)
        sink = f_jump(4);
    else if (strcmp(scene, "escape") == 0 && !setjmp(back))
        sink = f_jump(1);
    else if (strcmp(scene, "slow") == 0)
        f_slow();
    else if (strcmp(scene, "signal") == 0)
        f_raise();
    else if (strcmp(scene, "fork") == 0 && (f_fork() == 0 || wait(NULL) < 0))
        _exit(0);
    else if (strcmp(scene, "exec") == 0)
        f_exec(program);
    else if (strcmp(scene, "accounts") == 0)
        accounts();
    else if (strcmp(scene, "wait") == 0)
        sink = getchar();
    else if (atol(scene))
        run_threads(atol(scene));
}

int main(int argc, char **argv)
{
    signal(SIGUSR1, on_signal);
    if (argc == 1) {
        play("outer", argv[0]);
        play("accounts", argv[0]);
    }
    for (int i = 1; i < argc; i++)
        play(argv[i], argv[0]);
    return 0;
}
