/* Opening, reading, writing and naming files. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "harness.h"

enum {
    NO_FD = 999,
    FCHMODAT2 = 452,
};

static void opening(void)
{
    CALL(openat, AT_FDCWD, "./f", O_WRONLY | O_CREAT | O_NOCTTY | O_NONBLOCK, 0644);
    EXPECT("openat(dfd: CWD, filename: ./f, flags: WRONLY|CREAT|NOCTTY|NONBLOCK, "
           "mode: IRUGO|IWUSR)");
    CALL(openat, AT_FDCWD, "no such", O_RDONLY, 0644);
    EXPECT("openat(dfd: CWD, filename: \"no such\", flags: RDONLY)");
    CALL(openat, AT_FDCWD, BAD_ADDRESS, O_RDWR | 1 << 30);
    EXPECT("openat(dfd: CWD, filename: 0xbad, flags: RDWR|0x40000000)");
    CALL(openat, -1, NULL, -1, -1);
    CALL(openat, NO_FD, copy_at_page_end("unterminated", 12), O_SYNC | O_TMPFILE, 0);
    CALL(openat, NO_FD, memset(at_page_end(5000), 'x', 4999), O_DIRECTORY | O_DSYNC);
    for (int bit = 0; bit < 32; bit++)
        CALL(openat, NO_FD, "x", 1U << bit, 0600);
#ifdef SYS_open
    CALL(open, "f", O_RDONLY | O_CLOEXEC);
    CALL(creat, "created", 04755);
#endif
}

static void opening_with_struct(void)
{
    struct open_how how = {.flags = O_RDONLY, .resolve = RESOLVE_BENEATH};
    uint64_t newer[10] = {O_CREAT, 0600, -1ULL};

    CALL(openat2, AT_FDCWD, "./f", &how, sizeof(how));
    EXPECT("openat2(dfd: CWD, filename: ./f, how: {flags: RDONLY, resolve: BENEATH}, usize: 24)");
    CALL(openat2, AT_FDCWD, "f", &how, sizeof(how) - 1);
    CALL(openat2, AT_FDCWD, "f", NULL, sizeof(how));
    CALL(openat2, AT_FDCWD, "f", at_page_end(16), sizeof(how));
    CALL(openat2, AT_FDCWD, "f", at_page_end(24), 32);
    CALL(openat2, -1, "f", ((uint64_t[3]){UINT64_C(1) << 32}), 24);
    EXPECT(
        "openat2(dfd: -1, filename: \"f\", how: {flags: RDONLY|REGULAR, resolve: 0}, usize: 24)");
    CALL_NUMBER(472, -10004, 0x100);
    EXPECT("fchroot(fd: FD_FAILFS_ROOT, flags: 0x100)");
    STRACE_DIFFERS("strace does not know the call");
    CALL(openat2, AT_FDCWD, "f", newer, sizeof(newer));
    newer[3] = 0x1234;
    CALL(openat2, AT_FDCWD, "f", newer, 32);
    CALL(openat2, AT_FDCWD, "f", newer, sizeof(newer));
}

static void descriptors(void)
{
    int ends[2];

    CALL(pipe2, ends, O_CLOEXEC | O_DIRECT);
    EXPECT("pipe2(fildes: [%d<pipe:<*>>, %d<pipe:<*>>], flags: DIRECT|CLOEXEC)", ends[0], ends[1]);
    CALL(pipe2, NULL, 0);
    CALL(pipe2, ends, -1);
    CALL(dup, ends[0]);
    CALL(dup3, ends[0], 50, O_CLOEXEC);
    CALL(dup3, NO_FD, 51, 1 << 30);
    CALL(close, 50);
    EXPECT("close(fd: 50<pipe:<*>>)");
    CALL(close, -1);
    CALL(close, 0x7a700001); /* in a request, this stands for a ring's fixed file */
    EXPECT("close(fd: 2054160385)");
    CALL(close_range, 100, -1, 4);
    CALL(close_range, 100, 101, -1);
