/* Finds the ELF symbol that holds an address. */
#pragma once

#include "debuginfo/elf_file.h"

struct symtab_entry {
    uint64_t address;
    const char *name; /* mangled, and perhaps with "@VERSION"; belongs to the file */
    uint32_t size;
    uint32_t rank;
};

/* Zeroed is empty. */
struct symtab {
    struct symtab_entry *symbols; /* by address, one for each */
    size_t count;
};

/* Adds .symtab and .dynsym. Of aliases, it keeps the name that a caller would write. */
void symtab_add(struct symtab *table, const struct elf_file *file);
/* Or NULL. */
const struct symtab_entry *symtab_at(const struct symtab *table, uint64_t address);
void symtab_free(struct symtab *table);
