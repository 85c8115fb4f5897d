/* Finds the compilation units worth reading, and the functions in one. */
#pragma once

#include "base/alloc.h"
#include "tracefs/probe/target.h"

/* For a local list whose first member is its array, which is freed at the end of the scope. */
#define AUTO_FREE_LIST AUTO_FREE

/* Free `dies` when done. */
struct unit_list {
    Dwarf_Die *dies;
    size_t count;
};

/* Every unit that may use the name, and perhaps others; all of them for NULL. */
struct unit_list units_with_name(struct target *target, const char *name);
/* The same for a source file. */
struct unit_list units_with_file(struct target *target, const char *file);
bool unit_at(struct target *target, uint64_t address, Dwarf_Die *unit);
/* Adds a unit unless the list has it. */
void unit_list_add(struct unit_list *list, Dwarf_Die unit);

bool unit_is_c(Dwarf_Die *die);

/* The code of a function: on its own, or as one copy inlined into another. */
struct instance {
    Dwarf_Die die;
    size_t outer; /* the index of the function that holds it; its own unless it is inlined */
};

/* Each function comes just before what is inlined into it. Free the result. */
struct instance *unit_instances(Dwarf_Die *unit, size_t *count);

bool instance_entry(Dwarf_Die *die, uint64_t *address);

/* DW_AT_decl_file or DW_AT_call_file, or NULL; and a number such as a line, or 0. */
const char *die_file(Dwarf_Die *die, unsigned attribute);
int die_number(Dwarf_Die *die, unsigned attribute);
bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *result);

/* The directory in which the DIE's unit was compiled, or NULL. */
const char *die_build_dir(Dwarf_Die *die);

/* A source path without the directory in which its unit was compiled. */
const char *source_path_within_build(Dwarf_Die *die, const char *path);

/* Whether either path is the end of the other. */
bool source_paths_match(const char *a, const char *b);

enum {
    DEEPEST_NESTING = 64 /* of DIEs and types; damaged files can hold cycles */
};

#define FOR_EACH_CHILD(child, parent) \
    for (int more = dwarf_child(parent, child); more == 0; more = dwarf_siblingof(child, child))
