#include "proc/task.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"

bool proc_is_ours(void)
{
    char self[16] = "";
    uint64_t pid;

    return readlink("/proc/self", self, sizeof(self) - 1) > 0 && parse_unsigned(self, &pid) &&
           pid == (uint64_t)getpid();
}

int proc_list(struct id_list *ids, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, path_format);
    vsnprintf(path, sizeof(path), path_format, arguments);
    va_end(arguments);

    DIR *directory = opendir(path);
    uint64_t id;

    if (!directory)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (parse_unsigned(entry->d_name, &id))
            *ARRAY_PUSH(ids->ids, ids->count) = (uint32_t)id;
    closedir(directory);
    return 0;
}

/* What follows `key`, which starts with a newline. The kernel escapes those in the task's name. */
static const char *status_field(const char *text, const char *key)
{
    const char *line = strstr(text, key);

    return line ? line + strlen(key) : "";
}

bool proc_read_status(uint32_t tid, struct proc_status *status)
{
    AUTO_FREE char *text = file_read(NULL, "/proc/%u/status", tid);
    char *after_uid;

    if (!text)
        return false;
    status->state = *status_field(text, "\nState:\t");
    status->pid = (uint32_t)strtoul(status_field(text, "\nTgid:"), NULL, 10);
    status->parent = (uint32_t)strtoul(status_field(text, "\nPPid:"), NULL, 10);
    status->tracer = (uint32_t)strtoul(status_field(text, "\nTracerPid:"), NULL, 10);
    status->uid = (uint32_t)strtoul(status_field(text, "\nUid:"), &after_uid, 10);
    status->effective_uid = (uint32_t)strtoul(after_uid, NULL, 10);
    status->ignored_signals = strtoull(status_field(text, "\nSigIgn:"), NULL, 16);
    status->caught_signals = strtoull(status_field(text, "\nSigCgt:"), NULL, 16);
    return status->pid != 0;
}

bool proc_read_comm(uint32_t tid, char comm[COMM_SIZE])
{
    size_t length = 0;
    AUTO_FREE char *text = file_read(&length, "/proc/%u/comm", tid);
    bool found = text && length;

    if (found) {
        memset(comm, 0, COMM_SIZE);
        memcpy(comm, text, MIN(length, (size_t)COMM_SIZE) - 1);
    }
    return found;
}

bool proc_read_memory(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
    AUTO_CLOSE int fd = open(SHORT_PATH("/proc/%u/mem", tid), O_RDONLY | O_CLOEXEC);

    return pread(fd, bytes, size, (off_t)address) == (ssize_t)size;
}

int64_t proc_read_stat(uint32_t tid, enum proc_stat_field field)
{
    AUTO_FREE char *text = file_read(NULL, "/proc/%u/task/%u/stat", tid, tid);
    /* The second field is the name, which may hold anything. */
    const char *position = text ? strrchr(text, ')') : NULL;

    for (unsigned passed = 2; position && passed < field; passed++)
        position = strchr(position + 1, ' ');

    return position ? strtoll(position, NULL, 10) : -1;
}

char *proc_read_cgroup(uint32_t tid)
{
    AUTO_FREE char *text = file_read(NULL, "/proc/%u/cgroup", tid);
    char *path = NULL;

    for (char *rest = text, *line; !path && (line = strsep(&rest, "\n"));)
        if (starts_with(line, "0::"))
            path = xstrdup(line + 3);
    return path;
}

/* Parents mostly have lower ids than their children, so few passes are needed. */
void proc_add_descendants(struct id_list *family)
{
    SCOPED(id_list_free) struct id_list all = {0};
    struct proc_status status;
    uint32_t self = (uint32_t)getpid();

    proc_list(&all, "/proc");

    AUTO_FREE uint32_t *parents = xcalloc(all.count + 1, sizeof(*parents));

    for (size_t i = 0; i < all.count; i++)
        parents[i] = proc_read_status(all.ids[i], &status) ? status.parent : 0;
    for (size_t known = 0; known < family->count;) {
        known = family->count;
        for (size_t i = 0; i < all.count; i++)
            if (id_list_has(family, parents[i]) && all.ids[i] != self)
                id_list_add(family, all.ids[i]);
    }
}
