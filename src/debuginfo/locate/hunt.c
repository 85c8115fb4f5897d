#include "debuginfo/locate/hunt.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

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

static bool matches(struct debug_hunt *hunt, const struct elf_file *file)
{
    if (hunt->for_kernel && !debuginfo_has_dwarf(file))
        return false;
    if (hunt->id.length)
        return debuginfo_check(file, &hunt->id, hunt->what, &hunt->refusal) == 0;
    if (!hunt->has_checksum)
        return false;
    if (has_checksum(file, hunt->checksum))
        return true;
    error_format(&hunt->refusal, ESTALE, "%s does not match %s: its checksum differs", file->path,
                 hunt->what);
    return false;
}

static void consider(struct debug_hunt *hunt, int root, const char *path)
{
    struct error ignored;

    if (hunt->found)
        return;

    struct elf_file *file = hunt->for_kernel && root == AT_FDCWD
                                ? elf_file_open_trusted(path, &ignored)
                                : elf_file_open_in(root, path, &ignored);

    if (file && matches(hunt, file))
        hunt->found = file;
    else
        elf_file_close(file);
}

void debug_hunt_try(struct debug_hunt *hunt, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, path_format);
    int length = vsnprintf(path, sizeof(path), path_format, arguments);
    va_end(arguments);

    if (length >= PATH_MAX)
        return;
    if (hunt->search && hunt->search->symfs) {
        char *moved = xasprintf("%s/%s", hunt->search->symfs, path + (path[0] == '/'));

        consider(hunt, AT_FDCWD, moved);
        free(moved);
    }
    if (hunt->search && hunt->search->root > 0)
        consider(hunt, hunt->search->root, path);
    consider(hunt, AT_FDCWD, path);
}

void debug_hunt_try_build_id(struct debug_hunt *hunt)
{
    char id[BUILD_ID_TEXT_SIZE];

    if (hunt->id.length < 2)
        return;
    build_id_text(&hunt->id, id);
    debug_hunt_try(hunt, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
}

struct elf_file *debug_hunt_finish(struct debug_hunt *hunt, struct error *error)
{
    char *fetched = hunt->found ? NULL : debuginfod_fetch(&hunt->id, hunt->what);

    if (fetched)
        consider(hunt, AT_FDCWD, fetched);
    free(fetched);
    if (hunt->found)
        return hunt->found;
    if (hunt->refusal.code)
        *error = hunt->refusal;
    else
        error_format(error, ENOENT, "found no debuginfo for %s", hunt->what);
    return NULL;
}
