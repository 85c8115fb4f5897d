/* Opens call frame information, and finds the entry that libdw will run for an address. */
#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/affix.h"
#include "debuginfo/rule/rule.h"

enum {
    LARGEST_COPY = 256 << 20,
    LARGEST_HEADERS = 1 << 16,
};

/* The start of .eh_frame_hdr, as linkers write it. A sorted table follows. */
struct eh_frame_header {
    uint8_t version, frames_encoding, count_encoding, table_encoding;
    int32_t frames;
    uint32_t count;
};

static bool read_header(const struct elf_file *file, struct eh_frame_header *header)
{
    const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);

    return segment && file->header.e_ident[EI_DATA] == ELFDATA2LSB &&
           elf_file_read(file, segment->p_offset, header, sizeof(*header)) == sizeof(*header) &&
           header->version == 1 && header->frames_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
           header->count_encoding == DW_EH_PE_udata4 &&
           header->table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
}

/* Nothing gives the size of .eh_frame, so it is taken to last until the end of its segment. */
static uint64_t end_of_segment(const struct elf_file *file, uint64_t offset)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const GElf_Phdr *segment = &file->segments[i];

        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz)
            return MIN(segment->p_offset + segment->p_filesz, file->size);
    }
    return 0;
}

static void hide_sections(char *image)
{
    if (image[EI_CLASS] == ELFCLASS64) {
        memset(image + offsetof(Elf64_Ehdr, e_shoff), 0, sizeof(Elf64_Off));
        memset(image + offsetof(Elf64_Ehdr, e_shnum), 0, 2 * sizeof(Elf64_Half));
    } else {
        memset(image + offsetof(Elf32_Ehdr, e_shoff), 0, sizeof(Elf32_Off));
        memset(image + offsetof(Elf32_Ehdr, e_shnum), 0, 2 * sizeof(Elf32_Half));
    }
}

/*
 * libdw finds .eh_frame by the section headers, which a running program does not need and which
 * may be damaged or lie. So it is given a copy that has only what the program headers lead to.
 */
static struct elf_file *copy_for_unwinding(const struct elf_file *file)
{
    struct eh_frame_header header;

    if (!read_header(file, &header))
        return NULL;

    uint64_t table = elf_file_segment(file, PT_GNU_EH_FRAME)->p_offset;
    uint64_t frames = table + offsetof(struct eh_frame_header, frames) + (uint64_t)header.frames;
    uint64_t start = MIN(table, frames), end = end_of_segment(file, frames);

    if (end < sizeof(Elf64_Ehdr) || end < table + sizeof(header) || end > INT32_MAX ||
        end - start > LARGEST_COPY)
        return NULL;

    /* Offsets stay as they are; the pages in between are never touched. */
    char *image = calloc(1, end);

    if (!image)
        return NULL;
    elf_file_read(file, 0, image, MIN(end, LARGEST_HEADERS));
    elf_file_read(file, start, image + start, end - start);
    hide_sections(image);
    return elf_file_from_memory(image, end, file->path, IGNORED_ERROR);
}

/* Column 0 is where a function starts, and column 1 where its FDE is. */
static uint64_t row_value(const struct cfi_table *table, uint64_t row, size_t column)
{
    int32_t values[2];

    memcpy(values, table->rows + row * sizeof(values), sizeof(values));
    return table->row_base + (uint64_t)(int64_t)values[column];
}

/* Only in a sorted table does every binary search end at the same row. */
static bool read_search_table(struct cfi_table *table)
{
    const struct elf_file *copy = table->copy;
    const GElf_Phdr *segment = elf_file_segment(copy, PT_GNU_EH_FRAME);
    struct eh_frame_header header;

    if (!read_header(copy, &header) || !header.count)
        return false;

    uint64_t distance = offsetof(struct eh_frame_header, frames) + (uint64_t)header.frames;
    uint64_t rows = segment->p_offset + sizeof(header), entries = segment->p_offset + distance;

    if (entries >= copy->size || copy->size - entries < 8 || header.count > (copy->size - rows) / 8)
        return false;
    table->entries = (Elf_Data){(char *)copy->image + entries, .d_size = copy->size - entries};
    table->address = segment->p_vaddr + distance;
    table->rows = (const char *)copy->image + rows;
    table->row_count = header.count;
    table->row_base = segment->p_vaddr;
    table->ident = copy->header.e_ident;
    for (uint64_t row = 1; row < table->row_count; row++)
        if (row_value(table, row - 1, 0) > row_value(table, row, 0))
            return false;
    return true;
}

