/* Opens an output one component at a time, so that no planted link can redirect it. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40
};

struct path_walk {
    int directory;
    char rest[PATH_MAX]; /* relative to `directory` */
    unsigned links;
    bool foreign_link;
};

/* Links in /proc lead to open files rather than to names, so only the kernel can follow them. */
static bool is_proc(int directory)
{
    struct statfs filesystem;

    return fstatfs(directory, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

static int no_follow(int directory)
{
    return is_proc(directory) ? 0 : O_NOFOLLOW;
}

/* If `name` is a link, puts its target in front of `after` and returns 1. */
static int expand_link(struct path_walk *walk, const char *name, const char *after)
{
    int link = openat(walk->directory, name, O_PATH | no_follow(walk->directory) | O_CLOEXEC);
    char target[PATH_MAX];
    struct stat status;

    if (link < 0)
        return 0;

    bool is_link = fstat(link, &status) == 0 && S_ISLNK(status.st_mode);
    ssize_t length = is_link ? readlinkat(link, "", target, sizeof(target)) : 0;

    close(link);
    if (length <= 0)
        return 0;
    walk->foreign_link = status.st_uid != 0 && status.st_uid != geteuid();
    if (walk->foreign_link || ++walk->links > MAX_LINKS)
        return -ELOOP;
    if ((size_t)length + strlen(after) >= sizeof(target))
        return -ENAMETOOLONG;
    memcpy(target + length, after, strlen(after) + 1);
    memcpy(walk->rest, target, strlen(target) + 1);
    return 1;
}

/* Leaves only the last component in `rest`. */
static int walk_to_parent(struct path_walk *walk)
{
    for (;;) {
        char name[PATH_MAX];
        size_t length = strcspn(walk->rest, "/");
        const char *after = walk->rest + length;

        snprintf(name, sizeof(name), "%.*s", (int)MAX(length, 1), walk->rest);

        int expanded = expand_link(walk, name, after);

        if (expanded > 0)
            continue;
        if (expanded < 0 || *after == '\0')
            return expanded;

        int next = openat(walk->directory, name,
                          O_PATH | O_DIRECTORY | O_CLOEXEC | no_follow(walk->directory));

        if (next < 0)
            return -errno;
        close(walk->directory);
        walk->directory = next;
        after += strspn(after, "/");
        if (*after == '\0')
            return -EISDIR;
        memmove(walk->rest, after, strlen(after) + 1);
    }
}

static int keep_as_old(const struct path_walk *walk)
{
    char old[PATH_MAX + 4];
    struct stat status;

    if (fstatat(walk->directory, walk->rest, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode) || status.st_size == 0)
        return 0;
    snprintf(old, sizeof(old), "%s.old", walk->rest);
    return renameat(walk->directory, walk->rest, walk->directory, old) == 0 ? 0 : -errno;
}

static int open_last(struct path_walk *walk, const char *path, enum existing_file existing,
                     mode_t mode, struct error *error)
{
    int result = walk->directory < 0 ? -errno : walk_to_parent(walk);

    if (walk->foreign_link)
        return error_set(error, ELOOP,
                         "cannot write to %s: it leads through another user's symbolic link; "
                         "name the real file",
                         path);
    if (result == 0 && existing == EXISTING_KEEP_AS_OLD && (result = keep_as_old(walk)) < 0)
        return error_set(error, -result, "cannot keep %s as %s.old: %s; choose another name", path,
                         path, strerror(-result));
    if (result == 0) {
        int flags = O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC | no_follow(walk->directory);

        result = openat(walk->directory, walk->rest,
                        flags | (existing == EXISTING_APPEND ? O_APPEND : O_TRUNC), mode);
        if (result < 0)
            result = -errno;
    }
    if (result < 0)
        return error_set(error, -result, "cannot write to %s: %s; %s", path, strerror(-result),
                         result == -EMFILE ? "see 'ulimit -n'" : "choose another file");
    return result;
}

int file_open_output(const char *path, enum existing_file existing, mode_t mode,
                     struct error *error)
{
    struct path_walk walk = {0};

    if (strcmp(path, "-") == 0) {
        int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);

        return fd >= 0 ? fd : error_set(error, errno, "standard output is closed; name a file");
    }
    if (*path == '\0' || strlen(path) >= sizeof(walk.rest))
        return error_set(error, EINVAL, "an output's name takes 1 to %d bytes", PATH_MAX - 1);
    memcpy(walk.rest, path, strlen(path) + 1);
    walk.directory = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);

    int fd = open_last(&walk, path, existing, mode, error);

    close(walk.directory);
    return fd;
}

bool file_output_can_wait(const char *path)
{
    char copy[PATH_MAX];
    struct stat status;
    bool is_plain = lstat(path, &status) == 0 ? S_ISREG(status.st_mode) : errno == ENOENT;

    snprintf(copy, sizeof(copy), "%s", path);
    return is_plain && strcmp(path, "-") != 0 && access(dirname(copy), W_OK) == 0;
}
