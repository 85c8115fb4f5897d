#include "source/ptrace/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "abi/table.h"
#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "proc/task.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define FUSE_DEVICE makedev(10, 229)

enum page_source {
    PAGE_UNMAPPED,
    PAGE_FROM_KERNEL,
    PAGE_MAYBE_USERFAULT, /* only anonymous and shared memory can have a userfaultfd */
    PAGE_FROM_TRACEE,
};

struct page_range {
    uint64_t end;
    enum page_source source;
};

static bool has_fuse_device(uint32_t tid)
{
    SCOPED(id_list_free) struct id_list fds = {0};
    bool found = false;

    proc_list(&fds, "/proc/%u/fd", tid);
    for (size_t i = 0; i < fds.count && !found; i++) {
        struct statx file;

        found = statx(AT_FDCWD, SHORT_PATH("/proc/%u/fd/%u", tid, fds.ids[i]), AT_STATX_DONT_SYNC,
                      STATX_TYPE, &file) == 0 &&
                S_ISCHR(file.stx_mode) &&
                makedev(file.stx_rdev_major, file.stx_rdev_minor) == FUSE_DEVICE;
    }
    return found;
}

static bool traces_fuse_server(const struct page_guard *guard)
{
    const struct tracee *tracee;

    FOR_EACH_MAP_VALUE(tracee, &guard->tracees->by_tid)
        if (has_fuse_device(tracee->tid))
            return true;
    return false;
}

enum filesystem_kind {
    FILESYSTEM_PLAIN,
    FILESYSTEM_MEMORY,
    FILESYSTEM_FUSE,
};

static enum filesystem_kind filesystem_of(uint32_t tid, dev_t device)
{
    char *mounts = file_read(NULL, "/proc/%u/mountinfo", tid), numbers[32];

    snprintf(numbers, sizeof(numbers), " %u:%u ", major(device), minor(device));

    const char *line = mounts ? strstr(mounts, numbers) : NULL;
    const char *type = line ? strstr(line, " - ") : NULL;
    enum filesystem_kind filesystem = FILESYSTEM_PLAIN;

    /* A memfd is on no mount that is listed. */
    if (!type || starts_with(type, " - tmpfs ") || starts_with(type, " - hugetlbfs "))
        filesystem = FILESYSTEM_MEMORY;
    else if (starts_with(type, " - fuse"))
        filesystem = FILESYSTEM_FUSE;
    free(mounts);
    return filesystem;
}

static void note_mapped_file(struct page_guard *guard, uint32_t tid, const char *link)
{
    struct statx file;

    if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, 0, &file) != 0) {
        guard->is_on = true;
        return;
    }

    dev_t device = makedev(file.stx_dev_major, file.stx_dev_minor);

    guard->is_on = device != guard->mapped_device && filesystem_of(tid, device) == FILESYSTEM_FUSE;
    guard->mapped_device = device;
}

void page_guard_note_call(struct page_guard *guard, const struct tracee *tracee, int64_t result)
{
    if (!guard->is_watching || guard->is_on)
        return;

    const struct syscall *syscall = syscall_find(tracee->call.abi, tracee->call.number);
    const uint64_t *args = tracee->call.registers;

    if (syscall_has_role(syscall, ROLE_CONTROLS_DEVICE)) {
        guard->is_on = _IOC_TYPE(args[1]) == UFFDIO;
    } else if (syscall_has_role(syscall, ROLE_MAPS) && result && !(args[3] & MAP_ANONYMOUS)) {
        note_mapped_file(guard, tracee->tid,
                         SHORT_PATH("/proc/%u/fd/%d", tracee->tid, (int)args[4]));
    }
}

void page_guard_note_exec(struct page_guard *guard, uint32_t tid)
{
    if (guard->is_watching && !guard->is_on)
        note_mapped_file(guard, tid, SHORT_PATH("/proc/%u/exe", tid));
}

static enum page_source source_of_file(struct page_guard *guard, uint32_t tid, dev_t device)
{
    switch (device == guard->plain_device ? FILESYSTEM_PLAIN : filesystem_of(tid, device)) {
    case FILESYSTEM_MEMORY:
        return PAGE_MAYBE_USERFAULT;
    case FILESYSTEM_FUSE:
        return !guard->tracees || traces_fuse_server(guard) ? PAGE_FROM_TRACEE : PAGE_FROM_KERNEL;
    default:
        guard->plain_device = device;
        return PAGE_FROM_KERNEL;
    }
}

