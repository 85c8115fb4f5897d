/* Finds a process's perf-PID.map. Anyone can write to /tmp, and ids come round again. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "debuginfo/resolver/process.h"

/* File times are coarser than those of records. */
#define TIME_SLACK (2 * NS_PER_SECOND)

void process_note_jit(struct process *process)
{
    char *status = file_read(NULL, "/proc/%u/status", process->pid);
    char *users = status ? strstr(status, "\nUid:") : NULL;
    char *ids = status ? strstr(status, "\nNStgid:") : NULL;

    if (users && sscanf(users, " Uid: %*u %u", &process->owner) != 1)
        process->owner = 0;
    if (ids) {
        *strchrnul(++ids, '\n') = '\0';

        const char *innermost = strrchr(ids, '\t');

        process->inner_pid = innermost ? (uint32_t)strtoul(innermost, NULL, 10) : 0;
    }
    free(status);
}

static bool belongs_to(const struct object_cache *objects, const struct process *process, int fd)
{
    struct stat status;

    /* A link may lead to a file like /proc/kmsg, which has no size and which reading empties. */
    if (fstat(fd, &status) != 0 || status.st_size == 0 ||
        (status.st_uid && status.st_uid != geteuid() && status.st_uid != process->owner))
        return false;
    return !process->began_at || !objects->wall_offset ||
           (uint64_t)status.st_mtime * NS_PER_SECOND + TIME_SLACK >=
               process->began_at + (uint64_t)objects->wall_offset;
}

static void read_more(const struct object_cache *objects, struct process *process)
{
    const char *symfs = objects->settings.symfs;

    if (!objects->live && !objects->same_host && !symfs)
        return;

    char *path = xasprintf("%s/tmp/perf-%u.map", symfs && !process->root ? symfs : "",
                           process->inner_pid ? process->inner_pid : process->pid);
    int fd = open_regular_in(process->root ? process->root->fd : AT_FDCWD, path);

    free(path);
    if (fd < 0)
        return;
    if (belongs_to(objects, process, fd))
        perf_map_read(&process->jit, fd);
    close(fd);
}

const struct jit_symbol *process_jit_symbol(const struct processes *processes,
                                            struct process *process, uint64_t address,
                                            uint64_t time)
{
    /* Records come late, so one reading serves all that were made before it. */
    if (time >= process->jit_read_at) {
        process->jit_read_at = processes->objects->live ? clock_now() : UINT64_MAX;
        read_more(processes->objects, process);
    }
    return perf_map_at(&process->jit, address);
}
