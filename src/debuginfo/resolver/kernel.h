/* Names kernel addresses: from kallsyms if the kernel is this one, or else from its vmlinux. */
#pragma once

#include "debuginfo/kallsyms.h"
#include "debuginfo/resolver/vma_list.h"

/* Set `dsos` and zero the rest. */
struct kernel_symbols {
    struct dso_cache *dsos;
    char release[72]; /* of a recording */
    struct vma_list mappings;

    /* A recording gives the address of one symbol, from which the others follow. */
    struct build_id id;
    char anchor_name[32];
    uint64_t anchor;

    bool has_table, has_image;
    struct kallsyms *table; /* or NULL */
    uint64_t table_shift;   /* add to a traced address to get today's */
    uint64_t fingerprint, next_check;
    struct dso image;
    uint64_t image_shift;
    char module[64];
};

void kernel_take_mapping(struct kernel_symbols *kernel, const struct record *record);
bool kernel_has_address(const struct kernel_symbols *kernel, uint64_t address);

/* How many frames at the start of a callchain are those of the tracing machinery. */
size_t kernel_count_own_frames(struct kernel_symbols *kernel, const uint64_t *addresses,
                               size_t count);

/* Packs at most `room` frames, the inlined ones first, and returns how many. */
size_t kernel_pack_frames(struct kernel_symbols *kernel, uint64_t address, bool steps_back,
                          size_t room, struct text *frames);
/* Its strings are valid until the next call. */
struct frame kernel_name(struct kernel_symbols *kernel, uint64_t address, bool steps_back);

void kernel_free(struct kernel_symbols *kernel);
