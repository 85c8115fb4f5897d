#include "debuginfo/symtab.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "debuginfo/sorted.h"

enum {
    MAX_SYMBOLS = 8 << 20,
    MAX_NESTED = 8,
    LONGEST_UNSIZED = 4096,
};

/* Lower is better. The low bits hold the name's length, and then whether it is weak. */
enum {
    RANK_UNSIZED = 1 << 20,
    RANK_LOCAL = 1 << 19,
    RANK_OLD_VERSION = 1 << 18,
    RANK_UNDERSCORE = 1 << 13,
    LONGEST_RANKED = RANK_UNDERSCORE / 2 - 1,
};

static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
    size_t length = strnlen(name, LONGEST_RANKED);
    const char *version = memchr(name, '@', length);
    uint32_t rank = 2 * (uint32_t)(version ? (size_t)(version - name) : length);

    for (size_t i = 0; i < 8 && name[i] == '_'; i++)
        rank += RANK_UNDERSCORE;
    if (version && version[1] != '@')
        rank += RANK_OLD_VERSION;
    if (GELF_ST_BIND(symbol->st_info) == STB_WEAK)
        rank++;
    if (GELF_ST_BIND(symbol->st_info) == STB_LOCAL)
        rank += RANK_LOCAL;
    return symbol->st_size ? rank : rank + RANK_UNSIZED;
}

/* Assembly often gives no size. Such a symbol gets the rest of its section, until the next one. */
static uint64_t size_of(const struct elf_file *file, const GElf_Sym *symbol)
{
    GElf_Shdr section;

    if (symbol->st_size)
        return symbol->st_size;
    if (!gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section) ||
        !(section.sh_flags & SHF_EXECINSTR) ||
        symbol->st_value - section.sh_addr >= section.sh_size)
        return 0;
    return MIN(section.sh_addr + section.sh_size - symbol->st_value, LONGEST_UNSIZED);
}

static bool has_address(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);

    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT || type == STT_NOTYPE);
}

static void add_section(struct symtab *table, const struct elf_file *file, Elf_Scn *section,
                        const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;

    for (int i = 0; data && i < MAX_SYMBOLS && gelf_getsym(data, i, &symbol); i++) {
        /* What follows an unsized symbol is only known where local symbols are listed too. */
        if (!has_address(&symbol) || (!symbol.st_size && header->sh_type == SHT_DYNSYM))
            continue;

        const char *name = elf_strptr(file->elf, header->sh_link, symbol.st_name);
        uint64_t size = size_of(file, &symbol);

        /* Names with these first characters are the assembler's own labels. */
        if (!name || strchr("$.", name[0]) || !size || table->count == MAX_SYMBOLS)
            continue;
        *ARRAY_PUSH(table->symbols, table->count) = (struct symtab_entry){
            .address = symbol.st_value,
            .name = name,
            .size = (uint32_t)MIN(size, UINT32_MAX),
            .rank = rank_of(&symbol, name),
        };
    }
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symtab_entry *a = left, *b = right;

    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return strncmp(a->name, b->name, LONGEST_RANKED);
}

static void drop_aliases_and_labels(struct symtab *table)
{
    size_t kept = 1;

    for (size_t i = 1; i < table->count; i++) {
        const struct symtab_entry *next = &table->symbols[i];
        struct symtab_entry *last = &table->symbols[kept - 1];
        uint64_t distance = next->address - last->address;

        if (last->rank >= RANK_UNSIZED && distance && distance < last->size)
            last->size = (uint32_t)distance;
        if (distance && (next->rank < RANK_UNSIZED || distance >= last->size))
            table->symbols[kept++] = *next;
    }
    table->count = kept;
}

void symtab_add(struct symtab *table, const struct elf_file *file)
{
    size_t before = table->count;
    bool seen[2] = {false, false};
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
        bool is_full = header.sh_type == SHT_SYMTAB;

        if ((is_full || header.sh_type == SHT_DYNSYM) && !seen[is_full]) {
            add_section(table, file, section, &header);
            seen[is_full] = true;
        }
    }
    if (table->count == before)
        return;
    qsort(table->symbols, table->count, sizeof(*table->symbols), compare_symbols);
    drop_aliases_and_labels(table);
}

const struct symtab_entry *symtab_at(const struct symtab *table, uint64_t address)
{
    size_t after = count_up_to(table->symbols, table->count, sizeof(*table->symbols), address);

    for (size_t back = 1; back <= MIN(after, MAX_NESTED); back++) {
        const struct symtab_entry *symbol = &table->symbols[after - back];

        if (address - symbol->address < symbol->size)
            return symbol;
    }
    return NULL;
}

void symtab_free(struct symtab *table)
{
    free(table->symbols);
    *table = (struct symtab){0};
}
