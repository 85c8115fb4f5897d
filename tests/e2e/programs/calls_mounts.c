/*
 * Mounts, quotas, notification and handles. What would change the machine is given a path that
 * does not exist, or no descriptor.
 */
#include <fcntl.h>
#include <sys/fanotify.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/quota.h>

#include "harness.h"

enum {
    STATMOUNT = 457,
    LISTMOUNT,
    OPEN_TREE_ATTR = 467,
};

static void old_interface(void)
{
    CALL(mount, "none", "./none", "tmpfs", MS_NOSUID | MS_NODEV, "size=1m");
    EXPECT("mount(dev_name: \"none\", dir_name: ./none, type: \"tmpfs\", flags: NOSUID|NODEV, "
           "data: \"size=1m\")");
    CALL(mount, "./a", "./none", "unused", MS_BIND | MS_REC, "unused");
    CALL(mount, NULL, "./none", "unused", MS_REMOUNT | MS_RDONLY, "used");
    CALL(mount, NULL, "./none", NULL, MS_MGC_VAL | MS_RDONLY, NULL);
    CALL(mount, NULL, "./none", NULL, MS_MGC_VAL, NULL);
    CALL(mount, BAD_ADDRESS, "./none", BAD_ADDRESS, -1L, BAD_ADDRESS);
    CALL(umount2, "./none", MNT_DETACH | UMOUNT_NOFOLLOW);
    CALL(umount2, "./none", 0x100);
    CALL(pivot_root, "./none", "./none/old");
    CALL(swapon, "./none", 0);
    CALL(swapon, "./none", 0x18005);
    CALL(swapon, "./none", -1);
    CALL(swapoff, "./none");
    CALL(acct, "./none/file");
#ifdef SYS_sysfs
    CALL(sysfs, 1, "proc");
    CALL(sysfs, 3);
#endif
}

static void new_interface(void)
{
    uint64_t buffer[512] = {0};
    uint64_t attributes[5] = {MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOATIME, MOUNT_ATTR__ATIME, MS_SLAVE,
                              1, 1};

    CALL(fsopen, "no such type", 0x11);
    CALL(fspick, AT_FDCWD, "./none", 0x1f);
    for (int command = 0; command < 10; command++)
        CALL(fsconfig, -1, command, "key", "value", 1);
    CALL(fsconfig, -1, FSCONFIG_SET_STRING, "size", "1m", 0);
    EXPECT("fsconfig(fd: -1, cmd: SET_STRING, key: \"size\", value: \"1m\"<*>)");
    CALL(fsconfig, -1, FSCONFIG_SET_BINARY, NULL, buffer, -1);
    CALL(fsmount, -1, -1, -1);
    CALL(fsmount, -1, FSMOUNT_CLOEXEC, 0);
    CALL(open_tree, AT_FDCWD, ".", OPEN_TREE_CLOEXEC);
    CALL(open_tree, -1, "./none", -1);
    CALL(move_mount, -1, "./none", AT_FDCWD, "./none", -1);
    CALL(mount_setattr, AT_FDCWD, "./none", AT_RECURSIVE, attributes, 32);
    CALL(mount_setattr, AT_FDCWD, "./none", -1, attributes, 8);
    attributes[0] = attributes[1] = attributes[2] = -1ULL;
    CALL_NUMBER(OPEN_TREE_ATTR, AT_FDCWD, "./none", 0, attributes, 40);
}

static void listings(void)
{
    uint64_t buffer[512] = {0};
    uint64_t request[5] = {24, -1ULL, 0}, first = 0;

    CALL_NUMBER(LISTMOUNT, request, &first, 1, 0);
    request[0] = 32;
    request[1] = first;
    request[2] = 0x3f;
    CALL_NUMBER(STATMOUNT, request, buffer, sizeof(buffer), 0);
    request[2] = 0x7fff;
    CALL_NUMBER(STATMOUNT, request, buffer, sizeof(buffer), 0);
    request[0] = 40;
    request[2] = request[4] = -1ULL;
    CALL_NUMBER(STATMOUNT, request, buffer, 8, -1);
    CALL_NUMBER(LISTMOUNT, request, NULL, -1L, -1);
    CALL_NUMBER(LISTMOUNT, at_page_end(4), NULL, 0, 0);
}

static void quotas(void)
{
    uint64_t numbers[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9};

    for (unsigned command = 1; command <= 10; command++) {
        CALL(quotactl, (0x800000 + command) << 8 | GRPQUOTA, "./none", 2,
             command == 2 ? (void *)"./file" : numbers);
        CALL(quotactl_fd, -1, (0x5800 + command) << 8, -1, numbers);
    }
    CALL(quotactl, -1, NULL, -1, NULL);
}

static void notification(void)
{
    long fd = CALL(inotify_init1, IN_CLOEXEC | IN_NONBLOCK);

    CALL(inotify_add_watch, fd, ".", IN_CREATE | IN_DELETE | IN_ONLYDIR);
    EXPECT("inotify_add_watch(fd: <*>, mask: CREATE|DELETE|ONLYDIR)");
    CALL(inotify_add_watch, -1, NULL, -1);
    CALL(inotify_rm_watch, fd, 1);
    CALL(inotify_init1, 1);
    CALL(fanotify_init, ~0xcU, O_RDWR | O_CLOEXEC);
    CALL(fanotify_init, FAN_CLASS_CONTENT | FAN_REPORT_FID | 1U << 31, O_RDONLY);
    CALL(fanotify_mark, -1, FAN_MARK_ADD, WIDE(FAN_MODIFY | FAN_ONDIR), AT_FDCWD, ".");
    CALL(fanotify_mark, -1, -1, WIDE(-1LL), -1, NULL);
}

static void handles(void)
{
    uint64_t buffer[512] = {0};
    uint32_t handle[40] = {0};

    CALL(name_to_handle_at, AT_FDCWD, "/", handle, buffer, 0);
    CALL(name_to_handle_at, AT_FDCWD, "/", handle, buffer, AT_SYMLINK_FOLLOW);
    CALL(name_to_handle_at, AT_FDCWD, "/", handle, buffer, 1);
    CALL(name_to_handle_at, AT_FDCWD, "./none", handle, buffer, -1);
    CALL(name_to_handle_at, AT_FDCWD, "/", NULL, NULL, 0);
    CALL(open_by_handle_at, -1, ((uint32_t[]){4, 1, 0x41424344}), O_RDONLY | O_PATH);
    handle[0] = -1U;
    CALL(open_by_handle_at, -1, handle, O_RDONLY);
}

int main(void)
{
    begin_calls();
    old_interface();
    new_interface();
    listings();
    quotas();
    notification();
    handles();
    return end_calls();
}
