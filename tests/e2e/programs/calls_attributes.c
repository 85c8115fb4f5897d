/* File systems' statistics, a file's attributes, times and contents, and the machine's names. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "harness.h"

enum {
    CACHESTAT = 451,
    SETXATTRAT = 463,
    GETXATTRAT,
    LISTXATTRAT,
    REMOVEXATTRAT,
    FILE_GETATTR = 468,
    FILE_SETATTR,
};

static void statistics(long fd)
{
    char buffer[1024] = {0};

    CALL(statfs, "/proc", buffer);
    EXPECT("statfs(pathname: /proc, buf: {f_type: PROC_SUPER_MAGIC, f_bsize: 4096, <*>})");
    CALL(statfs, "./none", buffer);
    CALL(statfs, "/proc", at_page_end(8));
    CALL(fstatfs, fd, NULL);
    CALL(fstatfs, open("/sys", O_PATH), buffer);
#ifdef SYS_statfs64
    CALL(statfs64, "/proc", 84, buffer);
    CALL(fstatfs64, fd, 3, buffer);
#endif
#ifdef SYS_ustat
    CALL(ustat, 0xfff123, buffer);
#endif
}

static void extended_attributes(long fd)
{
    char buffer[1024] = {0};

    CALL(setxattr, "./file", "user.a", "one", 3, XATTR_CREATE);
    EXPECT("setxattr(pathname: ./file, name: \"user.a\", value: \"one\", size: 3, flags: CREATE)");
    CALL(lsetxattr, "./file", "user.b", "two", 4, 0);
    CALL(fsetxattr, fd, "user.a_name_that_is_longer_than_the_limit", memset(buffer, 1, 100), 100,
         0);
    CALL(fsetxattr, fd, "user.empty", "", 0, 0);
    CALL(fsetxattr, fd, NULL, BAD_ADDRESS, 3, 0x10);
    CALL(fsetxattr, fd, "user.c", buffer, -1L, XATTR_REPLACE | 0x10);
    CALL(fsetxattr, fd, "user.c", at_page_end(2), 3, 0);
    if (CALL(getxattr, "./file", "user.a", buffer, 9) == 3)
        EXPECT("getxattr(pathname: ./file, name: \"user.a\", value: \"one\", size: 9)");
    CALL(lgetxattr, "./file", "user.b", buffer, 9);
    CALL(fgetxattr, fd, "user.a", buffer, 0);
    CALL(fgetxattr, fd, "user.a", NULL, 0);
    CALL(fgetxattr, fd, "user.empty", buffer, 0);
    CALL(fgetxattr, fd, "user.empty", buffer, 9);
    CALL(fgetxattr, fd, "user.none", buffer, 9);
    CALL(listxattr, "./file", buffer, sizeof(buffer));
    CALL(llistxattr, ".", buffer, sizeof(buffer));
    CALL(flistxattr, fd, buffer, 0);
    CALL(flistxattr, fd, buffer, 1);
    CALL(removexattr, "./file", "user.a");
    CALL(lremovexattr, "./file", NULL);
    CALL(fremovexattr, fd, "user.b");
}

static void attributes_at(long fd)
{
    char buffer[1024] = {0};
    uint64_t input[3] = {(uintptr_t) "four", 4 | 1ULL << 32, 7}, output[2] = {(uintptr_t)buffer, 9};
    uint32_t attributes[8] = {0x80, 0, 1, 2, 3, 4, 5};

    for (size_t size = 8; size <= sizeof(input); size += 8)
        CALL_NUMBER(SETXATTRAT, AT_FDCWD, "./file", AT_SYMLINK_NOFOLLOW, "user.d", input, size);
    CALL_NUMBER(SETXATTRAT, fd, "", 1, "user.d", BAD_ADDRESS, 16);
    CALL_NUMBER(GETXATTRAT, fd, "", AT_EMPTY_PATH, "user.d", output, sizeof(output));
    CALL_NUMBER(GETXATTRAT, fd, "", AT_EMPTY_PATH, "user.none", output, sizeof(output));
    CALL_NUMBER(LISTXATTRAT, AT_FDCWD, "./file", 0, buffer, sizeof(buffer));
    CALL_NUMBER(REMOVEXATTRAT, AT_FDCWD, "./file", 0, "user.d");
    CALL_NUMBER(FILE_SETATTR, AT_FDCWD, "./none", attributes, 24, 0);
    CALL_NUMBER(FILE_SETATTR, AT_FDCWD, "./none", attributes, 32, 1);
    CALL_NUMBER(FILE_GETATTR, fd, "", attributes, 24, AT_EMPTY_PATH);
    CALL_NUMBER(FILE_GETATTR, fd, "", attributes, 8, AT_EMPTY_PATH);
}

static void times(long fd)
{
    long plain[] = {1500000000, 123, 0, 0}, special[] = {0, UTIME_NOW, 5, UTIME_OMIT};

    CALL(utimensat, AT_FDCWD, "./file", special, 0);
    EXPECT("utimensat(dfd: CWD, filename: ./file, utimes: [NOW, OMIT]<*>)");
    CALL(utimensat, fd, NULL, plain, 0);
    CALL(utimensat, fd, "", ((long[]){-1, -1, 1, 1000000000}), AT_SYMLINK_NOFOLLOW | 1);
    CALL(utimensat, fd, NULL, NULL, 0);
    CALL(utimensat, fd, NULL, at_page_end(sizeof(plain) - 1), 0);
#ifdef SYS_utime
    CALL(utime, "./file", plain);
    CALL(utimes, "./file", plain);
    CALL(futimesat, AT_FDCWD, "./file", special);
#endif
#ifdef SYS_utimensat_time64
    CALL(utimensat_time64, fd, NULL, ((int64_t[]){1LL << 32, 1, 0, UTIME_NOW}), 0);
#endif
}

static void contents(long fd)
{
    char buffer[1024] = {0};
    int ends[2], others[2];
    int64_t offset = 1, target = 1LL << 32;

    MUST(pipe(ends) | pipe(others) | write(fd, "0123456789", 10));
    CALL(sendfile, ends[1], fd, &offset, 4);
    EXPECT("sendfile(out_fd: <*>, offset: 1 => 5, count: 4)");
    CALL(sendfile, ends[1], fd, &offset, 0);
    CALL(sendfile, -1, fd, &offset, -1L);
    CALL(sendfile, ends[1], fd, NULL, 1);
    CALL(sendfile, ends[1], fd, BAD_ADDRESS, 1);
#ifdef SYS_sendfile64
    CALL(sendfile64, ends[1], fd, &offset, 1);
#endif
    CALL(splice, fd, &offset, ends[1], NULL, 2, SPLICE_F_MOVE | SPLICE_F_MORE);
    CALL(splice, -1, BAD_ADDRESS, -1, &target, -1L, 0x100);
    CALL(tee, ends[0], others[1], 2, SPLICE_F_NONBLOCK);
    CALL(vmsplice, ends[1], ((struct iovec[]){{"ab", 2}, {"c", 1}}), 2, 0);
    CALL(copy_file_range, fd, &offset, -1, &target, 3, 0);
    EXPECT("copy_file_range(fd_in: <*>, off_out: 4294967296, len: 3<*>)");
    CALL(copy_file_range, fd, NULL, fd, NULL, -1L, 0x11);
    CALL(readahead, fd, WIDE(1LL << 33), 4096);
    CALL(fadvise64, fd, WIDE(0), 0, POSIX_FADV_SEQUENTIAL);
    EXPECT("fadvise64(fd: <*>advice: SEQUENTIAL)");
    CALL(fadvise64, fd, WIDE(-1), -1L, 99);
#ifdef SYS_fadvise64_64
    CALL(fadvise64_64, fd, WIDE(1LL << 33), WIDE(-2), POSIX_FADV_DONTNEED);
#endif
    CALL(fallocate, fd, 0, WIDE(0), WIDE(100));
    CALL(fallocate, -1, -1, WIDE(-1), WIDE(-1));
    CALL(sync_file_range, -1, WIDE(-1), WIDE(-1), 0xf);
    CALL_NUMBER(CACHESTAT, fd, ((uint64_t[]){1 << 20, 4096}), buffer, 0);
    CALL_NUMBER(CACHESTAT, fd, NULL, buffer, 0x10);
}

static void machine(void)
{
    char buffer[1024] = {0};

    CALL(uname, buffer);
    EXPECT("uname(name: {sysname: \"Linux\", nodename: <*>, ...})");
    CALL(uname, at_page_end(100));
#ifdef SYS_olduname
    CALL(olduname, buffer);
    CALL(oldolduname, buffer);
#endif
    /* The kernel refuses each of these, whoever asks. */
    CALL(sethostname, buffer, 65);
    CALL(sethostname, BAD_ADDRESS, 3);
    CALL(setdomainname, "name", -1);
    CALL(sysinfo, buffer);
    EXPECT("sysinfo(info: {uptime: <*>, mem_unit: <*>})");
    CALL(sysinfo, NULL);
    CALL(getrandom, buffer, 8, 1);
    EXPECT("getrandom(ubuf: \"<*>\", len: 8, flags: NONBLOCK)");
    CALL(getrandom, buffer, 0, 0);
    CALL(getrandom, buffer, -1L, 0xf0);
}

int main(void)
{
    begin_calls();

    long fd = MUST(CALL(openat, AT_FDCWD, "./file", O_RDWR | O_CREAT, 0600));

    statistics(fd);
    extended_attributes(fd);
    attributes_at(fd);
    times(fd);
    contents(fd);
    machine();
    return end_calls();
}
