/* Finds the file that -x means. */
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tracefs/probe/target.h"

#if defined(__x86_64__)
#define LIBRARY_TRIPLET "x86_64-linux-gnu"
#else
#define LIBRARY_TRIPLET "aarch64-linux-gnu"
#endif

#define LIBRARY_PATH "/usr/lib/" LIBRARY_TRIPLET ":/lib/" LIBRARY_TRIPLET ":/usr/lib64:/usr/lib"

static bool is_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool is_one_file(const glob_t *found)
{
    struct stat first, other;

    if (stat(found->gl_pathv[0], &first) < 0)
        return false;
    for (size_t i = 1; i < found->gl_pathc; i++)
        if (stat(found->gl_pathv[i], &other) < 0 || other.st_ino != first.st_ino)
            return false;
    return true;
}

/* "libc" stands for libc.so.6. Plain libc.so is a linker script. */
static const char *find_versioned_library(struct target *target, const char *name)
{
    char *dirs = probe_strdup(&target->arena, LIBRARY_PATH);
    const char *path = NULL;

    while (dirs && !path && !strpbrk(name, "/*?[")) {
        const char *pattern =
            probe_printf(&target->arena, "%s/%s.so.[0-9]*", strsep(&dirs, ":"), name);
        glob_t found;

        if (glob(pattern, 0, NULL, &found) == 0 && is_one_file(&found))
            path = probe_strdup(&target->arena, found.gl_pathv[0]);
        globfree(&found);
    }
    return path;
}

const char *target_find_binary(struct target *target, const char *name)
{
    const char *commands = getenv("PATH");
    char *dirs =
        probe_printf(&target->arena, ".:%s:" LIBRARY_PATH, commands ? commands : "/usr/bin");

    if (target->options.symfs && *name == '/' && !is_file(name))
        return probe_printf(&target->arena, "%s%s", target->options.symfs, name);
    while (dirs && !strchr(name, '/')) {
        const char *path = probe_printf(&target->arena, "%s/%s", strsep(&dirs, ":"), name);

        if (is_file(path))
            return path;
    }
    return find_versioned_library(target, name) ?: name;
}
