/* The running kernel's symbols, with those of its modules and BPF programs. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct kallsym {
    uint64_t address;
    const char *name;
    const char *module; /* "bpf" for a BPF program; empty for the kernel itself */
    uint32_t size;      /* up to the next address, or to the end of its module */
    char type;          /* as nm has it: t, T, w and W are code */
};

/* Read-only for callers. */
struct kallsyms {
    struct kallsym *symbols; /* by address; of aliases, the best name is last */
    size_t count;
    bool hidden; /* by kptr_restrict: the names are there, but every address is 0 */
    char *text;
};

struct kallsyms *kallsyms_load(struct error *error);
/* From the text of /proc/kallsyms, which it takes over, and of /proc/modules or NULL. */
struct kallsyms *kallsyms_parse(char *text, const char *modules);
/* `table` may be NULL. */
void kallsyms_free(struct kallsyms *table);

/* Changes when a module or a BPF program comes or goes. Far cheaper than loading. */
uint64_t kallsyms_fingerprint(void);

/* The symbol that holds an address, or NULL. */
const struct kallsym *kallsyms_at(const struct kallsyms *table, uint64_t address);
/* The next symbol of this name after `previous`, or the first if that is NULL; or NULL. */
const struct kallsym *kallsyms_named(const struct kallsyms *table, const char *name,
                                     const struct kallsym *previous);

static inline bool kallsym_is_code(const struct kallsym *symbol)
{
    return symbol->type == 't' || symbol->type == 'T' || symbol->type == 'w' || symbol->type == 'W';
}
