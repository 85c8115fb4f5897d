/* Split DWARF. Only libdw can link a skeleton to its unit, and it opens the file by itself. */
#include <dwarf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "debuginfo/locate/lookup.h"

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

/* Whether libdw may try the path: nothing is there, or a sound file in which every string ends. */
static bool is_harmless(const char *path)
{
    if (access(path, F_OK) != 0)
        return true;

    struct elf_file *file = elf_file_open(path, IGNORED_ERROR);
    char last = 1;

    if (file && !file->oversized && !elf_file_section(file, ".gnu_debugaltlink", NULL)) {
        dwarf_end(dwarf_begin_elf(file->elf, DWARF_C_READ, NULL)); /* which expands its sections */
        if (!debuginfo_has_unterminated_strings(file))
            elf_file_read(file, file->size - 1, &last, 1);
    }
    elf_file_close(file);
    return !last;
}

static char *path_from(const char *dir, const char *name)
{
    return name[0] == '/' ? xstrdup(name) : xasprintf("%s/%s", dir, name);
}

/* libdw tries a package beside the file, then the name beside it and where it was compiled. */
static int check_paths(const struct elf_file *file, const char *name, const char *build_dir,
                       struct error *error)
{
    AUTO_FREE char *own = realpath(SHORT_PATH("/proc/self/fd/%d", file->fd), NULL);
    AUTO_FREE char *dir = own ? xstrndup(own, (size_t)(strrchr(own, '/') - own)) : xstrdup("");
    AUTO_FREE char *package = xasprintf("%s.dwp", own ?: "");
    AUTO_FREE char *beside = path_from(dir, name);
    AUTO_FREE char *built_in = path_from(dir, build_dir ?: ".");
    AUTO_FREE char *built = path_from(built_in, name);
    const char *const paths[] = {package, beside, built};

    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        if (!is_harmless(paths[i]))
            return error_set(error, ENOEXEC,
                             "%s, with split DWARF of %s, is damaged or no ELF file", paths[i],
                             file->path);
    /* This is for the caller to give if libdw finds nothing. */
    error_format(
        error, ENOENT, "the split DWARF of %s is missing, or of another build; put it at %s%s",
        file->path, beside, access(package, F_OK) == 0 ? " (a .dwp file needs libdw 0.191)" : "");
    return 0;
}

/* libdw has mapped the file, and a rebuild that shortened it would end weft with SIGBUS. */
static void replace_mapping(Dwarf *dwarf)
{
    size_t size;
    char *image = elf_rawfile(dwarf_getelf(dwarf), &size);
    void *copy = image && (uintptr_t)image % (uintptr_t)getpagesize() == 0
                     ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                     : MAP_FAILED;

    if (copy != MAP_FAILED && mremap(memcpy(copy, image, size), size, size,
                                     MREMAP_MAYMOVE | MREMAP_FIXED, image) != image)
        munmap(copy, size);
}

int debuginfo_follow_skeleton(struct debuginfo *info, Dwarf_Die *unit, struct error *error)
{
    const char *name = string_of(unit, DW_AT_dwo_name) ?: string_of(unit, DW_AT_GNU_dwo_name);
    Dwarf_Die split = {0};

    if (!name || !info->file)
        return 0;
    if (!map_get(&info->checked, (uintptr_t)unit->cu) &&
        check_paths(info->file, name, string_of(unit, DW_AT_comp_dir), error) < 0)
        return error_result(error);
    if (dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) != 0 || !split.addr)
        return -ENOENT;
    map_put(&info->checked, (uintptr_t)unit->cu, info);
    if (!map_put(&info->checked, (uintptr_t)dwarf_cu_getdwarf(split.cu), info))
        replace_mapping(dwarf_cu_getdwarf(split.cu));
    *unit = split;
    return 0;
}
