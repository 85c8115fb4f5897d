/*
 * Names for descriptors, without stopping the task. A name comes from the call that opened the
 * descriptor, or from /proc; that one is used only for calls after the time it was read. Every
 * call that can give the number to another file ends the name.
 */
#pragma once

#include "source/perf/syscalls/backend.h"

struct descriptor_names *descriptor_names_new(void);
void descriptor_names_free(struct descriptor_names *names);

/* Reads all of a process's descriptors now. */
void descriptor_names_seed(struct descriptor_names *names, uint32_t pid);

/* The data of a CHUNK_DESCRIPTOR for `fd` or AT_FDCWD, as of the record; or NULL. */
const struct text *descriptor_names_find(struct descriptor_names *names,
                                         const struct record *record, int fd);

/* Call these at the entry and at the exit of a call. `path` is its first, or empty. */
void descriptor_names_enter(struct descriptor_names *names, const struct syscall *syscall,
                            const struct record_enter *enter);
void descriptor_names_exit(struct descriptor_names *names, const struct syscall *syscall,
                           const struct record_enter *enter, int64_t result,
                           const struct text *path);

void descriptor_names_fork(struct descriptor_names *names, const struct record_task *fork);
void descriptor_names_execute(struct descriptor_names *names, uint32_t pid);
/* For a process whose descriptors or directory may change unseen. */
void descriptor_names_distrust(struct descriptor_names *names, uint32_t pid);
void descriptor_names_end(struct descriptor_names *names, uint32_t pid);
/* After a loss. */
void descriptor_names_forget(struct descriptor_names *names);
/* Allows some more reads of /proc. */
void descriptor_names_tick(struct descriptor_names *names);
