#include "source/perf/syscalls/descriptor_names.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "proc/descriptor.h"
#include "proc/task.h"

#define RETRY_AFTER NS_PER_SECOND

enum {
    READS_A_TICK = 16,
    MAX_SEEDED = 1024,
};

struct name {
    int fd;
    bool survives_exec;
    uint64_t valid_from;
    struct text data; /* empty if /proc had nothing */
};

struct named_process {
    struct map names;
    bool is_distrusted;
};

struct descriptor_names {
    struct map processes;
    struct socket_lookup *sockets;
    uint64_t blind_until; /* the latest time that a loss can reach */
    unsigned reads_left;
    bool has_proc;
};

static void free_name(void *memory)
{
    struct name *name = memory;

    if (name)
        text_free(&name->data);
    free(name);
}

static void free_process(void *memory)
{
    struct named_process *process = memory;

    if (process)
        map_free(&process->names, free_name);
    free(process);
}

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
    map_free(&names->processes, free_process);
    socket_lookup_free(names->sockets);
    free(names);
}

static struct named_process *process_of(struct descriptor_names *names, uint32_t pid)
{
    struct named_process *process = map_get(&names->processes, pid);

    if (!process)
        map_put(&names->processes, pid, process = xcalloc(1, sizeof(*process)));
    return process;
}

static struct name *name_of(const struct named_process *process, int fd)
{
    return map_get(&process->names, (uint32_t)fd);
}

static void drop(struct named_process *process, int fd)
{
    free_name(map_remove(&process->names, (uint32_t)fd));
}

static struct name *replace(struct named_process *process, int fd)
{
    struct name *name = xcalloc(1, sizeof(*name));

    name->fd = fd;
    free_name(map_put(&process->names, (uint32_t)fd, name));
    return name;
}

static const struct name *valid_name(const struct named_process *process, int fd, uint64_t time)
{
    const struct name *name = name_of(process, fd);

    return name && name->data.length && name->valid_from <= time ? name : NULL;
}

static void read_name(struct descriptor_names *names, uint32_t pid, int fd)
{
    struct name *name = replace(process_of(names, pid), fd);
    char *info = fd == AT_FDCWD ? NULL : file_read(NULL, "/proc/%u/fdinfo/%d", pid, fd);
    const char *flags = info ? strstr(info, "flags:") : NULL;

    if (!proc_describe_descriptor(names->sockets, pid, pid, fd, &name->data))
        name->data.length = 0;
    name->survives_exec = fd == AT_FDCWD || (flags && !(strtoul(flags + 6, NULL, 8) & O_CLOEXEC));
    name->valid_from = clock_now();
    free(info);
}

void descriptor_names_seed(struct descriptor_names *names, uint32_t pid)
{
    struct id_list fds = {0};

    if (!names->has_proc)
        return;
    proc_list(&fds, "/proc/%u/fd", pid);
    for (size_t i = 0; i < MIN(fds.count, MAX_SEEDED); i++)
        read_name(names, pid, (int)fds.ids[i]);
    read_name(names, pid, AT_FDCWD);
    id_list_free(&fds);
}

const struct text *descriptor_names_find(struct descriptor_names *names,
                                         const struct record *record, int fd)
{
    const struct named_process *process = process_of(names, record->pid);
    const struct name *name = name_of(process, fd);

    if (process->is_distrusted || (fd < 0 && fd != AT_FDCWD))
        return NULL;
    if (names->reads_left &&
        (!name || (!name->data.length && record->time > name->valid_from + RETRY_AFTER))) {
        names->reads_left--;
        read_name(names, record->pid, fd);
    }
    name = valid_name(process, fd, record->time);
    return name ? &name->data : NULL;
}

/* Drops each name from `first` to `last`; with `at_exec`, only those that an execve closes. */
static void drop_range(struct named_process *process, uint32_t first, uint32_t last, bool at_exec)
{
    struct id_list doomed = {0};
    const struct name *name;

    FOR_EACH_MAP_VALUE(name, &process->names)
        if (name->fd >= 0 && (uint32_t)name->fd >= first && (uint32_t)name->fd <= last &&
            !(at_exec && name->survives_exec))
            id_list_add(&doomed, (uint32_t)name->fd);
    for (size_t i = 0; i < doomed.count; i++)
        drop(process, (int)doomed.ids[i]);
    id_list_free(&doomed);
}

static void copy_name(struct named_process *to, int fd, const struct name *from, bool survives_exec)
{
    if (!from) {
        drop(to, fd);
        return;
    }

    struct name *copy = replace(to, fd);

    text_add_bytes(&copy->data, from->data.data, from->data.length);
    copy->survives_exec = survives_exec;
}

