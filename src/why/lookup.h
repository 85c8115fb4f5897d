/* Looks a path up again as the caller did, a component at a time. */
#pragma once

#include <sys/stat.h>

#include "why/inquiry.h"

struct open_path {
    int fd; /* O_PATH; or -1 */
    struct statx status;
};

enum {
    LOOKUP_UNKNOWN = -1, /* in place of an errno: weft cannot tell what the caller met */
};

struct lookup {
    struct inquiry *inquiry;
    struct credentials {
        uint32_t uid, gid;
        uint64_t capabilities;
    } as;
    uint32_t host;         /* a live task in the caller's mount namespace */
    char *host_root;       /* its root, as descriptors name it */
    struct open_path root; /* the caller's */
    char *root_path;       /* its `path` */

    struct open_path at;
    struct text path; /* of `at`, from the host's root; empty for that itself */
    struct text link; /* the latest symbolic link that was followed, as the caller names it */
    unsigned links;
    bool is_unchecked; /* weft is finding the start, which the caller did not look up */
    bool may_differ;   /* something on the way has changed since the call began */
};

/* Returns false if the caller's root is out of reach. Call lookup_end() in any case. */
bool lookup_begin(struct lookup *lookup, struct inquiry *inquiry);
void lookup_end(struct lookup *lookup);

/*
 * Uses `path` from the directory `fd` as the enum path_use bits say. Returns 0, with `at` on the
 * file if it exists; or LOOKUP_UNKNOWN; or the errno of the first obstacle, which it notes. Of the
 * last component's obstacles, it looks only for those that give the call's errno.
 */
int lookup_use(struct lookup *lookup, int32_t fd, const char *path, unsigned uses);

/* `at`, as the caller names it. Valid until the next step. */
const char *lookup_name(struct lookup *lookup);

/* Whether what is now known of `at` may differ from what the caller met. */
enum note_source lookup_source(const struct lookup *lookup);

/* permission.c: whether the caller has `access` to `at`. Else `entry` gets the ACL's entry, if any.
 */
enum permission {
    PERMITTED,
    REFUSED,
    UNDECIDED,
} lookup_permission(struct lookup *lookup, unsigned access, struct text *entry);
