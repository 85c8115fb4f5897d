#include "source/workload.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/host.h"
#include "base/parse.h"
#include "proc/task.h"

static void keep_variable(struct workload_setup *setup, char *variable)
{
    *ARRAY_PUSH(setup->environment, setup->environment_count) = variable;
}

void workload_change_environment(struct workload_setup *setup, const char *change)
{
    AUTO_FREE char **earlier = setup->environment;
    size_t length = strcspn(change, "=");
    bool is_pending = change[length] == '=';

    setup->environment = NULL;
    setup->environment_count = 0;
    for (char **variable = earlier ? earlier : environ; *variable; variable++) {
        if (strncmp(*variable, change, length) != 0 || (*variable)[length] != '=') {
            keep_variable(setup, *variable);
        } else if (is_pending) {
            keep_variable(setup, (char *)change);
            is_pending = false;
        }
    }
    if (is_pending)
        keep_variable(setup, (char *)change);
    keep_variable(setup, NULL);
}

static bool parse_ids(struct workload_user *user)
{
    AUTO_FREE char *uid_text = xstrndup(user->name, strcspn(user->name, ":"));
    uint64_t uid = 0;
    uint64_t gid = 0;
    bool valid = parse_unsigned(uid_text, &uid) && uid < UINT32_MAX &&
                 parse_unsigned(strchr(user->name, ':') + 1, &gid) && gid < UINT32_MAX;

    user->uid = (uid_t)uid;
    user->gid = (gid_t)gid;
    return valid;
}

static bool look_up(struct workload_user *user)
{
    const struct passwd *entry = getpwnam(user->name);

    if (!entry)
        return false;
    user->uid = entry->pw_uid;
    user->gid = entry->pw_gid;
    user->group_count = NGROUPS_MAX;
    user->groups = xcalloc(NGROUPS_MAX, sizeof(*user->groups));
    return getgrouplist(user->name, user->gid, user->groups, &user->group_count) >= 0;
}

int workload_find_user(struct workload_user *user, struct error *error)
{
    if (geteuid() != 0)
        return error_set(error, EPERM, "only root can run a command as another user; use sudo");
    if (strchr(user->name, ':') ? !parse_ids(user) : !look_up(user))
        return error_set(error, ENOENT, "there is no user '%s'; -u takes a name or UID:GID%s",
                         user->name, user_lookup_limits());
    return 0;
}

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

/* Returns 0 or an errno. */
static int set_up_child(const struct workload_setup *setup)
{
    const struct workload_user *user = &setup->user;

    if (user->name && (setgroups((size_t)user->group_count, user->groups) != 0 ||
                       setresgid(user->gid, user->gid, user->gid) != 0 ||
                       setresuid(user->uid, user->uid, user->uid) != 0))
        return errno;
    if (setup->leaves_stdout && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return errno;
    return setup->before_exec ? -setup->before_exec(setup->context) : 0;
}

static _Noreturn void run_child(const struct workload_setup *setup, const char *path, int channel)
{
    char go;

    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
        _exit(EXIT_OWN_FAILURE);

    int failure = set_up_child(setup);

    if (setup->argv0)
        *(const char **)setup->argv = setup->argv0;
    if (!failure) {
        execve(path, setup->argv, setup->environment ? setup->environment : environ);
        failure = errno;
    }
    send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
    _exit(status_for(failure));
}

/* As fork(), but the caller's own process is the one that gets 0. */
static pid_t fork_as_daemon(enum daemon_kind kind, int *pidfd)
{
    pid_t command = getpid(), middle = fork();
    int status = 0;

    if (middle > 0) {
        TEMP_FAILURE_RETRY(waitpid(middle, &status, 0));
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* Yama lets only ancestors trace. */
        errno = EAGAIN;
    }
    if (middle != 0)
        return middle < 0 || status ? -1 : 0;
    middle = fork();
    if (middle != 0)
        _exit(middle < 0);
    if (kind == DAEMON_OWN_GROUP)
        setpgid(0, 0);
    else if (kind >= DAEMON_OWN_SESSION)
        setsid();
    *pidfd = (int)syscall(SYS_pidfd_open, command, 0);
    return command;
}

int workload_prepare(struct workload *workload, const struct workload_setup *setup,
                     struct error *error)
{
    int ends[2];

    *workload =
        (struct workload){.channel = -1, .pidfd = -1, .path = find_program(setup->argv[0], error)};
    if (!workload->path) {
        workload->cannot_run = status_for(error->code);
        return error_result(error);
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        free(workload->path);
        return error_set(error, errno, "cannot start '%s': %s; see 'ulimit -n'", setup->argv[0],
                         strerror(errno));
    }
    workload->pid = setup->daemon ? fork_as_daemon(setup->daemon, &workload->pidfd) : fork();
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

    if (workload->pidfd >= 0)
        return poll(&(struct pollfd){workload->pidfd, POLLIN, 0}, 1, 0) > 0;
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
    if (workload->pidfd >= 0)
        return close(workload->pidfd);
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
