/* Takes hold of a file as soon as it is mapped, since it may be gone once a stack needs it. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "debuginfo/dso/cache.h"

enum {
    MAX_HELD = 1024,
    SHARE_OF_DESCRIPTORS = 8,
};

static uint64_t mount_of(int directory, const char *path)
{
    struct statx status = {0};

    statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status);
    return status.stx_mnt_id;
}

static int open_path(const struct mapped_file *file, uint32_t pid)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int fd =
        open(SHORT_PATH("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, file->start, file->end),
             O_PATH | O_CLOEXEC);

    if (fd >= 0)
        return fd;

    AUTO_CLOSE int root = open(SHORT_PATH("/proc/%u/root", pid), O_PATH | O_CLOEXEC);

    return root < 0 ? -1 : (int)syscall(SYS_openat2, root, file->path, &how, sizeof(how));
}

/* Through a copy of its mount, a file does not make the program's own umount fail. */
static int open_aside(const struct mapped_file *file, uint32_t pid)
{
    int fd = open_path(file, pid);

    if (fd < 0 || mount_of(fd, "") == mount_of(AT_FDCWD, "/"))
        return fd;

    int copy = (int)syscall(SYS_open_tree, fd, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | O_CLOEXEC);

    if (copy < 0)
        return fd;
    close(fd);
    return copy;
}

static void let_go(struct pinned_files *held, size_t index)
{
    struct pinned_file *file = held->items[index];

    map_remove(&held->by_key, file->key);
    close(file->fd);
    file->fd = -1;
    memmove(held->items + index, held->items + index + 1, (--held->count - index) * sizeof(file));
    pinned_file_release(file);
}

void pinned_file_release(struct pinned_file *file)
{
    if (file && !--file->users)
        free(file);
}

void pinned_files_add(struct pinned_files *held, const struct record *record)
{
    AUTO_FREE struct mapped_file *file = mapped_file_new(record);
    uint64_t key = mapped_file_key(file);
    struct pinned_file *found = map_get(&held->by_key, key);
    struct rlimit limit;

    if (found)
        found->needed_until = MAX(found->needed_until, record->time);
    if (found || file->is_anonymous || file->path[0] != '/')
        return;

    struct pinned_file new = {key, record->time, open_aside(file, record->pid), 1};

    if (new.fd < 0)
        return;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (held->count > MIN(MAX_HELD, limit.rlim_cur / SHARE_OF_DESCRIPTORS))
        let_go(held, 0);
    found = *ARRAY_PUSH(held->items, held->count) = xmemdup(&new, sizeof(new));
    map_put(&held->by_key, key, found);
}

void pinned_files_attach(struct pinned_files *held, struct mapped_file *file)
{
    file->held =
        held->count && !file->is_anonymous ? map_get(&held->by_key, mapped_file_key(file)) : NULL;
    if (file->held)
        file->held->users++;
}

void pinned_files_sweep(struct pinned_files *held, uint64_t now)
{
    for (size_t i = held->count; i-- > 0;)
        if (held->items[i]->users == 1 && held->items[i]->needed_until < now)
            let_go(held, i);
}

void pinned_files_free(struct pinned_files *held)
{
    while (held->count)
        let_go(held, held->count - 1);
    map_free(&held->by_key, NULL);
    free(held->items);
}
