/* The cgroup2 hierarchy: its names, and the containers in it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum {
    CONTAINER_ID_SIZE = 65, /* 64 hex digits and a terminator */
};

/*
 * Finds the id of the innermost container in a cgroup's path, as Docker, containerd, CRI-O and
 * podman name them. `path` may be NULL.
 */
bool cgroup_container_id(const char *path, char id[CONTAINER_ID_SIZE]);

/* Whether `path` is `ancestor` or nested in it. */
bool cgroup_is_within(const char *path, const char *ancestor);

struct cgroup_mount {
    char *directory;
    char *root; /* the cgroup that `directory` shows; empty for the whole hierarchy */
};

int cgroup_mount_find(struct cgroup_mount *mount, struct error *error);
void cgroup_mount_free(struct cgroup_mount *mount);

/* The id of the cgroup with a path from the hierarchy's root; or 0 if it is not mounted here. */
uint64_t cgroup_id(const char *path);

/* Visits every cgroup, parents first. Paths are from the root of the hierarchy. */
void cgroup_walk(const struct cgroup_mount *mount,
                 void (*visit)(void *context, const char *path, uint64_t id), void *context);