static struct page_range find_range(struct page_guard *guard, uint32_t tid, uint64_t address)
{
    struct page_range range = {0, PAGE_UNMAPPED};
    AUTO_FREE char *line = NULL;
    char *rest = NULL;
    size_t capacity = 0;
    uint64_t start = 0;

    FILE *maps = fopen(SHORT_PATH("/proc/%u/maps", tid), "re");

    if (!maps)
        return (struct page_range){UINT64_MAX, PAGE_FROM_KERNEL};
    /* "START-END rwxp OFFSET MAJOR:MINOR INODE PATH" */
    while (range.end <= address && getline(&line, &capacity, maps) > 0) {
        start = strtoull(line, &rest, 16);
        range.end = strtoull(rest + 1, &rest, 16);
    }
    if (start <= address && address < range.end && rest[1] == 'r') {
        unsigned high = (unsigned)strtoul(strchr(rest + strlen(" rwxp "), ' '), &rest, 16);
        dev_t device = makedev(high, (unsigned)strtoul(rest + 1, NULL, 16));

        range.source = device ? source_of_file(guard, tid, device) : PAGE_MAYBE_USERFAULT;
    }
    fclose(maps);
    return range;
}

/* Unlike process_vm_readv(), this fails at a userfaultfd's page, and sends its handler nothing. */
static bool fault_in(uint32_t tid, uint64_t address)
{
    errno = 0;
    ptrace(PTRACE_PEEKDATA, tid, address, 0);
    return errno == ESRCH ? proc_read_memory(tid, address, &(char){0}, 1) : errno == 0;
}

static bool may_read_absent(struct page_guard *guard, struct pagemap *pagemap, uint64_t page,
                            struct page_range *range)
{
    if (page == pagemap->unmapped_page && !fault_in(pagemap->tid, page)) {
        guard->has_refused |= page != 0; /* The page may have been mapped since. */
        return false;
    }
    if (page >= range->end)
        *range = find_range(guard, pagemap->tid, page);
    if (range->source == PAGE_UNMAPPED) {
        pagemap->unmapped_page = page;
        return false;
    }

    bool may_read = range->source == PAGE_FROM_KERNEL ||
                    (range->source == PAGE_MAYBE_USERFAULT && fault_in(pagemap->tid, page));

    guard->has_refused |= !may_read;
    return may_read;
}

void page_guard_forget(struct page_guard *guard, uint32_t tid)
{
    struct pagemap *pagemap = &guard->pagemaps[tid % CACHED_PAGEMAPS];

    if (pagemap->tid)
        close(pagemap->fd);
    *pagemap = (struct pagemap){0};
}

static struct pagemap *open_pagemap(struct page_guard *guard, uint32_t tid)
{
    struct pagemap *pagemap = &guard->pagemaps[tid % CACHED_PAGEMAPS];

    if (pagemap->tid != tid) {
        page_guard_forget(guard, tid);
        pagemap->fd = open(SHORT_PATH("/proc/%u/pagemap", tid), O_RDONLY | O_CLOEXEC);
        pagemap->tid = pagemap->fd < 0 ? 0 : tid;
    }
    return pagemap->tid ? pagemap : NULL;
}

size_t page_guard_check(struct page_guard *guard, uint32_t tid, uint64_t address, size_t size)
{
    struct pagemap *pagemap = guard->is_on ? open_pagemap(guard, tid) : NULL;
    uint64_t page_size = (uint64_t)getpagesize(), entries[64];
    uint64_t page = address / page_size, end = (address + size + page_size - 1) / page_size;
    struct page_range range = {0};

    while (pagemap && page < end) {
        size_t wanted = MIN(end - page, ARRAY_SIZE(entries)) * sizeof(*entries);
        ssize_t got = pread(pagemap->fd, entries, wanted, (off_t)(page * sizeof(*entries)));

        if (got <= 0) /* The address is past the end of user space. */
            break;
        for (size_t i = 0; i < (size_t)got / sizeof(*entries); i++, page++)
            if (!(entries[i] & PAGEMAP_PRESENT) &&
                !may_read_absent(guard, pagemap, page * page_size, &range))
                return MAX(page * page_size, address) - address;
    }
    return size;
}
