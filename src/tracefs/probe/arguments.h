/* From a probe's arguments as written to the kernel's fetch syntax. */
#pragma once

#include "tracefs/probe/variables.h"

/* The arguments of one definition. Set the first three, and zero the rest. */
struct argument_list {
    struct probe_site *site;
    bool is_return;
    bool by_type; /* as in struct resolve_options */
    struct text text, enums;
    size_t count;
};

/* Whether the argument is looked up in debuginfo, rather than passed to the kernel as it is. */
bool argument_needs_variables(const struct argument_spec *argument);

/* Adds one argument, or those that $vars or $params stands for. ENODATA: not available here. */
int argument_list_add(struct argument_list *list, const struct argument_spec *argument,
                      struct error *error);

/* Adds an argument in the kernel's syntax. `type` may be NULL. Returns its final name. */
const char *argument_list_add_raw(struct argument_list *list, const char *name, const char *fetch,
                                  const char *type);

/* Moves the texts into a definition. */
void argument_list_finish(struct argument_list *list, struct probe_definition *definition);
