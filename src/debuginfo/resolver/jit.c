/* Finds a process's perf-PID.map. Anyone can write to /tmp, and pids are reused. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "debuginfo/resolver/address_space.h"

/* File times are coarser than those of records. */
#define TIME_SLACK (2 * NS_PER_SECOND)

void jit_identify(struct address_space *space)
{
    AUTO_FREE char *status = file_read(NULL, "/proc/%u/status", space->pid);
    char *users = status ? strstr(status, "\nUid:") : NULL;
    char *ids = status ? strstr(status, "\nNStgid:") : NULL;

    if (users && sscanf(users, " Uid: %*u %u", &space->owner) != 1)
        space->owner = 0;
    if (ids) {
        *strchrnul(++ids, '\n') = '\0';

        const char *innermost = strrchr(ids, '\t');

        space->inner_pid = innermost ? (uint32_t)strtoul(innermost, NULL, 10) : 0;
    }
}

static bool belongs_to(const struct dso_cache *dsos, const struct address_space *space, int fd)
{
    struct stat status;

    /* A link may lead to a file like /proc/kmsg, which has no size and which reading empties. */
    if (fstat(fd, &status) != 0 || status.st_size == 0 ||
        (status.st_uid && status.st_uid != geteuid() && status.st_uid != space->owner))
        return false;
    return !space->forked_at || !dsos->wall_offset ||
           (uint64_t)status.st_mtime * NS_PER_SECOND + TIME_SLACK >=
               space->forked_at + (uint64_t)dsos->wall_offset;
}

static void read_more(const struct dso_cache *dsos, struct address_space *space)
{
    const char *symfs = dsos->settings.symfs;

    if (!dsos->live && !dsos->same_host && !symfs)
        return;

    AUTO_FREE char *path = xasprintf("%s/tmp/perf-%u.map", symfs && !space->root ? symfs : "",
                                     space->inner_pid ? space->inner_pid : space->pid);
    AUTO_CLOSE int fd = open_regular_in(space->root ? space->root->fd : AT_FDCWD, path);

    if (fd < 0)
        return;
    if (belongs_to(dsos, space, fd))
        perf_map_read(&space->jit, fd);
}

const struct jit_symbol *jit_symbol_at(const struct stack_owner *owner, uint64_t address)
{
    struct address_space *space = owner->space;
    const struct dso_cache *dsos = &space->context->dsos;

    /* Records come late, so one reading serves all that were made before it. */
    if (owner->time >= space->jit_read_at) {
        space->jit_read_at = dsos->live ? clock_now() : UINT64_MAX;
        read_more(dsos, space);
    }
    return perf_map_at(&space->jit, address);
}
