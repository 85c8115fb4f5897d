#include "proc/open_files.h"

#include <fcntl.h>
#include <linux/major.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/file.h"
#include "proc/task.h"

enum {
    MINOR_OF_TTY = 0,
    MINOR_OF_PTMX = 2,
    INODE_OF_PTMX = 2, /* in devpts */
};

static uint64_t devpts_of(uint32_t pid)
{
    struct stat status;

    return stat(SHORT_PATH("/proc/%u/root/dev/pts", pid), &status) == 0 ? status.st_dev : 0;
}

static enum channel_kind describe_master(struct open_file *file)
{
    int64_t index =
        file_read_number(SHORT_PATH("/proc/%u/fdinfo/%d", file->pid, file->fd), "tty-index:", -1);

    /* /dev/ptmx stands for the devpts beside it. */
    if (file->id != INODE_OF_PTMX)
        file->device = devpts_of(file->pid);
    file->id = (uint64_t)index;
    return index < 0 ? CHANNEL_NONE : CHANNEL_MASTER;
}

static enum channel_kind describe_device(struct open_file *file, dev_t device)
{
    if (device == makedev(TTYAUX_MAJOR, MINOR_OF_PTMX))
        return describe_master(file);
    if (device == makedev(TTYAUX_MAJOR, MINOR_OF_TTY)) {
        device = (uint32_t)proc_read_stat(file->pid, PROC_STAT_TERMINAL);
        file->device = devpts_of(file->pid);
    }
    file->id = minor(device);
    return major(device) == UNIX98_PTY_SLAVE_MAJOR ? CHANNEL_TERMINAL : CHANNEL_NONE;
}

bool open_file_describe(uint32_t pid, int fd, struct open_file *file)
{
    const char *path = SHORT_PATH("/proc/%u/fd/%d", pid, fd);
    struct statx target;
    struct stat link;

    /* A file on a server that is down must not hold this up. */
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &target) < 0)
        return false;
    *file = (struct open_file){
        .pid = pid,
        .fd = fd,
        .device = makedev(target.stx_dev_major, target.stx_dev_minor),
        .id = target.stx_ino,
    };
    if (S_ISFIFO(target.stx_mode))
        file->kind = CHANNEL_PIPE;
    else if (S_ISSOCK(target.stx_mode))
        file->kind = CHANNEL_SOCKET;
    else if (S_ISCHR(target.stx_mode))
        file->kind = describe_device(file, makedev(target.stx_rdev_major, target.stx_rdev_minor));
    if (!file->kind || lstat(path, &link) < 0)
        return false;
    file->is_readable = link.st_mode & S_IRUSR;
    file->is_writable = link.st_mode & S_IWUSR;
    return true;
}

void open_files_scan(struct open_files *all)
{
    SCOPED(id_list_free) struct id_list processes = {0};

    *all = (struct open_files){0};
    proc_list(&processes, "/proc");
    for (size_t i = 0; i < processes.count; i++) {
        SCOPED(id_list_free) struct id_list fds = {0};
        struct open_file file;

        proc_list(&fds, "/proc/%u/fd", processes.ids[i]);
        for (size_t j = 0; j < fds.count; j++)
            if (open_file_describe(processes.ids[i], (int)fds.ids[j], &file))
                *ARRAY_PUSH(all->files, all->count) = file;
    }
}

void open_files_free(struct open_files *all)
{
    free(all->files);
}
