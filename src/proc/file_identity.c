#include "proc/file_identity.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

static uint32_t device_of(const struct statx *file)
{
    return file->stx_dev_major << DEVICE_MINOR_BITS | file->stx_dev_minor;
}

static uint32_t birth_of(const struct statx *file)
{
    return file->stx_mask & STATX_BTIME
               ? (uint32_t)file->stx_btime.tv_sec * 1000000000U + file->stx_btime.tv_nsec
               : 0;
}

void descriptor_set_identity(struct descriptor_info *info, const struct statx *file)
{
    if (!file->stx_mask || S_ISCHR(file->stx_mode) || S_ISBLK(file->stx_mode))
        return;
    info->flags |= DESCRIPTOR_HAS_BIRTH;
    info->filesystem = device_of(file);
    info->generation = birth_of(file);
}

/* Opens a path piece by piece, until what is left of it is short enough for the kernel. */
static int open_leading_part(const char **path)
{
    int directory = AT_FDCWD;
    const char *slash;

    while (strlen(*path) >= PATH_MAX && (slash = memrchr(*path, '/', PATH_MAX - 1))) {
        AUTO_FREE char *part = xstrndup(*path, (size_t)(slash + 1 - *path));
        int next = openat(directory, part, O_PATH | O_CLOEXEC);

        if (directory >= 0)
            close(directory);
        directory = next;
        *path = slash + strspn(slash, "/");
    }
    return directory;
}

/* The lookup does not ask the file's server, which may be a traced task that is stopped. */
static bool look_up(int directory, const char *path, struct statx *status)
{
    return statx(directory, path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT,
                 STATX_INO | STATX_BTIME | STATX_MNT_ID, status) == 0;
}

static uint32_t filesystem_of(const struct statx *status)
{
    AUTO_FREE char *mounts = file_read(NULL, "/proc/self/mountinfo");
    uint32_t device = device_of(status);

    for (char *rest = mounts, *line; (line = strsep(&rest, "\n"));) {
        unsigned id, major, minor;

        /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
        if (sscanf(line, "%u %*u %u:%u", &id, &major, &minor) == 3 && id == status->stx_mnt_id)
            device = major << DEVICE_MINOR_BITS | minor;
    }
    return device;
}

bool file_identity_read(struct file_identity *file, const char *path)
{
    AUTO_FREE struct file_handle *handle = xcalloc(1, sizeof(*handle) + sizeof(file->handle));
    AUTO_CLOSE int directory = open_leading_part(&path);
    struct statx status;
    int mount;

    if (!look_up(directory, path, &status))
        return false;
    *file = (struct file_identity){.inode = status.stx_ino,
                                   .device = device_of(&status),
                                   .filesystem = filesystem_of(&status),
                                   .birth = birth_of(&status)};
    handle->handle_bytes = sizeof(file->handle);
    if (name_to_handle_at(directory, path, handle, &mount, AT_SYMLINK_FOLLOW) == 0)
        file->handle_words = handle->handle_bytes / sizeof(uint32_t);
    memcpy(file->handle, handle->f_handle, sizeof(file->handle));
    return true;
}

enum identity_match {
    FOUND_NOTHING,
    FOUND_THE_FILE,
    FOUND_ANOTHER, /* with the same inode number */
};

static enum identity_match find(const struct file_identity *file, const char *path)
{
    AUTO_CLOSE int directory = open_leading_part(&path);
    struct statx status;

    if (!look_up(directory, path, &status) || status.stx_ino != file->inode)
        return FOUND_NOTHING;
    return device_of(&status) == file->device && birth_of(&status) == file->birth ? FOUND_THE_FILE
                                                                                  : FOUND_ANOTHER;
}

static enum identity_match find_by_name(const struct file_identity *file, const char *name,
                                        uint32_t tid)
{
    AUTO_FREE char *inside = xasprintf("/proc/%u/root%s", tid, name);
    enum identity_match finding = name[0] ? find(file, inside) : FOUND_NOTHING;

    return finding ? finding : find(file, name);
}

/* A file system gives a deleted file's number to the next one, but with another generation. */
bool file_identity_matches(const struct file_identity *file, const char *path,
                           const struct descriptor_info *info, const char *name, uint32_t tid)
{
    bool has_device = info->flags & (DESCRIPTOR_HAS_GENERATION | DESCRIPTOR_HAS_BIRTH);
    bool has_generation = false;

    if (info->inode != file->inode ||
        (has_device && info->filesystem != file->device && info->filesystem != file->filesystem))
        return false;
    if (info->flags & DESCRIPTOR_HAS_BIRTH && info->generation && file->birth)
        return info->generation == file->birth;
    if (info->flags & DESCRIPTOR_HAS_GENERATION && info->generation && file->handle_words) {
        for (size_t i = 0; i < file->handle_words; i++)
            has_generation |= file->handle[i] == info->generation;
        /* The subvolumes and layers of one superblock each number their own inodes. */
        if (!has_generation || file->device == file->filesystem)
            return has_generation;
    }

    enum identity_match finding = find_by_name(file, name, tid);

    if (finding != FOUND_NOTHING)
        return finding == FOUND_THE_FILE;
    return has_generation || (has_device && find(file, path) == FOUND_THE_FILE);
}
