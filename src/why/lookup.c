#include "why/lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/clock.h"

enum {
    MAX_LINKS = 40,
};

/* A file's times come from a clock that may be this far behind. */
#define LONGEST_TICK (10 * NS_PER_MS)

static int open_place(struct open_path *place, int directory, const char *name, int flags)
{
    place->fd = openat(directory, name, O_PATH | O_CLOEXEC | flags);
    if (place->fd < 0)
        return errno;
    return statx(place->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                 STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &place->status) < 0
               ? (close(place->fd), place->fd = -1, EIO)
               : 0;
}

static void move_to(struct lookup *lookup, struct open_path place)
{
    if (lookup->at.fd >= 0 && lookup->at.fd != lookup->root.fd)
        close(lookup->at.fd);
    lookup->at = place;
}

static void move_to_root(struct lookup *lookup)
{
    move_to(lookup, lookup->root);
    lookup->path.length = 0;
    text_add(&lookup->path, lookup->root_path ?: "");
}

/* What follows `top` in `path`, if that is `top` or lies under it; or NULL. */
static const char *below(const char *path, const char *top)
{
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);

    return strncmp(path, top, length) == 0 && (!path[length] || path[length] == '/') ? path + length
                                                                                     : NULL;
}

static const char *as_caller_names(const struct lookup *lookup, const char *path)
{
    path = below(path, lookup->root_path ?: "") ?: path;
    return *path ? path : "/";
}

const char *lookup_name(struct lookup *lookup)
{
    return as_caller_names(lookup, text_string(&lookup->path));
}

static bool is_after(const struct lookup *lookup, struct statx_timestamp stamp, uint64_t time)
{
    return stamp.tv_sec * (int64_t)NS_PER_SECOND + stamp.tv_nsec >
           (int64_t)time + lookup->inquiry->item->stream->session.wall_offset;
}

static bool has_changed(const struct lookup *lookup)
{
    return is_after(lookup, lookup->at.status.stx_ctime,
                    lookup->inquiry->call->entry_time - LONGEST_TICK);
}

enum note_source lookup_source(const struct lookup *lookup)
{
    return lookup->may_differ || has_changed(lookup) ? NOTE_LOOKED_UP : NOTE_OBSERVED;
}

/* Notes `at` with its mode and owner. Those of another root have other names there. */
static int refuse(struct lookup *lookup, int error, enum note_kind kind, const char *access,
                  const char *entry)
{
    const struct statx *file = &lookup->at.status;
    bool shares_names = lookup->host == (uint32_t)getpid() && !*lookup->root_path;
    const struct passwd *user = shares_names ? getpwuid(file->stx_uid) : NULL;
    const struct group *group = shares_names ? getgrgid(file->stx_gid) : NULL;
    char uid[16], gid[16];

    snprintf(uid, sizeof(uid), "%u", file->stx_uid);
    snprintf(gid, sizeof(gid), "%u", file->stx_gid);
    inquiry_note(lookup->inquiry, kind, lookup_source(lookup),
                 NUMBERS(file->stx_mode, file->stx_uid, file->stx_gid, lookup->as.uid),
                 TEXTS(lookup_name(lookup), text_string(&lookup->link), user ? user->pw_name : uid,
                       group ? group->gr_name : gid, access, entry));
    return error;
}

static int refuse_as(struct lookup *lookup, int error, enum note_kind kind)
{
    return lookup->is_unchecked ? LOOKUP_UNKNOWN : refuse(lookup, error, kind, "", "");
}

static int check_access(struct lookup *lookup, unsigned access)
{
    bool is_directory = S_ISDIR(lookup->at.status.stx_mode);
    const char *verbs[] = {[X_OK] = is_directory ? "search" : "execute",
                           [W_OK] = is_directory ? "write in" : "write",
                           [R_OK] = "read"};
    SCOPED(text_free) struct text entry = {0};
    enum permission permission =
        lookup->is_unchecked || !access ? PERMITTED : lookup_permission(lookup, access, &entry);
    const char *verb = "use";

    for (unsigned bit = X_OK; permission == REFUSED && bit <= R_OK; bit <<= 1) {
        SCOPED(text_free) struct text ignored = {0};

        if (access & bit && lookup_permission(lookup, bit, &ignored) == REFUSED)
            verb = verbs[bit];
    }
    if (permission == REFUSED)
        refuse(lookup, EACCES, NOTE_PERMISSION, verb, text_string(&entry));
    return permission == REFUSED ? EACCES : permission == PERMITTED ? 0 : LOOKUP_UNKNOWN;
}

