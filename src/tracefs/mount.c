#include "tracefs/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"

static int open_if_tracefs(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs status;

    if (fd < 0)
        return -errno;
    /* An instance's directory is tracefs too, but has no README and no probes. */
    if (fstatfs(fd, &status) == 0 && status.f_type == TRACEFS_MAGIC &&
        faccessat(fd, "README", F_OK, AT_EACCESS) == 0)
        return fd;
    close(fd);
    return -ENOENT;
}

static int open_mounted(void)
{
    int fd = open_if_tracefs("/sys/kernel/tracing");
    FILE *mounts = fd < 0 ? setmntent("/proc/self/mounts", "re") : NULL;

    if (!mounts)
        return fd;
    for (const struct mntent *mount; fd < 0 && (mount = getmntent(mounts));)
        if (strcmp(mount->mnt_type, "tracefs") == 0)
            fd = open_if_tracefs(mount->mnt_dir);
    endmntent(mounts);
    return fd;
}

int mount_detached(const char *type)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    int fd = -1;

    if (context < 0)
        return -errno;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        fd = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    return fd < 0 ? -errno : fd;
}

static int explain(int mounted, int mounting, struct error *error)
{
    if (mounted == -EACCES || (mounting == -EPERM && geteuid() != 0))
        return error_set(error, EACCES,
                         "tracepoints and probes are in tracefs, which this user may not read; run "
                         "as root, with sudo");
    if (mounting == -EMFILE || mounting == -ENOMEM) {
        error_format(error, -mounting, "cannot open tracefs: %s", strerror(-mounting));
        return error_advise_on_access(error);
    }
    if (mounting == -ENODEV)
        return error_set(error, ENODEV,
                         "this kernel has no tracefs, so it has no tracepoints or probes; it "
                         "needs CONFIG_FTRACE");
    return error_set(error, -mounting,
                     "tracefs is not mounted, and mounting it failed (%s); run as root with "
                     "CAP_SYS_ADMIN, or have root run 'mount -t tracefs nodev /sys/kernel/tracing'",
                     strerror(-mounting));
}

int tracefs_dir_open(struct tracefs_dir *dir, struct error *error)
{
    int mounted = open_mounted();

    dir->fd = mounted >= 0 ? mounted : mount_detached("tracefs");
    if (dir->fd < 0) {
        int mounting = dir->fd;

        /* This path comes last, because opening it makes the kernel mount tracefs for everybody. */
        dir->fd = open_if_tracefs("/sys/kernel/debug/tracing");
        if (dir->fd < 0)
            return explain(mounted, mounting, error);
    }
    snprintf(dir->path, sizeof(dir->path), "/proc/self/fd/%d", dir->fd);
    return 0;
}

void tracefs_dir_close(struct tracefs_dir *dir)
{
    if (dir->fd >= 0)
        close(dir->fd);
    dir->fd = -1;
}
