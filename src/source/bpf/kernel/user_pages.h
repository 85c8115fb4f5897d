/*
 * A page that a userfaultfd or a FUSE server supplies may never come: the task itself may be the
 * one to answer, after a call that does not read the page. Programs must not wait for such a page.
 */
#pragma once

#include "maps.h"

#define FUSE_SUPER_MAGIC 0x65735546

static long check_vma(__attribute__((unused)) struct task_struct *task, struct vm_area_struct *vma,
                      bool *is_from_kernel)
{
    *is_from_kernel =
        !(bpf_core_field_exists(vma->vm_userfaultfd_ctx.ctx) && vma->vm_userfaultfd_ctx.ctx) &&
        !(vma->vm_file && vma->vm_file->f_inode->i_sb->s_magic == FUSE_SUPER_MAGIC);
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
