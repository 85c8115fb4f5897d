/* Opens the DWARF in a file, and says why where it cannot. */
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "debuginfo/locate/lookup.h"

enum {
    COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
};

bool debuginfo_has_dwarf(const struct elf_file *file)
{
    return elf_file_section(file, ".debug_info", NULL) ||
           elf_file_section(file, ".zdebug_info", NULL);
}

/* Ask once libdw has expanded what it can. It leaves sections that it has no use for as they are.
 */
static bool is_left_in_zstd(const struct elf_file *file)
{
    static const char *const needed[] = {".debug_info", ".debug_abbrev", ".debug_str",
                                         ".debug_line", ".debug_line_str"};
    GElf_Chdr compression;

    for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
        if (gelf_getchdr(elf_file_section(file, needed[i], NULL), &compression) &&
            compression.ch_type == COMPRESSED_WITH_ZSTD)
            return true;
    return false;
}

bool debuginfo_has_unterminated_strings(const struct elf_file *file)
{
    static const char *const names[] = {".debug_str", ".debug_line_str", ".zdebug_str",
                                        ".zdebug_line_str", ".debug_str.dwo"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const Elf_Data *data = elf_file_section_data(file, names[i]);

        if (data && data->d_size && ((const char *)data->d_buf)[data->d_size - 1])
            return true;
    }
    return false;
}

/* These sections hold strings too, but need not end in one. Call this before any unit is read. */
static void terminate_inline_strings(const struct elf_file *file)
{
    static const char *const names[] = {".debug_info", ".debug_types", ".zdebug_info",
                                        ".zdebug_types"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        elf_file_terminate_section(file, names[i]);
}

static Dwarf *begin_dwarf(const struct elf_file *file, struct error *error)
{
    Dwarf *dwarf = file->oversized ? NULL : dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);

    if (is_left_in_zstd(file)) {
        error_format(
            error, ENOTSUP,
            "the debuginfo in %s is compressed with zstd, and this libdw cannot expand it; "
            "convert it with 'objcopy --compress-debug-sections=zlib'",
            file->path);
        dwarf_end(dwarf);
        return NULL;
    }
    if (dwarf && debuginfo_has_unterminated_strings(file)) {
        error_format(error, ENOEXEC, "cannot read the debuginfo in %s: its last string has no end",
                     file->path);
        dwarf_end(dwarf);
        return NULL;
    }
    if (dwarf)
        terminate_inline_strings(file);
    else
        error_format(error, ENOEXEC, "cannot read the debuginfo in %s: %s", file->path,
                     file->oversized ? "it is too large" : dwarf_errmsg(-1));
    return dwarf;
}

/* Left to itself, libdw would open whatever path the file names, even a FIFO. */
static int attach_shared(struct debuginfo *info, const struct elf_file *file,
                         const struct debug_search *search, struct error *error)
{
    const char *name;
    const void *id;
    ssize_t length = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &id);

    if (length <= 0)
        return 0;

    AUTO_FREE char *what = xasprintf("%s (the dwz part of %s)", name, file->path);
    AUTO_FREE char *dir = debug_dir_of(file->path, search);
    struct debug_lookup lookup = {
        .search = search, .what = what, .id = build_id_from_bytes(id, (size_t)length)};

    debug_lookup_try_build_id(&lookup);
    debug_lookup_try(&lookup, "%s%s%s", *name == '/' ? "" : dir, *name == '/' ? "" : "/", name);
    debug_lookup_try(&lookup, DEBUG_DIR "/.dwz/%s", basename(name));
    info->shared_file = debug_lookup_finish(&lookup, error);
    if (!info->shared_file || !(info->shared = begin_dwarf(info->shared_file, error)))
        return error_result(error);
    if (dwelf_dwarf_gnu_debugaltlink(info->shared, &name, &id) > 0)
        return error_set(error, ENOEXEC, "the dwz file %s names another", info->shared_file->path);
    dwarf_setalt(info->dwarf, info->shared);
    return 0;
}

int debuginfo_open(struct debuginfo *info, const struct elf_file *file,
                   const struct debug_search *search, struct error *error)
{
    *info = (struct debuginfo){.file = file};
    if (file->oversized)
        return error_set(error, EFBIG, "the sections of %s hold more than 2 GiB", file->path);
    if (!debuginfo_has_dwarf(file))
        return error_set(error, ENODATA, "%s has no debuginfo", file->path);
    info->dwarf = begin_dwarf(file, error);
    if (info->dwarf && attach_shared(info, file, search, error) == 0)
        return 0;
    debuginfo_close(info);
    return error_result(error);
}

void debuginfo_close(struct debuginfo *info)
{
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    elf_file_close(info->shared_file);
    map_free(&info->checked, NULL);
    *info = (struct debuginfo){0};
}
