/* What is probed: the kernel, a module or a user file. Each part is read on first use. */
#pragma once

#include "base/map.h"
#include "debuginfo/cfi.h"
#include "debuginfo/locate.h"
#include "tracefs/probe/resolve.h"

enum target_kind {
    TARGET_KERNEL,
    TARGET_MODULE,
    TARGET_USER,
};

/* Addresses are those of the DWARF, or of kallsyms where the kernel has none. */
struct target_symbol {
    uint64_t address, size; /* the size is 0 if unknown */
    const char *name;
    const char *version; /* or NULL */
    bool is_code, is_global;
    bool is_indirect;    /* an IFUNC: the address is its resolver's */
    bool is_old_version; /* not the one that new programs link to */
};

/* Zeroed is empty. */
struct target_index {
    size_t lookups;
    struct map by_name, by_address, btf_functions;
    const struct target_symbol **same_name, **same_address; /* for each symbol, the next such */
    const void *unit;           /* the latest that place_at() has read, */
    struct instance *instances; /* its functions, */
    size_t instance_count;
    struct map entries; /* and those that are not inlined, by their first address */
};

struct target {
    struct target_options options;
    enum target_kind kind;
    const char *name;      /* for messages; a user file's absolute path */
    const char *module;    /* the kernel's name for it, with _ for - */
    unsigned machine;      /* EM_X86_64 */
    struct elf_file *file; /* the one that was named; or NULL */
    int root; /* of `options.process`, if `file` was found there and is not this machine's; else 0
               */
    bool is_go;
    struct arena arena;

    bool dwarf_tried, symbols_tried, btf_tried;
    struct error no_dwarf;      /* why target_dwarf() gives NULL */
    struct error no_split_unit; /* why a unit of split DWARF could not be had, if one could not */
    struct elf_file *debug_file;
    struct debuginfo info;
    struct Dwfl *relocator;
    struct Dwfl_Module *relocated;
    uint64_t bias; /* from the DWARF's addresses to the relocator's */
    Dwarf *dwarf;
    bool units_seen;            /* libdw has read every unit's header */
    struct cfi_table frames[2]; /* .eh_frame and .debug_frame, opened on demand */
    struct btf *btf, *base_btf;

    struct target_symbol *symbols;
    size_t symbol_count;
    struct target_index index;
    struct kallsyms *kallsyms;
    struct target *latest_module; /* from target_module_with() */
    bool addresses_hidden;        /* kptr_restrict hides them, so the symbols' are made up */
};

/*
 * Sets `name` and `file`. A bare name is looked for in the current directory, then as a command,
 * then as a library: as `options.process` would, and failing that as weft would.
 */
int target_open_binary(struct target *target, struct error *error);

Dwarf *target_dwarf(struct target *target);
const struct btf *target_btf(struct target *target);

/* Fails with "WHAT needs debuginfo", why there is none, and how to get it. */
int target_lacks_dwarf(struct target *target, const char *what, struct error *error);

/* Adds a line to the error if what was not found may be in a missing .dwo file. */
void target_mention_split_dwarf(struct target *target, struct error *error);
/* "install the package ...", or what else would help. */
const char *target_debuginfo_advice(struct target *target);
/* Why there is no DWARF, with that advice. */
const char *target_why_no_dwarf(struct target *target);

/* The same kernel's module that has this function, valid until the next call; or NULL. */
struct target *target_module_with(struct target *kernel, const char *function);

/* Fills `symbols`. Fails only if there is no source of them. */
int target_load_symbols(struct target *target, struct error *error);
/* The first symbol of this name, preferring a global one; or NULL. */
const struct target_symbol *target_symbol_named(struct target *target, const char *name);
bool target_symbol_is_unique(struct target *target, const struct target_symbol *symbol);
/* The symbol from which the kernel's own addresses are counted; NULL in a module. */
const struct target_symbol *target_text_symbol(struct target *target);
/* Whether two addresses are as far apart in the loaded module as they are here. */
bool target_same_section(const struct target *target, uint64_t a, uint64_t b);
/* The code or data symbol that holds an address, or NULL. */
const struct target_symbol *target_symbol_at(struct target *target, uint64_t address, bool code);

/* The symbols of a name in turn, from a `previous` of NULL. */
const struct target_symbol *target_next_named(struct target *target, const char *name,
                                              const struct target_symbol *previous);
/* The same for those that start at an address; but none until many look-ups have made an index. */
const struct target_symbol *target_next_starting_at(struct target *target, uint64_t address,
                                                    const struct target_symbol *previous);
/* The BTF_KIND_FUNC of a name; or NULL. */
const struct btf_type *target_btf_function(struct target *target, const char *name);
void target_index_free(struct target_index *index);

/* Copies code from a user file, and returns how much there was. */
size_t target_read_code(const struct target *target, uint64_t address, void *bytes, size_t length);
