/* What an ELF file would make libelf allocate, found out before it does. */
#pragma once

#include "debuginfo/elf_file.h"

/* libelf allocates for each section as it opens a file, so this needs no `file->elf`. */
uint64_t elf_claimed_sections(const struct elf_file *file, const uint8_t *ident);

/* Whether its sections, once expanded, hold more than 2 GiB. */
bool elf_is_oversized(const struct elf_file *file);
