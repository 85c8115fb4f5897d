/* Where distributions and kernel builds leave vmlinux and the debug files of modules. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "debuginfo/locate/lookup.h"

static void try_vmlinux(struct debug_lookup *lookup, const char *release)
{
    debug_lookup_try(lookup, DEBUG_DIR "/boot/vmlinux-%s", release);
    debug_lookup_try(lookup, DEBUG_DIR "/boot/vmlinux-%s.debug", release);
    debug_lookup_try(lookup, DEBUG_DIR "/lib/modules/%s/vmlinux", release);
    debug_lookup_try(lookup, DEBUG_DIR "/usr/lib/modules/%s/vmlinux.debug", release);
    debug_lookup_try(lookup, DEBUG_DIR "/vmlinux-%s", release);
    debug_lookup_try(lookup, "/boot/vmlinux-%s", release);
    debug_lookup_try(lookup, "/lib/modules/%s/build/vmlinux", release);
    debug_lookup_try(lookup, "/lib/modules/%s/vmlinux", release);
    debug_lookup_try(lookup, "/boot/vmlinux");
    debug_lookup_try(lookup, "vmlinux");
}

/* A file's name may have dashes where the module's has underscores. */
static bool is_file_of(const char *path, const char *module)
{
    const char *name = basename(path);

    for (; *module; module++, name++)
        if (*name != *module && !(strchr("-_", *module) && *name && strchr("-_", *name)))
            return false;
    return *name == '\0';
}

static void try_module_at(struct debug_lookup *lookup, const char *release, const char *stem)
{
    debug_lookup_try(lookup, DEBUG_DIR "/lib/modules/%s/%s.ko", release, stem);
    debug_lookup_try(lookup, DEBUG_DIR "/lib/modules/%s/%s.ko.debug", release, stem);
    debug_lookup_try(lookup, DEBUG_DIR "/usr/lib/modules/%s/%s.ko.debug", release, stem);
    debug_lookup_try(lookup, "/lib/modules/%s/%s.ko", release, stem);
    if (starts_with(stem, "kernel/"))
        debug_lookup_try(lookup, "/lib/modules/%s/build/%s.ko", release, stem + strlen("kernel/"));
}

static void try_module(struct debug_lookup *lookup, const char *release, const char *module)
{
    const char *symfs = lookup->search ? lookup->search->symfs : NULL;
    char *list = symfs ? file_read(NULL, "%s/lib/modules/%s/modules.dep", symfs, release) : NULL;

    if (!list)
        list = file_read(NULL, "/lib/modules/%s/modules.dep", release);
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        char *suffix = strstr(line, ".ko");

        if (!suffix)
            continue;
        *suffix = '\0';
        if (is_file_of(line, module))
            try_module_at(lookup, release, line);
    }
    free(list);
    debug_lookup_try(lookup, "%s.ko", module);
}

struct elf_file *debuginfo_find_kernel(const char *module, const struct build_id *id,
                                       const char *release, const struct debug_search *search,
                                       struct error *error)
{
    struct utsname system = {0};

    uname(&system);
    release = release ? release : system.release;

    AUTO_FREE char *what =
        module ? xasprintf("the module %s", module) : xasprintf("the kernel %s", release);
    struct debug_lookup lookup = {
        .search = search,
        .what = what,
        .id = id ? *id : build_id_of_kernel(module),
        .for_kernel = true,
    };

    debug_lookup_try_build_id(&lookup);
    if (module)
        try_module(&lookup, release, module);
    else
        try_vmlinux(&lookup, release);

    struct elf_file *file = debug_lookup_finish(&lookup, error);

    if (!lookup.id.length)
        error_format(error, ENOENT, "cannot match debuginfo with %s, whose build id is unknown%s",
                     what, module ? "; is it loaded?" : "");
    return file;
}
