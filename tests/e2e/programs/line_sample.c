/* Calls that are the same in every run, for tests of the formats. The argument picks a scene. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static void handle(int number)
{
    (void)number;
}

static int use_files(void)
{
    char buffer[128];
    struct iovec pieces[] = {{"twenty bytes of text", 20}, {"\1\t\3777", 4}};
    struct stat status;
    int data = open("data", O_RDWR);
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

    syscall(SYS_newfstatat, data, "", &status, AT_EMPTY_PATH);
    syscall(SYS_read, data, buffer, sizeof(buffer));
    syscall(SYS_writev, null, pieces, 2);
    syscall(SYS_write, null, "caf\303\251\n", 6);
    syscall(SYS_write, -1, "lost", 4);
    lseek(data, 1, SEEK_END);
    lseek(data, 0, 77);
    close(open("missing", O_RDONLY));
    close(data);
    close(null);
    signal(SIGUSR1, handle);
    kill(getpid(), SIGUSR1);
    kill(getpid(), SIGURG);
    return 3;
}

/* The parent makes no call that the tests select while the child lives. */
static int start_child(void)
{
    if (fork() == 0)
        _exit(chdir("child") ? 4 : 0);
    wait(NULL);
    return chdir("parent") ? 0 : 1;
}

static int use_hostile_names(void)
{
    const char *name = "\033[2J\n\342\200\256\"\\>\377";
    int fd = open(name, O_CREAT | O_RDWR, 0600);

    prctl(PR_SET_NAME, name);
    return write(fd, name, strlen(name)) < 0;
}

static void *execute(void *unused)
{
    execl("/bin/true", "true", NULL);
    return unused;
}

static int execute_in_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, execute, NULL);
    return pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "files";

    if (strcmp(scene, "child") == 0)
        return start_child();
    if (strcmp(scene, "hostile") == 0)
        return use_hostile_names();
    if (strcmp(scene, "thread") == 0)
        return execute_in_thread();
    if (strcmp(scene, "die") == 0)
        return kill(getpid(), SIGTERM);
    return use_files();
}
