#include "selection/scope_names.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/path.h"
#include "base/suggest.h"
#include "proc/cgroups.h"
#include "record/record.h"

#define CPU_DIR "/sys/devices/system/cpu"

int scope_set_user(struct scope *scope, const char *user, struct error *error)
{
    const struct passwd *entry = getpwnam(user);
    uint64_t uid = entry ? entry->pw_uid : 0;

    scope->by_uid = true;
    if (entry || (parse_unsigned(user, &uid) && uid < UID_UNKNOWN)) {
        scope->uid = (uint32_t)uid;
        return 0;
    }

    struct suggestions nearest = {.wanted = user};
    size_t matches = 0;

    setpwent();
    while ((entry = getpwent())) {
        suggestions_offer(&nearest, entry->pw_name);
        if (typed_equals(user, entry->pw_name) && matches++ == 0)
            scope->uid = entry->pw_uid;
    }
    endpwent();
    if (matches == 1)
        return 0;
    error_format(error, ENOENT, "unknown user '%s'", user);
    suggestions_append(&nearest, error);
    if (nearest.count == 0)
        error_append(error, "; give a name from 'getent passwd', or a number");
    error_append(error, "%s", user_lookup_limits());
    return -ENOENT;
}

bool scope_adopt_cgroup(struct scope *scope, const struct cgroup_mount *mount, const char *path)
{
    struct stat status;

    if (!cgroup_is_within(path, mount->root))
        return false;

    char *directory = xasprintf("%s%s", mount->directory, path + strlen(mount->root));

    if (stat(directory, &status) != 0 || !S_ISDIR(status.st_mode)) {
        free(directory);
        return false;
    }
    scope->cgroup_directory = directory;
    scope->cgroup_path = xstrdup(path);
    scope->cgroup_id = status.st_ino;
    return true;
}

static char *path_from(const char *root, const char *name)
{
    struct text path = {0};

    text_add(&path, root);
    path_append(&path, name, strlen(name));
    return text_take(&path);
}

static void offer_cgroup(void *nearest, const char *path, uint64_t id UNUSED)
{
    suggestions_offer(nearest, path + 1);
}

int scope_set_cgroup(struct scope *scope, const char *cgroup, bool live, struct error *error)
{
    SCOPED(cgroup_mount_free) struct cgroup_mount mount = {0};

    if (!*cgroup)
        return error_set(error, EINVAL, "-G needs a cgroup, such as system.slice; the root is /");
    if (!live) {
        scope->cgroup_path = path_from("", cgroup);
        return 0;
    }
    if (cgroup_mount_find(&mount, error) < 0)
        return error_result(error);

    AUTO_FREE char *path = cgroup_is_within(cgroup, mount.directory)
                               ? path_from(mount.root, cgroup + strlen(mount.directory))
                               : path_from("", cgroup);
    struct suggestions nearest = {.wanted = path + 1};

    if (scope_adopt_cgroup(scope, &mount, path))
        return 0;
    cgroup_walk(&mount, offer_cgroup, &nearest);
    error_format(error, ENOENT, "there is no cgroup '%s' in %s", cgroup, mount.directory);
    return suggestions_append(&nearest, error);
}

int scope_check_cpus(const struct scope *scope, struct error *error)
{
    for (size_t i = 0; i < scope->cpus.count && access(CPU_DIR, F_OK) == 0; i++) {
        char path[64];

        snprintf(path, sizeof(path), CPU_DIR "/cpu%u", scope->cpus.ids[i]);
        if (access(path, F_OK) != 0)
            return error_set(error, EINVAL, "this machine has no CPU %u; 'lscpu -e' lists them",
                             scope->cpus.ids[i]);
    }
    return 0;
}

void scope_free(struct scope *scope)
{
    id_list_free(&scope->pids);
    name_list_free(&scope->names);
    id_list_free(&scope->found);
    id_list_free(&scope->tids);
    id_list_free(&scope->excluded);
    id_list_free(&scope->cpus);
    free(scope->cgroup_directory);
    free((char *)scope->cgroup_path);
    *scope = (struct scope){0};
}
