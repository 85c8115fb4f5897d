/* Finds the debuginfo of a program, a kernel or a module. A file of another build is refused. */
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"
#include "debuginfo/elf_file.h"

/* Where to look besides this machine's directories. Zeroed, or a NULL pointer, is nowhere else. */
struct debug_search {
    const char *symfs; /* a root that is tried first; or NULL */
    int root;          /* a descriptor of a container's root, if above 0 */
};

/*
 * The separate debug file of `binary`: by build id, by .gnu_debuglink, by path under
 * /usr/lib/debug, and from debuginfod if DEBUGINFOD_URLS is set. It may hold only symbols.
 * On failure the code is ESTALE if a file of another build was found, or else ENOENT.
 */
struct elf_file *debuginfo_find(const struct elf_file *binary, const struct debug_search *search,
                                struct error *error);

/*
 * A vmlinux with DWARF, or a module's file with DWARF if `module` is not NULL. `id` and `release`
 * are both NULL for the running kernel. Fails as debuginfo_find() does.
 */
struct elf_file *debuginfo_find_kernel(const char *module, const struct build_id *id,
                                       const char *release, const struct debug_search *search,
                                       struct error *error);

/* Fails with ESTALE unless `file` has the build id `id`, which is that of `what`. */
int debuginfo_check(const struct elf_file *file, const struct build_id *id, const char *what,
                    struct error *error);

bool debuginfo_has_dwarf(const struct elf_file *file);

/* The DWARF in one file, with the part that dwz moved to a shared file. Zeroed is closed. */
struct debuginfo {
    Dwarf *dwarf;
    Dwarf *shared; /* already given to dwarf_setalt(); or NULL */
    struct elf_file *shared_file;
    const struct elf_file *file;
    struct map checked; /* the skeletons that were followed, and the files that they led to */
};

/*
 * `file` must outlive the result. Fails with ENODATA if it has no DWARF, and otherwise names the
 * cause: zstd, damage, or a missing dwz file. A module's DWARF is not relocated: that takes a Dwfl.
 */
int debuginfo_open(struct debuginfo *info, const struct elf_file *file,
                   const struct debug_search *search, struct error *error);
void debuginfo_close(struct debuginfo *info);

/* If `unit` is the skeleton of split DWARF, replaces it by the unit in its .dwo or .dwp file. */
int debuginfo_follow_skeleton(struct debuginfo *info, Dwarf_Die *unit, struct error *error);

/* The symbols that a stripped file keeps compressed in .gnu_debugdata (MiniDebugInfo); or NULL. */
struct elf_file *debuginfo_embedded(const struct elf_file *binary);