#ifdef SYS_pipe
    CALL(pipe, ends);
    CALL(dup2, ends[0], ends[1]);
#endif
}

static void buffers(int fd)
{
    const char text[] = "0123456789abcdefghijklmnopqrstuvwxyz\n";
    char buffer[64];

    CALL(write, fd, text, 37);
    EXPECT("write(fd: %d</<*>/data>, buf: \"%.32s\"..., count: 37)", fd, text);
    CALL(write, fd, text, 32);
    CALL(write, fd, text, 0);
    CALL(write, fd, NULL, 1);
    CALL(write, NO_FD, at_page_end(4), 5);
    CALL(write, NO_FD, text, -1L);
    CALL(pwrite64, fd, "\0\1\377\"", 4, WIDE(0x100000001));
    CALL(pread64, fd, buffer, sizeof(buffer), WIDE(0x100000002));
    EXPECT("pread64(fd: %d<<*>>, buf: \"<*>\\\"\", count: 64, pos: 4294967298) = 3", fd);
    CALL(pread64, fd, buffer, 1, WIDE(-1LL));
    CALL(lseek, fd, 0, SEEK_SET);
    CALL(lseek, fd, -5, 9);
    CALL(read, fd, buffer, 5);
    EXPECT("read(fd: %d<<*>>, buf: \"01234\", count: 5) = 5", fd);
    CALL(read, NO_FD, buffer, 5);
    EXPECT("read(fd: 999, buf: %p, count: 5)", buffer);
#ifdef SYS__llseek
    CALL(_llseek, fd, 1, 2, &(uint64_t){0}, SEEK_SET);
    CALL(ftruncate64, fd, WIDE(0x100000003));
    CALL(truncate64, "data", WIDE(-1LL));
#endif
    CALL(ftruncate, fd, 7);
    CALL(truncate, "data", -1);
    CALL(fsync, fd);
    CALL(fdatasync, fd);
    CALL(syncfs, NO_FD);
}

static void vectors(int fd)
{
    char first[3], second[40], third[2];
    struct iovec input[] = {{first, 3}, {second, 40}, {third, 2}};
    struct iovec output[40] = {{"ab", 2}, {BAD_ADDRESS, 1}, {NULL, 0}, {"c", 0}};

    CALL(lseek, fd, 0, SEEK_SET);
    CALL(readv, fd, input, 3);
    EXPECT(
        "readv(fd: %d<<*>>, vec: [{<*>base: \"012\", <*>len: 3}, {<*>base: \"3456\", <*>len: 40}, "
        "{<*>base: \"\", <*>len: 2}], vlen: 3) = 7",
        fd);
    CALL(readv, NO_FD, input, 3);
    CALL(readv, fd, input, 0);
    CALL(readv, fd, BAD_ADDRESS, 1);
    CALL(preadv, fd, input, 2, 1, 0);
    CALL(preadv2, fd, input, 1, -1L, -1L, -1);
    CALL(writev, fd, output, 1);
    CALL(writev, NO_FD, output, 4);
    CALL(writev, NO_FD, output, 40);
    CALL(writev, NO_FD, copy_at_page_end(output, sizeof(*output)), 2);
    CALL(writev, NO_FD, NULL, 0);
    CALL(pwritev, fd, output, 1, 5, 1);
    CALL(pwritev2, fd, output, 1, 5, 0, 2);
}

