/* ioctl: the names of requests, and the arguments of those for terminals and files. */
#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <linux/fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/input.h>
#include <linux/kvm.h>

#include "harness.h"

static void names(void)
{
    static const unsigned numbered[] = {
        EVIOCGNAME(80), EVIOCGBIT(0, 4), EVIOCGBIT(EV_KEY, 96),
        EVIOCGKEY(96),  EVIOCGPROP(8),   0x80ff4804,
        0xc0094807,     0x80406a13,      0x40406b00,
        0x8040552c,
    };

    CALL(ioctl, -1, KVM_RUN, 0);
    EXPECT("ioctl(fd: -1, cmd: KVM_RUN<*>)");
    CALL(ioctl, -1, _IOWR(0xde, 0xad, char[0x123]), 0xbeef);
    EXPECT("ioctl(fd: -1, cmd: _IOC(_IOC_READ|_IOC_WRITE, 0xde, 0xad, 0x123), arg: 0xbeef)");
    CALL(ioctl, -1, 0, 0);
    CALL(ioctl, -1, FICLONE, -1);
    EXPECT("ioctl(fd: -1, cmd: BTRFS_IOC_CLONE or FICLONE, arg: -1)");
    CALL(ioctl, -1, -1L, -1L);
    CALL(ioctl, -1, _IOW(0xde, 0, int), 0);
    CALL(ioctl, -1, BY_BITS(0xc0406400, 0xc0246400), 0);
    EXPECT("ioctl(fd: -1, cmd: DRM_IOCTL_VERSION<*>)");
    CALL(ioctl, -1, _IOW('H', 201, int), 0);
    EXPECT("ioctl(fd: -1, cmd: HCIDEVUP<*>)");
    CALL(ioctl, -1, _IOW('d', 0x47, uint64_t), 0);
    EXPECT("ioctl(fd: -1, cmd: DRM_IOCTL_PANFROST_PERFCNT_DUMP or <*>)");
    for (size_t i = 0; i < sizeof(numbered) / sizeof(*numbered); i++)
        CALL(ioctl, -1, numbered[i], 0xbad);
}

static void settings(long terminal)
{
    uint64_t buffer[64] = {0};
    struct termios *modes = NEW_AT_PAGE_END(struct termios);
    struct termios2 wide;

    CALL(ioctl, terminal, TCGETS, modes);
    EXPECT("ioctl(fd: <*>, cmd: TCGETS, arg: {c_iflag: ICRNL|IXON, <*>})");
    modes->c_lflag &= ~ICANON;
    CALL(ioctl, terminal, TCSETSW, modes);
    EXPECT("ioctl(fd: <*>, cmd: TCSETSW, arg: {c_iflag: ICRNL|IXON, <*>})");
    CALL(ioctl, terminal, TCSETS, (char *)modes + 1);
    CALL(ioctl, terminal, TCGETS, NULL);
    CALL(ioctl, -1, TCGETS, modes);
    CALL(ioctl, -1, TCSETSF, memset(modes, 0xff, sizeof(*modes)));
    CALL(ioctl, -1, TCSETS, memset(modes, 0, sizeof(*modes)));
    CALL(ioctl, terminal, TIOCGLCKTRMIOS, modes);
    CALL(ioctl, terminal, TCGETS2, &wide);
    CALL(ioctl, terminal, TCSETSF2, &wide);
    CALL(ioctl, terminal, TCGETA, buffer);
    CALL(ioctl, terminal, TCSETAW, buffer);
    CALL(ioctl, -1, TCSETA, memset(buffer, 0xff, sizeof(buffer)));
    CALL(ioctl, terminal, TIOCSWINSZ, ((uint16_t[]){24, 80, 1, 2}));
    CALL(ioctl, terminal, TIOCGWINSZ, buffer);
    EXPECT("ioctl(fd: <*>, cmd: TIOCGWINSZ, arg: {ws_row: 24, ws_col: 80, <*>})");
}

