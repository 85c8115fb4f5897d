#include "debuginfo/elf_sizes.h"

#include "base/affix.h"

/* A sparse or compressed file can claim any size at no cost to its author. */
#define MAX_SECTION_BYTES (UINT64_C(2) << 30)

static uint64_t read_field(const struct elf_file *file, uint64_t offset, size_t size, bool big)
{
    uint8_t bytes[8] = {0};
    uint64_t value = 0;

    elf_file_read(file, offset, bytes, size);
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[big ? i : size - 1 - i];
    return value;
}

#define READ_FIELD(file, base, type, member, big) \
    read_field(file, (base) + offsetof(type, member), sizeof(((type *)0)->member), big)

uint64_t elf_claimed_sections(const struct elf_file *file, const uint8_t *ident)
{
    bool big = ident[EI_DATA] == ELFDATA2MSB;
    bool wide = ident[EI_CLASS] == ELFCLASS64;
    uint64_t count = wide ? READ_FIELD(file, 0, Elf64_Ehdr, e_shnum, big)
                          : READ_FIELD(file, 0, Elf32_Ehdr, e_shnum, big);
    uint64_t table = wide ? READ_FIELD(file, 0, Elf64_Ehdr, e_shoff, big)
                          : READ_FIELD(file, 0, Elf32_Ehdr, e_shoff, big);

    if (count || !table)
        return count;
    return wide ? READ_FIELD(file, table, Elf64_Shdr, sh_size, big)
                : READ_FIELD(file, table, Elf32_Shdr, sh_size, big);
}

static uint64_t loaded_size(const struct elf_file *file, const GElf_Shdr *header, const char *name)
{
    bool big = file->header.e_ident[EI_DATA] == ELFDATA2MSB;
    uint64_t expanded = 0;

    /* libelf refuses a section that lies outside the file. */
    if (header->sh_type == SHT_NOBITS || header->sh_size > file->size)
        return 0;
    if (header->sh_flags & SHF_COMPRESSED)
        expanded = file->header.e_ident[EI_CLASS] == ELFCLASS64
                       ? READ_FIELD(file, header->sh_offset, Elf64_Chdr, ch_size, big)
                       : READ_FIELD(file, header->sh_offset, Elf32_Chdr, ch_size, big);
    else if (name && starts_with(name, ".zdebug"))
        expanded = read_field(file, header->sh_offset + strlen("ZLIB"), 8, true);
    return MAX(expanded, header->sh_size);
}

static bool is_oversized(const struct elf_file *file, bool with_names)
{
    uint64_t total = 0;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
        uint64_t size =
            loaded_size(file, &header, with_names ? elf_file_section_name(file, &header) : NULL);

        if (size > MAX_SECTION_BYTES - total)
            return true;
        total += size;
    }
    return false;
}

bool elf_is_oversized(const struct elf_file *file)
{
    /* The names are in a section too, so they are safe to read only after a first pass. */
    return is_oversized(file, false) || is_oversized(file, true);
}
