/* The way to tracefs, whether or not it is mounted. */
#pragma once

#include "base/error.h"

struct tracefs_dir {
    int fd;        /* of its root, for openat() */
    char path[32]; /* "/proc/self/fd/N": good in this process while the directory is open */
};

/*
 * Finds tracefs wherever it is mounted. If it is not, makes a mount that is attached to no
 * directory, which no other process sees and which ends with the descriptor. Cheap enough to call
 * per use.
 */
int tracefs_dir_open(struct tracefs_dir *dir, struct error *error);
void tracefs_dir_close(struct tracefs_dir *dir);

/* The same kind of mount of another file system. Returns its descriptor or a negative errno. */
int mount_detached(const char *type);
