/* Where a mapped file may be found, and how to tell that it is the one. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "debuginfo/dso/cache.h"

enum {
    MAX_ROOTS = 256,
    LARGEST_VDSO = 1 << 16,
};

#define DELETED " (deleted)"

struct dso_search {
    const struct dso_cache *cache;
    const struct mapped_file *wanted;
    const char *path;
    struct elf_file *found;
    struct error *refusal;
};

static bool was_written_after_mapping(const struct dso_search *search, const struct stat *status)
{
    uint64_t written =
        (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_mtim.tv_nsec;

    /* A time in the future only shows that some clock is wrong. */
    return search->wanted->time && search->cache->wall_offset &&
           written > search->wanted->time + (uint64_t)search->cache->wall_offset &&
           written <= clock_read(CLOCK_REALTIME);
}

/* Devices are not compared: on overlayfs and btrfs, stat() and the mapping give different ones. */
static bool is_mapped_file(const struct dso_search *search, const struct elf_file *file,
                           bool is_under_symfs)
{
    const struct mapped_file *wanted = search->wanted;
    struct stat status;

    if (wanted->id.length)
        return debuginfo_check(file, &wanted->id, "what was mapped", search->refusal) == 0;
    if (is_under_symfs)
        return true;
    if (!(search->cache->live || search->cache->same_host) || fstat(file->fd, &status) != 0)
        return false;
    if ((!wanted->inode || wanted->inode == status.st_ino) &&
        !was_written_after_mapping(search, &status))
        return true;
    error_format(search->refusal, ESTALE, "%s is not the file that was mapped", search->path);
    return false;
}

static bool try_file(struct dso_search *search, int root, const char *path, bool is_under_symfs)
{
    if (search->found)
        return false;

    struct elf_file *file = elf_file_open_in(root, path, IGNORED_ERROR);

    /* A file's debuglink is relative to the path that it was mapped from. */
    if (file) {
        free(file->path);
        file->path = xstrdup(search->path);
    }
    if (file && is_mapped_file(search, file, is_under_symfs))
        search->found = file;
    else
        elf_file_close(file);
    return search->found != NULL;
}

/* For a link that may well lead to another file, so that a mismatch is no error. */
static void try_unsure(struct dso_search *search, const char *link)
{
    struct error ignored, *refusal = search->refusal;

    search->refusal = &ignored;
    if (search->wanted->id.length || search->wanted->inode)
        try_file(search, AT_FDCWD, link, false);
    search->refusal = refusal;
}

/* These links lead to the file also after it was deleted. */
static void try_process(struct dso_search *search, uint32_t pid)
{
    try_file(search, AT_FDCWD,
             SHORT_PATH("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, search->wanted->start,
                        search->wanted->end),
             false);
    try_unsure(search, SHORT_PATH("/proc/%u/exe", pid));
}

/* Distributions link each build id to its file, and perf keeps copies of what it recorded. */
static void try_build_id(struct dso_search *search)
{
    const char *home = getenv("HOME");
    char id[BUILD_ID_TEXT_SIZE];

    build_id_text(&search->wanted->id, id);

    AUTO_FREE char *linked = xasprintf("/usr/lib/.build-id/%.2s/%s", id, id + 2);
    AUTO_FREE char *copied =
        xasprintf("%s/.debug/.build-id/%.2s/%s/elf", home ? home : "", id, id + 2);

    try_file(search, AT_FDCWD, linked, false);
    if (!search->cache->live)
        try_file(search, AT_FDCWD, copied, false);
}

static struct elf_file *open_vdso(const struct dso_cache *cache, const struct mapped_file *wanted)
{
    const Elf64_Ehdr *own = (const void *)getauxval(AT_SYSINFO_EHDR);
    const void *image = own;
    size_t size = own ? own->e_shoff + (size_t)own->e_shnum * own->e_shentsize : 0;

    if (wanted->start <= UINT32_MAX) {
        image = cache->vdso32.data;
        size = cache->vdso32.length;
    }
    if (!size)
        return NULL;

    struct elf_file *file =
        elf_file_from_memory(xmemdup(image, size), size, "[vdso]", IGNORED_ERROR);

    if (file && (wanted->id.length ? build_id_equal(&wanted->id, &file->build_id)
                                   : cache->live || cache->same_kernel))
        return file;
    elf_file_close(file);
    return NULL;
}

struct elf_file *dso_search(struct dso_cache *cache, const struct mapped_file *file, uint32_t pid,
                            struct process_root **root, struct error *refusal)
{
    if (file->path[0] != '/')
        return open_vdso(cache, file);

    size_t length = strlen(file->path);

    if (ends_with(file->path, DELETED))
        length -= strlen(DELETED);

    AUTO_FREE char *path = xstrndup(file->path, length);
    struct dso_search search = {.cache = cache, .wanted = file, .path = path, .refusal = refusal};

    if (cache->settings.symfs) {
        AUTO_FREE char *moved = xasprintf("%s%s", cache->settings.symfs, path);

        try_file(&search, AT_FDCWD, moved, true);
    }
    if (file->held && file->held->fd >= 0)
        try_unsure(&search, SHORT_PATH("/proc/self/fd/%d", file->held->fd));
    if (*root)
        try_file(&search, (*root)->fd, path, false);
    try_file(&search, AT_FDCWD, path, false);
    if (cache->live)
        try_process(&search, pid);
    /* A process that exited before its root was read may have been in a known container. */
    for (size_t i = 0; i < cache->root_count && (file->id.length || file->inode); i++)
        if (try_file(&search, cache->roots[i]->fd, path, false))
            *root = cache->roots[i];
    if (file->id.length > 1)
        try_build_id(&search);
    if (refusal->code)
        error_append(refusal, "; its frames have no names");
    return search.found;
}

static bool identify(int directory, const char *path, struct process_root *root)
{
    struct statx status = {0};

    if (statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
              &status) != 0)
        return false;
    root->mount = status.stx_mnt_id;
    root->inode = status.stx_ino;
    return true;
}

static bool is_same_root(const struct process_root *a, const struct process_root *b)
{
    return a->mount == b->mount && a->inode == b->inode;
}

bool dso_search_root(struct dso_cache *cache, uint32_t pid, struct process_root **root)
{
    struct process_root own, its = {0};

    its.fd = open(SHORT_PATH("/proc/%u/root", pid), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (its.fd < 0)
        return false;
    *root = NULL;
    if (identify(its.fd, "", &its) && identify(AT_FDCWD, "/", &own) && !is_same_root(&own, &its)) {
        for (size_t i = 0; i < cache->root_count; i++)
            if (is_same_root(cache->roots[i], &its))
                *root = cache->roots[i];
        if (!*root && cache->root_count < MAX_ROOTS) {
            *root = xmemdup(&its, sizeof(its));
            *ARRAY_PUSH(cache->roots, cache->root_count) = *root;
            return true;
        }
    }
    close(its.fd);
    return true;
}

void dso_search_note_vdso(struct dso_cache *cache, const struct mapped_file *file, uint32_t pid)
{
    size_t size = file->end - file->start;

    if (cache->vdso32.length || file->start > UINT32_MAX || size > LARGEST_VDSO || size < SELFMAG ||
        strcmp(file->path, "[vdso]") != 0)
        return;

    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, SHORT_PATH("/proc/%u/mem", pid));

    if (fd < 0)
        return;

    char *image = text_reserve(&cache->vdso32, size);

    if (pread(fd, image, size, (off_t)file->start) == (ssize_t)size &&
        memcmp(image, ELFMAG, SELFMAG) == 0)
        cache->vdso32.length = size;
}
