/* Changes to descriptor tables, whatever call makes them. */
#pragma once

#include "model/files.h"

/* The new file has no reference yet. `opener` may be NULL. */
struct file *file_new(const struct operation *opener);
/* Makes `*holder` a reference to `file`, and gives up its old one. Either may be NULL. */
void file_hold(struct file **holder, struct file *file);
/* The same for a table. */
void table_hold(struct descriptor_table **holder, struct descriptor_table *table);

/* Replaces whatever `fd` was. */
struct descriptor *table_put(struct descriptor_table *table, int fd, struct file *file,
                             enum cloexec cloexec);
void table_drop(struct descriptor_table *table, int fd);
/* Forgets every descriptor, and makes the table uncertain. */
void table_forget(struct descriptor_table *table);

enum copy_cause {
    COPY_AT_UNSHARE,
    COPY_AT_FORK,
    COPY_AT_EXEC, /* which keeps only some */
};

/* A table without references, of what is known at `time`. */
struct descriptor_table *table_copy(const struct descriptor_table *table, uint64_t time,
                                    enum copy_cause cause);

enum range_change {
    RANGE_DROP,
    RANGE_DROP_FOUND,
    RANGE_SET_CLOEXEC,
};

void table_change_range(struct descriptor_table *table, uint32_t first, uint32_t last,
                        enum range_change change);