static void terminal(void)
{
    uint64_t buffer[64] = {0};
    static const unsigned reads[] = {TIOCGPGRP, TIOCGSID,  TIOCGETD,     TIOCOUTQ, FIONREAD,
                                     TIOCMGET,  TIOCGEXCL, TIOCGSOFTCAR, TIOCGPKT, TIOCGPTLCK};
    static const unsigned writes[] = {
        TIOCSPGRP, TIOCSETD, TIOCSSOFTCAR, TIOCPKT,   TIOCSPTLCK,  TIOCMSET, TIOCMBIS,  TIOCMBIC,
        TIOCSTI,   FIONBIO,  FIOASYNC,     TIOCNOTTY, TIOCEXCL,    TIOCNXCL, TIOCCONS,  TIOCSBRK,
        TIOCCBRK,  FIOCLEX,  TIOCVHANGUP,  FIONCLEX,  TIOCSSERIAL, TIOCSIG,  TIOCLINUX, TIOCGSERIAL,
    };
    static const unsigned numbers[] = {TCXONC, TCFLSH, TCSBRK, TCSBRKP, TIOCSCTTY, TIOCGPTPEER};
    long master = MUST(CALL(openat, AT_FDCWD, "/dev/ptmx", O_RDWR | O_NOCTTY));

    settings(master);
    for (size_t i = 0; i < sizeof(reads) / sizeof(*reads); i++)
        CALL(ioctl, master, reads[i], buffer);
    for (size_t i = 0; i < sizeof(writes) / sizeof(*writes); i++)
        CALL(ioctl, -1, writes[i], &(int){0x1000062});
    for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
        CALL(ioctl, -1, numbers[i], 1);
        CALL(ioctl, -1, numbers[i], -9);
    }
    CALL(ioctl, master, TIOCGPTN, buffer);
    CALL(ioctl, master, TIOCGDEV, buffer);
}

static void file(void)
{
    uint64_t buffer[64] = {0};
    long fd = MUST(CALL(openat, AT_FDCWD, "./file", O_RDWR | O_CREAT, 0600));
    long namespace = MUST(CALL(openat, AT_FDCWD, "/proc/self/ns/user", O_RDONLY));
    struct fiemap map = {.fm_length = -1ULL, .fm_flags = FIEMAP_FLAG_SYNC};

    MUST(pwrite((int)fd, "12345", 5, 0));
    CALL(ioctl, fd, FIONREAD, buffer);
    EXPECT("ioctl(fd: <*>, cmd: FIONREAD, arg: 5)");
    CALL(ioctl, fd, FIONBIO, &(int){1});
    EXPECT("ioctl(fd: <*>, cmd: FIONBIO, arg: 1)");
    CALL(ioctl, fd, FIOCLEX);
    EXPECT("ioctl(fd: <*>, cmd: FIOCLEX)");
    CALL(ioctl, fd, FIOQSIZE, buffer);
    CALL(ioctl, fd, FIGETBSZ, buffer);
    CALL(ioctl, fd, TCSETS, NULL);
    CALL(ioctl, -1, FICLONE, fd);
    CALL(ioctl, -1, FICLONERANGE, (&(struct file_clone_range){fd, 1, 2, 3}));
    CALL(ioctl, -1, FIDEDUPERANGE, ((uint64_t[]){1, 2, 1, fd, 3, 0, 0}));
    CALL(ioctl, fd, FIDEDUPERANGE, ((uint64_t[]){0, 1, 1, fd, 3, 0, 0}));
    CALL(ioctl, -1, FITRIM, (&(struct fstrim_range){1, -1ULL, 3}));
    CALL(ioctl, -1, FIFREEZE, 1);
    if (BITS == 64) { /* or else each has two names, of which strace shows one */
        CALL(ioctl, fd, FS_IOC_GETFLAGS, buffer);
        CALL(ioctl, -1, FS_IOC_SETFLAGS, &(long){-1});
        CALL(ioctl, -1, FS_IOC32_SETFLAGS, &(long){0});
    }
    CALL(ioctl, -1, FS_IOC_SETFLAGS, &(long){FS_APPEND_FL});
    EXPECT("ioctl(fd: -1, cmd: <*>FS_IOC_SETFLAGS, arg: APPEND_FL)");
    if (BITS == 32)
        STRACE_DIFFERS("strace shows one of two names");
    CALL(ioctl, fd, FS_IOC_FSGETXATTR, buffer);
    CALL(ioctl, -1, FS_IOC_FSSETXATTR, ((uint32_t[7]){0x88, 1, 2, 3, 4}));
    CALL(ioctl, fd, FS_IOC_GETFSLABEL, buffer);
    CALL(ioctl, -1, FS_IOC_SETFSLABEL, (char[256]){"label"});
    CALL(ioctl, fd, FS_IOC_FIEMAP, &map);
    CALL(ioctl, -1, FS_IOC_FIEMAP, &map);
    for (unsigned number = 1; number <= 4; number++)
        CALL(ioctl, namespace, _IO(0xb7, number), buffer);
}

int main(void)
{
    begin_calls();
    names();
    terminal();
    file();
    return end_calls();
}
