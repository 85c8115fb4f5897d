/*
 * Who holds a file lock. /proc/locks names only the process that took one, and not even that for an
 * OFD lock. /proc/PID/fdinfo lists a lock under every descriptor that can release it.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "stuck/survey.h"

enum {
    NARROW_SETLKW64 = 14, /* F_SETLKW64 of a 32-bit ABI */
};

enum lock_class {
    CLASS_FLOCK,
    CLASS_POSIX,
    CLASS_OFD,
};

static const char *const class_names[] = {"BSD", "POSIX", "OFD"};

struct file_lock {
    enum lock_class class;
    bool is_exclusive;
    int64_t start, end; /* both included */
    int pid;            /* that took it; or -1 */
    unsigned major, minor;
    uint64_t inode;
};

/* "1: POSIX  ADVISORY  WRITE 812 08:01:5678 0 EOF". It fails for a waiter, and for a lease. */
static bool parse_lock(const char *line, struct file_lock *lock)
{
    char class[16], mode[16], end[24];

    memset(lock, 0, sizeof(*lock));
    if (sscanf(line, "%*d: %15s %*s %15s %d %x:%x:%" SCNu64 " %" SCNd64 " %23s", class, mode,
               &lock->pid, &lock->major, &lock->minor, &lock->inode, &lock->start, end) != 8)
        return false;
    lock->is_exclusive = strcmp(mode, "WRITE") == 0;
    lock->end = strcmp(end, "EOF") == 0 ? INT64_MAX : strtoll(end, NULL, 10);

    int index = parse_choice(class, "flock|posix|ofdlck");

    lock->class = (enum lock_class)index;
    return index >= 0;
}

static bool conflicts(const struct file_lock *wanted, const struct file_lock *held, uint32_t pid)
{
    return (wanted->class == CLASS_FLOCK) == (held->class == CLASS_FLOCK) &&
           (wanted->is_exclusive || held->is_exclusive) && held->start <= wanted->end &&
           wanted->start <= held->end &&
           !(wanted->class == CLASS_POSIX && held->class == CLASS_POSIX &&
             (uint32_t)held->pid == pid);
}

/* For a holder whose descriptors are out of sight. */
static void take_from_list(struct survey *survey, struct thread *thread, int fd,
                           const struct file_lock *wanted, const struct statx *file)
{
    AUTO_FREE char *list = file_read(NULL, "/proc/locks");
    struct wait *wait = wait_add_on_file(survey, thread, WAIT_FILE_LOCK, fd);
    struct file_lock held;

    wait->type = class_names[wanted->class];
    wait->remark = "no process that weft may read holds it";
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));)
        if (parse_lock(line, &held) && held.inode == file->stx_ino && held.pid > 0 &&
            held.major == file->stx_dev_major && held.minor == file->stx_dev_minor &&
            conflicts(wanted, &held, thread->process->pid))
            wait->remark = survey_printf(
                survey, "process %d took it, but no process that weft may read holds it", held.pid);
}

/* Adds a wait for each lock that is in the way, with all who share it. */
static void find_holders(struct survey *survey, struct thread *thread, int fd,
                         const struct file_lock *wanted, const struct statx *file)
{
    AUTO_FREE char *own = file_read(NULL, "/proc/%u/fdinfo/%d", thread->tid, fd);
    struct map waits = {0};
    struct file_lock held;

    thread->needs_all = thread->restarts_cleanly = true;
    FOR_EACH_LINKED(const struct held_file, holder, census_holders(survey, file)) {
        AUTO_FREE char *info = file_read(NULL, "/proc/%u/fdinfo/%d", holder->tid, holder->fd);

        for (char *rest = info, *line; (line = strsep(&rest, "\n"));) {
            if (strncmp(line, "lock:\t", 6) != 0 || !parse_lock(line + 6, &held) ||
                !conflicts(wanted, &held, thread->process->pid))
                continue;
            /* An open file's own locks are not in its way. */
            if (wanted->class != CLASS_POSIX && held.class == wanted->class && own &&
                strstr(own, strchr(line + 6, ' ')) &&
                syscall(SYS_kcmp, thread->tid, holder->tid, KCMP_FILE, fd, holder->fd) <= 0)
                continue;

            uint64_t key = hash_bytes(&held, sizeof(held), 0);

            if (!map_get(&waits, key))
                map_put(&waits, key, wait_add_on_file(survey, thread, WAIT_FILE_LOCK, fd));

            struct wait *wait = map_get(&waits, key);

            wait->type = class_names[held.class];
            wait_add_peer(survey, wait, holder->pid, 0);
        }
    }
    map_free(&waits, NULL);
    FOR_EACH_LINKED(struct wait, wait, thread->waits)
        census_close_wait(survey, thread, wait, file);
    if (!thread->waits)
        take_from_list(survey, thread, fd, wanted, file);
}

void waits_on_flock(struct survey *survey, struct thread *thread)
{
    struct file_lock wanted = {CLASS_FLOCK, thread->call->args[1] & LOCK_EX, .end = INT64_MAX};
    int fd = (int)thread->call->args[0];
    struct statx file;

    if (stat_descriptor(thread->tid, fd, &file))
        find_holders(survey, thread, fd, &wanted, &file);
}

static bool read_request(const struct thread *thread, int command, struct flock *request)
{
    uint64_t address = thread->call->args[2];
    struct {
        int16_t type, whence;
        int32_t words[4];
    } narrow;

    if (thread->call->abi != ABI_I386)
        return proc_read_memory(thread->tid, address, request, offsetof(struct flock, l_pid));
    if (!proc_read_memory(thread->tid, address, &narrow,
                          sizeof(narrow) - (command == F_SETLKW ? 8 : 0)))
        return false;
    *request = (struct flock){narrow.type, narrow.whence, narrow.words[0], narrow.words[1], 0};
    if (command != F_SETLKW) {
        memcpy(&request->l_start, narrow.words, sizeof(request->l_start));
        memcpy(&request->l_len, narrow.words + 2, sizeof(request->l_len));
    }
    return true;
}

void waits_on_record_lock(struct survey *survey, struct thread *thread)
{
    int fd = (int)thread->call->args[0], command = (int)thread->call->args[1];
    AUTO_FREE char *info = file_read(NULL, "/proc/%u/fdinfo/%d", thread->tid, fd);
    struct flock request;
    struct statx file;

    if ((command != F_SETLKW && command != F_OFD_SETLKW && command != NARROW_SETLKW64) ||
        !read_request(thread, command, &request) || !stat_descriptor(thread->tid, fd, &file))
        return;

    uint64_t length = (uint64_t)request.l_len;
    uint64_t start = (uint64_t)request.l_start + (request.l_whence == SEEK_END ? file.stx_size
                                                  : request.l_whence == SEEK_CUR
                                                      ? proc_field(info, "pos:", 0, 10)
                                                      : 0);
    struct file_lock wanted = {
        command == F_OFD_SETLKW ? CLASS_OFD : CLASS_POSIX, request.l_type == F_WRLCK,
        .start = (int64_t)(request.l_len < 0 ? start + length : start),
        .end = length ? (int64_t)((request.l_len < 0 ? start : start + length) - 1) : INT64_MAX};

    find_holders(survey, thread, fd, &wanted, &file);
    /* A restart would work the range out again, from a position or a size that may have changed. */
    thread->restarts_cleanly = request.l_whence == SEEK_SET;
    FOR_EACH_LINKED(struct wait, wait, request.l_whence == SEEK_SET ? NULL : thread->waits) {
        wait->remark = "the range is relative, and may have been another when the wait began";
        wait->is_closed = false;
    }
}
