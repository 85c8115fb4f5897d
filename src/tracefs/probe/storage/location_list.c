/*
 * Chooses the entry of a variable's location list that holds at a place.
 *
 * Statements without code of their own share an address, so a variable can have several values
 * there. gcc numbers the line table's rows at one address, and calls these views; beside a location
 * list it keeps the views at which each range begins and ends.
 */
#include <dwarf.h>

#include "base/affix.h"
#include "tracefs/probe/storage.h"

enum {
    LOCLISTS_HEADER_SIZE = 12,
};

struct views {
    const uint8_t *at, *end; /* NULL if there are none */
};

static struct views find_views(Dwarf_Die *variable)
{
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(variable->cu));
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    Dwarf_Half version;
    Dwarf_Die unit;
    GElf_Shdr header;
    struct views found = {0};
    size_t names;

    if (dwarf_formudata(dwarf_attr(variable, DW_AT_GNU_locviews, &attribute), &offset) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        elf_getshdrstrndx(elf, &names) != 0)
        return (struct views){0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const char *wanted = version >= 5 ? ".debug_loclists" : ".debug_loc";

        /* In a package of several units, the offset would need that of this unit's part. */
        if (name && strcmp(name, ".debug_cu_index") == 0)
            return (struct views){0};
        if (!name || !starts_with(name, wanted) ||
            (name[strlen(wanted)] && strcmp(name + strlen(wanted), ".dwo") != 0))
            continue;

        /* In a .dwo of DWARF 5, gcc counts from the end of the header. */
        offset += version >= 5 && name[strlen(wanted)] ? LOCLISTS_HEADER_SIZE : 0;

        const Elf_Data *data = elf_getdata(section, NULL);
        const uint8_t *bytes = data ? data->d_buf : NULL;

        if (bytes && offset < data->d_size && !found.at)
            found = (struct views){bytes + offset, bytes + data->d_size};
    }
    return found;
}

static uint64_t next_view(struct views *views)
{
    uint64_t view = 0;

    for (unsigned shift = 0; views->at < views->end && shift < 64; shift += 7) {
        view |= (uint64_t)(*views->at & 0x7f) << shift;
        if (!(*views->at++ & 0x80))
            break;
    }
    return view;
}

bool location_at(struct probe_site *site, Dwarf_Die *variable, Dwarf_Attribute *list,
                 Dwarf_Op **ops, size_t *count)
{
    const struct probe_place *place = &site->place;
    struct views views = place->has_view ? find_views(variable) : (struct views){0};
    /* At an entry, a parameter's first value is meant, even if its range is empty. */
    bool first = place->at_entry && dwarf_tag(variable) == DW_TAG_formal_parameter && !views.at;
    bool by_view = views.at != NULL;
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(list, at, &base, &start, &end, ops, count)) > 0;) {
        bool begun = start <= place->address, ended = end <= place->address;

        if (by_view) {
            begun &= next_view(&views) <= place->view || start < place->address;
            ended &= next_view(&views) <= place->view || end < place->address;
        }
        if (begun && (!ended || (first && start == place->address)))
            return true;
    }
    return false;
}
