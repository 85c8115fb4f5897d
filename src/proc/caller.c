#include "proc/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "proc/task.h"
#include "record/chunks.h"
#include "record/descriptor.h"
#include "record/failure.h"

uint32_t proc_namespace(uint32_t tid, const char *kind)
{
    char path[48];
    struct stat status;

    snprintf(path, sizeof(path), "/proc/%u/ns/%s", tid, kind);
    return stat(path, &status) == 0 ? (uint32_t)status.st_ino : 0;
}

static void add_fact(struct text *record, enum failure_fact fact, const void *data, size_t length)
{
    record_add_chunk(
        record, (struct chunk){CHUNK_CALLER, .argument = (uint8_t)fact, .length = (uint32_t)length},
        data);
}

static char *after(char *text, const char *key)
{
    char *line = text ? strstr(text, key) : NULL;

    return line ? line + strlen(key) : "";
}

static void add_directory(struct text *record, enum failure_fact fact, uint32_t tid)
{
    struct {
        struct descriptor_info info;
        char path[PATH_MAX];
    } directory = {0};
    char link[48];
    struct statx status;

    snprintf(link, sizeof(link), "/proc/%u/%s", tid, fact == FACT_ROOT ? "root" : "cwd");

    ssize_t length = readlink(link, directory.path, sizeof(directory.path));

    if (length <= 0 ||
        statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_INO | STATX_NLINK, &status) < 0)
        return;
    directory.info.inode = status.stx_ino;
    if (!status.stx_nlink && (size_t)length > strlen(" (deleted)")) {
        directory.info.flags = DESCRIPTOR_DELETED;
        length -= (ssize_t)strlen(" (deleted)");
    }
    add_fact(record, fact, &directory, sizeof(directory.info) + (size_t)length);
}

static void add_caller(struct text *record, uint32_t tid)
{
    AUTO_FREE char *status = file_read(NULL, "/proc/%u/status", tid);
    char *groups = after(status, "\nGroups:\t");
    SCOPED(text_free) struct text data = {0};
    struct caller caller = {
        .effective = strtoull(after(status, "\nCapEff:"), NULL, 16),
        .permitted = strtoull(after(status, "\nCapPrm:"), NULL, 16),
        .user_namespace = proc_namespace(tid, "user"),
        .mount_namespace = proc_namespace(tid, "mnt"),
        .net_namespace = proc_namespace(tid, "net"),
    };

    if (caller.mount_namespace &&
        sscanf(after(status, "\nUid:"), "%u %*u %*u %u", &caller.uid, &caller.fsuid) == 2 &&
        sscanf(after(status, "\nGid:"), "%u %*u %*u %u", &caller.gid, &caller.fsgid) == 2) {
        text_add_bytes(&data, &caller, sizeof(caller));
        for (; *groups >= '0' && *groups <= '9'; groups += *groups == ' ', caller.group_count++)
            text_add_bytes(&data, &(uint32_t){(uint32_t)strtoul(groups, &groups, 10)},
                           sizeof(uint32_t));
        memcpy(data.data, &caller, sizeof(caller));
        add_fact(record, FACT_CALLER, data.data, data.length);
        add_directory(record, FACT_CWD, tid);
        add_directory(record, FACT_ROOT, tid);
    }
}

static void add_file_count(struct text *record, uint32_t tid)
{
    AUTO_FREE char *limits = file_read(NULL, "/proc/%u/limits", tid);
    struct file_count files = {0};
    SCOPED(id_list_free) struct id_list fds = {0};

    proc_list(&fds, "/proc/%u/fd", tid);
    if (fds.count && sscanf(after(limits, "\nMax open files"), "%" SCNu64, &files.limit) == 1) {
        for (size_t i = 0; i < fds.count; i++)
            files.open += fds.ids[i] < files.limit;
        add_fact(record, FACT_FILES, &files, sizeof(files));
    }
}

void proc_add_failure_facts(struct text *record, uint32_t tid, int error)
{
    if (error == EMFILE)
        add_file_count(record, tid);
    else if (NEEDS_CALLER(error))
        add_caller(record, tid);
}
