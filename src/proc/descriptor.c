#include "proc/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/file.h"
#include "proc/file_identity.h"
#include "proc/task.h"

/* A file may also be called "x (deleted)": then that name leads to it. */
static bool cut_deleted_mark(char *path, const struct statx *file)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path);
    struct stat named;

    if (length < sizeof(mark) || strcmp(path + length - strlen(mark), mark) != 0)
        return false;
    if (file->stx_nlink && lstat(path, &named) == 0 && named.st_ino == file->stx_ino)
        return false;
    path[length - strlen(mark)] = '\0';
    return true;
}

/* Sets the kind, and gives the part of the link's target that is the chunk's text. */
static const char *classify(char *target, const struct statx *file, struct descriptor_info *info)
{
    char *rest;

    if (target[0] == '/') {
        info->kind = DESCRIPTOR_PATH;
        info->flags = cut_deleted_mark(target, file) ? DESCRIPTOR_DELETED : 0;
        return target;
    }
    if (starts_with(target, "pipe:") || starts_with(target, "socket:")) {
        info->kind = target[0] == 'p' ? DESCRIPTOR_PIPE : DESCRIPTOR_SOCKET;
        return "";
    }
    info->kind = DESCRIPTOR_ANONYMOUS;
    if (starts_with(target, "anon_inode:"))
        return target + strlen("anon_inode:");
    if (starts_with(target, "pidfd:"))
        return "[pidfd]";
    if ((rest = strstr(target, ":["))) {
        info->kind = DESCRIPTOR_NAMESPACE;
        *rest = '\0';
    }
    return target;
}

bool proc_describe_descriptor(struct socket_lookup *sockets, uint32_t pid, uint32_t tid, int fd,
                              struct text *data)
{
    return proc_describe_descriptor_at(AT_FDCWD, sockets, pid, tid, fd, data);
}

bool proc_describe_descriptor_at(int dir, struct socket_lookup *sockets, uint32_t pid, uint32_t tid,
                                 int fd, struct text *data)
{
    const char *link = fd == AT_FDCWD    ? SHORT_PATH("/proc/%u/cwd", tid)
                       : dir == AT_FDCWD ? SHORT_PATH("/proc/%u/fd/%d", tid, fd)
                                         : SHORT_PATH("%d", fd);
    char target[PATH_MAX + 1];
    struct statx file = {0};

    ssize_t length = readlinkat(dir, link, target, sizeof(target) - 1);
    bool is_too_deep = length < 0 && errno == ENAMETOOLONG;

    if (length <= 0 && !is_too_deep)
        return false;
    target[MAX(length, 0)] = '\0';
    /* Without asking the file's server, which may be the very task that is stopped. */
    statx(dir, link, AT_STATX_DONT_SYNC,
          STATX_TYPE | STATX_MODE | STATX_INO | STATX_NLINK | STATX_BTIME, &file);

    struct descriptor_info info = {
        .flags = is_too_deep ? DESCRIPTOR_CUT : 0,
        .mode = file.stx_mode,
        .device_major = file.stx_rdev_major,
        .device_minor = file.stx_rdev_minor,
        .inode = file.stx_ino,
    };
    const char *text = is_too_deep ? "" : classify(target, &file, &info);

    if (info.kind == DESCRIPTOR_PATH)
        descriptor_set_identity(&info, &file);
    if (strcmp(text, "[pidfd]") == 0) {
        int64_t process = file_read_number(SHORT_PATH("/proc/%u/fdinfo/%d", tid, fd), "\nPid:", 0);

        info.process = (uint32_t)MAX(process, 0);
    }
    data->length = 0;
    text_add_bytes(data, &info, sizeof(info));
    text_add(data, text);
    if (info.kind == DESCRIPTOR_SOCKET) {
        struct socket_details socket;

        socket_describe(sockets, &(struct socket_place){pid, tid, fd, info.inode}, &socket);
        text_add_bytes(data, &socket.info, sizeof(socket.info));
        text_add_bytes(data, socket.path, socket.path_length);
    }
    return true;
}

bool proc_read_path_head(uint32_t tid, int fd, struct text *head)
{
    const char *link =
        fd == AT_FDCWD ? SHORT_PATH("/proc/%u/cwd", tid) : SHORT_PATH("/proc/%u/fd/%d", tid, fd);
    ssize_t length = -1;

    head->length = 0;
    for (int directory = open(link, O_PATH | O_CLOEXEC), above; directory >= 0; directory = above) {
        length = readlink(SHORT_PATH("/proc/self/fd/%d", directory), text_reserve(head, PATH_MAX),
                          PATH_MAX);
        above =
            length < 0 && errno == ENAMETOOLONG ? openat(directory, "..", O_PATH | O_CLOEXEC) : -1;
        close(directory);
    }
    head->length = (size_t)MAX(length, 0);
    return length > 0;
}

bool proc_has_ring(uint32_t tid)
{
    static const char ring[] = "anon_inode:[io_uring]";
    SCOPED(id_list_free) struct id_list fds = {0};

    proc_list(&fds, "/proc/%u/fd", tid);
    for (size_t i = 0; i < fds.count; i++) {
        char path[64], target[sizeof(ring) + 1] = "";

        short_path(path, "/proc/%u/fd/%u", tid, fds.ids[i]);
        if (readlink(path, target, sizeof(ring)) > 0 && strcmp(target, ring) == 0)
            return true;
    }
    return false;
}
