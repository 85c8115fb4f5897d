/* One build of a program or library, and what has been learned of the addresses in it. */
#pragma once

#include "base/arena.h"
#include "debuginfo/dso/scopes.h"
#include "debuginfo/locate.h"
#include "debuginfo/rule/rule.h"
#include "debuginfo/runtime/runtime.h"
#include "debuginfo/symtab.h"
#include "record/chunks.h"

/* A directory that some process has for its root, held open so that it outlasts the process. */
struct process_root {
    int fd;
    uint64_t mount, inode;
    uint32_t users;
};

/* What all DSOs share. */
struct dso_settings {
    const char *symfs;
    bool source_lines;
    unsigned notices; /* given so far */
};

/* Says why a file gives fewer names than it might, but only so many times in a run. */
void dso_notice(struct dso_settings *settings, const char *message);

/* Everything after `file` is loaded on demand, and can be dropped again. */
struct dso {
    struct dso_settings *settings;
    uint32_t users;
    uint64_t key, used_at;
    struct process_root *root; /* that the file was found under; or NULL */

    struct elf_file *file; /* NULL while unloaded */
    uint64_t modified;
    bool has_symbols, has_dwarf, has_runtime;
    struct file_runtime runtime;
    struct elf_file *debug_file;
    struct symtab symbols;
    struct debuginfo debuginfo;
    struct scope_index scopes;
    struct cfi_table eh_frame, debug_frame;
    struct map addresses;
    struct arena arena;
    size_t weight; /* roughly, the bytes that all this takes */
};

/* Takes over `file`. */
void dso_load(struct dso *dso, struct elf_file *file, struct process_root *root);
void dso_unload(struct dso *dso);
/* Whether the file has been written to since it was opened. */
bool dso_has_changed(const struct dso *dso);

/* The runtime of a language that is in the file, or NULL. */
const struct file_runtime *dso_runtime(struct dso *dso);

/* In these, `address` is as the file's symbols have it, and inside the instruction of interest. */

/* Valid until the next call for this DSO. */
const struct unwind_rule *dso_rule(struct dso *dso, uint64_t address);
/* Whether a return could lead to the next address. */
bool dso_can_return_after(struct dso *dso, uint64_t address);
bool dso_is_signal_return(struct dso *dso, uint64_t address);
/* Whether it is in an interpreter's loop. */
bool dso_is_interpreting(struct dso *dso, uint64_t address);
/* Whether the function there begins by setting the frame pointer. */
bool dso_has_frame_pointer(struct dso *dso, uint64_t address);

/*
 * Completes `frame`, whose addresses and dso are set, and packs it into `frames`, after those that
 * were inlined into it. Packs at most `room` of them, and returns how many.
 */
size_t dso_pack_frames(struct dso *dso, uint64_t address, struct frame frame, size_t room,
                       struct text *frames);
/* Only completes it. Its strings are valid until the next call for this DSO. */
void dso_name(struct dso *dso, uint64_t address, struct frame *frame);
