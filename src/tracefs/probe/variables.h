/* The variables that a probe can see at one address, from DWARF or else from BTF. */
#pragma once

#include "tracefs/probe/storage.h"

struct variable {
    const char *name;
    struct type type;
    struct storage storage;
    bool is_parameter;
    bool has_die;
    Dwarf_Die die;
};

/* Inner scopes first, without what they hide. Zeroed is empty; free `items` when done. */
struct variable_list {
    struct variable *items;
    size_t count;
};

/* Moves a site at a function's entry past the prologue, if its parameters cannot be read before. */
void site_settle(struct probe_site *site);

/* Adds parameters and locals, available or not. Fails if nothing describes the function. */
int variables_of_scope(struct probe_site *site, struct variable_list *list, struct error *error);
/* Adds those outside any function that the site's source file knows; with `name`, only that. */
void variables_of_unit(struct probe_site *site, const char *name, struct variable_list *list);

/* Whether the scope has parameters that the list lacks: unnamed, hidden, or in a C++ pack. */
bool variables_lack_parameters(struct probe_site *site, const struct variable_list *list);

const struct variable *variables_named(const struct variable_list *list, const char *name);

/* A local or a global. If it is not available, the error says where it is. */
int variable_find(struct probe_site *site, const char *name, struct variable *variable,
                  struct error *error);

/* Whether the kernel can fetch it, a member of it, or what it points to. */
bool variable_is_available(struct probe_site *site, const struct variable *variable);

/* The type of the site's function, if it is known. */
bool site_function_type(struct probe_site *site, struct type *function);
