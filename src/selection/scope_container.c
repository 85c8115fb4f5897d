/* Finds the cgroup of a container, by its name or the start of its id. */
#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "base/text.h"
#include "proc/containers.h"
#include "selection/scope_names.h"

struct id_search {
    const char *prefix;
    char *path, *other_path;
    struct text running;
    size_t running_count;
};

static void consider_cgroup(void *context, const char *path, uint64_t cgroup_id UNUSED)
{
    struct id_search *search = context;
    char id[CONTAINER_ID_SIZE];

    if (!cgroup_container_id(strrchr(path, '/'), id))
        return;
    if (search->running_count++ < 20)
        text_printf(&search->running, " %.12s", id);
    if (strncasecmp(id, search->prefix, strlen(search->prefix)) != 0)
        return;
    if (!search->path)
        search->path = xstrdup(path);
    else if (!search->other_path && !cgroup_is_within(path, search->path))
        search->other_path = xstrdup(path);
}

static int adopt_by_id(struct scope *scope, const struct cgroup_mount *mount, const char *prefix,
                       const char *typed, struct error *error)
{
    struct id_search search = {.prefix = prefix};
    int result = 0;

    cgroup_walk(mount, consider_cgroup, &search);
    if (search.other_path)
        result = error_set(error, EINVAL, "container '%s' could be %s or %s; give more of the id",
                           typed, search.path, search.other_path);
    else if (!search.path || !scope_adopt_cgroup(scope, mount, search.path))
        result = error_set(error, ENOENT, "no container '%s' has a cgroup in %s; %s%s", typed,
                           mount->directory, search.running_count ? "these do:" : "none is running",
                           text_string(&search.running));
    free(search.path);
    free(search.other_path);
    text_free(&search.running);
    return result;
}

struct name_search {
    struct suggestions nearest;
    char *found; /* an id, or a cgroup's directory */
    bool is_exact, is_ambiguous;
};

/* A name as it was typed wins over one in another letter case. */
static void consider_name(void *context, const struct named_container *container)
{
    struct name_search *search = context;
    const char *place = container->id ?: container->cgroup_directory;
    bool is_exact = strcmp(search->nearest.wanted, container->name) == 0;

    suggestions_offer(&search->nearest, container->name);
    if (!typed_equals(search->nearest.wanted, container->name) || is_exact < search->is_exact)
        return;
    search->is_ambiguous = search->found && is_exact == search->is_exact &&
                           (search->is_ambiguous || strcmp(search->found, place) != 0);
    search->is_exact = is_exact;
    free(search->found);
    search->found = xstrdup(place);
}

static int adopt_by_name(struct scope *scope, const struct cgroup_mount *mount,
                         const struct name_search *search, struct error *error)
{
    const char *name = search->nearest.wanted;

    if (search->is_ambiguous)
        return error_set(error, EINVAL, "several containers are named '%s'; give the id", name);
    if (search->found[0] != '/')
        return adopt_by_id(scope, mount, search->found, name, error);
    return scope_set_cgroup(scope, search->found, true, error);
}

int scope_set_container(struct scope *scope, const char *name_or_id, bool live, struct error *error)
{
    const char *scheme_end = strstr(name_or_id, "://"); /* as Kubernetes prints an id */
    const char *id = scheme_end ? scheme_end + 3 : name_or_id;
    size_t length = strspn(id, "0123456789abcdefABCDEF");
    bool may_be_id = length && length < CONTAINER_ID_SIZE && !id[length];
    struct name_search search = {.nearest.wanted = name_or_id};
    SCOPED(cgroup_mount_free) struct cgroup_mount mount = {0};

    if (!live && !may_be_id)
        return error_set(error, EINVAL,
                         "a recording has no name '%s', only containers' ids and cgroups; "
                         "'--by container' lists the ids, and -G takes a cgroup",
                         name_or_id);
    if (!live) {
        scope->cgroup_path = typed_lower(xstrdup(id));
        return 0;
    }
    containers_walk(consider_name, &search);

    AUTO_FREE char *found = search.found;

    if (!found && !may_be_id) {
        error_format(error, ENOENT, "no container is named '%s'", name_or_id);
        if (!search.nearest.count)
            error_append(error, "; give the id that 'docker ps', 'podman ps' or 'crictl ps' shows");
        return suggestions_append(&search.nearest, error);
    }
    if (cgroup_mount_find(&mount, error) < 0)
        return error_result(error);
    return found ? adopt_by_name(scope, &mount, &search, error)
                 : adopt_by_id(scope, &mount, id, name_or_id, error);
}
