/* Walks from the scratch's dentry and mount to the tracer's root, and builds the path backwards. */
#pragma once

#include "known_paths.h"

INLINE void enter_mount(struct scratch *scratch, struct known_path *known, uint64_t mount)
{
    scratch->mount = mount;
    scratch->mount_root = READ_NOTED(known, mount, mount, mnt.mnt_root);
}

INLINE char *path_at(struct scratch *scratch, uint64_t start)
{
    return scratch->path + SHORT_NAME + start;
}

/* Some file systems allow names beyond NAME_MAX, but none can be as long as a path. */
INLINE uint64_t name_length(struct known_path *known, uint64_t dentry)
{
    return READ_NOTED(known, dentry, dentry, d_name.len) % PLAN_PATH_LIMIT;
}

INLINE bool prepend_name(struct scratch *scratch, struct known_path *known, uint64_t dentry)
{
    uint64_t length = name_length(known, dentry);
    uint64_t name_end = READ_NOTED(known, dentry, dentry, d_name.name) + length;
    uint64_t start = scratch->path_start - length - 1;

    PIN(start);
    if (start >= PLAN_PATH_LIMIT)
        return false;
    scratch->path_start = (uint32_t)start;

    char *slash = path_at(scratch, start);

    if (settings.word_type && length <= SHORT_NAME) {
        /* A short name lies inside its dentry, so the bytes before it can be read too. */
        uint64_t *words = (uint64_t *)(slash + 1 + length);

        words[-1] = read_noted(known, name_end - 8);
        if (length > 8)
            words[-2] = read_noted(known, name_end - 16);
        if (length > 16) {
            words[-3] = read_noted(known, name_end - 24);
            words[-4] = read_noted(known, name_end - 32);
        }
    } else {
        bpf_probe_read_kernel(slash + 1, (uint32_t)length, (const void *)(name_end - length));
        spoil_path(known);
    }
    *slash = '/';
    return true;
}

INLINE bool is_at_root(const struct scratch *scratch)
{
    return !((scratch->dentry ^ tracer.root_dentry) | (scratch->mount ^ tracer.root_mount));
}

/* One step, which adds the name to the path, or without `known` only measures it. 1 is the end. */
INLINE long step_up(struct scratch *scratch, struct known_path *known)
{
    uint64_t dentry = scratch->dentry;
    uint64_t mount = scratch->mount;

    if (dentry == scratch->mount_root) {
        scratch->dentry = READ_NOTED(known, mount, mount, mnt_mountpoint);
        enter_mount(scratch, known, READ_NOTED(known, mount, mount, mnt_parent));
        if (scratch->mount == mount)
            return scratch->path_is_whole = true;
    } else {
        scratch->dentry = READ_NOTED(known, dentry, dentry, d_parent);
        if (scratch->dentry == dentry || (known && !prepend_name(scratch, known, dentry)))
            return 1;
        if (!known)
            scratch->path_measured += (uint32_t)name_length(NULL, dentry) + 1;
    }
    if (is_at_root(scratch))
        return scratch->path_is_whole = true;
    return 0;
}

struct climber {
    struct scratch *scratch;
    struct known_path *known;
};

static long climb(__attribute__((unused)) uint32_t index, struct climber *climber)
{
    __builtin_assume(climber->known);
    return step_up(climber->scratch, climber->known);
}

static long climb_past_names(__attribute__((unused)) uint32_t index, struct scratch **context)
{
    struct scratch *scratch = *context;

    return scratch->path_measured >= scratch->path_skipped || step_up(scratch, NULL);
}

/* Notes what it reads in `known`, in place of the path that was there. */
INLINE void climb_to_root(struct scratch *scratch, struct known_path *known)
{
    struct climber climber = {scratch, known};

    begin_noting(known, scratch);
    enter_mount(scratch, known, scratch->mount);
    scratch->path_is_whole = false;
    bpf_loop(PLAN_PATH_LIMIT, climb, &climber, 0);
}

INLINE void copy_short_path(void *to, const void *from)
{
#pragma unroll
    for (int i = 0; i < SHORT_PATH / 8; i++)
        ((uint64_t *)to)[i] = ((const uint64_t *)from)[i];
}

/* After a climb_to_root() that got there. */
INLINE void remember_path(struct scratch *scratch, struct known_path *known)
{
    uint64_t start = scratch->path_start;

    PIN(start);
    if (!settings.word_type || known->word_count > KNOWN_WORDS ||
        start < PLAN_PATH_LIMIT - SHORT_PATH || start >= PLAN_PATH_LIMIT)
        return;
    known->length = (uint8_t)(PLAN_PATH_LIMIT - start);
    copy_short_path(known->text, path_at(scratch, start));
}

/* Returns its length. */
INLINE uint64_t copy_path(struct scratch *scratch, void *text)
{
    if (scratch->path_start == PLAN_PATH_LIMIT)
        *path_at(scratch, --scratch->path_start % PLAN_PATH_LIMIT) = '/';

    uint64_t start = scratch->path_start % PLAN_PATH_LIMIT;
    uint64_t length = PLAN_PATH_LIMIT - start;

    if (length > SHORT_PATH)
        bpf_probe_read_kernel(text, (uint32_t)length, path_at(scratch, start));
    else
        copy_short_path(text, path_at(scratch, start));
    return length;
}
