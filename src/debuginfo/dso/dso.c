#include "debuginfo/dso/address.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    MAX_NOTICES = 8,
    MAX_ADDRESSES = 1 << 17,
    ADDRESS_WEIGHT = 256,
};

void dso_notice(struct dso_settings *settings, const char *message)
{
    if (settings->notices++ < MAX_NOTICES)
        notice("%s", message);
    else if (settings->notices == MAX_NOTICES + 1)
        notice("more files lack names for such reasons; they are not listed");
}

static uint64_t modification_time(const struct elf_file *file)
{
    struct stat status;

    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return 0;
    return (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
}

void dso_load(struct dso *dso, struct elf_file *file, struct process_root *root)
{
    dso->file = file;
    dso->modified = modification_time(file);
    dso->root = root;
    if (root)
        root->users++;
}

bool dso_has_changed(const struct dso *dso)
{
    return modification_time(dso->file) != dso->modified;
}

void dso_unload(struct dso *dso)
{
    map_free(&dso->addresses, NULL);
    arena_free(&dso->arena);
    scope_index_free(&dso->scopes);
    runtime_close(&dso->runtime);
    debuginfo_close(&dso->debuginfo);
    symtab_free(&dso->symbols);
    cfi_close(&dso->eh_frame);
    elf_file_close(dso->debug_file);
    elf_file_close(dso->file);
    if (dso->root)
        dso->root->users--;
    *dso = (struct dso){.settings = dso->settings, .users = dso->users, .key = dso->key};
}

static struct debug_search search_of(const struct dso *dso)
{
    return (struct debug_search){dso->settings->symfs, dso->root ? dso->root->fd : 0};
}

void dso_load_symbols(struct dso *dso)
{
    struct debug_search search = search_of(dso);
    struct error error;

    if (dso->has_symbols)
        return;
    dso->has_symbols = true;
    if (!debuginfo_has_dwarf(dso->file)) {
        dso->debug_file = debuginfo_find(dso->file, &search, &error);
        if (!dso->debug_file && error.code == ESTALE)
            dso_notice(dso->settings, error.message);
        if (!dso->debug_file)
            dso->debug_file = debuginfo_embedded(dso->file);
    }
    symtab_add(&dso->symbols, dso->file);
    if (dso->debug_file)
        symtab_add(&dso->symbols, dso->debug_file);
    dso->weight += dso->symbols.count * 4 * sizeof(struct symtab_entry);
}

const struct file_runtime *dso_runtime(struct dso *dso)
{
    if (!dso->has_runtime)
        dso->runtime = runtime_open(dso->file, &dso->weight);
    dso->has_runtime = true;
    return dso->runtime.type ? &dso->runtime : NULL;
}

Dwarf *dso_dwarf(struct dso *dso)
{
    if (dso->has_dwarf)
        return dso->debuginfo.dwarf;
    dso_load_symbols(dso);

    const struct elf_file *file = dso->debug_file ? dso->debug_file : dso->file;
    struct debug_search search = search_of(dso);
    struct error error;
    GElf_Shdr header;

    dso->has_dwarf = true;
    if (debuginfo_open(&dso->debuginfo, file, &search, &error) != 0) {
        if (error.code != ENODATA)
            dso_notice(dso->settings, error.message);
        return NULL;
    }
    for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));)
        if (!(header.sh_flags & SHF_ALLOC))
            dso->weight += header.sh_size;
    dso->scopes.info = &dso->debuginfo;
    return dso->debuginfo.dwarf;
}

struct dso_address *dso_at(struct dso *dso, uint64_t address)
{
    struct dso_address *info = map_get(&dso->addresses, address);

    if (info)
        return info;
    if (dso->addresses.count == MAX_ADDRESSES) {
        map_free(&dso->addresses, NULL);
        arena_reset(&dso->arena);
        dso->weight -= (size_t)MAX_ADDRESSES * ADDRESS_WEIGHT;
    }
    info = arena_alloc(&dso->arena, sizeof(*info));
    map_put(&dso->addresses, address, info);
    dso->weight += ADDRESS_WEIGHT;
    return info;
}