/* The table is read at most once for all the calls that were made before that. */
static const struct mount_entry *find_mount(struct lookup *lookup, bool must_be_fresh)
{
    struct inquiry *inquiry = lookup->inquiry;
    uint64_t id = lookup->at.status.stx_mnt_id;

    if (inquiry->mounts_of != lookup->host ||
        (inquiry->mounts_read_at < inquiry->item->time &&
         (must_be_fresh || !mount_table_find(&inquiry->mounts, id)))) {
        inquiry->mounts_of = lookup->host;
        inquiry->mounts_read_at = clock_now();
        mount_table_read(&inquiry->mounts, lookup->host);
    }
    return mount_table_find(&inquiry->mounts, id);
}

static bool is_on(struct lookup *lookup, const char *type)
{
    const struct mount_entry *mount = find_mount(lookup, false);

    return mount && starts_with(mount->type, type);
}

static int check_mount(struct lookup *lookup, int error, unsigned long flag, const char *option)
{
    struct statvfs filesystem;

    if (error != lookup->inquiry->error || fstatvfs(lookup->at.fd, &filesystem) < 0 ||
        !(filesystem.f_flag & flag))
        return 0;

    const struct mount_entry *mount = find_mount(lookup, true);
    const char *point = mount && !below(lookup->root_path, mount->point)
                            ? as_caller_names(lookup, mount->point)
                            : "/";

    inquiry_note(lookup->inquiry, NOTE_MOUNT, NOTE_LOOKED_UP, NO_NUMBERS,
                 TEXTS(lookup_name(lookup), point, option, mount ? mount->type : ""));
    return error;
}

/* `at` is the file, or the directory whose entries change. */
static int check_file(struct lookup *lookup, unsigned uses)
{
    const struct statx *file = &lookup->at.status;
    bool is_device = S_ISCHR(file->stx_mode) || S_ISBLK(file->stx_mode);
    bool is_stored = S_ISREG(file->stx_mode) || S_ISDIR(file->stx_mode);
    int error = lookup->inquiry->error, result = 0;

    if (uses & USES_CHANGE || (uses & USES_WRITE && is_stored))
        result = check_mount(lookup, EROFS, ST_RDONLY, "read-only");
    if (!result && is_device && operation_has_role(lookup->inquiry->call, ROLE_OPENS_PATH))
        result = check_mount(lookup, EACCES, ST_NODEV, "nodev");
    if (!result && uses & USES_SEARCH && S_ISREG(file->stx_mode))
        result = check_mount(lookup, EACCES, ST_NOEXEC, "noexec");
    if (!result && error == EACCES && uses & USES_PROGRAM && !S_ISREG(file->stx_mode))
        result = refuse_as(lookup, EACCES, NOTE_NOT_REGULAR);
    if (!result && error == EPERM && uses & (USES_WRITE | USES_CHANGE) &&
        file->stx_attributes & STATX_ATTR_IMMUTABLE)
        result = refuse_as(lookup, EPERM, NOTE_IMMUTABLE);
    return result || error != EACCES ? result : check_access(lookup, uses & (R_OK | W_OK | X_OK));
}

static void add_name(struct text *path, const char *name)
{
    text_add_char(path, '/');
    text_add(path, name);
}

static int note_missing(struct lookup *lookup, const char *name)
{
    if (lookup->is_unchecked)
        return LOOKUP_UNKNOWN;
    add_name(&lookup->path, name);
    inquiry_note(lookup->inquiry, NOTE_MISSING, lookup_source(lookup), NO_NUMBERS,
                 TEXTS(lookup_name(lookup), text_string(&lookup->link)));
    return ENOENT;
}

