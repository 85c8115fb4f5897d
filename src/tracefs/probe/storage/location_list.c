/*
 * Chooses the entry of a variable's location list that holds at a place.
 *
 * Statements without code of their own share an address, so a variable can have several values
 * there. gcc numbers the line table's rows at one address, and calls these views; beside a location
 * list it keeps the views at which each range begins and ends.
 */
#include <dwarf.h>

#include "tracefs/probe/storage.h"

struct views {
    const uint8_t *at, *end; /* NULL if there are none */
};

static struct views find_views(struct target *target, Dwarf_Die *variable)
{
    Elf *elf = dwarf_getelf(target->dwarf);
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    Dwarf_Half version;
    Dwarf_Die unit;
    GElf_Shdr header;
    size_t names;

    if (dwarf_formudata(dwarf_attr(variable, DW_AT_GNU_locviews, &attribute), &offset) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        elf_getshdrstrndx(elf, &names) != 0)
        return (struct views){0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        if (!name || strcmp(name, version >= 5 ? ".debug_loclists" : ".debug_loc") != 0)
            continue;

        const Elf_Data *data = elf_getdata(section, NULL);
        const uint8_t *bytes = data ? data->d_buf : NULL;

        if (bytes && offset < data->d_size)
            return (struct views){bytes + offset, bytes + data->d_size};
    }
    return (struct views){0};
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
    struct views views = place->has_view ? find_views(site->target, variable) : (struct views){0};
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
