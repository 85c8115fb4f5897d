#include "proc/cgroups.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

enum {
    ID_LENGTH = CONTAINER_ID_SIZE - 1
};

/* "ID", "docker-ID.scope", "crio-ID", "POD.slice:cri-containerd:ID" and the like. */
static const char *id_in_component(const char *name, size_t length)
{
    static const char suffix[] = ".scope";
    size_t suffix_length = strlen(suffix);

    if (length > suffix_length && memcmp(name + length - suffix_length, suffix, suffix_length) == 0)
        length -= suffix_length;
    /* conmon watches a container from outside. */
    if (length < ID_LENGTH || memmem(name, length, "conmon-", strlen("conmon-")))
        return NULL;

    const char *id = name + length - ID_LENGTH;

    if (id > name && id[-1] != '-' && id[-1] != ':')
        return NULL;
    return strspn(id, "0123456789abcdef") == ID_LENGTH ? id : NULL;
}

bool cgroup_container_id(const char *path, char id[CONTAINER_ID_SIZE])
{
    const char *found = NULL;

    while (path && *path) {
        size_t length = strcspn(path, "/");
        const char *candidate = id_in_component(path, length);

        found = candidate ? candidate : found;
        path += length + (path[length] == '/');
    }
    if (found)
        snprintf(id, CONTAINER_ID_SIZE, "%.*s", ID_LENGTH, found);
    return found;
}

bool cgroup_is_within(const char *path, const char *ancestor)
{
    size_t length = strcmp(ancestor, "/") == 0 ? 0 : strlen(ancestor);

    return strncmp(path, ancestor, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

/* mountinfo writes spaces and backslashes as three octal digits. */
static char *mount_field(const char *line, int index)
{
    struct text field = {0};

    for (; index > 0 && strchr(line, ' '); index--)
        line = strchr(line, ' ') + 1;
    for (; *line && *line != ' '; line++) {
        if (*line == '\\' && strspn(line + 1, "01234567") >= 3) {
            text_add_char(&field, (char)((line[1] & 7) << 6 | (line[2] & 7) << 3 | (line[3] & 7)));
            line += 3;
        } else {
            text_add_char(&field, *line);
        }
    }
    return text_take(&field);
}

int cgroup_mount_find(struct cgroup_mount *mount, struct error *error)
{
    AUTO_FREE char *mounts = file_read(NULL, "/proc/self/mountinfo");
    char *rest = mounts;
    size_t shortest = SIZE_MAX;

    *mount = (struct cgroup_mount){0};
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (!strstr(line, " - cgroup2 "))
            continue;

        char *root = mount_field(line, 3);

        if (strcmp(root, "/") == 0)
            root[0] = '\0';
        /* The one that shows most of the hierarchy. */
        if (strlen(root) >= shortest) {
            free(root);
            continue;
        }
        shortest = strlen(root);
        cgroup_mount_free(mount);
        mount->directory = mount_field(line, 4);
        mount->root = root;
    }
    if (!mount->directory)
        return error_set(error, ENOENT,
                         "cgroup2 is not mounted; mount it with 'mount -t cgroup2 none DIRECTORY'");
    return 0;
}

void cgroup_mount_free(struct cgroup_mount *mount)
{
    free(mount->directory);
    free(mount->root);
    *mount = (struct cgroup_mount){0};
}

uint64_t cgroup_id(const char *path)
{
    SCOPED(cgroup_mount_free) struct cgroup_mount mount = {0};
    struct error unmounted;
    struct stat status;

    if (cgroup_mount_find(&mount, &unmounted) < 0 || !cgroup_is_within(path, mount.root))
        return 0;

    AUTO_FREE char *directory = xasprintf("%s%s", mount.directory, path + strlen(mount.root));

    return stat(directory, &status) == 0 ? status.st_ino : 0;
}

void cgroup_walk(const struct cgroup_mount *mount,
                 void (*visit)(void *context, const char *path, uint64_t id), void *context)
{
    char *roots[] = {mount->directory, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
    struct stat status;

    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_D || stat(entry->fts_path, &status) != 0)
            continue;

        AUTO_FREE char *path =
            xasprintf("%s%s", mount->root, entry->fts_path + strlen(mount->directory));

        visit(context, *path ? path : "/", status.st_ino);
    }
    if (tree)
        fts_close(tree);
}
