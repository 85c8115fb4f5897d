#include "store/snapshot.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/thread.h"
#include "store/compact_file.h"
#include "store/writers.h"

enum {
    SPARED_SHARE = 20,      /* of the file system, */
    SPARED_BYTES = 1 << 30, /* or this much if that is less */
};

static bool has_room(int fd, uint64_t bytes)
{
    struct statvfs disk;

    return fstatvfs(fd, &disk) != 0 || !disk.f_blocks ||
           disk.f_bavail * disk.f_frsize >=
               bytes + MIN(disk.f_blocks * disk.f_frsize / SPARED_SHARE, SPARED_BYTES);
}

/* Returns 0 or a positive errno. */
static int write_blocks(struct snapshot *snapshot, int fd)
{
    struct compact_file file = {.fd = fd};

    compact_file_start(&file);
    for (size_t i = 0; i < snapshot->block_count; i++) {
        if (!file.failure && snapshot->spares_disk && !has_room(fd, snapshot->blocks[i]->size))
            file.failure = ENOSPC;
        compact_file_add(&file, snapshot->blocks[i]);
        block_release(snapshot->blocks[i]);
    }
    snapshot->block_count = 0;
    compact_file_end(&file, snapshot->end_time);
    snapshot->totals = file.totals;
    compact_file_free(&file);
    return close(fd) != 0 && !file.failure ? errno : file.failure;
}

/* Returns 0 or a positive errno. */
static int put_in_place(const char *part, const char *path)
{
    AUTO_FREE char *old = xasprintf("%s.old", path);
    struct stat status;

    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
        rename(path, old) != 0)
        return errno;
    return rename(part, path) == 0 ? 0 : errno;
}

static void write_snapshot(struct snapshot *snapshot)
{
    AUTO_FREE char *part = xasprintf("%s.part", snapshot->path);

    /* One that was left behind could be another user's, or open in another process. */
    unlink(part);

    int fd = recording_file_open(part, &(bool){0}, &snapshot->failure);
    int failure = fd < 0 ? 0 : write_blocks(snapshot, fd) ?: put_in_place(part, snapshot->path);

    if (failure) {
        unlink(part);
        error_format(&snapshot->failure, failure, "cannot write to %s: %s", snapshot->path,
                     failure == ENOSPC ? "too little space is left on its file system"
                                       : strerror(failure));
    }
    snapshot->is_done = true;
}

static void *run(void *snapshot)
{
    pthread_setname_np(pthread_self(), "weft-snapshot");
    /* The thread that reads the trace has a raised priority, and must come first. */
    setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), 0));
    write_snapshot(snapshot);
    return NULL;
}

void snapshot_start(struct snapshot *snapshot)
{
    snapshot->threaded = thread_start(&snapshot->thread, run, snapshot) == 0;
    if (!snapshot->threaded)
        write_snapshot(snapshot);
}

void snapshot_wait(struct snapshot *snapshot)
{
    if (snapshot->threaded)
        pthread_join(snapshot->thread, NULL);
    snapshot->threaded = false;
}

void snapshot_free(struct snapshot *snapshot)
{
    snapshot_wait(snapshot);
    for (size_t i = 0; i < snapshot->block_count; i++)
        block_release(snapshot->blocks[i]);
    free(snapshot->blocks);
    free(snapshot->path);
    *snapshot = (struct snapshot){0};
}
