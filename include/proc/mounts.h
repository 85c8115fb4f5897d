/* The mounts that a task sees, from /proc/TID/mountinfo. */
#pragma once

#include "base/util.h"

struct mount_entry {
    uint64_t id;
    const char *point; /* from the task's root */
    const char *type;
};

/* Zeroed is empty. */
struct mount_table {
    struct mount_entry *entries;
    size_t count;
    char *text;
};

/* Replaces the contents. */
void mount_table_read(struct mount_table *table, uint32_t tid);
/* By the id that statx() gives; or NULL. */
const struct mount_entry *mount_table_find(const struct mount_table *table, uint64_t id);
void mount_table_free(struct mount_table *table);
