/* The stat family, fcntl and locks. */
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "harness.h"

enum {
    NO_FD = 999,
    FIRST_LINUX_COMMAND = 1024,
};

#ifdef SYS_fstatat64
#define SYS_newfstatat SYS_fstatat64
#define FSTATAT "fstatat64"
#else
#define FSTATAT "newfstatat"
#endif

static void status(int fd)
{
    uint64_t buffer[32];

    CALL(newfstatat, AT_FDCWD, "./f", buffer, AT_SYMLINK_NOFOLLOW);
    EXPECT(FSTATAT "(dfd: CWD, filename: ./f, statbuf: {mode: REG|0644, size: 5, ...}, "
                   "flag: SYMLINK_NOFOLLOW)");
    CALL(newfstatat, AT_FDCWD, "/dev/null", buffer, 0);
    CALL(newfstatat, fd, "", BAD_ADDRESS, AT_EMPTY_PATH);
    CALL(newfstatat, AT_FDCWD, "f", NULL, -1);
    CALL(fstat, fd, buffer);
#ifdef SYS_stat
    CALL(stat, "/dev/null", buffer);
    CALL(lstat, "f", buffer);
#endif
#ifdef SYS_stat64
    CALL(stat64, "/dev/null", buffer);
    CALL(lstat64, "f", buffer);
    CALL(fstat64, fd, buffer);
    CALL(oldstat, "/dev/null", buffer);
    if (!failed()) /* The inode's number must fit 16 bits. */
        EXPECT("oldstat(filename: /dev/null, statbuf: {mode: CHR|0666, rdev: <*>, ...})");
    STRACE_DIFFERS_WITH("-v", "strace shows zeros for the block fields, which this struct lacks");
    CALL(oldlstat, "none", buffer);
    CALL(oldfstat, NO_FD, buffer);
#endif
}

static void extended_status(int fd)
{
    struct statx *buffer = NEW_AT_PAGE_END(struct statx);

    CALL(statx, AT_FDCWD, "./f", AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC,
         STATX_TYPE | STATX_MODE | STATX_BTIME, buffer);
    EXPECT("statx(dfd: CWD, filename: ./f, flags: SYMLINK_NOFOLLOW|STATX_FORCE_SYNC, "
           "mask: TYPE|MODE|BTIME, buffer: {<*>mode: REG|0644, size: 5, ...})");
    CALL(statx, fd, "", AT_EMPTY_PATH, 0x7fffffff, buffer);
    CALL(statx, AT_FDCWD, "/dev/null", AT_STATX_DONT_SYNC, STATX_BASIC_STATS, buffer);
    CALL(statx, AT_FDCWD, "/proc", 0, 0, buffer);
    CALL(statx, AT_FDCWD, "f", -1, -1, buffer);
    CALL(statx, AT_FDCWD, "f", 1, 1 << 30, NULL);
}

static void commands(int fd, int sealed)
{
    int ends[2];

    MUST(pipe(ends));
    CALL(fcntl, fd, F_GETFD);
    CALL(fcntl, fd, F_SETFD, FD_CLOEXEC);
    EXPECT("fcntl(fd: %d</<*>/f>, cmd: SETFD, arg: CLOEXEC)", fd);
    CALL(fcntl, fd, F_GETFD);
    CALL(fcntl, fd, F_GETFL);
    CALL(fcntl, ends[0], F_GETFL);
    CALL(fcntl, fd, F_SETFL, O_NONBLOCK);
    CALL(fcntl, fd, F_DUPFD_CLOEXEC, 70);
    EXPECT("fcntl(fd: %d<<*>>, cmd: DUPFD_CLOEXEC, arg: 70) = 70", fd);
    CALL(fcntl, fd, F_GETSIG);
    CALL(fcntl, fd, F_SETSIG, SIGUSR1);
    CALL(fcntl, fd, F_GETSIG);
    CALL(fcntl, fd, F_GETOWN);
    CALL(fcntl, fd, F_SETOWN_EX, &((struct f_owner_ex){F_OWNER_PGRP, 0}));
    CALL(fcntl, fd, F_GETOWN_EX, &((struct f_owner_ex){0}));
    CALL(fcntl, fd, F_GETLEASE);
    CALL(fcntl, ends[0], F_SETPIPE_SZ, 4096);
    CALL(fcntl, ends[0], F_GETPIPE_SZ);
    CALL(fcntl, fd, F_SET_RW_HINT, &(uint64_t){2});
    CALL(fcntl, fd, F_GET_RW_HINT, &(uint64_t){0});

    CALL(fcntl, sealed, F_GET_SEALS);
    CALL(fcntl, sealed, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK);
    CALL(fcntl, sealed, F_GET_SEALS);
    for (int command = 0; command < 40; command++) {
        CALL(fcntl, NO_FD, command, BY_BITS(-2L, INT32_MAX));
        CALL(fcntl, NO_FD, FIRST_LINUX_COMMAND + command, BY_BITS(-2L, INT32_MAX));
    }
    CALL(fcntl, NO_FD, FIRST_LINUX_COMMAND + 16, &((uint32_t[]){1, F_WRLCK | 7 << 16}));
}

static void locks(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_END, .l_start = -2, .l_len = 1};
    struct flock64 wide = {.l_type = F_RDLCK, .l_start = 1LL << 40};

    CALL(fcntl, fd, F_SETLK, &lock);
    EXPECT("fcntl(fd: %d<<*>>, cmd: SETLK, arg: {<*>type: WRLCK, <*>whence: END, <*>start: -2, "
           "<*>len: 1})",
           fd);
    CALL(fcntl, fd, F_GETLK, &lock);
    CALL(fcntl, fd, F_SETLKW, at_page_end(8));
#ifdef SYS_fcntl64
    CALL(fcntl64, fd, F_SETLK64, &wide);
    CALL(fcntl64, fd, F_OFD_GETLK, &wide);
#else
    CALL(fcntl, fd, F_OFD_SETLK, &wide);
    CALL(fcntl, fd, F_OFD_GETLK, &wide);
#endif
    CALL(flock, fd, LOCK_EX | LOCK_NB);
    EXPECT("flock(fd: %d<<*>>, cmd: EX|NB)", fd);
    CALL(flock, NO_FD, -1);
    CALL(flock, NO_FD, 0);
}

int main(void)
{
    int fd = (int)MUST(open("f", O_RDWR | O_CREAT, 0644));
    int sealed = (int)MUST(memfd_create("sealed", MFD_ALLOW_SEALING));

    MUST(write(fd, "hello", 5));
    MUST(fchmod(fd, 0644));
    MUST(futimens(fd, (struct timespec[]){{-1, 5}, {1000000000, 0}}));
    begin_calls();
    status(fd);
    extended_status(fd);
    commands(fd, sealed);
    locks(fd);
    return end_calls();
}
