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

/* A table without references, of what is known at `time`; with `at_exec`, of what an exec keeps. */
struct descriptor_table *table_copy(const struct descriptor_table *table, uint64_t time,
                                    bool at_exec);

enum range_change {
    RANGE_DROP,
    RANGE_DROP_FOUND,
    RANGE_SET_CLOEXEC,
};

void table_change_range(struct descriptor_table *table, uint32_t first, uint32_t last,
                        enum range_change change);
