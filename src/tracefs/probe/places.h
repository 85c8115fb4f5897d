/* From a probe point to addresses. */
#pragma once

#include <stdbool.h>

#include "base/util.h"
#include "tracefs/probe/spec.h"
#include "tracefs/probe/units.h"

struct probe_place {
    uint64_t address;
    const char *name;                   /* of the function whose source this is */
    const struct target_symbol *symbol; /* that holds the address; or NULL */
    bool has_function, has_scope;
    Dwarf_Die function; /* that holds the address */
    Dwarf_Die scope;    /* whose variables are meant: the function, or a copy inlined into it */
    bool inlined;
    bool at_entry; /* of the scope, or else of the symbol */
    const char *file;
    int line, first_line; /* 0 unless it was found by its line */
    bool has_view;
    unsigned view; /* the index of its row among the line table's rows at the address */
};

/* Zeroed is empty. Free `items` when done. */
struct place_list {
    struct probe_place *items;
    size_t count;
};

/* Where a point is probed. Fails if that is nowhere, or in more places than the options allow. */
int places_find(struct target *target, const struct probe_spec *spec,
                const struct resolve_options *options, struct place_list *list,
                struct error *error);

/*
 * The entries of the functions that the spec names, and of their inlined copies and split-off
 * parts. Stops soon after `limit`. Fails with ENOENT if there is none.
 */
int places_of_functions(struct target *target, const struct probe_spec *spec, bool inlines,
                        size_t limit, struct place_list *list, struct error *error);

/* The places of every line of the spec's functions, or of its file. Ignores its line numbers. */
int places_of_lines(struct target *target, const struct probe_spec *spec, struct place_list *list,
                    struct error *error);

/* The same for the function or inlined copy that one place is in. */
void places_of_scope(const struct probe_place *place, struct place_list *list);

/* The same for one source file in one unit. */
void places_of_unit(Dwarf_Die *unit, const char *file, struct place_list *list);

/* Finds the symbol and, with DWARF, the function at an address. */
struct probe_place place_at(struct target *target, uint64_t address);

/* The entry of one of unit_instances(), without its address, name and symbol. */
struct probe_place place_of_instance(const struct instance *instances, size_t index);

/* Whether the place is the first instruction of a function that is not inlined. */
bool place_is_call_target(const struct probe_place *place);

/* The first address of a function at which unoptimised code has stored its parameters. */
bool place_after_prologue(const struct probe_place *place, uint64_t *address);

/* The functions that an IFUNC's resolver chooses between. */
void places_of_indirect(struct target *target, const struct target_symbol *resolver,
                        struct place_list *list);

/*
 * A Go function starts over once its stack has grown or it was preempted, so its first instructions
 * can run several times in one call. Moves a place at its start to just after those.
 */
void place_skip_stack_check(const struct target *target, struct probe_place *place);

/* Whether a user function that starts here has a direct jump back to its first instruction. */
bool place_is_loop_head(const struct target *target, const struct probe_place *place);

/* Fails if a user file's place is known to be inside an instruction. */
int place_check_boundary(struct target *target, const struct probe_place *place,
                         struct error *error);

/* Fails unless a call leads to the place, since a return probe overwrites the return address. */
int place_check_return(struct target *target, const struct probe_place *place, struct error *error);

/* "parse+16", or the address. */
const char *place_label(const struct probe_place *place, struct arena *arena);

/* Fails with the reason why a Go program takes no return probe. */
int refuse_go(const struct target *target, const struct resolve_options *options,
              struct error *error);

/* Adds a definition for each of the places. */
int define_places(struct target *target, const struct probe_spec *spec,
                  const struct place_list *places, const struct resolve_options *options,
                  struct probe_definitions *list, struct error *error);

/* The event's name, without _1 or _2. `place` is used only if the spec does not give a name. */
const char *define_event_name(const struct probe_spec *spec, const struct probe_place *place,
                              struct arena *arena);

/* The length of the 64-bit or 32-bit instruction that starts here, or 0 if it is not known. */
size_t x86_instruction_length(const uint8_t *code, size_t available, bool is_64_bit);

/* For "lea DISTANCE(%rip), REGISTER", the distance from the instruction's end. */
bool x86_relative_address(const uint8_t *code, size_t length, int32_t *distance);
