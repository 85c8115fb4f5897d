/* The way to tracefs, whether or not it is mounted. */
#pragma once

#include "base/error.h"

struct tracing_folder {
    int fd;        /* of its root, for openat() */
    char path[32]; /* "/proc/self/fd/N": good in this process while the folder is open */
};

/*
 * Finds tracefs wherever it is mounted. If it is not, makes a mount that is attached to no folder,
 * which no other process sees and which ends with the descriptor. Cheap enough to call per use.
 */
int tracing_folder_open(struct tracing_folder *folder, struct error *error);
void tracing_folder_close(struct tracing_folder *folder);

/* The same kind of mount of another file system. Returns its descriptor or a negative errno. */
int mount_detached(const char *type);