static uint64_t count_rows_up_to(const struct cfi_table *table, uint64_t address)
{
    uint64_t low = 0;

    for (uint64_t high = table->row_count; low < high;) {
        uint64_t middle = (low + high) / 2;

        if (row_value(table, middle, 0) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The offset of the search table's FDE for an address, or one that is out of bounds. */
static uint64_t search_rows(const struct cfi_table *table, uint64_t address)
{
    uint64_t count = count_rows_up_to(table, address);

    return count ? row_value(table, count - 1, 1) - table->address : UINT64_MAX;
}

uint64_t cfi_function_at(const struct cfi_table *table, uint64_t address)
{
    uint64_t count = count_rows_up_to(table, address);

    return count ? row_value(table, count - 1, 0) : 0;
}

/* Moves `*offset` to the next FDE, and `*next` past it. As libdw does, it skips a damaged entry. */
static bool next_fde(const struct cfi_table *table, uint64_t *offset, uint64_t *next,
                     Dwarf_CFI_Entry *entry)
{
    for (;;) {
        *offset = *next;

        int result = cfi_read_entry(table, next, entry);

        if (result > 0 || *next <= *offset)
            return false;
        if (result == 0 && !dwarf_cfi_cie_p(entry))
            return true;
    }
}

/* Without a search table libdw reads the section from its start, so all of it is checked at once.
 */
static bool check_sections(struct cfi_table *table, Elf *elf, const char *kind)
{
    size_t names;
    GElf_Shdr header;
    Dwarf_CFI_Entry entry;

    table->ident = (const uint8_t *)elf_getident(elf, NULL);
    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *data = name && strstr(name, kind) ? elf_getdata(section, NULL) : NULL;

        if (!data || !data->d_buf || starts_with(name, ".rel"))
            continue;
        /* libdw would follow a search table here that read_header() has refused. */
        if (ends_with(name, "_hdr") && data->d_size > 8)
            return false;
        if (ends_with(name, "_hdr"))
            continue;
        table->entries = *data;
        table->address = header.sh_addr;
        for (uint64_t offset, next = 0; next_fde(table, &offset, &next, &entry);)
            if (!fde_check(table, offset, &entry.fde).is_safe)
                return false;
    }
    return table->entries.d_buf != NULL;
}

void cfi_open_eh_frame(struct cfi_table *table, const struct elf_file *file)
{
    if (table->is_open)
        return;
    *table = (struct cfi_table){true, .is_eh_frame = true, .copy = copy_for_unwinding(file)};
    if (table->copy ? read_search_table(table)
                    : elf_file_section(file, ".eh_frame", NULL) &&
                          check_sections(table, file->elf, "eh_frame"))
        table->cfi = dwarf_getcfi_elf(table->copy ? table->copy->elf : file->elf);
}

void cfi_open_debug_frame(struct cfi_table *table, Dwarf *dwarf)
{
    if (!table->is_open && dwarf && check_sections(table, dwarf_getelf(dwarf), "debug_frame"))
        table->cfi = dwarf_getcfi(dwarf);
    table->is_open = true;
}

void cfi_close(struct cfi_table *table)
{
    if (table->cfi && table->is_eh_frame)
        dwarf_cfi_end(table->cfi);
    elf_file_close(table->copy);
    *table = (struct cfi_table){0};
}

Dwarf_Frame *cfi_frame_at(const struct cfi_table *table, uint64_t address)
{
    uint64_t offset = table->cfi ? search_rows(table, address) : 0, next = offset;
    Dwarf_CFI_Entry entry;
    Dwarf_Frame *frame;

    if (!table->cfi ||
        (table->rows && (cfi_read_entry(table, &next, &entry) != 0 || dwarf_cfi_cie_p(&entry) ||
                         !fde_check(table, offset, &entry.fde).is_safe)))
        return NULL;
    return dwarf_cfi_addrframe(table->cfi, address, &frame) == 0 ? frame : NULL;
}

uint64_t cfi_plain_fde_at(const struct cfi_table *table, uint64_t address, unsigned max_register)
{
    Dwarf_CFI_Entry entry;
    int32_t range[2];

    for (uint64_t offset, next = table->rows ? search_rows(table, address) : 0;
         table->is_eh_frame && next_fde(table, &offset, &next, &entry);) {
        struct fde_facts facts = fde_check(table, offset, &entry.fde);

        if (facts.is_plain && facts.highest_register <= max_register) {
            memcpy(range, entry.fde.start, sizeof(range));
            if (address - (table->address + offset + 8 + (uint64_t)range[0]) < (uint32_t)range[1])
                return offset;
        }
        if (table->rows)
            break;
    }
    return 0;
}
