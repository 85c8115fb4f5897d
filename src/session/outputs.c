/* The outputs of a session: files, descriptors and a pipe to a command. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include "base/alloc.h"
#include "session/state.h"

struct writer *session_adopt_output(struct session *session, int fd, const char *name)
{
    struct writer *writer = writer_new(fd, name, session->settings->queue_bytes);

    ARRAY_PUSH(session->outputs, session->output_count)->writer = writer;
    for (size_t i = 0; i < session->recordings.count; i++)
        replay_watch_output(session->recordings.items[i].replay, writer);
    return writer;
}

struct writer *session_open_output(struct session *session, const char *path,
                                   enum existing_file existing, struct error *error)
{
    int stand_in = file_output_can_wait(path) ? open("/dev/null", O_WRONLY | O_CLOEXEC) : -1;
    int fd = stand_in < 0 ? file_open_output(path, existing, 0666, error) : stand_in;

    if (fd < 0)
        return NULL;

    struct writer *writer =
        session_adopt_output(session, fd, strcmp(path, "-") == 0 ? "standard output" : path);

    session->outputs[session->output_count - 1] =
        (struct output){writer, stand_in < 0 ? NULL : path, existing};
    return writer;
}

int session_open_late_outputs(struct session *session, struct error *error)
{
    for (size_t i = 0; i < session->output_count; i++) {
        const struct output *output = &session->outputs[i];

        if (!output->late_path)
            continue;

        AUTO_CLOSE int fd = file_open_output(output->late_path, output->existing, 0666, error);

        if (fd < 0)
            return fd;
        if (dup3(fd, writer_fd(output->writer), O_CLOEXEC) < 0)
            return error_set(error, errno, "cannot write to %s: %s", output->late_path,
                             strerror(errno));
    }
    return 0;
}

struct writer *session_open_pipe(struct session *session, const char *output, struct error *error)
{
    const char *command = output + 1;
    char *const argv[] = {"sh", "-c", (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_null(error, errno, "cannot make a pipe: %s; see 'ulimit -n'", strerror(errno));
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

    int code = posix_spawn(&session->reader, "/bin/sh", &actions, &attributes, argv, environ);

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
    if (code == 0)
        return session_adopt_output(session, ends[1], output);
    close(ends[1]);
    return error_null(error, code, "cannot start /bin/sh for '%s': %s; write to a file instead",
                      command, strerror(code));
}

bool session_close_outputs(struct session *session)
{
    bool written = true;
    struct error error;

    for (size_t i = 0; i < session->output_count; i++) {
        session->queue_peak = MAX(session->queue_peak, writer_peak(session->outputs[i].writer));
        if (writer_close(session->outputs[i].writer, &error) == 0)
            continue;
        /* A replay that is piped into `head` has lost nothing. */
        if (session->recordings.count && error.code == EPIPE)
            continue;
        notice("%s%s", error.message,
               session->recordings.count || session->settings->stands_aside
                   ? ""
                   : "; tracing has ended");
        written = false;
    }
    free(session->outputs);
    return written;
}
