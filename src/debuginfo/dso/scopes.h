/* What DWARF says about an address: the functions that were inlined there, and source lines. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "debuginfo/locate.h"

enum {
    MAX_SCOPES = 64
};

/* Strings belong to the Dwarf, and are NULL where unknown. */
struct scope_line {
    const char *function; /* perhaps mangled */
    const char *directory, *file;
    uint32_t line;
};

struct die_ranges {
    struct die_range *items;
    size_t count;
};

/* Set `info` and zero the rest. It is built as addresses are asked for. */
struct scope_index {
    struct debuginfo *info;
    struct error *split_failure; /* why a unit of split DWARF could not be had; or NULL */
    bool has_units;
    struct die_ranges units;
    struct map functions; /* a unit's offset to its struct unit_functions */
};

/*
 * Innermost first; all but the last were inlined. Each has the line that leads to the one before
 * it, if `with_lines`. Returns how many there are, which is 0 outside every unit.
 */
size_t scopes_at(struct scope_index *index, uint64_t address, bool with_lines,
                 struct scope_line scopes[MAX_SCOPES]);

void scope_index_free(struct scope_index *index);
