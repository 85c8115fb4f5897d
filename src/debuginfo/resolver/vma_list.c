#include "debuginfo/resolver/vma_list.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "debuginfo/sorted.h"

size_t vma_list_count_up_to(const struct vma_list *mappings, uint64_t address)
{
    return count_up_to(mappings->items, mappings->count, sizeof(*mappings->items), address);
}

/* Puts `pieces` in the place of the items from `first` up to `last`. */
static void replace(struct vma_list *mappings, size_t first, size_t last, const struct vma *pieces,
                    size_t count)
{
    size_t total = mappings->count - (last - first) + count;

    if (total > mappings->capacity) {
        mappings->capacity = 2 * total;
        mappings->items = xrealloc(mappings->items, mappings->capacity, sizeof(*pieces));
    }
    for (size_t i = 0; i < count; i++)
        pieces[i].file->users++;
    for (size_t i = first; i < last; i++)
        mapped_file_release(mappings->items[i].file);
    memmove(mappings->items + first + count, mappings->items + last,
            (mappings->count - last) * sizeof(*pieces));
    memcpy(mappings->items + first, pieces, count * sizeof(*pieces));
    mappings->count = total;
}

struct mapped_file *vma_list_add(struct vma_list *mappings, const struct record *record)
{
    const struct record_mapping *source = RECORD_AS(mapping, record);
    struct vma added = {source->start, source->start + source->length, source->file_offset,
                        .executable = source->protection & PROT_EXEC};
    struct vma pieces[3];
    size_t count = 0;

    if (added.end <= added.start)
        return NULL;
    added.file = mapped_file_new(record);

    size_t first = vma_list_count_up_to(mappings, added.start);
    size_t last = vma_list_count_up_to(mappings, added.end - 1);

    if (first && mappings->items[first - 1].end > added.start)
        first--;
    if (first < last && mappings->items[first].start < added.start) {
        pieces[count] = mappings->items[first];
        pieces[count++].end = added.start;
    }
    pieces[count++] = added;
    if (first < last && mappings->items[last - 1].end > added.end) {
        pieces[count] = mappings->items[last - 1];
        pieces[count].file_offset += added.end - pieces[count].start;
        pieces[count++].start = added.end;
    }
    replace(mappings, first, last, pieces, count);
    return added.file;
}

const struct vma *vma_list_at(const struct vma_list *mappings, uint64_t address)
{
    size_t after = vma_list_count_up_to(mappings, address);

    return after && address < mappings->items[after - 1].end ? &mappings->items[after - 1] : NULL;
}

void vma_list_copy(struct vma_list *empty, const struct vma_list *from)
{
    if (from->count)
        replace(empty, 0, 0, from->items, from->count);
}

void vma_list_free(struct vma_list *mappings)
{
    for (size_t i = 0; i < mappings->count; i++)
        mapped_file_release(mappings->items[i].file);
    free(mappings->items);
    *mappings = (struct vma_list){0};
}