static int step_up(struct lookup *lookup)
{
    const char *path = text_string(&lookup->path), *slash = strrchr(path, '/');
    struct open_path parent;

    if (!slash || strcmp(path, lookup->root_path ?: "") == 0)
        return 0;
    if (open_place(&parent, lookup->at.fd, "..", 0))
        return LOOKUP_UNKNOWN;
    move_to(lookup, parent);
    lookup->path.length = (size_t)(slash - path);
    return 0;
}

static int walk(struct lookup *lookup, const char *path, unsigned uses);

/* `at` is still the link's directory. Where a link in /proc leads depends on who follows it. */
static int follow(struct lookup *lookup, struct open_path link, const char *name, unsigned uses)
{
    AUTO_FREE char *target = xcalloc(1, PATH_MAX);
    size_t length = lookup->path.length;
    int result = readlinkat(link.fd, "", target, PATH_MAX - 1) <= 0 || is_on(lookup, "proc")
                     ? LOOKUP_UNKNOWN
                     : 0;

    close(link.fd);
    lookup->may_differ |=
        is_after(lookup, link.status.stx_ctime, lookup->inquiry->call->entry_time - LONGEST_TICK);
    add_name(&lookup->path, name);
    lookup->link.length = 0;
    text_add(&lookup->link, lookup_name(lookup));
    lookup->path.length = length;
    if (!result && ++lookup->links > MAX_LINKS && !lookup->is_unchecked)
        inquiry_note(lookup->inquiry, NOTE_LINK_LOOP,
                     lookup->may_differ ? NOTE_LOOKED_UP : NOTE_OBSERVED, NO_NUMBERS,
                     TEXTS(text_string(&lookup->link), target));
    result = result ?: lookup->links > MAX_LINKS ? ELOOP : walk(lookup, target, uses);
    return result;
}

static int use_last(struct lookup *lookup, unsigned uses)
{
    mode_t mode = lookup->at.status.stx_mode;

    if (uses & USES_EXCLUSIVE)
        return refuse_as(lookup, lookup->inquiry->error == EADDRINUSE ? EADDRINUSE : EEXIST,
                         NOTE_EXISTS);
    if (uses & USES_DIRECTORY && !S_ISDIR(mode))
        return refuse_as(lookup, ENOTDIR, NOTE_NOT_DIRECTORY);
    if (S_ISLNK(mode) && lookup->inquiry->error == ELOOP &&
        operation_has_role(lookup->inquiry->call, ROLE_OPENS_PATH))
        return refuse_as(lookup, ELOOP, NOTE_LINK);
    return uses ? check_file(lookup, uses & USES_REMOVE ? USES_CHANGE : uses) : 0;
}

