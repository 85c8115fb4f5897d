/*
 * Call frame information that may be hostile. libdw allocates room for any register that an entry
 * names, and again for each state that it remembers, so it runs only entries that pass a check.
 */
#pragma once

#include <elfutils/libdw.h>

#include "debuginfo/elf_file.h"

/* One file's .eh_frame or .debug_frame. Zeroed is closed. Read-only for callers. */
struct cfi_table {
    bool is_open, is_eh_frame;
    Dwarf_CFI *cfi;        /* NULL if there is none to trust */
    struct elf_file *copy; /* in memory, if the file has .eh_frame_hdr */
    const uint8_t *ident;
    Elf_Data entries;
    uint64_t address;
    const char *rows; /* the search table of .eh_frame_hdr */
    uint64_t row_count, row_base;
};

/* Each does nothing to a table that is open. `dwarf` may be NULL. */
void cfi_open_eh_frame(struct cfi_table *table, const struct elf_file *file);
void cfi_open_debug_frame(struct cfi_table *table, Dwarf *dwarf);
void cfi_close(struct cfi_table *table);

/* Where the function around `address` starts, by the search table; or 0. */
uint64_t cfi_function_at(const struct cfi_table *table, uint64_t address);

/* The state at `address`, for the caller to free; or NULL. */
Dwarf_Frame *cfi_frame_at(const struct cfi_table *table, uint64_t address);

/*
 * The offset of the FDE for `address`, if it is safe for libunwind too, which indexes by any
 * register, divides by any operand and follows any jump; or 0.
 */
uint64_t cfi_plain_fde_at(const struct cfi_table *table, uint64_t address, unsigned max_register);
