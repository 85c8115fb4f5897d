#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/map.h"
#include "record/chunks.h"
#include "session/cgroup_namer.h"

enum {
    FILEID_KERNFS = 0xfe,
    MAX_NAMELESS = 4096,
};

static void announce(void *context, const char *path, uint64_t id)
{
    struct cgroup_namer *namer = context;

    if (model_knows_cgroup(namer->model, id))
        return;

    struct record *record = record_begin(&namer->buffer, RECORD_CGROUP);

    record->time = namer->time;
    record->cgroup = id;
    record_add_text(&namer->buffer, CHUNK_NAME, path);
    model_apply(namer->model, record_in(&namer->buffer));
}

/* A cgroup's id is its file handle. Returns false if handles cannot be used here. */
static bool announce_by_handle(struct cgroup_namer *namer, uint64_t id)
{
    struct file_handle *handle = xcalloc(1, sizeof(*handle) + sizeof(id));
    char directory[PATH_MAX] = "";

    handle->handle_bytes = sizeof(id);
    handle->handle_type = FILEID_KERNFS;
    memcpy(handle->f_handle, &id, sizeof(id));

    int fd = open_by_handle_at(namer->mount_fd, handle, O_PATH | O_CLOEXEC);
    bool removed = fd < 0 && errno == ESTALE;

    free(handle);
    if (fd < 0)
        return removed;

    bool named =
        readlink(SHORT_PATH("/proc/self/fd/%d", fd), directory, sizeof(directory) - 1) > 0 &&
        cgroup_is_within(directory, namer->mount.directory);

    close(fd);
    if (named) {
        AUTO_FREE char *path =
            xasprintf("%s%s", namer->mount.root, directory + strlen(namer->mount.directory));

        announce(namer, *path ? path : "/", id);
    }
    return named;
}

void cgroup_namer_prepare(struct cgroup_namer *namer, const struct record *record)
{
    uint64_t id = record->cgroup;

    if (id == namer->latest)
        return;
    namer->latest = id;
    namer->time = record->time;
    if (record->type == RECORD_CGROUP || !namer->mount.directory ||
        model_knows_cgroup(namer->model, id) || map_get(&namer->nameless, id))
        return;
    model_prune_cgroups(namer->model);
    if (!announce_by_handle(namer, id))
        cgroup_walk(&namer->mount, announce, namer);
    if (namer->nameless.count > MAX_NAMELESS)
        map_free(&namer->nameless, NULL);
    if (!model_knows_cgroup(namer->model, id))
        map_put(&namer->nameless, id, namer);
}

void cgroup_namer_init(struct cgroup_namer *namer, struct model *model)
{
    struct error unmounted; /* cgroups then go without names */

    *namer = (struct cgroup_namer){model, .mount_fd = -1};
    if (cgroup_mount_find(&namer->mount, &unmounted) == 0)
        namer->mount_fd = open(namer->mount.directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void cgroup_namer_destroy(struct cgroup_namer *namer)
{
    if (namer->mount_fd >= 0)
        close(namer->mount_fd);
    cgroup_mount_free(&namer->mount);
    map_free(&namer->nameless, NULL);
    text_free(&namer->buffer);
}