void descriptor_names_enter(struct descriptor_names *names, const struct syscall *syscall,
                            const struct record_enter *enter)
{
    struct named_process *process = process_of(names, enter->header.pid);
    struct name *name = name_of(process, (int)enter->args[0]);
    uint32_t second = (uint32_t)enter->args[1];

    if (syscall->roles & ROLE_CLOSES)
        drop(process, (int)enter->args[0]);
    else if (syscall->roles & ROLE_CLOSES_RANGE)
        drop_range(process, (uint32_t)enter->args[0], second, false);
    else if (syscall->roles & ROLE_DUPLICATES && syscall->target != NO_ARGUMENT &&
             second != (uint32_t)enter->args[0])
        drop(process, (int)second);
    else if (syscall->roles & ROLE_CHANGES_DIRECTORY)
        drop(process, AT_FDCWD);
    else if (syscall->roles & ROLE_UNSHARES &&
             enter->args[0] & (CLONE_FILES | CLONE_FS | CLONE_NEWNS))
        descriptor_names_distrust(names, enter->header.pid);
    else if (name && ((syscall->roles & ROLE_CONTROLS_DESCRIPTOR && second == F_SETFD &&
                       enter->args[2] & FD_CLOEXEC) ||
                      (syscall->roles & ROLE_CONTROLS_DEVICE && second == FIOCLEX)))
        name->survives_exec = false;
}

/* ".." cannot be resolved in the text, as what it follows may be a symbolic link. */
static bool join_path(struct text *joined, const struct name *directory, const struct text *path)
{
    const size_t info = sizeof(struct descriptor_info);

    if (!path->length || memmem(path->data, path->length, "..", 2))
        return false;
    if (path->data[0] != '/') {
        if (!directory || directory->data.length <= info || directory->data.data[info] != '/')
            return false;
        path_append(joined, directory->data.data + info, directory->data.length - info);
    }
    path_append(joined, path->data, path->length);
    return true;
}

static void name_opened(struct named_process *process, const struct syscall *syscall,
                        const struct record_enter *enter, int fd, const struct text *path)
{
    uint64_t flags = syscall->flags == NO_ARGUMENT ? O_CLOEXEC : enter->args[syscall->flags];
    int8_t place = syscall->directories[__builtin_ctz(syscall->path_arguments)];
    int directory = place == NO_ARGUMENT ? AT_FDCWD : (int)enter->args[place];
    struct text joined = {0};

    if ((flags & O_TMPFILE) != O_TMPFILE &&
        join_path(&joined, valid_name(process, directory, enter->header.time), path)) {
        struct name *name = replace(process, fd);

        text_add_bytes(&name->data, &(struct descriptor_info){.kind = DESCRIPTOR_PATH},
                       sizeof(struct descriptor_info));
        text_add_bytes(&name->data, joined.data, joined.length);
        name->survives_exec = !(flags & O_CLOEXEC);
    } else {
        drop(process, fd);
    }
    text_free(&joined);
}

void descriptor_names_exit(struct descriptor_names *names, const struct syscall *syscall,
                           const struct record_enter *enter, int64_t result,
                           const struct text *path)
{
    struct named_process *process = process_of(names, enter->header.pid);
    const struct name *first = name_of(process, (int)enter->args[0]);
    bool closes_at_exec =
        syscall->roles & ROLE_CONTROLS_DESCRIPTOR
            ? (uint32_t)enter->args[1] == F_DUPFD_CLOEXEC
            : syscall->flags != NO_ARGUMENT && enter->args[syscall->flags] & O_CLOEXEC;

    /* Another thread may have opened the number anew: only a name from /proc can be too early. */
    if (!(syscall->roles & ROLE_CLOSES) || (first && first->valid_from))
        descriptor_names_enter(names, syscall, enter);
    if (result < 0)
        return;
    if (syscall->roles & ROLE_OPENS_PATH)
        name_opened(process, syscall, enter, (int)result,
                    enter->header.time > names->blind_until ? path : &(struct text){0});
    else if (syscall_duplicates(syscall, enter->args) && (int)result != (int)enter->args[0])
        copy_name(process, (int)result,
                  valid_name(process, (int)enter->args[0], enter->header.time), !closes_at_exec);
}

void descriptor_names_fork(struct descriptor_names *names, const struct record_task *fork)
{
    const struct name *name;

    if (fork->header.pid == fork->other_pid)
        return;
    descriptor_names_end(names, fork->header.pid);

    const struct named_process *parent = process_of(names, fork->other_pid);
    struct named_process *child = process_of(names, fork->header.pid);

    FOR_EACH_MAP_VALUE(name, &parent->names)
        if (valid_name(parent, name->fd, fork->header.time))
            copy_name(child, name->fd, name, name->survives_exec);
}

void descriptor_names_execute(struct descriptor_names *names, uint32_t pid)
{
    struct named_process *process = process_of(names, pid);

    drop_range(process, 0, UINT32_MAX, true);
    if (process->is_distrusted)
        descriptor_names_end(names, pid);
}

void descriptor_names_distrust(struct descriptor_names *names, uint32_t pid)
{
    struct named_process *process = process_of(names, pid);

    process->is_distrusted = true;
    map_free(&process->names, free_name);
}

void descriptor_names_end(struct descriptor_names *names, uint32_t pid)
{
    free_process(map_remove(&names->processes, pid));
}

void descriptor_names_forget(struct descriptor_names *names)
{
    struct named_process *process;

    names->blind_until = clock_now();
    FOR_EACH_MAP_VALUE(process, &names->processes)
        map_free(&process->names, free_name);
}

void descriptor_names_tick(struct descriptor_names *names)
{
    names->reads_left = names->has_proc ? READS_A_TICK : 0;
}
