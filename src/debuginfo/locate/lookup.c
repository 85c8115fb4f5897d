#include "debuginfo/locate/lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"

#define LARGEST_CHECKSUMMED (UINT64_C(2) << 30)

int debuginfo_check(const struct elf_file *file, const struct build_id *id, const char *what,
                    struct error *error)
{
    char has[BUILD_ID_TEXT_SIZE], wanted[BUILD_ID_TEXT_SIZE];

    if (build_id_equal(&file->build_id, id))
        return 0;
    return error_set(error, ESTALE, "%s does not match %s: its build id is %s, not %s", file->path,
                     what, file->build_id.length ? build_id_text(&file->build_id, has) : "missing",
                     build_id_text(id, wanted));
}

static bool has_checksum(const struct elf_file *file, uint32_t wanted)
{
    uint8_t block[1 << 16];
    uint32_t sum = 0;
    size_t got;

    if (file->size > LARGEST_CHECKSUMMED)
        return false;
    for (uint64_t at = 0; (got = elf_file_read(file, at, block, sizeof(block))); at += got)
        sum = lzma_crc32(block, got, sum);
    return sum == wanted;
}

static bool matches(struct debug_lookup *lookup, const struct elf_file *file)
{
    if (lookup->for_kernel && !debuginfo_has_dwarf(file))
        return false;
    if (lookup->id.length)
        return debuginfo_check(file, &lookup->id, lookup->what, &lookup->refusal) == 0;
    if (!lookup->has_checksum)
        return false;
    if (has_checksum(file, lookup->checksum))
        return true;
    error_format(&lookup->refusal, ESTALE, "%s does not match %s: its checksum differs", file->path,
                 lookup->what);
    return false;
}

static void consider(struct debug_lookup *lookup, int root, const char *path)
{
    if (lookup->found)
        return;

    struct elf_file *file = lookup->for_kernel && root == AT_FDCWD
                                ? elf_file_open_trusted(path, IGNORED_ERROR)
                                : elf_file_open_in(root, path, IGNORED_ERROR);

    if (file && matches(lookup, file))
        lookup->found = file;
    else
        elf_file_close(file);
}

void debug_lookup_try(struct debug_lookup *lookup, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, path_format);
    int length = vsnprintf(path, sizeof(path), path_format, arguments);
    va_end(arguments);

    if (length >= PATH_MAX)
        return;
    if (lookup->search && lookup->search->symfs) {
        AUTO_FREE char *moved = xasprintf("%s/%s", lookup->search->symfs, path + (path[0] == '/'));

        consider(lookup, AT_FDCWD, moved);
    }
    if (lookup->search && lookup->search->root > 0)
        consider(lookup, lookup->search->root, path);
    consider(lookup, AT_FDCWD, path);
}

void debug_lookup_try_build_id(struct debug_lookup *lookup)
{
    char id[BUILD_ID_TEXT_SIZE];

    if (lookup->id.length < 2)
        return;
    build_id_text(&lookup->id, id);
    debug_lookup_try(lookup, DEBUG_DIR "/.build-id/%.2s/%s.debug", id, id + 2);
}

struct elf_file *debug_lookup_finish(struct debug_lookup *lookup, struct error *error)
{
    AUTO_FREE char *fetched = lookup->found ? NULL : debuginfod_fetch(&lookup->id, lookup->what);

    if (fetched)
        consider(lookup, AT_FDCWD, fetched);
    if (lookup->found)
        return lookup->found;
    if (lookup->refusal.code)
        *error = lookup->refusal;
    else
        error_format(error, ENOENT, "found no debuginfo for %s", lookup->what);
    return NULL;
}
