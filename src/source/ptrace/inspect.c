#include "source/ptrace/inspect.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/xattr.h>

#include "abi/table.h"
#include "base/alloc.h"
#include "base/file.h"
#include "proc/namespaces.h"
#include "record/chunks.h"
#include "record/descriptor.h"
#include "record/inspection.h"

struct inspector {
    struct text *record;
    uint32_t tid;
    unsigned kinds;
};

static void add(const struct inspector *inspector, enum inspection kind, uint64_t address,
                const void *data, size_t length)
{
    record_add_chunk(inspector->record,
                     (struct chunk){.kind = CHUNK_INSPECTION,
                                    .argument = (uint8_t)kind,
                                    .length = (uint32_t)length,
                                    .address = address},
                     data);
}

static void add_file_context(const struct inspector *inspector, uint64_t address, const char *path)
{
    char context[4096];
    ssize_t length = getxattr(path, "security.selinux", context, sizeof(context));

    if (length > 0)
        add(inspector, INSPECT_FILE_CONTEXT, address, context, strnlen(context, (size_t)length));
}

/* -1 if the field is missing. */
static uint64_t field_of(const char *fields, const char *label, int base)
{
    const char *field = fields ? strstr(fields, label) : NULL;

    return field ? strtoull(field + strlen(label), NULL, base) : UINT64_MAX;
}

static void inspect_descriptor(const struct inspector *inspector, int fd, bool is_anonymous)
{
    AUTO_FREE char *fields =
        is_anonymous ? file_read(NULL, "/proc/%u/fdinfo/%d", inspector->tid, fd) : NULL;
    uint64_t signals = field_of(fields, "\nsigmask:", 16);
    struct eventfd_state state = {field_of(fields, "\neventfd-count:", 16),
                                  (int32_t)field_of(fields, "\neventfd-id:", 10),
                                  (int32_t)field_of(fields, "\neventfd-semaphore:", 10)};

    if (signals != UINT64_MAX)
        add(inspector, INSPECT_SIGNALFD, (uint64_t)fd, &signals, sizeof(signals));
    if (state.id >= 0)
        add(inspector, INSPECT_EVENTFD, (uint64_t)fd, &state, sizeof(state));
    if (inspector->kinds & INSPECT_FILE_CONTEXT && fd >= 0)
        add_file_context(inspector, (uint64_t)fd, SHORT_PATH("/proc/%u/fd/%d", inspector->tid, fd));
}

static void inspect_path(const struct inspector *inspector, const struct record_enter *enter,
                         const struct chunk *chunk)
{
    const struct syscall *syscall = syscall_find(enter->abi, enter->number);
    const char *name = chunk_data(chunk);

    if (!syscall || !(syscall->path_arguments >> chunk->argument & 1) || !chunk->length)
        return;

    int8_t directory = syscall->directories[chunk->argument];
    int fd = directory < 0 ? AT_FDCWD : (int)enter->args[directory];
    const char *start = *name == '/' ? "root" : fd == AT_FDCWD ? "cwd" : SHORT_PATH("fd/%d", fd);
    AUTO_FREE char *path =
        xasprintf("/proc/%u/%s/%.*s", inspector->tid, start, (int)chunk->length, name);

    add_file_context(inspector, chunk->address, path);
}

static void inspect_namespaces(const struct inspector *inspector, const struct record_exit *exit)
{
    const struct syscall *syscall = syscall_find(exit->abi, exit->number);
    uint32_t tid = inspector->tid, inodes[NAMESPACE_KINDS] = {0};

    /* setns is among the calls that change the directory. */
    if (!syscall_has_role(syscall, ROLE_FORKS | ROLE_UNSHARES | ROLE_CHANGES_DIRECTORY) ||
        exit->result < 0)
        return;
    if (syscall_has_role(syscall, ROLE_FORKS)) {
        struct nested_id ids[MAX_NESTED_IDS];
        int depth = proc_read_nested_ids(tid, ids);

        tid = depth > 0 ? proc_translate_id(tid, ids[depth - 1].namespace, (uint32_t)exit->result)
                        : (uint32_t)exit->result;
    }
    proc_read_namespaces(tid, inodes);
    add(inspector, INSPECT_NAMESPACES, 0, inodes, sizeof(inodes));
}

/* Another security module puts its own label in the same file, without SELinux's colons. */
static void add_task_context(const struct inspector *inspector)
{
    AUTO_FREE char *context = file_read(NULL, "/proc/%u/attr/current", inspector->tid);

    if (context && strchr(context, ':') != strrchr(context, ':'))
        add(inspector, INSPECT_TASK_CONTEXT, 0, context, strcspn(context, "\n"));
}

void inspect_task(struct text *record, unsigned kinds)
{
    const struct inspector inspector = {record, record_in(record)->tid, kinds};
    /* A copy, since each new chunk may move the record. */
    AUTO_FREE struct record *whole = xmemdup(record->data, record_in(record)->size);

    FOR_EACH_CHUNK(chunk, whole) {
        const struct descriptor_info *info = chunk_data(chunk);

        if (chunk->kind == CHUNK_DESCRIPTOR)
            inspect_descriptor(&inspector, (int)chunk->address, info->kind == DESCRIPTOR_ANONYMOUS);
        if (chunk->kind == CHUNK_STRING && whole->type == RECORD_ENTER &&
            kinds & INSPECT_FILE_CONTEXT)
            inspect_path(&inspector, RECORD_AS(enter, whole), chunk);
    }
    if (kinds & INSPECT_NAMESPACES && whole->type == RECORD_EXIT)
        inspect_namespaces(&inspector, RECORD_AS(exit, whole));
    if (kinds & INSPECT_TASK_CONTEXT && whole->type != RECORD_TASK)
        add_task_context(&inspector);
}
