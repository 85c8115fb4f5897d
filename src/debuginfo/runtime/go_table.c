#include "debuginfo/runtime/go_table.h"

#include <string.h>

#include "base/alloc.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
    LARGEST_TABLE = 512 << 20,
    MAX_CANDIDATES = 64,
    /* In words of the runtime's pcHeader, after its first 8 bytes. */
    HEADER_FUNCTION_COUNT = 0,
    HEADER_FIRST_PART = 3,
    HEADER_WORDS = 8,
    /* In words of its moduledata, which starts with the header's address. */
    MODULE_NAMES = 1,
    MODULE_TEXT = 22,
    MODULE_FIRST_BASE = 37,
    MODULE_WORDS = MODULE_FIRST_BASE + ARRAY_SIZE(((struct go_table *)0)->data_bases),
};

uint32_t go_part_word(struct go_part part, uint64_t offset)
{
    uint32_t word = UINT32_MAX;

    if (offset < part.size && part.size - offset >= sizeof(word))
        memcpy(&word, part.bytes + offset, sizeof(word));
    return word;
}

static size_t word_size(const struct elf_file *file)
{
    return gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT);
}

static uint64_t word_at(const struct elf_file *file, const uint8_t *bytes)
{
    uint64_t word = 0;

    memcpy(&word, bytes, word_size(file));
    return word;
}

/* For the caller to free, with a NUL after it; or NULL. */
static uint8_t *read_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    if (!elf_file_section(file, name, header) || header->sh_size > MIN(file->size, LARGEST_TABLE))
        return NULL;

    uint8_t *bytes = xcalloc(1, header->sh_size + 1);

    elf_file_read(file, header->sh_offset, bytes, header->sh_size);
    return bytes;
}

static bool parse_header(struct go_table *table, struct go_part whole)
{
    struct go_part *parts[] = {&table->names, &table->units, &table->files, &table->values,
                               &table->functions};
    uint32_t magic = go_part_word(whole, 0);

    if (magic != MAGIC_1_18 && magic != MAGIC_1_20)
        return false;

    size_t size = word_size(table->file);
    uint64_t previous = 8 + HEADER_WORDS * size;

    if (whole.size < previous || whole.bytes[4] || whole.bytes[5] || whole.bytes[7] != size)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        uint64_t offset = word_at(table->file, whole.bytes + 8 + (HEADER_FIRST_PART + i) * size);

        if (offset < previous || offset > whole.size)
            return false;
        *parts[i] = (struct go_part){whole.bytes + offset, whole.size - offset};
        previous = offset;
    }
    table->is_before_1_20 = magic == MAGIC_1_18;
    table->quantum = whole.bytes[6];
    table->function_count = go_part_word(whole, 8 + HEADER_FUNCTION_COUNT * size);
    return table->quantum && table->function_count &&
           table->function_count < table->functions.size / 8;
}

/* Some linkers leave a pointer's value only in its relocation. */
static void relocate(const struct elf_file *file, const GElf_Shdr *target, uint8_t *bytes)
{
    GElf_Shdr header;
    GElf_Rela entry;

    for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
        Elf_Data *data = header.sh_type == SHT_RELA ? elf_getdata(section, NULL) : NULL;

        for (int i = 0; data && gelf_getrela(data, i, &entry); i++) {
            uint64_t offset = entry.r_offset - target->sh_addr;

            if (!GELF_R_SYM(entry.r_info) && offset < target->sh_size &&
                target->sh_size - offset >= sizeof(entry.r_addend))
                memcpy(bytes + offset, &entry.r_addend, sizeof(entry.r_addend));
        }
    }
}

/* Go's code does not start at .text if C's comes before it. Only the moduledata says where. */
static bool read_module(struct go_table *table, uint64_t header_address, uint64_t names_address)
{
    const struct elf_file *file = table->file;
    size_t size = word_size(file);
    GElf_Shdr header;
    AUTO_FREE uint8_t *bytes =
        read_section(file, ".go.module", &header) ?: read_section(file, ".noptrdata", &header);

    if (!bytes)
        return false;
    relocate(file, &header, bytes);
    for (size_t at = 0; at + (MODULE_TEXT + 1) * size <= header.sh_size; at += size) {
        if (word_at(file, bytes + at) != header_address ||
            word_at(file, bytes + at + MODULE_NAMES * size) != names_address)
            continue;
        table->text = word_at(file, bytes + at + MODULE_TEXT * size);
        for (size_t i = MODULE_FIRST_BASE; i < MODULE_WORDS; i++)
            if (at + (i + 1) * size <= header.sh_size)
                table->data_bases[i - MODULE_FIRST_BASE] = word_at(file, bytes + at + i * size);
        return true;
    }
    return false;
}

/* A C linker merges the table of position-independent code into a section with other data. */
static bool search_section(struct go_table *table, const char *name)
{
    GElf_Shdr header;
    size_t candidates = 0;

    if (!(table->bytes = read_section(table->file, name, &header)))
        return false;
    table->size = header.sh_size;
    for (size_t at = 0; at < table->size && candidates < MAX_CANDIDATES; at += sizeof(uint32_t)) {
        if (!parse_header(table, (struct go_part){table->bytes + at, table->size - at}))
            continue;
        candidates++;
        if (read_module(table, header.sh_addr + at,
                        header.sh_addr + (uint64_t)(table->names.bytes - table->bytes)))
            return true;
    }
    free(table->bytes);
    return false;
}

bool go_table_read(struct go_table *table, const struct elf_file *file)
{
    *table = (struct go_table){.file = file};
    if (file->header.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    return search_section(table, ".gopclntab") || search_section(table, ".data.rel.ro.gopclntab") ||
           (elf_file_section(file, ".go.buildinfo", NULL) && search_section(table, ".data.rel.ro"));
}
