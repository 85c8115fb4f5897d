/*
 * Each task's descriptors and working directory, and the open files that they refer to. The model
 * follows them for a view that wants `open_files`, by the roles of calls and by the descriptors and
 * memory that were captured. A descriptor that is not in a table may be closed, or open and
 * unknown.
 *
 * A view sees a closed descriptor gone at ITEM_ENTERED, an opened one at ITEM_FINISHED, and a
 * task's last table at the ITEM_TASK that ends it. What an io_uring request closes is gone at its
 * ITEM_FINISHED, and a ring's registered files are in no table.
 */
#pragma once

#include "model/operation.h"
#include "model/tasks.h"

/* dup and fork share one. One that was inherited or received counts as a file of its own. */
struct file {
    size_t references;
    struct text data;    /* as record/descriptor.h, from the latest call that named it; or empty */
    uint64_t valid_from; /* the data may be another file's before this time */
    /* The operation that opened or received it. All are zero if that was not seen. */
    const struct syscall *opener;
    uint64_t opener_id, opened_at;
    const void *mark; /* for one view to set */
};

enum cloexec {
    CLOEXEC_UNKNOWN, /* an exec takes it out of the table */
    CLOEXEC_CLEAR,
    CLOEXEC_SET,
};

struct descriptor {
    int fd;
    enum cloexec cloexec;
    bool was_found; /* no call was seen to make it */
    bool is_inherited, has_outlived_exec;
    struct file *file;
    uint64_t maker_id;     /* of the operation that opened, copied or received it; or 0 */
    const void *mark;      /* for one view to set; a fork's copy has it too */
    uint64_t confirmed_at; /* for a source to set: when /proc last had the same file there */
};

struct descriptor_table {
    size_t references;
    struct map descriptors; /* struct descriptor */
    /*
     * Changes may have been missed: records were lost, not every call is traced, or a clone's flags
     * were not captured. A descriptor is then sure only during an operation that names it.
     */
    bool is_uncertain;
    /* Requests that the trace lacks may open and close descriptors at any time. */
    bool has_unseen_ring;
};

/* The table that holds `fd`. AT_FDCWD has one of its own, since CLONE_FS shares it. */
struct descriptor_table *files_table(struct task *task, int fd);

/* NULL if it is not known to be open. */
static inline struct descriptor *files_find(struct task *task, int fd)
{
    return map_get(&files_table(task, fd)->descriptors, (uint32_t)fd);
}

/* At the ITEM_TASK that ends a task: whether no other task has its descriptors. */
bool files_end_with(struct task *task);

/* The file that the `file` argument of the task's syscall meant at its entry; or NULL. */
struct file *files_of_syscall(struct task *task);

/* The data of a file as of `time`; or NULL. `file` may be NULL. */
static inline const struct text *file_data(const struct file *file, uint64_t time)
{
    return file && file->data.length && file->valid_from <= time ? &file->data : NULL;
}

/* For a source. */

struct model;

/* Turns the tables on. The source reports every call that ends a descriptor, if only as hidden. */
void files_follow(struct model *model);

/* Tells that the task has an io_uring whose requests the trace lacks. */
void files_note_unseen_ring(struct task *task);

/* Tells what /proc said of a descriptor at `time`, which the records may not have reached yet. */
void files_tell(struct task *task, int fd, enum cloexec cloexec, const struct text *data,
                uint64_t time);
