/* Names the package that has a target's debuginfo. */
#include <glob.h>
#include <sys/utsname.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "tracefs/probe/target.h"

#define DPKG_LISTS "/var/lib/dpkg/info/"

enum distribution {
    DEBIAN,
    UBUNTU,
    FEDORA,
    ANOTHER,
};

static enum distribution this_distribution(void)
{
    AUTO_FREE char *release = file_read(NULL, "/etc/os-release");
    enum distribution found = !release                    ? ANOTHER
                              : strstr(release, "ubuntu") ? UBUNTU
                              : strstr(release, "debian") ? DEBIAN
                              : strstr(release, "fedora") ? FEDORA
                                                          : ANOTHER;

    return found;
}

/* A package may still list under /lib or /bin what has moved to /usr. */
static const char *dpkg_owner(const char *path, struct arena *arena)
{
    const char *line = probe_printf(arena, "\n%s\n", path), *owner = NULL;
    const char *unmoved =
        starts_with(path, "/usr/") ? probe_printf(arena, "\n%s\n", path + 4) : line;
    SCOPED(globfree) glob_t lists = {0};

    glob(DPKG_LISTS "*.list", GLOB_NOSORT, NULL, &lists);
    for (size_t i = 0; i < lists.gl_pathc && !owner; i++) {
        AUTO_FREE char *files = file_read(NULL, "%s", lists.gl_pathv[i]);
        const char *name = lists.gl_pathv[i] + strlen(DPKG_LISTS);

        if (files && (strstr(files, line) || strstr(files, unmoved)))
            owner =
                arena_copy(arena, name, MIN(strcspn(name, ":"), strlen(name) - strlen(".list")));
    }
    return owner;
}

static const char *user_advice(struct target *target, enum distribution distribution)
{
    static const char *const system_dirs[] = {"/usr/", "/lib", "/bin/", "/sbin/"};
    bool packaged = false;

    for (size_t i = 0; i < ARRAY_SIZE(system_dirs); i++)
        packaged |= starts_with(target->name, system_dirs[i]);

    const char *owner = packaged ? dpkg_owner(target->name, &target->arena) : NULL;

    if (owner)
        return probe_printf(&target->arena, "install the package %s-%s, or set DEBUGINFOD_URLS",
                            owner, strcmp(owner, "libc6") == 0 ? "dbg" : "dbgsym");
    if (packaged && distribution == FEDORA)
        return probe_printf(&target->arena,
                            "run 'dnf debuginfo-install %s', or set DEBUGINFOD_URLS", target->name);
    if (target->is_go)
        return "build it without -s and -w in -ldflags, since Go's own table of names is not read";
    return "build it with -g and do not strip it, or install its debuginfo package";
}

const char *target_debuginfo_advice(struct target *target)
{
    enum distribution distribution = this_distribution();
    const char *other_way =
        target->module ? "give -m a .ko file built with -g" : "give -k a vmlinux built with -g";
    struct utsname names;

    if (target->kind == TARGET_USER)
        return user_advice(target, distribution);
    uname(&names);
    if (distribution == ANOTHER)
        return probe_printf(&target->arena, "install the kernel's debuginfo package, or %s",
                            other_way);
    return probe_printf(&target->arena, "install the package %s-%s%s, or %s",
                        distribution == FEDORA ? "kernel-debuginfo" : "linux-image", names.release,
                        distribution == DEBIAN   ? "-dbg"
                        : distribution == UBUNTU ? "-dbgsym"
                                                 : "",
                        other_way);
}
