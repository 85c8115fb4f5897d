/* Decides which mappings still hold after the kernel has dropped records of newer ones. */
#include "debuginfo/resolver/address_space.h"

static uint64_t name_key(const char *name)
{
    return name ? hash_bytes(name, strlen(name), 0) : 0;
}

/* Whether dlclose() cannot unload a file. If so, adds the libraries that it needs to `needed`. */
static bool stays_loaded(const struct elf_file *file, struct map *needed)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".dynamic", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    bool stays = file->header.e_type == ET_EXEC || strcmp(file->path, "[vdso]") == 0 ||
                 map_get(needed, name_key(basename(file->path)));
    GElf_Dyn entry;

    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        if (entry.d_tag == DT_FLAGS_1)
            stays |= (entry.d_un.d_val & (DF_1_PIE | DF_1_NODELETE)) != 0;
        else if (entry.d_tag == DT_SONAME)
            stays |=
                map_get(needed,
                        name_key(elf_strptr(file->elf, header.sh_link, entry.d_un.d_val))) != NULL;
    }
    for (int i = 0; stays && data && gelf_getdyn(data, i, &entry); i++)
        if (entry.d_tag == DT_NEEDED)
            map_put(needed, name_key(elf_strptr(file->elf, header.sh_link, entry.d_un.d_val)),
                    needed);
    return stays;
}

static void mark_permanent_files(struct address_space *space)
{
    const struct vma *first = space->mappings.items, *end = first + space->mappings.count;
    struct map needed = {0};

    /* Without ASLR, the loader lies 128 MiB below the stack, and a lost exec would not show. */
    for (const struct vma *vma = first; vma < end; vma++)
        if ((uint32_t)vma->start >> 20 == 0xf7f)
            return;
    for (size_t known = SIZE_MAX; known != needed.count;) {
        known = needed.count;
        for (const struct vma *vma = first; vma < end; vma++) {
            const struct dso *dso =
                vma->executable
                    ? dso_cache_get(&space->context->dsos, vma->file, space->pid, space->root)
                    : NULL;

            vma->file->is_permanent |= dso && stays_loaded(dso->file, &needed);
        }
    }
    map_free(&needed, NULL);
}

bool vma_survived_loss(const struct stack_owner *owner, const struct vma *vma)
{
    struct address_space *space = owner->space;
    struct space_context *context = space->context;

    if (space->marked_layout != space->layout && space->marked_loss != context->lost_until) {
        space->marked_layout = space->layout;
        space->marked_loss = context->lost_until;
        mark_permanent_files(space);
    }

    const struct dso *dso = vma->file->is_permanent
                                ? dso_cache_get(&context->dsos, vma->file, space->pid, space->root)
                                : NULL;

    /* An exec would have moved all but a program with a fixed address. */
    if (dso && dso->file->header.e_type != ET_EXEC)
        space->same_image_at = owner->time;
    if (dso && space->same_image_at >= MIN(owner->time, context->lost_until))
        return true;
    if (!context->has_reported_loss)
        notice("records of mappings were lost; addresses that another file may have taken over "
               "have no names");
    context->has_reported_loss = true;
    return false;
}
