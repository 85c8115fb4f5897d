/* The mappings of a process or of the kernel. */
#pragma once

#include "debuginfo/dso/cache.h"
#include "record/sink.h"

struct vma {
    uint64_t start, end, file_offset;
    struct mapped_file *file;
    bool executable;
};

/* Sorted, and without overlaps. Zeroed is empty. */
struct vma_list {
    struct vma *items;
    size_t count, capacity;
};

/* Puts a RECORD_MAPPING over whatever was there. Gives its file, or NULL if it has no extent. */
struct mapped_file *vma_list_add(struct vma_list *mappings, const struct record *record);
/* How many start at or before the address. */
size_t vma_list_count_up_to(const struct vma_list *mappings, uint64_t address);
/* Or NULL. */
const struct vma *vma_list_at(const struct vma_list *mappings, uint64_t address);
/* Passes a RECORD_MAPPING with the flags and ids of `owner` for each that is not stale. */
void vma_list_tell(const struct vma_list *mappings, const struct record *owner, uint64_t lost_until,
                   struct record_sink *out);
void vma_list_copy(struct vma_list *empty, const struct vma_list *from);
void vma_list_free(struct vma_list *mappings);
