/* The parts of a DSO that are loaded on demand, for its rules and its names. */
#pragma once

#include "debuginfo/dso/dso.h"

struct named_scope {
    const char *function, *file;
    uint32_t line;
};

/* One address. Each part is worked out when it is first wanted. */
struct dso_address {
    const struct unwind_rule *rule;
    bool has_symbol, has_scopes, has_code_check, is_call, is_signal_return;
    const char *symbol;
    uint64_t symbol_start;
    struct named_scope *scopes; /* innermost first */
    size_t scope_count;
};

/* Valid until the next call for this DSO. */
struct dso_address *dso_at(struct dso *dso, uint64_t address);

void dso_load_symbols(struct dso *dso);
/* Or NULL. */
Dwarf *dso_dwarf(struct dso *dso);
