/* One build of a program or library, and what has been learned of the addresses in it. */
#pragma once

#include "base/arena.h"
#include "debuginfo/locate.h"
#include "debuginfo/object/scopes.h"
#include "debuginfo/rule.h"
#include "debuginfo/symtab.h"
#include "record/chunks.h"

/* A directory that some process has for its root, held open so that it outlasts the process. */
struct root {
    int fd;
    uint64_t mount, inode;
    uint32_t users;
};

/* What all objects share. */
struct object_settings {
    const char *symfs;
    bool source_lines;
    unsigned notices; /* given so far */
};

/* Says why a file gives fewer names than it might, but only so many times in a run. */
void object_notice(struct object_settings *settings, const char *message);

/* Everything after `file` is loaded on demand, and can be dropped again. */
struct object {
    struct object_settings *settings;
    uint32_t users;
    uint64_t key, used_at;
    struct root *root; /* that the file was found under; or NULL */

    struct elf_file *file; /* NULL while unloaded */
    uint64_t modified;
    bool has_symbols, has_dwarf, has_eh_frame;
    struct elf_file *debug_file;
    struct symtab symbols;
    struct debuginfo debuginfo;
    struct scope_index scopes;
    struct eh_frame eh_frame;
    struct map sites;
    struct arena arena;
    size_t weight; /* roughly, the bytes that all this takes */
};

/* Takes over `file`. */
void object_load(struct object *object, struct elf_file *file, struct root *root);
void object_unload(struct object *object);
/* Whether the file has been written to since it was opened. */
bool object_has_changed(const struct object *object);

/* In these, `address` is as the file's symbols have it, and inside the instruction of interest. */

/* Valid until the next call for this object. */
const struct rule *object_rule(struct object *object, uint64_t address);
/* Whether a return could lead to the next address. */
bool object_can_return_after(struct object *object, uint64_t address);
bool object_is_signal_return(struct object *object, uint64_t address);
/* Whether the function there begins by setting the frame pointer. */
bool object_has_frame_pointer(struct object *object, uint64_t address);

/*
 * Completes `frame`, whose addresses and dso are set, and packs it into `frames`, after those that
 * were inlined into it. Packs at most `room` of them, and returns how many.
 */
size_t object_pack_frames(struct object *object, uint64_t address, struct frame frame, size_t room,
                          struct text *frames);
/* Only completes it. Its strings are valid until the next call for this object. */
void object_name(struct object *object, uint64_t address, struct frame *frame);
