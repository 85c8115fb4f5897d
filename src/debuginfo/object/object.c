#include "debuginfo/object/site.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    MAX_NOTICES = 8,
    MAX_SITES = 1 << 17,
    SITE_WEIGHT = 256,
};

void object_notice(struct object_settings *settings, const char *message)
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

void object_load(struct object *object, struct elf_file *file, struct root *root)
{
    object->file = file;
    object->modified = modification_time(file);
    object->root = root;
    if (root)
        root->users++;
}

bool object_has_changed(const struct object *object)
{
    return modification_time(object->file) != object->modified;
}

void object_unload(struct object *object)
{
    map_free(&object->sites, NULL);
    arena_free(&object->arena);
    scope_index_free(&object->scopes);
    debuginfo_close(&object->debuginfo);
    symtab_free(&object->symbols);
    eh_frame_close(&object->eh_frame);
    elf_file_close(object->debug_file);
    elf_file_close(object->file);
    if (object->root)
        object->root->users--;
    *object =
        (struct object){.settings = object->settings, .users = object->users, .key = object->key};
}

static struct debug_search search_of(const struct object *object)
{
    return (struct debug_search){object->settings->symfs, object->root ? object->root->fd : 0};
}

void object_load_symbols(struct object *object)
{
    struct debug_search search = search_of(object);
    struct error error;

    if (object->has_symbols)
        return;
    object->has_symbols = true;
    if (!debuginfo_has_dwarf(object->file)) {
        object->debug_file = debuginfo_find(object->file, &search, &error);
        if (!object->debug_file && error.code == ESTALE)
            object_notice(object->settings, error.message);
        if (!object->debug_file)
            object->debug_file = debuginfo_embedded(object->file);
    }
    symtab_add(&object->symbols, object->file);
    if (object->debug_file)
        symtab_add(&object->symbols, object->debug_file);
    object->weight += object->symbols.count * 4 * sizeof(struct symbol);
}

Dwarf *object_dwarf(struct object *object)
{
    if (object->has_dwarf)
        return object->debuginfo.dwarf;
    object_load_symbols(object);

    const struct elf_file *file = object->debug_file ? object->debug_file : object->file;
    struct debug_search search = search_of(object);
    struct error error;
    GElf_Shdr header;

    object->has_dwarf = true;
    if (debuginfo_open(&object->debuginfo, file, &search, &error) != 0) {
        if (error.code != ENODATA)
            object_notice(object->settings, error.message);
        return NULL;
    }
    for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));)
        if (!(header.sh_flags & SHF_ALLOC))
            object->weight += header.sh_size;
    object->scopes.dwarf = object->debuginfo.dwarf;
    return object->debuginfo.dwarf;
}

struct site *object_site(struct object *object, uint64_t address)
{
    struct site *site = map_get(&object->sites, address);

    if (site)
        return site;
    if (object->sites.count == MAX_SITES) {
        map_free(&object->sites, NULL);
        arena_reset(&object->arena);
        object->weight -= (size_t)MAX_SITES * SITE_WEIGHT;
    }
    site = arena_alloc(&object->arena, sizeof(*site));
    map_put(&object->sites, address, site);
    object->weight += SITE_WEIGHT;
    return site;
}
