/* From a probe's arguments as written to the kernel's fetch syntax. */
#pragma once

#include "tracefs/probe/storage.h"
#include "tracefs/probe/variables.h"

enum {
    MAX_OMISSIONS_NAMED = 16
};

/* What $params, $vars and whole structs have left out, over all the places of a probe. Zeroed is
 * empty. */
struct omissions {
    struct {
        const char *name, *why;
        size_t places;
    } named[MAX_OMISSIONS_NAMED];
    size_t count;
    bool has_more, has_group, has_locals;
};

/* Gives a notice unless nothing was left out. */
void omissions_report(const struct omissions *omissions, const char *point, size_t places);

/* The arguments of one definition. Set the first five, and zero the rest. */
struct argument_list {
    struct probe_site *site;
    bool is_return;
    bool by_type; /* as in struct resolve_options */
    struct omissions *omissions;
    size_t limit; /* on the arguments that $params, $vars and whole structs come to */
    struct text text, enums;
    size_t count;
    uint32_t of_result; /* as in struct probe_definition */
};

/* Whether the argument is looked up in debuginfo, rather than passed to the kernel as it is. */
bool argument_needs_variables(const struct argument_spec *argument);

/* Adds one argument, or those that $vars or $params stands for. ENODATA: not available here. */
int argument_list_add(struct argument_list *list, const struct argument_spec *argument,
                      struct error *error);

/* Whether the function is sure to leave its result in registers that a probe can read. */
bool site_has_readable_result(struct probe_site *site, struct type result);

/* Adds an argument in the kernel's syntax. `type` may be NULL. Returns its final name. */
const char *argument_list_add_raw(struct argument_list *list, const char *name, const char *fetch,
                                  const char *type);

/* Moves the texts into a definition. */
void argument_list_finish(struct argument_list *list, struct probe_definition *definition);

/* Adds the definitions of the USDT markers that a spec names. */
int markers_resolve(struct target *target, const struct probe_spec *spec,
                    const struct resolve_options *options, struct probe_definitions *list,
                    struct error *error);

/* Adds "%sdt_PROVIDER:NAME" for each marker to an array, in the target's memory. */
void markers_list(struct target *target, const char ***names, size_t *count);

/* One operand of a marker, such as "-4@8(%rbp)". The fetch is NULL if the kernel has no way. */
const char *marker_operand_fetch(struct probe_site *site, const char *operand, const char **type);
