/*
 * Walking all of a kernel's DIEs takes seconds. Names are kept as offsets into a table of strings,
 * so a search for those four bytes finds the few units that need it far sooner.
 */
#include "tracefs/probe/units.h"

#include <dwarf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

enum {
    MAX_COPIES = 16,
    LONGEST_INLINE_NAME = 3, /* compilers put shorter ones in the DIE itself */
    RELEASE_STEP = 4 << 20,
};

/* What to look for in a unit's bytes. */
struct needles {
    const char *text; /* with its terminator; or NULL */
    uint32_t offsets[MAX_COPIES];
    size_t count;
};

/* The section, if the target is a kernel whose DWARF is laid out plainly. */
static const Elf_Data *plain_section(const struct target *target, const char *name)
{
    const struct elf_file *file = target->debug_file ? target->debug_file : target->file;

    if (target->kind != TARGET_KERNEL || target->info.shared ||
        file->header.e_ident[EI_DATA] != ELFDATA2LSB ||
        elf_file_section(file, ".debug_str_offsets", NULL))
        return NULL;
    return elf_file_section_data(file, name);
}

/* A linker may keep a string as the end of another. A file's name may have a directory before it.
 */
static bool find_copies(struct needles *needles, const Elf_Data *strings, const char *name,
                        bool is_file)
{
    const char *start = strings->d_buf, *end = start + strings->d_size;
    size_t size = strlen(name) + 1;

    for (const char *at = start; (at = memmem(at, (size_t)(end - at), name, size)); at++) {
        const char *whole = at;

        if (needles->count + 2 > MAX_COPIES)
            return false;
        needles->offsets[needles->count++] = (uint32_t)(at - start);
        while (is_file && at > start && at[-1] == '/' && whole > start && whole[-1])
            whole--;
        if (whole != at)
            needles->offsets[needles->count++] = (uint32_t)(whole - start);
    }
    return true;
}

/* This is several times faster than memmem(), which stops at each possible first byte. */
static bool holds_offset(const uint8_t *bytes, size_t length, uint32_t offset)
{
    typedef uint32_t words __attribute__((vector_size(16), aligned(1), may_alias));
    enum {
        BLOCK = 256
    };
    size_t at = 0;

    for (; at + BLOCK + 3 <= length; at += BLOCK) {
        words equal = {0};

        for (const uint8_t *part = bytes + at; part < bytes + at + BLOCK; part += sizeof(words))
            equal |=
                (words)((*(const words *)part == offset) | (*(const words *)(part + 1) == offset) |
                        (*(const words *)(part + 2) == offset) |
                        (*(const words *)(part + 3) == offset));
        if (equal[0] | equal[1] | equal[2] | equal[3])
            return true;
    }
    return memmem(bytes + at, length - at, &offset, sizeof(offset));
}

static bool holds_needle(const uint8_t *bytes, size_t length, const struct needles *needles)
{
    for (size_t i = 0; i < needles->count; i++)
        if (holds_offset(bytes, length, needles->offsets[i]))
            return true;
    return needles->text && memmem(bytes, length, needles->text, strlen(needles->text) + 1);
}

/* Lets the pages of a mapped section that have been passed over stop counting as weft's memory. */
static void release_behind(const struct target *target, const Elf_Data *section, size_t *released,
                           size_t offset)
{
    size_t size, page = (size_t)getpagesize();

    if (!section || offset - *released < RELEASE_STEP)
        return;

    char *image = elf_rawfile(dwarf_getelf(target->dwarf), &size);
    size_t start = (uintptr_t)section->d_buf - (uintptr_t)image;

    if (image && (uintptr_t)image % page == 0 && start < size && offset < size - start) {
        size_t first = (start + *released) / page + 1, last = (start + offset) / page;

        madvise(image + first * page, (last - first) * page, MADV_DONTNEED);
    }
    *released = offset;
}

