/* Says which function and line each installed probe is on. */
#include <dwarf.h>
#include <stdlib.h>

#include "base/parse.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/places.h"
#include "tracefs/probe/reports.h"
#include "tracefs/probe/units.h"

/* Probes on one file come in a row, so one open target is enough. */
struct lister {
    struct target_options options;
    struct target *target;
    const char *opened;
    struct arena arena;
};

static struct target *open_target(struct lister *lister, const char *path, const char *module)
{
    const char *name = path ? path : module ? module : "";

    if (lister->opened && strcmp(lister->opened, name) == 0)
        return lister->target;
    target_close(lister->target);
    lister->options.binary = path;
    lister->options.module = module;
    lister->opened = name;
    lister->target = target_open(&lister->options, IGNORED_ERROR);
    return lister->target;
}

static bool find_address(struct target *target, const struct probe_definition *definition,
                         char *place, uint64_t *address)
{
    uint64_t offset = 0;

    if (definition->path)
        return elf_file_address_of(target->file, definition->offset, address);

    const struct target_symbol *symbol = target_symbol_named(target, strsep(&place, "+"));

    if (!symbol || target->addresses_hidden || (place && !parse_unsigned(place, &offset)))
        return false;
    *address = symbol->address + offset;
    return true;
}

/* Several lines can share an address; an event's name may tell which was meant. */
static int line_at(const struct probe_place *place, const char *event)
{
    const char *mark = strstr(event, "_L");
    long named = mark ? strtol(mark + 2, NULL, 10) : -1;
    AUTO_FREE_LIST struct place_list lines = {0};
    int found = -1;

    places_of_scope(place, &lines);
    for (size_t i = 0; i < lines.count; i++) {
        int line = lines.items[i].line - lines.items[i].first_line;

        if (lines.items[i].address == place->address && (line == named || !place->at_entry) &&
            (found < 0 || line == named))
            found = line;
    }
    return found;
}

static const char *describe(struct lister *lister, struct target *target, uint64_t address,
                            const struct probe_definition *definition)
{
    struct probe_place place = place_at(target, address);

    if (!place.symbol)
        return definition->place;

    char *label = (char *)place_label(&place, &lister->arena), *plus = strrchr(label, '+');
    const char *file = place.has_function ? die_file(&place.function, DW_AT_decl_file) : NULL;
    int line = line_at(&place, definition->event);

    if (line > 0 || address == place.symbol->address)
        *plus = '\0';
    if (line > 0)
        label = probe_printf(&lister->arena, "%.*s:%d", (int)name_base_length(label), label, line);
    if (definition->is_return)
        label = probe_printf(&lister->arena, "%s%%return", label);
    return file ? probe_printf(&lister->arena, "%s@%s", label,
                               source_path_within_build(&place.function, file))
                : label;
}

static void list_one(struct text *out, struct lister *lister,
                     const struct probe_definition *definition)
{
    char *place = probe_strdup(&lister->arena, definition->place);
    const char *module = !definition->path && strchr(place, ':') ? strsep(&place, ":") : NULL;
    struct target *target = open_target(lister, definition->path, module);
    const char *point = place, *lead = " with";
    uint64_t address;

    if (target && find_address(target, definition, probe_strdup(&lister->arena, place), &address))
        point = describe(lister, target, address, definition);
    report_printf(out, "  %-20s (on %s",
                  probe_printf(&lister->arena, "%s:%s", definition->group, definition->event),
                  point);
    if (definition->path || module)
        report_printf(out, " in %s", module ? module : definition->path);
    for (char *rest = probe_strdup(&lister->arena, definition->arguments); rest;) {
        char *argument = strsep(&rest, " ");

        if (*argument && strchr(argument, '=')) {
            report_printf(out, "%s %s", lead, strsep(&argument, "="));
            lead = "";
        }
    }
    text_add(out, ")\n");
}

void report_installed(struct text *out, const struct probe_definitions *list,
                      const struct target_options *options)
{
    struct lister lister = {.options = *options};

    for (size_t i = 0; i < list->count; i++)
        list_one(out, &lister, &list->items[i]);
    target_close(lister.target);
    arena_free(&lister.arena);
}
