/* The pipes, sockets and terminals that every visible process has open, from /proc. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/util.h"

enum channel_kind {
    CHANNEL_NONE = 0,
    CHANNEL_PIPE = 1,
    CHANNEL_SOCKET = 2,
    CHANNEL_TERMINAL = 4, /* the side of a pseudo-terminal that programs write to */
    CHANNEL_MASTER = 8,   /* the other side */
};

struct open_file {
    uint32_t pid;
    int fd;
    enum channel_kind kind;
    bool is_readable, is_writable;
    uint64_t device; /* of its file system; for a pseudo-terminal, of its devpts */
    uint64_t id;     /* the inode, or the number of a pseudo-terminal */
};

struct open_files {
    struct open_file *files; /* by process */
    size_t count;
};

/* Returns false for any other kind of file. */
bool open_file_describe(uint32_t pid, int fd, struct open_file *file);

void open_files_scan(struct open_files *all);
void open_files_free(struct open_files *all);
