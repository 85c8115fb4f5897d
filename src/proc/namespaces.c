#include "proc/namespaces.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#ifndef NS_GET_PID_FROM_PIDNS
#define NS_GET_PID_FROM_PIDNS _IOR(NSIO, 6, int)
#endif

static int open_namespace(uint32_t tid, const char *name)
{
    return open(SHORT_PATH("/proc/%u/ns/%s", tid, name), O_RDONLY | O_CLOEXEC);
}

static uint32_t inode_of(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 ? (uint32_t)status.st_ino : 0;
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

/* Returns how many numbers the line has. */
static int parse_ids(char *status, const char *key, uint32_t ids[MAX_NESTED_IDS + 1])
{
    char *at = strstr(status, key);
    int count = 0;

    for (at = at ? at + strlen(key) : NULL; at && *at == '\t' && count <= MAX_NESTED_IDS;)
        ids[count++] = (uint32_t)strtoul(at, &at, 10);
    return count;
}

int proc_read_nested_ids(uint32_t tid, struct nested_id ids[MAX_NESTED_IDS])
{
    char *status = file_read(NULL, "/proc/%u/status", tid);
    uint32_t pids[MAX_NESTED_IDS + 1], tids[MAX_NESTED_IDS + 1];

    if (!status)
        return -1;

    int count = parse_ids(status, "\nNStgid:", pids);
    bool is_sure = parse_ids(status, "\nNSpid:", tids) == count;
    int fd = count > 1 ? open_namespace(tid, "pid") : -1;

    free(status);
    for (int level = count - 1; is_sure && level > 0; level--) {
        int parent = level > 1 ? ioctl(fd, NS_GET_PARENT) : -1;

        ids[level - 1] = (struct nested_id){inode_of(fd), pids[level], tids[level], 0};
        is_sure = ids[level - 1].namespace && pids[level] && tids[level];
        close_if_open(fd);
        fd = parent;
    }
    close_if_open(fd);
    return is_sure ? count - 1 : -1;
}

void proc_read_namespaces(uint32_t tid, uint32_t inodes[NAMESPACE_KINDS])
{
    static const char *const names[NAMESPACE_KINDS] = {"cgroup", "ipc",  "mnt",  "net",
                                                       "pid",    "time", "user", "uts"};

    for (size_t kind = 0; kind < NAMESPACE_KINDS; kind++) {
        int fd = open_namespace(tid, names[kind]);

        inodes[kind] = inode_of(fd);
        close_if_open(fd);
    }
}

uint32_t proc_translate_id(uint32_t member, uint32_t namespace, uint32_t id)
{
    int fd = open_namespace(member, "pid");
    int own = inode_of(fd) == namespace ? ioctl(fd, NS_GET_PID_FROM_PIDNS, (unsigned long)id) : 0;

    close_if_open(fd);
    return own > 0 ? (uint32_t)own : 0;
}
