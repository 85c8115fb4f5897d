#include "source/perf/syscalls/descriptor_names.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "model/files.h"
#include "proc/descriptor.h"
#include "proc/task.h"

enum {
    READS_A_TICK = 16,
    MAX_SEEDED = 1024,
};

struct reading {
    uint32_t pid, tid;
    int fd;
    enum cloexec cloexec;
    uint64_t time;
    struct text data;
    bool has_ring; /* the process has one, of which no call may ever tell */
};

/* Attached to a process: /proc had nothing for these, modulo 64, so it is not asked until `time`.
 */
struct failed_reads {
    uint64_t fds, time;
};

struct descriptor_names {
    struct socket_lookup *sockets;
    struct reading *pending; /* until the model takes them */
    size_t pending_count;
    struct text joined;
    uint64_t blind_until; /* the latest time that a loss can reach */
    unsigned reads_left;
    bool has_proc;
};

struct descriptor_names *descriptor_names_new(void)
{
    struct descriptor_names *names = xcalloc(1, sizeof(*names));

    names->sockets = socket_lookup_new();
    names->has_proc = proc_is_ours();
    return names;
}

void descriptor_names_free(struct descriptor_names *names)
{
    if (!names)
        return;
    while (names->pending_count)
        text_free(&names->pending[--names->pending_count].data);
    free(names->pending);
    text_free(&names->joined);
    socket_lookup_free(names->sockets);
    free(names);
}

/* The data is empty if /proc had nothing. */
static struct reading read_proc(struct descriptor_names *names, uint32_t pid, uint32_t tid, int fd)
{
    struct reading reading = {pid, tid, fd,
                              .cloexec = fd == AT_FDCWD ? CLOEXEC_CLEAR : CLOEXEC_UNKNOWN};
    char *info = fd == AT_FDCWD ? NULL : file_read(NULL, "/proc/%u/fdinfo/%d", tid, fd);
    const char *flags = info ? strstr(info, "flags:") : NULL;

    if (flags)
        reading.cloexec = strtoul(flags + 6, NULL, 8) & O_CLOEXEC ? CLOEXEC_SET : CLOEXEC_CLEAR;
    if (!proc_describe_descriptor(names->sockets, pid, tid, fd, &reading.data))
        reading.data.length = 0;
    reading.time = clock_now();
    free(info);
    return reading;
}

void descriptor_names_seed(struct descriptor_names *names, uint32_t pid)
{
    struct id_list fds = {0};

    if (!names->has_proc)
        return;
    proc_list(&fds, "/proc/%u/fd", pid);
    fds.count = MIN(fds.count, MAX_SEEDED);
    id_list_add(&fds, (uint32_t)AT_FDCWD);
    for (size_t i = 0; i < fds.count; i++)
        *ARRAY_PUSH(names->pending, names->pending_count) =
            read_proc(names, pid, pid, (int)fds.ids[i]);
    names->pending[names->pending_count - 1].has_ring = proc_has_ring(pid);
    id_list_free(&fds);
}

void descriptor_names_follow(struct descriptor_names *names, struct model *model,
                             const struct record *record)
{
    files_follow(model);
    while (names->pending_count) {
        struct reading *reading = &names->pending[--names->pending_count];
        const struct record owner = {.pid = reading->pid, .tid = reading->tid};

        if (reading->has_ring)
            files_note_unseen_ring(model_task(model, &owner));
        if (reading->data.length)
            files_tell(model_task(model, &owner), reading->fd, reading->cloexec, &reading->data,
                       reading->time);
        text_free(&reading->data);
    }
    if (record->type == RECORD_LOST)
        names->blind_until = clock_now();
}

void descriptor_names_tick(struct descriptor_names *names)
{
    names->reads_left = names->has_proc ? READS_A_TICK : 0;
}

/* A name that comes from the path of an open has no inode. */
static bool is_same_file(const struct text *known, const struct text *seen)
{
    const struct descriptor_info *old = (const void *)known->data, *new = (const void *)seen->data;

    if (!known->length || old->kind != new->kind || (old->inode && old->inode != new->inode))
        return false;
    return old->kind == DESCRIPTOR_SOCKET ||
           (known->length == seen->length &&
            memcmp(old + 1, new + 1, known->length - sizeof(*old)) == 0);
}

