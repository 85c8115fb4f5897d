/* Tells whether a descriptor is for a certain file, under whatever name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "record/descriptor.h"

struct file_identity {
    uint64_t inode;
    /* st_dev, and the device of the superblock, which differs from it on btrfs and overlayfs. */
    uint32_t device, filesystem;
    uint32_t birth;      /* as DESCRIPTOR_HAS_BIRTH gives it */
    uint32_t handle[16]; /* one of these words is the inode's generation */
    size_t handle_words;
};

/* Of the file that `path` leads to, which may be of any length. It does not open the file. */
bool file_identity_read(struct file_identity *file, const char *path);

/*
 * `path` is where the file was found. `name` is the descriptor's, as task `tid` sees it, or empty.
 * Where `info` leaves a doubt, this looks up both.
 */
bool file_identity_matches(const struct file_identity *file, const char *path,
                           const struct descriptor_info *info, const char *name, uint32_t tid);

struct statx;

/* Sets `filesystem` and `generation` with their flag, unless the file is a device. */
void descriptor_set_identity(struct descriptor_info *info, const struct statx *file);
