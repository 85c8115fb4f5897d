/* Names a task's descriptors from /proc. The name is sure only while the task is stopped. */
#pragma once

#include <stdbool.h>

#include "base/text.h"
#include "proc/socket.h"

/*
 * Replaces `data` with that of a CHUNK_DESCRIPTOR for `fd`, or for the working directory if that
 * is AT_FDCWD. Returns false if it is not open, or out of reach.
 */
bool proc_describe_descriptor(struct socket_lookup *sockets, uint32_t pid, uint32_t tid, int fd,
                              struct text *data);

/* The same, faster, with `dir` open on /proc/TID/fd; or AT_FDCWD. */
bool proc_describe_descriptor_at(int dir, struct socket_lookup *sockets, uint32_t pid, uint32_t tid,
                                 int fd, struct text *data);

/* Whether one of the task's descriptors is an io_uring. */
bool proc_has_ring(uint32_t tid);

/* Replaces `head` with the data of a CHUNK_PATH_HEAD. Only a directory leads to those above it. */
bool proc_read_path_head(uint32_t tid, int fd, struct text *head);
