#include "debuginfo/resolver/address_space.h"

#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"

static void set_root(struct address_space *space, struct process_root *root)
{
    if (root)
        root->users++;
    if (space->root)
        space->root->users--;
    space->root = root;
}

struct address_space *address_space_new(struct resolver *resolver, uint32_t pid)
{
    struct address_space space = {resolver_context(resolver), .pid = pid};

    return xmemdup(&space, sizeof(space));
}

struct address_space *address_space_fork(struct resolver *resolver,
                                         const struct address_space *parent,
                                         const struct record *record)
{
    struct address_space *child = address_space_new(resolver, record->pid);

    child->forked_at = record->time;
    if (parent) {
        vma_list_copy(&child->mappings, &parent->mappings);
        child->layout = parent->layout;
        child->has_jit = parent->has_jit;
        set_root(child, parent->root);
    }
    return child;
}

void address_space_free(struct address_space *space)
{
    if (!space)
        return;
    jit_forget(space);
    set_root(space, NULL);
    vma_list_free(&space->mappings);
    free(space);
}

/*
 * perf events report an exec before the kernel maps the program and its loader, and BPF and ptrace
 * after. The second report must keep those two. Taking a real exec for a repeat does little harm:
 * what it maps covers what was there.
 */
bool address_space_exec(struct address_space *space, const struct record *record)
{
    if (space->exec_is_unpaired &&
        (!record->comm[0] || strcmp(record->comm, space->exec_comm) == 0)) {
        /* A repeat before any mapping is from a second perf source, so BPF's may still follow. */
        space->exec_is_unpaired = !space->exec_files[0];
        return false;
    }
    vma_list_free(&space->mappings);
    jit_forget(space);
    jit_expect_map(space);
    space->layout = ++space->context->layouts;
    space->has_jit = space->root_is_current = false;
    space->exec_is_unpaired = true;
    memcpy(space->exec_comm, record->comm, COMM_SIZE);
    memset(space->exec_files, 0, sizeof(space->exec_files));
    return true;
}

/* A third file is the loader's work, so the exec is over and no report of it can follow. */
static void count_exec_file(struct address_space *space, const struct mapped_file *file)
{
    uint64_t hash = hash_bytes(file->path, strlen(file->path), 0) | 1;

    for (size_t i = 0; i < ARRAY_SIZE(space->exec_files); i++) {
        if (!space->exec_files[i] || space->exec_files[i] == hash) {
            space->exec_files[i] = hash;
            return;
        }
    }
    space->exec_is_unpaired = false;
}

void address_space_add_mapping(struct address_space *space, const struct record *record)
{
    struct mapped_file *file = vma_list_add(&space->mappings, record);
    struct dso_cache *dsos = &space->context->dsos;
    struct process_root *root;

    if (!file)
        return;
    space->layout = ++space->context->layouts;
    if (space->exec_is_unpaired && file->path[0] == '/' && !file->is_anonymous)
        count_exec_file(space, file);
    if (vma_list_at(&space->mappings, file->start)->executable && !space->has_jit &&
        (file->is_anonymous ? file->path[0] != '[' || starts_with(file->path, "[anon")
                            : starts_with(file->path, "/memfd:"))) {
        space->has_jit = true;
        if (dsos->live)
            jit_identify(space);
    }
    if (!dsos->live)
        return;
    pinned_files_attach(&dsos->held, file);
    if (!space->root_is_current && dso_search_root(dsos, space->pid, &root))
        set_root(space, root);
    space->root_is_current = true;
    dso_search_note_vdso(dsos, file, space->pid);
}

struct addr_location locate_address(const struct stack_owner *owner, uint64_t address)
{
    struct address_space *space = owner->space;
    const struct vma *vma = space ? vma_list_at(&space->mappings, address) : NULL;

    if (!vma)
        return (struct addr_location){0};
    if (vma->file->time < space->context->lost_until && !vma_survived_loss(owner, vma))
        return (struct addr_location){.is_stale = true};

    uint64_t offset = address - vma->start + vma->file_offset;
    struct dso *dso = dso_cache_get(&space->context->dsos, vma->file, space->pid, space->root);
    struct addr_location location = {vma, .file_offset = offset, .address = offset};

    if (dso && elf_file_address_of(dso->file, offset, &location.address))
        location.dso = dso;
    return location;
}

/* No file offset leads to .bss, so this goes by the distance from the file's first mapping. */
const char *address_space_name_variable(struct address_space *space, uint64_t address,
                                        uint64_t *offset)
{
    const struct vma *vma = vma_list_at(&space->mappings, address), *first = space->mappings.items;

    while (vma && vma > first && vma->file->is_anonymous && vma[-1].end == vma->start)
        vma--;
    if (!vma || vma->file->is_anonymous)
        return NULL;
    while (vma > first && vma[-1].file->inode == vma->file->inode &&
           vma[-1].file->device == vma->file->device && vma[-1].file_offset <= vma->file_offset)
        vma--;

    struct addr_location base = locate_address(&(struct stack_owner){.space = space}, vma->start);
    struct frame frame = {.dso_address = base.address + (address - vma->start)};

    if (base.dso && !base.file_offset)
        dso_name(base.dso, frame.dso_address, &frame);
    *offset = frame.symbol_offset;
    return frame.symbol;
}
