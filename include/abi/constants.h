/* The enums and flag sets of the descriptions in beautifiers/. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "record/record.h"

struct constant {
    const char *name; /* in full: "O_RDONLY" */
    uint64_t value;
    uint8_t prefix_length; /* of "O_" */
    bool is_own;           /* strace lacks the name, so its format shows the number */
};

struct set_entry {
    uint64_t mask;     /* in flags: the bits that must equal the constant */
    uint32_t constant; /* an index in all_constants */
};

/* A catalog's names need no relocation. They are sorted by value, and then by name. */
struct catalog_entry {
    uint32_t value;
    uint32_t name; /* an offset in node_names */
};

/* An enum's entries are sorted by value; flags keep the description's order. */
struct constant_set {
    const char *family; /* or NULL */
    uint32_t first, count;
    uint32_t zeros_end; /* from this entry on, no constant is 0 */
    bool is_flags;
    uint32_t catalog_first, catalog_count; /* a catalog has these in place of entries */
};

/* An enum, a flag set, or a type that is marked `export`. */
struct named_type {
    uint32_t name;            /* an offset in node_names */
    uint32_t type[ABI_COUNT]; /* 0 where the ABI lacks it */
};

extern const struct constant all_constants[];
extern const struct set_entry set_entries[];
extern const struct catalog_entry catalog_entries[];
extern const struct constant_set constant_sets[];
extern const struct named_type named_types[]; /* sorted */
extern const size_t named_type_count;

/* The index in type_nodes of a named type, or 0. */
uint32_t type_find(enum abi abi, const char *name);

/* A set by its name in the descriptions, such as "open_flags"; or NULL. */
const struct constant_set *constant_set_find(enum abi abi, const char *name);

/* An enum's first name for `value`, or NULL. */
const struct constant *constant_set_choose(const struct constant_set *set, uint64_t value);

/* The first of a catalog's `count` names for `value`. */
const struct catalog_entry *catalog_choose(const struct constant_set *set, uint32_t value,
                                           size_t *count);
/* A constant of any catalog by its name, or NULL. */
const struct catalog_entry *catalog_find(enum abi abi, const char *name);

/* A constant of any other set by its full name, or NULL. This searches them all. */
const struct constant *constant_find(enum abi abi, const char *name);
