/* Turns mappings back into records. */
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "debuginfo/resolver/address_space.h"
#include "record/chunks.h"

void vma_list_tell(const struct vma_list *mappings, const struct record *owner, uint64_t lost_until,
                   struct record_sink *out)
{
    SCOPED(text_free) struct text buffer = {0};

    for (size_t i = 0; i < mappings->count; i++) {
        const struct vma *vma = &mappings->items[i];
        const struct mapped_file *file = vma->file;
        struct record_mapping *mapping = record_begin(&buffer, RECORD_MAPPING);

        if (file->time < lost_until && !file->is_permanent)
            continue;
        mapping->header.flags = owner->flags;
        mapping->header.pid = owner->pid;
        mapping->header.tid = owner->tid;
        mapping->start = vma->start;
        mapping->length = vma->end - vma->start;
        mapping->file_offset = vma->file_offset;
        mapping->inode = file->inode;
        mapping->device_major = major(file->device);
        mapping->device_minor = minor(file->device);
        mapping->protection = PROT_READ | (vma->executable ? PROT_EXEC : 0);
        mapping->map_flags = MAP_PRIVATE;
        record_add_text(&buffer, CHUNK_NAME, file->path);
        if (file->id.length)
            record_add_chunk(&buffer,
                             (struct chunk){.kind = CHUNK_BUILD_ID, .length = file->id.length},
                             file->id.bytes);
        out->accept(out, record_in(&buffer));
    }
}

void address_space_tell(const struct address_space *space, uint32_t tid, struct record_sink *out)
{
    vma_list_tell(&space->mappings, &(struct record){.pid = space->pid, .tid = tid},
                  space->context->lost_until, out);
}
