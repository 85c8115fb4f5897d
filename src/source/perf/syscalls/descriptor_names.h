/*
 * Names for descriptors, without stopping the task. The model keeps them (model/files.h). A name
 * comes from the path that opened the descriptor, or from /proc; that one is used only for calls
 * after the time it was read. In a process with an io_uring, which can close a descriptor without a
 * call, a name is used only if /proc still has it after the call.
 */
#pragma once

#include "model/model.h"

struct descriptor_names *descriptor_names_new(void);
void descriptor_names_free(struct descriptor_names *names);

/* Reads all of a process's descriptors now. */
void descriptor_names_seed(struct descriptor_names *names, uint32_t pid);
/* Takes every record first. */
void descriptor_names_follow(struct descriptor_names *names, struct model *model,
                             const struct record *record);
/* Allows some more reads of /proc. */
void descriptor_names_tick(struct descriptor_names *names);

/* The data of a CHUNK_DESCRIPTOR for `fd` or AT_FDCWD, as of `time`; or NULL. */
const struct text *descriptor_names_find(struct descriptor_names *names, struct task *task, int fd,
                                         uint64_t time);

/* The same for the result of the task's syscall, which is about to end. `path` is its first, or
 * empty. */
const struct text *descriptor_names_of_result(struct descriptor_names *names, struct task *task,
                                              int fd, const struct text *path);
