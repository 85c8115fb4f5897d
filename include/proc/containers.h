/* The names of containers, from the state that their runtimes keep on disk. No daemon is asked. */
#pragma once

struct named_container {
    const char *name;
    const char *id;               /* from Docker, podman or CRI-O; or NULL */
    const char *cgroup_directory; /* from runc; or NULL */
};

/* Visits each name, also those of containers that have stopped. What cannot be read is left out. */
void containers_walk(void (*visit)(void *context, const struct named_container *container),
                     void *context);
