/* Finds the file that -x means. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "tracefs/probe/target.h"

#if defined(__x86_64__)
#define LIBRARY_TRIPLET "x86_64-linux-gnu"
#else
#define LIBRARY_TRIPLET "aarch64-linux-gnu"
#endif

#define LIBRARY_PATH \
    "/usr/lib/" LIBRARY_TRIPLET ":/lib/" LIBRARY_TRIPLET ":/usr/lib64:/usr/lib:/lib"

/* The files as one process sees them. */
struct viewpoint {
    struct arena *arena;
    int root;           /* or AT_FDCWD for weft's own */
    const char *prefix; /* leads to that root: "/proc/12/root", or "" */
    const char *dir, *commands;
};

static int open_path(const struct viewpoint *view, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};

    return view->root == AT_FDCWD ? open(path, O_PATH | O_CLOEXEC)
                                  : (int)syscall(SYS_openat2, view->root, path, &how, sizeof(how));
}

/* 0 unless it is a regular file. */
static uint64_t inode_of(const struct viewpoint *view, const char *path)
{
    AUTO_CLOSE int fd = open_path(view, path);
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_ino : 0;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;

    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool is_one_file(const struct viewpoint *view, const glob_t *found)
{
    uint64_t first = inode_of(view, found->gl_pathv[0] + strlen(view->prefix));

    for (size_t i = 1; i < found->gl_pathc; i++)
        if (inode_of(view, found->gl_pathv[i] + strlen(view->prefix)) != first)
            return false;
    return first;
}

/* "libc" stands for libc.so.6. Plain libc.so is a linker script. */
static const char *find_versioned_library(const struct viewpoint *view, const char *name)
{
    char *dirs = probe_strdup(view->arena, LIBRARY_PATH);
    const char *path = NULL;

    while (dirs && !path && !strpbrk(name, "/*?[")) {
        const char *pattern =
            probe_printf(view->arena, "%s%s/%s.so.[0-9]*", view->prefix, strsep(&dirs, ":"), name);
        glob_t found;

        if (glob(pattern, 0, NULL, &found) == 0 && is_one_file(view, &found))
            path = probe_strdup(view->arena, found.gl_pathv[0] + strlen(view->prefix));
        globfree(&found);
    }
    return path;
}

/* Or NULL. */
static const char *find_binary(const struct viewpoint *view, const char *name)
{
    char *dirs = probe_printf(view->arena, "%s:" LIBRARY_PATH, view->commands ?: "/usr/bin");
    const char *path = *name == '/' ? name : probe_printf(view->arena, "%s/%s", view->dir, name);

    while (!inode_of(view, path)) {
        if (!dirs || strchr(name, '/'))
            return find_versioned_library(view, name);
        path = probe_printf(view->arena, "%s/%s", strsep(&dirs, ":"), name);
    }
    return path;
}

/* Where a link of /proc leads, from the viewpoint's root. After a chroot it shows more than that.
 */
static const char *read_link(const struct viewpoint *view, const char *link)
{
    char root[PATH_MAX] = "", *path = arena_alloc(view->arena, PATH_MAX);

    if (readlink(view->prefix, root, sizeof(root) - 1) < 0 ||
        readlink(link, path, PATH_MAX - 1) < 0)
        return "";
    return root[1] && starts_with(path, root) ? path + strlen(root) : path;
}

static const char *commands_of(uint32_t pid, struct arena *arena)
{
    size_t length = 0;
    AUTO_FREE char *variables = file_read(&length, "/proc/%u/environ", pid);

    for (size_t at = 0; variables && at < length; at += strlen(variables + at) + 1)
        if (starts_with(variables + at, "PATH="))
            return probe_strdup(arena, variables + at + strlen("PATH="));
    return NULL;
}

/* The path without links, as the process has it; or NULL. Sets `*prefix` to what leads there. */
static const char *find_in_process(struct target *target, const char **prefix)
{
    uint32_t pid = target->options.process;
    struct viewpoint view = {&target->arena,
                             .prefix = probe_printf(&target->arena, "/proc/%u/root", pid)};
    AUTO_CLOSE int root = view.root = open(view.prefix, O_PATH | O_CLOEXEC);

    view.dir = read_link(&view, SHORT_PATH("/proc/%u/cwd", pid));
    view.commands = commands_of(pid, view.arena);

    const char *path = root < 0 ? NULL : find_binary(&view, target->options.binary);
    AUTO_CLOSE int fd = path ? open_path(&view, path) : -1;

    *prefix = view.prefix;
    return fd < 0 ? NULL : read_link(&view, SHORT_PATH("/proc/self/fd/%d", fd));
}

static const char *find_here(struct target *target)
{
    const struct viewpoint view = {&target->arena, AT_FDCWD, "", ".", getenv("PATH")};
    const char *name = target->options.binary, *path = find_binary(&view, name);
    char absolute[PATH_MAX];

    if (!path && target->options.symfs && *name == '/')
        path = probe_printf(view.arena, "%s%s", target->options.symfs, name);
    path = path ?: name;
    /* realpath() takes /proc/PID/root for this machine's root. */
    return realpath(path, absolute) && is_same_file(path, absolute)
               ? probe_strdup(view.arena, absolute)
               : path;
}

int target_open_binary(struct target *target, struct error *error)
{
    uint32_t pid = starts_with(target->options.binary, "/proc/") ? 0 : target->options.process;
    const char *prefix = "", *inner = pid ? find_in_process(target, &prefix) : NULL;

    target->name = inner ? probe_printf(&target->arena, "%s%s", prefix, inner) : find_here(target);
    if (inner && is_same_file(target->name, inner))
        target->name = inner;
    target->file = elf_file_open(target->name, error);
    if (!target->file && pid && !inner)
        error_append(error, "; process %u has no such file either", pid);
    if (!target->file)
        return error_result(error);
    if (pid && !inner)
        notice("process %u has no %s in its root, so the probe is on this machine's %s", pid,
               target->options.binary, target->name);
    if (inner && target->name != inner) {
        /* Its debuginfo is found from the path that it has there. */
        free(target->file->path);
        target->file->path = xstrdup(inner);
        target->root = open(prefix, O_PATH | O_CLOEXEC);
        target->root = MAX(target->root, 0);
    }
    return 0;
}