/* Goes from the directory `at` to one name in it. */
static int step(struct lookup *lookup, const char *name, unsigned uses)
{
    struct open_path next;

    /* A question to a FUSE server could be one to a traced task, which may be stopped. */
    if (is_on(lookup, "fuse"))
        return LOOKUP_UNKNOWN;

    int result = check_access(lookup, X_OK);

    if (result || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return result ?: (name[1] ? step_up(lookup) : 0) ?: use_last(lookup, uses);
    result = open_place(&next, lookup->at.fd, name, O_NOFOLLOW);
    if (result && result != ENOENT)
        return LOOKUP_UNKNOWN;
    /* A program often makes what it has just missed. */
    if (!result && lookup->inquiry->error == ENOENT && !lookup->is_unchecked &&
        next.status.stx_mask & STATX_BTIME &&
        is_after(lookup, next.status.stx_btime, lookup->inquiry->item->time)) {
        close(next.fd);
        result = ENOENT;
    }

    int refusal = uses & USES_REMOVE || (result && uses & USES_CREATE)
                      ? check_file(lookup, USES_WRITE | USES_SEARCH)
                      : 0;

    if (refusal && !result)
        close(next.fd);
    if (refusal || result)
        return refusal || uses & USES_CREATE ? refusal : note_missing(lookup, name);
    if (S_ISLNK(next.status.stx_mode) && !(uses & (USES_NOFOLLOW | USES_EXCLUSIVE | USES_REMOVE)))
        return follow(lookup, next, name, uses);
    move_to(lookup, next);
    add_name(&lookup->path, name);
    return use_last(lookup, uses);
}

static int walk(struct lookup *lookup, const char *path, unsigned uses)
{
    char *copy = xstrdup(path), *rest = copy + strspn(copy, "/");
    int result = 0;

    if (*path == '/')
        move_to_root(lookup);
    if (!*rest)
        result = use_last(lookup, uses);
    while (!result && rest && *rest) {
        const char *name = strsep(&rest, "/");

        rest += rest ? strspn(rest, "/") : 0;
        result = step(lookup, name,
                      !rest   ? uses
                      : *rest ? USES_DIRECTORY
                              : (uses | USES_DIRECTORY) & ~(unsigned)USES_NOFOLLOW);
    }
    free(copy);
    return result;
}

/* Goes to the directory in the data of a CHUNK_DESCRIPTOR, whose path is from the host's root. */
static int find_start(struct lookup *lookup, const struct chunk *chunk)
{
    const struct descriptor_info *info = chunk ? chunk_data(chunk) : NULL;

    if (!info || info->kind != DESCRIPTOR_PATH || info->flags & DESCRIPTOR_CUT)
        return LOOKUP_UNKNOWN;

    AUTO_FREE char *whole = xstrndup((const char *)(info + 1), chunk->length - sizeof(*info));
    const char *path = below(whole, lookup->host_root);
    int result = LOOKUP_UNKNOWN;

    path = path ? below(path, lookup->root_path ?: "") : NULL;
    lookup->is_unchecked = true;
    if (path && info->flags & DESCRIPTOR_DELETED) {
        inquiry_note(lookup->inquiry, NOTE_DELETED, lookup->inquiry->facts_source, NO_NUMBERS,
                     TEXTS(*path ? path : "/"));
        result = ENOENT;
    } else if (path && walk(lookup, *path ? path : "/", 0) == 0) {
        lookup->may_differ |= info->inode != lookup->at.status.stx_ino;
        result = 0;
    }
    lookup->is_unchecked = false;
    lookup->link.length = lookup->links = 0;
    return result;
}

int lookup_use(struct lookup *lookup, int32_t fd, const char *path, unsigned uses)
{
    const struct chunk *start = inquiry_descriptor(lookup->inquiry, fd);

    lookup->link.length = lookup->links = 0;
    if (fd == AT_FDCWD)
        start = inquiry_fact(lookup->inquiry, FACT_CWD, sizeof(struct descriptor_info));
    if (*path == '/')
        return walk(lookup, path, uses);
    return find_start(lookup, start) ?: use_last(lookup, *path ? USES_DIRECTORY : 0) ?: walk(lookup, path, uses);
}

bool lookup_begin(struct lookup *lookup, struct inquiry *inquiry)
{
    const struct caller *caller = inquiry->caller;
    char link[32];

    *lookup = (struct lookup){
        inquiry,
        {caller->fsuid, caller->fsgid, caller->effective},
        .host = inquiry_task_in(inquiry, "mnt", caller->mount_namespace),
        .host_root = xcalloc(1, PATH_MAX),
        .root.fd = -1,
        .at.fd = -1,
        .may_differ = inquiry->facts_source == NOTE_LOOKED_UP,
    };
    snprintf(link, sizeof(link), "/proc/%u/root", lookup->host);
    if (readlink(link, lookup->host_root, PATH_MAX - 1) <= 0 ||
        open_place(&lookup->root, AT_FDCWD, link, 0) ||
        find_start(lookup, inquiry_fact(inquiry, FACT_ROOT, sizeof(struct descriptor_info))))
        return false;
    if (lookup->root.fd != lookup->at.fd)
        close(lookup->root.fd);
    lookup->root = lookup->at;
    lookup->root_path = xstrdup(text_string(&lookup->path));
    return true;
}

void lookup_end(struct lookup *lookup)
{
    move_to(lookup, (struct open_path){.fd = -1});
    if (lookup->root.fd >= 0)
        close(lookup->root.fd);
    free(lookup->host_root);
    free(lookup->root_path);
    text_free(&lookup->path);
    text_free(&lookup->link);
}