static void permissions(int fd)
{
    CALL(faccessat, AT_FDCWD, "./f", R_OK | W_OK);
    CALL(faccessat, AT_FDCWD, "f", F_OK);
    CALL(faccessat, AT_FDCWD, "f", 8);
    CALL(faccessat2, AT_FDCWD, "f", -1, -1);
    CALL(umask, 0);
    CALL(umask, -1);
    CALL(umask, 022);
    CALL(fchmod, fd, 0100644);
    CALL(fchmodat, AT_FDCWD, "f", 07);
    CALL_NUMBER(FCHMODAT2, AT_FDCWD, "f", 0600, -1);
    CALL(fchown, fd, -1, -1);
    CALL(fchownat, AT_FDCWD, "./none", -1, 4000000000U, AT_SYMLINK_NOFOLLOW);
    EXPECT("fchownat(dfd: CWD, filename: ./none, user: -1, group: 4000000000, "
           "flag: SYMLINK_NOFOLLOW)");
#ifdef SYS_access
    CALL(access, "f", X_OK);
    CALL(chmod, "f", 0);
    CALL(chown, "none", 70000, 65535);
    CALL(lchown, "none", 1, 2);
#endif
#ifdef SYS_chown32
    CALL(chown32, "none", 70000, -1);
    CALL(lchown32, "none", 1, 2);
    CALL(fchown32, NO_FD, 1, 2);
#endif
}

static void names(void)
{
    char buffer[4096];

    CALL(symlinkat, "a target that is longer than the limit for strings", AT_FDCWD, "long");
    CALL(readlinkat, AT_FDCWD, "long", buffer, sizeof(buffer));
    CALL(readlinkat, AT_FDCWD, "f", buffer, sizeof(buffer));
    CALL(linkat, AT_FDCWD, "f", AT_FDCWD, "hard", AT_SYMLINK_FOLLOW);
    CALL(renameat2, AT_FDCWD, "./hard", AT_FDCWD, "./moved", RENAME_NOREPLACE);
    EXPECT("renameat2(olddfd: CWD, oldname: ./hard, newdfd: CWD, newname: ./moved, "
           "flags: NOREPLACE)");
    CALL(renameat2, NO_FD, "a", -1, "b", 8);
    CALL(renameat, AT_FDCWD, "moved", AT_FDCWD, "hard");
    CALL(unlinkat, AT_FDCWD, "hard", 0);
    CALL(unlinkat, AT_FDCWD, "hard", -1);
    CALL(mknodat, AT_FDCWD, "fifo", S_IFIFO | 0600, 5);
    CALL(mknodat, NO_FD, "null", S_IFCHR | 0666, makedev(0x123, 0x45678));
#ifdef SYS_link
    CALL(symlink, "f", "soft");
    CALL(readlink, "soft", buffer, 1);
    CALL(link, "f", "hard");
    CALL(rename, "hard", "moved");
    CALL(unlink, "moved");
    CALL(mknod, "f", 0, 0);
    CALL(mkdir, "gone", 01777);
    CALL(rmdir, "gone");
#endif
}

static void directories(void)
{
    char buffer[4096];

    CALL(mkdirat, AT_FDCWD, "dir", 0700);

    int fd = (int)MUST(open("dir", O_RDONLY | O_DIRECTORY));

    CALL(getdents64, fd, buffer, sizeof(buffer));
    EXPECT("getdents64(fd: %d</<*>/dir>, dirent: [{<*>type: DIR, <*>name: \".<*>}], count: 4096)",
           fd);
    CALL(getdents64, fd, buffer, sizeof(buffer));
    CALL(getdents64, NO_FD, buffer, sizeof(buffer));
#ifdef SYS_getdents
    lseek(fd, 0, SEEK_SET);
    CALL(getdents, fd, buffer, sizeof(buffer));
#endif
#ifdef SYS_readdir
    lseek(fd, 0, SEEK_SET);
    CALL(readdir, fd, buffer, 1);
#endif
    CALL(fchdir, fd);
    CALL(getcwd, buffer, sizeof(buffer));
    EXPECT("getcwd(buf: %s, size: 4096)", buffer);
    CALL(getcwd, buffer, 1);
    CALL(chdir, "..");
    CALL(chroot, "none");
}

int main(void)
{
    int fd = (int)MUST(open("data", O_RDWR | O_CREAT | O_LARGEFILE, 0600));

    begin_calls();
    opening();
    opening_with_struct();
    descriptors();
    buffers(fd);
    vectors(fd);
    permissions(fd);
    names();
    directories();
    return end_calls();
}
