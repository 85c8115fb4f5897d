/* The processes that `weft strace` starts: the traced command, and a reader for -o '|CMD'. */
#include "cli/strace.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"

static void keep_variable(struct strace_settings *settings, char *variable)
{
    *ARRAY_PUSH(settings->environment, settings->environment_count) = variable;
}

void strace_change_environment(struct strace_settings *settings, const char *change)
{
    char **earlier = settings->environment;
    size_t length = strcspn(change, "=");
    bool is_pending = change[length] == '=';

    settings->environment = NULL;
    settings->environment_count = 0;
    for (char **variable = earlier ? earlier : environ; *variable; variable++) {
        if (strncmp(*variable, change, length) != 0 || (*variable)[length] != '=') {
            keep_variable(settings, *variable);
        } else if (is_pending) {
            keep_variable(settings, (char *)change);
            is_pending = false;
        }
    }
    if (is_pending)
        keep_variable(settings, (char *)change);
    keep_variable(settings, NULL);
    free(earlier);
}

static int become_user(const void *context)
{
    const struct strace_user *user = context;

    if (setgroups((size_t)user->group_count, user->groups) != 0 ||
        setresgid(user->gid, user->gid, user->gid) != 0 ||
        setresuid(user->uid, user->uid, user->uid) != 0)
        return -errno;
    return 0;
}

static bool parse_ids(struct strace_user *user)
{
    char *uid_text = xstrndup(user->name, strcspn(user->name, ":"));
    uint64_t uid = 0;
    uint64_t gid = 0;
    bool valid = parse_unsigned(uid_text, &uid) && uid < UINT32_MAX &&
                 parse_unsigned(strchr(user->name, ':') + 1, &gid) && gid < UINT32_MAX;

    free(uid_text);
    user->uid = (uid_t)uid;
    user->gid = (gid_t)gid;
    return valid;
}

static bool look_up(struct strace_user *user)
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

int strace_set_user(struct strace_user *user, struct workload_setup *command, struct error *error)
{
    if (geteuid() != 0)
        return error_set(error, EPERM, "only root can run a command as another user; use sudo");
    if (strchr(user->name, ':') ? !parse_ids(user) : !look_up(user))
        return error_set(error, ENOENT, "there is no user '%s'; -u takes a name or UID:GID",
                         user->name);
    command->before_exec = become_user;
    command->context = user;
    return 0;
}

int strace_start_reader(const char *command, pid_t *reader, struct error *error)
{
    char *const argv[] = {"sh", "-c", (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(error, errno, "cannot make a pipe: %s; see 'ulimit -n'", strerror(errno));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    /* By now weft blocks or ignores several signals, which the reader must not inherit. */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    posix_spawnattr_setsigdefault(&attributes, &signals);

    int code = posix_spawn(reader, "/bin/sh", &actions, &attributes, argv, environ);

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
    if (code == 0)
        return ends[1];
    close(ends[1]);
    return error_set(error, code, "cannot start /bin/sh for '%s': %s; write to a file instead",
                     command, strerror(code));
}
