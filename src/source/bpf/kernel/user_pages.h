/*
 * Pages that a task has not touched. One that a userfaultfd or a FUSE server supplies may never
 * come: the task itself may be the one to answer, after a call that does not read the page. Neither
 * the programs nor weft must wait for such a page.
 */
#pragma once

#include "records.h"

#define FUSE_SUPER_MAGIC 0x65735546

#define VM_READ 0x1
#define VM_SHARED 0x8
#define VM_PFNMAP 0x400
#define VM_IO 0x4000

/* Each origin costs weft a few syscalls, so a CPU sends only so many in about 130 ms. */
#define ORIGIN_PERIOD_BITS 27
#define MAX_ORIGINS_IN_PERIOD 1024

INLINE bool is_filled_by_kernel(const struct vm_area_struct *vma)
{
    return !(bpf_core_field_exists(vma->vm_userfaultfd_ctx.ctx) && vma->vm_userfaultfd_ctx.ctx) &&
           !(vma->vm_file && vma->vm_file->f_inode->i_sb->s_magic == FUSE_SUPER_MAGIC);
}

static long check_vma(__attribute__((unused)) struct task_struct *task, struct vm_area_struct *vma,
                      bool *is_from_kernel)
{
    *is_from_kernel = is_filled_by_kernel(vma);
    return 0;
}

struct origin_search {
    struct scratch *scratch;
    struct page_origin *origin;
};

/* Sets `end` only for a mapping whose untouched pages are zeros, or change only with their file. */
static long describe_vma(__attribute__((unused)) struct task_struct *task,
                         struct vm_area_struct *vma, struct origin_search *search)
{
    const struct file *file = vma->vm_file;
    struct page_origin *origin = search->origin;

    if ((vma->vm_flags & (VM_READ | VM_SHARED | VM_PFNMAP | VM_IO)) != VM_READ ||
        !is_filled_by_kernel(vma) ||
        (file ? file->f_inode->i_mapping->i_mmap_writable.counter > 0
              : vma->vm_ops || vma->anon_vma))
        return 0;
    origin->start = vma->vm_start;
    origin->end = vma->vm_end;
    origin->page_offset = vma->vm_pgoff;
    origin->has_own_pages = vma->anon_vma != NULL;
    if (file) {
        origin->inode = file->f_inode->i_ino;
        origin->file_size = (uint64_t)file->f_inode->i_size;
        search->scratch->mapped_file = (uint64_t)file;
    }
    return 0;
}

/* Tells weft where it can find the bytes at `address`. Leaves their file in `mapped_file`. */
VERIFIED_ONCE int add_origin(uint32_t slot, uint64_t address, uint32_t wanted)
{
    struct scratch *scratch = scratch_at(slot);
    struct chunk *chunk = scratch ? begin_chunk(scratch, CHUNK_RAW, address) : NULL;
    uint32_t period = (uint32_t)(bpf_ktime_get_ns() >> ORIGIN_PERIOD_BITS);

    if (!chunk)
        return 0;
    if (scratch->origin_period != period)
        scratch->origins_in_period = 0;
    scratch->origin_period = period;
    if (scratch->origins_in_period == MAX_ORIGINS_IN_PERIOD)
        return 0;

    struct page_origin *origin = (struct page_origin *)(chunk + 1);
    struct origin_search search = {scratch, origin};

    *origin = (struct page_origin){.wanted = wanted};
    bpf_find_vma(bpf_get_current_task_btf(), address, describe_vma, &search, 0);
    if (origin->end) {
        end_chunk(scratch, chunk, sizeof(*origin));
        scratch->origins_in_period++;
    }
    return 0;
}

/* Makes the page present, if the kernel can do so by itself. Returns whether it is. */
INLINE bool fault_in(const char *address)
{
    bool is_from_kernel = false;
    uint8_t byte;

    if (bpf_probe_read_user(&byte, 1, address) == 0)
        return true;
    bpf_find_vma(bpf_get_current_task_btf(), (uint64_t)address, check_vma, &is_from_kernel, 0);
    return is_from_kernel && bpf_copy_from_user(&byte, 1, address) == 0;
}