/* A skeleton whose unit is missing stays, since it still has lines. */
static Dwarf_Die *follow_skeleton(struct target *target, Dwarf_Die *unit)
{
    struct error error;

    if (unit && debuginfo_follow_skeleton(&target->info, unit, &error) < 0)
        target->no_split_unit = error;
    return unit;
}

/* The units whose bytes hold a needle; or all, without needles. */
static struct unit_list scan(struct target *target, const struct needles *needles)
{
    const Elf_Data *info = plain_section(target, ".debug_info");
    struct unit_list list = {0};
    size_t header, released = 0;
    Dwarf_Die unit;

    for (Dwarf_Off at = 0, next;
         dwarf_nextcu(target->dwarf, at, &next, &header, NULL, NULL, NULL) == 0; at = next) {
        if (dwarf_offdie(target->dwarf, at + header, &unit) &&
            (!needles || !info || next > info->d_size ||
             holds_needle((const uint8_t *)info->d_buf + at, next - at, needles)))
            *ARRAY_PUSH(list.dies, list.count) = *follow_skeleton(target, &unit);
        release_behind(target, info, &released, at);
    }
    target->units_seen = true;
    return list;
}

struct unit_list units_with_name(struct target *target, const char *name)
{
    if (!target_dwarf(target))
        return (struct unit_list){0};

    const Elf_Data *strings = name ? plain_section(target, ".debug_str") : NULL;
    struct needles needles = {.text = name && strlen(name) <= LONGEST_INLINE_NAME ? name : NULL};
    bool narrowed = strings && find_copies(&needles, strings, name, false);

    return scan(target, narrowed ? &needles : NULL);
}

/* The names of a unit's files are in the header of its line table. */
static bool may_use_file(Dwarf_Die *unit, const Elf_Data *tables, const struct needles *needles)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    uint16_t version;
    uint32_t length;

    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) != 0 ||
        offset > tables->d_size || tables->d_size - offset < 12)
        return false;

    const uint8_t *table = (const uint8_t *)tables->d_buf + offset;

    memcpy(&version, table + 4, sizeof(version));
    memcpy(&length, table + (version >= 5 ? 8 : 6), sizeof(length));
    return holds_needle(table, MIN((size_t)length + 12, tables->d_size - offset), needles);
}

struct unit_list units_with_file(struct target *target, const char *file)
{
    struct unit_list list = units_with_name(target, NULL);
    const Elf_Data *tables = list.count ? plain_section(target, ".debug_line") : NULL;
    const Elf_Data *strings = tables ? plain_section(target, ".debug_line_str") : NULL;
    struct needles needles = {.text = basename(file)};
    size_t kept = 0;

    if (!tables || (strings && !find_copies(&needles, strings, needles.text, true)))
        return list;
    for (size_t i = 0; i < list.count; i++)
        if (may_use_file(&list.dies[i], tables, &needles))
            list.dies[kept++] = list.dies[i];
    list.count = kept;
    return list;
}

bool unit_at(struct target *target, uint64_t address, Dwarf_Die *unit)
{
    Dwarf_Aranges *ranges;
    Dwarf_Off offset;

    if (!target_dwarf(target))
        return false;
    /* Left to itself, libdw would read every unit's header and keep all their pages. */
    if (target->kind == TARGET_KERNEL && !target->units_seen)
        free(scan(target, NULL).dies);
    if (dwarf_getaranges(target->dwarf, &ranges, NULL) == 0 &&
        dwarf_getarangeinfo(dwarf_getarange_addr(ranges, address), NULL, NULL, &offset) == 0)
        return follow_skeleton(target, dwarf_offdie(target->dwarf, offset, unit)) != NULL;

    /* clang writes no table of addresses. */
    AUTO_FREE_LIST struct unit_list all = scan(target, NULL);
    bool found = false;

    for (size_t i = 0; i < all.count && !found; i++) {
        *unit = all.dies[i];
        found = dwarf_haspc(unit, address) > 0;
    }
    return found;
}

void unit_list_add(struct unit_list *list, Dwarf_Die unit)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->dies[i].addr == unit.addr)
            return;
    *ARRAY_PUSH(list->dies, list->count) = unit;
}
