/* Finds one variable by its name, and explains why it cannot be fetched. */
#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "tracefs/probe/units.h"
#include "tracefs/probe/variables.h"

enum {
    MAX_RUNS_SHOWN = 12
};

struct line_state {
    int line;
    bool declared, available;
};

static int compare_lines(const void *a, const void *b)
{
    return ((const struct line_state *)a)->line - ((const struct line_state *)b)->line;
}

/* One entry for each line of the site's function, available if the variable is at any place. */
static struct line_state *survey(struct probe_site *site, const char *name, size_t *count)
{
    AUTO_FREE_LIST struct place_list places = {0};
    struct line_state *states = NULL;

    *count = 0;
    places_of_scope(&site->place, &places);
    for (size_t i = 0; i < places.count; i++) {
        struct probe_site there = {site->target, places.items[i], site->arena};
        AUTO_FREE_LIST struct variable_list list = {0};
        int line = there.place.line - there.place.first_line;
        size_t at = 0;

        variables_of_scope(&there, &list, IGNORED_ERROR);

        const struct variable *variable = variables_named(&list, name);

        while (at < *count && states[at].line != line)
            at++;
        if (at == *count)
            ARRAY_PUSH(states, *count)->line = line;
        states[at].declared |= variable != NULL;
        states[at].available |= variable && variable_is_available(&there, variable);
    }
    if (states)
        qsort(states, *count, sizeof(*states), compare_lines);
    return states;
}

/* Returns whether the function has a variable of this name at all. */
static bool append_availability(struct probe_site *site, const char *name, struct error *error)
{
    size_t count = 0, runs = 0;
    AUTO_FREE struct line_state *states = survey(site, name, &count);
    bool declared = false;

    for (size_t i = 0; i < count; i++) {
        size_t first = i;

        declared |= states[i].declared;
        if (!states[i].available || runs++ >= MAX_RUNS_SHOWN)
            continue;
        while (i + 1 < count && states[i + 1].available)
            i++;
        if (runs == 1)
            error_append(error, "; it is available at %s:%d", site->place.name, states[first].line);
        else
            error_append(error, ", %d", states[first].line);
        if (i > first)
            error_append(error, "-%d", states[i].line);
    }
    if (!runs && declared)
        error_append(error, ", and is available at no line of %s", site->place.name);
    return declared;
}

static const char *where(struct probe_site *site)
{
    const struct probe_place *place = &site->place;

    if (!place->line)
        return place_label(place, site->arena);
    return probe_printf(site->arena, "%s:%d (%s)", place->name ? place->name : place->file,
                        place->line - place->first_line, place_label(place, site->arena));
}

static int explain_unavailable(struct probe_site *site, struct variable *variable,
                               struct error *error)
{
    const char *state = "is optimised out";

    if (!variable->has_die)
        return target_lacks_dwarf(
            site->target, probe_printf(site->arena, "finding how '%s' is passed", variable->name),
            error);
    if (type_plain(variable->type).kind == TYPE_FLOAT)
        state = "is optimised out or in a floating-point register, which a probe cannot read,";
    else if (place_is_call_target(&site->place) && !variable->is_parameter)
        state = "has no value yet";
    else if (storage_is_available(&variable->storage))
        state = "is optimised out (its value would have to be computed)";
    error_format(error, ENODATA, "'%s' %s at %s", variable->name, state, where(site));
    append_availability(site, variable->name, error);
    return -ENODATA;
}

/* A global that the site's own source file does not declare. */
static bool find_elsewhere(struct probe_site *site, const char *name, struct variable *variable)
{
    const struct target_symbol *symbol = target_symbol_named(site->target, name);

    if (!symbol || symbol->is_code ||
        !(symbol->is_global || target_symbol_is_unique(site->target, symbol)))
        return false;

    AUTO_FREE_LIST struct unit_list units = units_with_name(site->target, name);
    Dwarf_Die child;

    *variable = (struct variable){.name = symbol->name, .type = {.kind = TYPE_OTHER}};
    variable->storage = storage_of_symbol(symbol);
    for (size_t i = 0; i < units.count && variable->type.kind == TYPE_OTHER; i++)
        FOR_EACH_CHILD(&child, &units.dies[i])
            if (dwarf_tag(&child) == DW_TAG_variable && dwarf_diename(&child) &&
                strcmp(dwarf_diename(&child), name) == 0 &&
                (dwarf_hasattr_integrate(&child, DW_AT_external) == 1) == symbol->is_global)
                variable->type = type_of_die(&child);
    return true;
}

static int explain_unknown(struct probe_site *site, const char *name, struct variable_list *known,
                           struct error *error)
{
    struct suggestions nearest = {.wanted = name};

    error_format(error, ENODATA, "'%s' is out of scope at %s", name, where(site));
    if (append_availability(site, name, error))
        return -ENODATA;
    variables_of_unit(site, NULL, known);
    for (size_t i = 0; i < known->count; i++)
        suggestions_offer(&nearest, known->items[i].name);
    error_format(error, ENOENT, "no variable '%s' at %s", name, where(site));
    suggestions_append(&nearest, error);
    if (!nearest.count)
        error_append(error, "; 'weft probe -V' lists those that there are");
    if (!site->place.has_function)
        error_append(error, "\nBTF has only parameters, and locals need debuginfo: %s",
                     site->target->dwarf ? "none covers this code"
                                         : target_why_no_dwarf(site->target));
    return -ENOENT;
}

int variable_find(struct probe_site *site, const char *name, struct variable *variable,
                  struct error *error)
{
    AUTO_FREE_LIST struct variable_list list = {0};
    int result = variables_of_scope(site, &list, error);
    bool local = variables_named(&list, name) != NULL;

    /* Where the scope is unknown, a global might be hidden by a local. */
    bool sure = site->place.has_scope || !site->place.has_function;

    if (!local && sure)
        variables_of_unit(site, name, &list);

    const struct variable *found = variables_named(&list, name);

    if (found)
        *variable = *found;
    if (found && !variable_is_available(site, variable))
        result = local ? explain_unavailable(site, variable, error)
                       : error_set(error, ENODATA,
                                   "'%s' has no one address in %s: it is per-CPU, thread-local, "
                                   "optimised out or defined in another file",
                                   name, site->target->name);
    else if (found || (sure && find_elsewhere(site, name, variable)))
        result = 0;
    else if (result == 0)
        result = explain_unknown(site, name, &list, error);
    return result;
}
