/* The kernel's check of modes, ACLs and the capabilities that override them. */
#include <linux/capability.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "why/lookup.h"

enum {
    MAX_ACL_ENTRIES = 1024,
};

static bool is_in_group(const struct lookup *lookup, uint32_t gid)
{
    for (uint32_t i = 0; i < lookup->inquiry->caller->group_count; i++)
        if (lookup->inquiry->caller->groups[i] == gid)
            return true;
    return gid == lookup->as.gid;
}

/* As getfacl shows it. */
static void describe(struct text *text, const struct posix_acl_xattr_entry *entry)
{
    text_add(text, entry->e_tag == ACL_USER   ? "user:"
                   : entry->e_tag == ACL_MASK ? "mask:"
                                              : "group:");
    if (entry->e_tag & (ACL_USER | ACL_GROUP))
        text_add_unsigned(text, entry->e_id);
    text_printf(text, ":%c%c%c", entry->e_perm & R_OK ? 'r' : '-', entry->e_perm & W_OK ? 'w' : '-',
                entry->e_perm & X_OK ? 'x' : '-');
}

/* For one who is not the owner. The mode's bits for the group are then the ACL's mask. */
static bool acl_permits(const struct lookup *lookup, const struct posix_acl_xattr_entry *entries,
                        size_t count, unsigned access, struct text *refusal)
{
    const struct statx *file = &lookup->at.status;
    const struct posix_acl_xattr_entry *match = NULL;
    struct posix_acl_xattr_entry mask = {ACL_MASK, file->stx_mode >> 3 & 7, 0};

    for (const struct posix_acl_xattr_entry *entry = entries; entry < entries + count; entry++) {
        if ((entry->e_tag == ACL_USER && entry->e_id == lookup->as.uid) ||
            (entry->e_tag == ACL_GROUP_OBJ && is_in_group(lookup, file->stx_gid)) ||
            (entry->e_tag == ACL_GROUP && is_in_group(lookup, entry->e_id)))
            match = entry;
        if (match && (match->e_tag == ACL_USER || !(access & ~(unsigned)match->e_perm)))
            break;
    }
    if (!match)
        return !(access & ~(unsigned)file->stx_mode);
    describe(refusal, access & ~(unsigned)match->e_perm ? match : &mask);
    return !(access & ~(unsigned)(match->e_perm & mask.e_perm));
}

static bool mode_permits(const struct lookup *lookup, unsigned access, struct text *refusal)
{
    const struct statx *file = &lookup->at.status;
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[MAX_ACL_ENTRIES];
    } acl;
    char path[32];

    if (file->stx_uid == lookup->as.uid)
        return !(access & ~(unsigned)(file->stx_mode >> 6));
    snprintf(path, sizeof(path), "/proc/self/fd/%d", lookup->at.fd);

    ssize_t size =
        file->stx_mode & S_IRWXG ? getxattr(path, "system.posix_acl_access", &acl, sizeof(acl)) : 0;

    if (size > (ssize_t)sizeof(acl.header))
        return acl_permits(lookup, acl.entries, (size_t)size / sizeof(*acl.entries), access,
                           refusal);
    return !(access & ~((unsigned)file->stx_mode >> (is_in_group(lookup, file->stx_gid) ? 3 : 0)));
}

/* Whether a capability overrides the mode, given that the caller's user namespace maps the id. */
static enum permission maps_id(struct lookup *lookup, const char *map, uint32_t id)
{
    uint32_t tid =
        inquiry_task_in(lookup->inquiry, "user", lookup->inquiry->caller->user_namespace);
    AUTO_FREE char *text = file_read(NULL, "/proc/%u/%s", tid, map);
    enum permission result = text ? REFUSED : UNDECIDED;
    uint32_t first, count;

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (sscanf(line, "%*u %u %u", &first, &count) == 2 && id - first < count)
            result = PERMITTED;
    return result;
}

enum permission lookup_permission(struct lookup *lookup, unsigned access, struct text *entry)
{
    const struct statx *file = &lookup->at.status;
    bool is_directory = S_ISDIR(file->stx_mode);
    bool overrides = lookup->as.capabilities >> CAP_DAC_OVERRIDE & 1 &&
                     (is_directory || !(access & X_OK) || file->stx_mode & 0111);

    overrides |= lookup->as.capabilities >> CAP_DAC_READ_SEARCH & 1 &&
                 (is_directory ? !(access & W_OK) : access == R_OK);
    if (overrides && lookup->inquiry->caller->user_namespace == lookup->inquiry->own_users)
        return PERMITTED;
    if (lookup->inquiry->caller->group_count > MAX_CALLER_GROUPS)
        return UNDECIDED;
    if (mode_permits(lookup, access, entry))
        return PERMITTED;
    if (!overrides)
        return REFUSED;
    return maps_id(lookup, "uid_map", file->stx_uid) ?: maps_id(lookup, "gid_map", file->stx_gid);
}
