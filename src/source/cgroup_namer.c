#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/map.h"
#include "proc/cgroups.h"
#include "record/chunks.h"

enum {
    FILEID_KERNFS = 0xfe
};

struct namer {
    struct relay relay;
    struct cgroup_mount mount;
    int mount_fd;
    struct map seen; /* by id; the values mean nothing */
    uint64_t latest;
    uint64_t time;
    struct text buffer;
};

static void announce(void *context, const char *path, uint64_t id)
{
    struct namer *namer = context;

    if (map_put(&namer->seen, id, namer))
        return;

    struct record *record = record_begin(&namer->buffer, RECORD_CGROUP);

    record->time = namer->time;
    record->cgroup = id;
    record_add_text(&namer->buffer, CHUNK_NAME, path);
    namer->relay.next->accept(namer->relay.next, record_in(&namer->buffer));
}

/* A cgroup's id is its file handle. Returns false if handles cannot be used here. */
static bool announce_by_handle(struct namer *namer, uint64_t id)
{
    struct file_handle *handle = xcalloc(1, sizeof(*handle) + sizeof(id));
    char link[32];
    char directory[PATH_MAX] = "";

    handle->handle_bytes = sizeof(id);
    handle->handle_type = FILEID_KERNFS;
    memcpy(handle->f_handle, &id, sizeof(id));

    int fd = open_by_handle_at(namer->mount_fd, handle, O_PATH | O_CLOEXEC);
    bool removed = fd < 0 && errno == ESTALE;

    free(handle);
    if (fd < 0)
        return removed;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

    bool named = readlink(link, directory, sizeof(directory) - 1) > 0 &&
                 cgroup_is_within(directory, namer->mount.directory);

    close(fd);
    if (named) {
        char *path =
            xasprintf("%s%s", namer->mount.root, directory + strlen(namer->mount.directory));

        announce(namer, *path ? path : "/", id);
        free(path);
    }
    return named;
}

static void namer_accept(struct stage *stage, const struct record *record)
{
    struct namer *namer = CONTAINER_OF(stage, struct namer, relay.stage);
    uint64_t id = record->cgroup;

    if (UNLIKELY(id && id != namer->latest)) {
        namer->latest = id;
        namer->time = record->time;
        if (record->type != RECORD_CGROUP && namer->mount.directory && !map_get(&namer->seen, id) &&
            !announce_by_handle(namer, id))
            cgroup_walk(&namer->mount, announce, namer);
        map_put(&namer->seen, id, namer);
    }
    namer->relay.next->accept(namer->relay.next, record);
}

static void namer_free(struct stage *stage)
{
    struct namer *namer = CONTAINER_OF(stage, struct namer, relay.stage);

    if (namer->mount_fd >= 0)
        close(namer->mount_fd);
    cgroup_mount_free(&namer->mount);
    map_free(&namer->seen, NULL);
    text_free(&namer->buffer);
    relay_free(stage);
}

struct stage *cgroup_namer_new(struct stage *next)
{
    struct namer *namer = xcalloc(1, sizeof(*namer));
    struct error unmounted; /* cgroups then go without names */

    namer->relay = (struct relay){{namer_accept, relay_tick, relay_finish, namer_free}, next};
    namer->mount_fd = -1;
    if (cgroup_mount_find(&namer->mount, &unmounted) == 0)
        namer->mount_fd = open(namer->mount.directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return &namer->relay.stage;
}