static bool may_change_unseen(struct task *task, int fd)
{
    return files_table(task, fd)->has_unseen_ring;
}

const struct text *descriptor_names_find(struct descriptor_names *names, struct task *task, int fd,
                                         uint64_t time)
{
    struct descriptor *descriptor = files_find(task, fd);

    if (descriptor && descriptor->file->data.length &&
        (time <= descriptor->confirmed_at || !may_change_unseen(task, fd)))
        return file_data(descriptor->file, time);

    struct failed_reads *failed =
        attachment_get(&task->process->attachments, names, sizeof(*failed), NULL);
    uint64_t bit = UINT64_C(1) << (fd & 63);

    if (time > failed->time)
        failed->fds = 0;
    if (!names->reads_left || failed->fds & bit)
        return NULL;
    names->reads_left--;

    struct reading reading = read_proc(names, task->process->pid, task->tid, fd);
    const struct text *data = NULL;

    if (!reading.data.length) {
        *failed = (struct failed_reads){failed->fds | bit, reading.time};
    } else {
        if (!descriptor || !is_same_file(&descriptor->file->data, &reading.data))
            files_tell(task, fd, reading.cloexec, &reading.data, reading.time);
        descriptor = files_find(task, fd);
        descriptor->confirmed_at = reading.time;
        data = file_data(descriptor->file, time);
    }
    text_free(&reading.data);
    return data;
}

static const struct text *name_result(struct descriptor_names *names, struct task *task,
                                      const struct text *path)
{
    const size_t info = sizeof(struct descriptor_info);
    const struct syscall *syscall = task->syscall->syscall;
    const struct record_enter *enter = task->syscall->enter;

    if (syscall_duplicates(syscall, enter->args))
        return may_change_unseen(task, 0) ? NULL
                                          : file_data(files_of_syscall(task), enter->header.time);
    /* ".." cannot be resolved in the text, as what it follows may be a symbolic link. */
    if (!(syscall->roles & ROLE_OPENS_PATH) || enter->header.time <= names->blind_until ||
        (syscall->flags != NO_ARGUMENT && (enter->args[syscall->flags] & O_TMPFILE) == O_TMPFILE) ||
        !path->length || memmem(path->data, path->length, "..", 2))
        return NULL;

    struct text joined = {0};

    if (path->data[0] != '/') {
        int8_t place = syscall->directories[__builtin_ctz(syscall->path_arguments)];
        int start = place == NO_ARGUMENT ? AT_FDCWD : (int)enter->args[place];
        const struct descriptor *found =
            may_change_unseen(task, start) ? NULL : files_find(task, start);
        const struct text *directory = found ? file_data(found->file, enter->header.time) : NULL;

        if (!directory || directory->length <= info || directory->data[info] != '/')
            return NULL;
        path_append(&joined, directory->data + info, directory->length - info);
    }
    path_append(&joined, path->data, path->length);
    names->joined.length = 0;
    text_add_bytes(&names->joined, &(struct descriptor_info){.kind = DESCRIPTOR_PATH}, info);
    text_add_bytes(&names->joined, joined.data, joined.length);
    text_free(&joined);
    return &names->joined;
}

const struct text *descriptor_names_of_result(struct descriptor_names *names, struct task *task,
                                              int fd, const struct text *path)
{
    const struct operation *call = task->syscall;
    const struct text *data = name_result(names, task, path);

    if (!data && names->reads_left && operation_has_role(call, ROLE_OPENS | ROLE_DUPLICATES) &&
        call->syscall->buffer == NO_ARGUMENT && !(call->enter->header.flags & ENTER_HIDDEN)) {
        names->reads_left--;
        *ARRAY_PUSH(names->pending, names->pending_count) =
            read_proc(names, task->process->pid, task->tid, fd);
    }
    return data;
}
