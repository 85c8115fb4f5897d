#include "source/workload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "proc/task.h"

/* 0 if the file can be run, or else an errno. */
static int check_program(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

/* Searched here, so that the trace starts with the one execve that works. */
static char *find_program(const char *name, struct error *error)
{
    bool is_path = strchr(name, '/') != NULL;
    const char *search = getenv("PATH");
    int failure = is_path ? check_program(name) : ENOENT;

    if (!failure)
        return xstrdup(name);
    for (const char *dir = search ? search : "/bin:/usr/bin"; dir && !is_path && *name;) {
        int length = (int)strcspn(dir, ":");
        char *path = xasprintf("%.*s/%s", length ? length : 1, length ? dir : ".", name);
        int problem = check_program(path);

        if (!problem)
            return path;
        if (problem == EACCES && access(path, F_OK) == 0)
            failure = EACCES;
        free(path);
        dir = dir[length] ? dir + length + 1 : NULL;
    }
    error_format(error, failure, "cannot run '%s': %s", name,
                 failure == ENOENT && !is_path ? "no such command on PATH" : strerror(failure));
    if (failure == ENOENT && !is_path && check_program(name) == 0)
        error_append(error, "; the one in this folder is ./%s", name);
    else if (failure == ENOENT && strchr(name, ' '))
        error_append(error, "; leave out the quotes, or put 'sh -c' before them");
    return NULL;
}

static int status_for(int failure)
{
    return failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static _Noreturn void run_child(const struct workload_setup *setup, const char *path, int channel)
{
    char go;

    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
        _exit(EXIT_OWN_FAILURE);

    int failure = setup->before_exec ? -setup->before_exec(setup->context) : 0;

    if (!failure) {
        execve(path, setup->argv, setup->environment ? setup->environment : environ);
        failure = errno;
    }
    send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
    _exit(status_for(failure));
}

int workload_prepare(struct workload *workload, const struct workload_setup *setup,
                     struct error *error)
{
    int ends[2];

    *workload = (struct workload){.channel = -1, .path = find_program(setup->argv[0], error)};
    if (!workload->path) {
        workload->cannot_run = status_for(error->code);
        return error_result(error);
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        free(workload->path);
        return error_set(error, errno, "cannot start '%s': %s; see 'ulimit -n'", setup->argv[0],
                         strerror(errno));
    }
    workload->pid = fork();
    if (workload->pid == 0) {
        close(ends[0]);
        run_child(setup, workload->path, ends[1]);
    }

    int failure = workload->pid < 0 ? errno : 0;

    close(ends[1]);
    if (failure) {
        close(ends[0]);
        free(workload->path);
        return error_set(error, failure, "cannot start '%s': %s; see 'ulimit -u'", setup->argv[0],
                         strerror(failure));
    }
    /* If it were ignored, the command's status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    workload->channel = ends[0];
    return 0;
}

int workload_release(struct workload *workload, struct error *error)
{
    int failure = 0;

    if (!workload || workload->released)
        return 0;
    workload->released = true;
    if (send(workload->channel, "", 1, MSG_NOSIGNAL) == 1)
        TEMP_FAILURE_RETRY(recv(workload->channel, &failure, sizeof(failure), MSG_WAITALL));
    if (!failure)
        return 0;
    workload->cannot_run = status_for(failure);
    error_format(error, failure, "cannot run '%s': %s", workload->path, strerror(failure));
    if (failure == ENOENT)
        error_append(error, "; the interpreter or loader that it names is missing");
    if (failure == ENOEXEC)
        error_append(error, "; a script needs a '#!' line");
    return -failure;
}

bool workload_has_ended(const struct workload *workload)
{
    siginfo_t info = {0};

    if (waitid(P_PID, (id_t)workload->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        return errno == ECHILD;
    /* A ptrace stop is reported too. */
    return info.si_pid &&
           (info.si_code == CLD_EXITED || info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED);
}

void workload_reap_siblings(const struct workload *workload)
{
    siginfo_t info = {0};

    if (!workload || waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || !info.si_pid)
        return;

    /* Waiting for any child would take the status of the command, or of a ptrace source's task. */
    char *list = file_read(NULL, "/proc/self/task/%d/children", getpid()), *next = list;
    struct proc_status status;

    for (uint32_t pid; next && (pid = (uint32_t)strtoul(next, &next, 10));)
        if (pid != (uint32_t)workload->pid && proc_read_status(pid, &status) && !status.tracer)
            waitid(P_PID, pid, &info, WEXITED | WNOHANG);
    free(list);
}

int workload_finish(struct workload *workload)
{
    close(workload->channel);
    free(workload->path);
    if (!workload->released && !workload->reaped)
        kill(workload->pid, SIGKILL);
    while (!workload->reaped) {
        if (TEMP_FAILURE_RETRY(waitpid(workload->pid, &workload->status, 0)) < 0)
            return EXIT_OWN_FAILURE;
        workload->reaped = !WIFSTOPPED(workload->status);
    }
    return WIFSIGNALED(workload->status) ? 128 + WTERMSIG(workload->status)
                                         : WEXITSTATUS(workload->status);
}
