/* From a probe's arguments as written to the kernel's fetch syntax. */
#pragma once

#include "probe/variables.h"

/* The arguments of one definition. Set the first three, and zero the rest. */
struct argument_list {
    struct site *site;
    bool is_return;
    bool by_type; /* as in struct resolve_options */
    struct text text, enums;
    size_t count;
};

/* Whether it is read from debuginfo, rather than passed to the kernel as it is. */
bool argument_needs_variables(const struct argument_spec *argument);

/* Adds one argument, or those that $vars or $params stands for. ENODATA: not available here. */
int argument_list_add(struct argument_list *list, const struct argument_spec *argument,
                      struct error *error);

/* Adds one that is already in the kernel's syntax. `type` may be NULL. Returns its final name. */
const char *argument_list_add_raw(struct argument_list *list, const char *name, const char *fetch,
                                  const char *type);

/* Moves the texts into a definition. */
void argument_list_finish(struct argument_list *list, struct probe_definition *definition);

/* An object that an expression has reached. */
struct object {
    struct storage storage;
    uint64_t offset; /* in the storage */
    struct type type;
    uint32_t bit_size, bit_shift; /* of a bitfield, from `offset` */
    bool user_memory;             /* what pointers lead to from here on */
};

/* Follows ".member", "->member" and "[index]". */
int object_follow(struct site *site, struct object *object, const struct argument_spec *argument,
                  struct error *error);

/* What the kernel is to read, and as what. */
struct reading {
    struct fetch fetch;
    const char *type; /* comes in as the one that was asked for, or NULL */
};

int object_read(struct site *site, struct object *object, const char *expression, bool by_type,
                struct reading *reading, struct error *error);

/* The value of a pointer becomes what it points to. */
void object_dereference(struct site *site, struct object *object);

/* Adds a definition for each of the places. */
int resolve_places(struct target *target, const struct probe_spec *spec,
                   const struct place_list *places, const struct resolve_options *options,
                   struct probe_definitions *list, struct error *error);

/* Adds the definitions of the USDT markers that a spec names. */
int markers_resolve(struct target *target, const struct probe_spec *spec,
                    const struct resolve_options *options, struct probe_definitions *list,
                    struct error *error);

/* Adds "%sdt_PROVIDER:NAME" for each marker to an array, in the target's memory. */
void markers_list(struct target *target, const char ***names, size_t *count);

/* One operand of a marker, such as "-4@8(%rbp)". The fetch is NULL if the kernel has no way. */
const char *marker_operand_fetch(struct site *site, const char *operand, const char **type);
