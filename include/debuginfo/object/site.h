/* The parts of an object that are loaded on demand, for its rules and its names. */
#pragma once

#include "debuginfo/object.h"

struct site_scope {
    const char *function, *file;
    uint32_t line;
};

/* One address. Each part is worked out when it is first wanted. */
struct site {
    const struct rule *rule;
    bool has_symbol, has_scopes, has_code_check, is_call, is_signal_return;
    const char *symbol;
    uint64_t symbol_start;
    struct site_scope *scopes; /* innermost first */
    size_t scope_count;
};

/* Valid until the next call for this object. */
struct site *object_site(struct object *object, uint64_t address);

void object_load_symbols(struct object *object);
/* Or NULL. */
Dwarf *object_dwarf(struct object *object);
