/* Lists the variables at a point. */
#include <bpf/btf.h>
#include <dwarf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/reports.h"
#include "tracefs/probe/variables.h"

struct vars_listing {
    struct text *out;
    const struct probe_spec *spec;
    const struct resolve_options *options;
    const struct variables_options *shown;
};

static void add_range(struct text *text, const struct target_symbol *symbol, uint64_t start,
                      uint64_t end)
{
    if (start < end)
        text_printf(text, "%s%" PRIu64 "-%" PRIu64, text->data[text->length - 1] == '[' ? "" : ",",
                    start - symbol->address, end - symbol->address);
}

/* The offsets in the site's symbol at which the variable can be fetched. */
static void add_ranges(struct text *text, struct probe_site *site, struct variable variable)
{
    const struct target_symbol *symbol = site->place.symbol;
    uint64_t run_start = 0, run_end = 0;
    Dwarf_Attribute attribute;
    Dwarf_Addr base, start, end;
    Dwarf_Op *ops;
    size_t count;

    if (!symbol || !variable.has_die || !dwarf_attr(&variable.die, DW_AT_location, &attribute))
        return;
    text_printf(text, "\t@<%s+[", symbol->name);
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &ops, &count)) > 0;) {
        struct probe_site there = *site;

        there.place.address = start = MAX(start, symbol->address);
        there.place.at_entry = there.place.has_view = false;
        end = MIN(end, symbol->address + symbol->size);
        variable.storage = storage_of_die(&there, &variable.die);
        if (start >= end || !variable_is_available(&there, &variable))
            continue;
        if (start != run_end) {
            add_range(text, symbol, run_start, run_end);
            run_start = start;
        }
        run_end = end;
    }
    add_range(text, symbol, run_start, run_end);
    text_add(text, "]>");
}

/* The variable's line, or NULL if it is not listed. */
static const char *describe(const struct vars_listing *listing, struct probe_site *site,
                            const struct variable *variable)
{
    bool available = variable_is_available(site, variable);
    struct text text = {0};

    if ((!available && !listing->shown->ranges) ||
        (listing->shown->filter &&
         name_filter_matches(listing->shown->filter, variable->name, IGNORED_ERROR) <= 0))
        return NULL;
    if (listing->shown->ranges)
        text_add(&text, available ? "[VAL]\t" : "[INV]\t");
    type_add_brief_name(&text, variable->type);
    text_printf(&text, "\t%s", variable->name);
    if (listing->shown->ranges)
        add_ranges(&text, site, *variable);
    return probe_take(site->arena, &text);
}

static int gather(const struct vars_listing *listing, struct probe_site *site,
                  struct variable_list *list, struct error *error)
{
    struct type function;

    if (!listing->spec->is_return) {
        site_settle(site);
        if (variables_of_scope(site, list, error) < 0)
            return error_result(error);
    } else if (!site_function_type(site, &function)) {
        return target_lacks_dwarf(site->target, "the type of $retval", error);
    } else if (type_inner(&function).kind != TYPE_VOID) {
        *ARRAY_PUSH(list->items, list->count) = (struct variable){
            .name = "$retval", .type = type_inner(&function), .storage = storage_of_result()};
    }
    if (listing->shown->externs)
        variables_of_unit(site, NULL, list);
    return 0;
}

static int list_place(const struct vars_listing *listing, struct target *target,
                      struct probe_place place, struct error *error)
{
    struct probe_site site = {target, place, &target->arena};
    AUTO_FREE_LIST struct variable_list list = {0};
    AUTO_FREE const char **lines = NULL;
    size_t count = 0;
    int result = gather(listing, &site, &list, error);

    for (size_t i = 0; i < list.count; i++) {
        const char *line = describe(listing, &site, &list.items[i]);

        if (line)
            *ARRAY_PUSH(lines, count) = line;
    }
    if (result == 0) {
        report_printf(listing->out, "\t@<%s>\n", place_label(&site.place, site.arena));
        report_sorted(listing->out, "\t\t", lines, count);
        text_add(listing->out, count ? "" : "\t\t(No matched variables)\n");
    }
    return result;
}

/* Reading kallsyms would take longer than all the rest, and BTF names only what exists. */
static bool btf_is_enough(struct target *target, const struct probe_spec *spec)
{
    if (target->kind != TARGET_KERNEL || target_dwarf(target) || !target_btf(target) ||
        !spec->function || spec->file || spec->line || spec->offset || spec->pattern)
        return false;
    return btf__find_by_name_kind(target->btf, spec->function, BTF_KIND_FUNC) > 0;
}

static int list_places(const struct vars_listing *listing, struct target *target,
                       struct error *error)
{
    const struct probe_spec *spec = listing->spec;
    const struct target_symbol symbol = {.name = spec->function};
    AUTO_FREE_LIST struct place_list places = {0};
    size_t listed = 0;

    if (btf_is_enough(target, spec) && !target->symbols_tried)
        return list_place(
            listing, target,
            (struct probe_place){.name = symbol.name, .symbol = &symbol, .at_entry = true}, error);

    int result = places_find(target, spec, listing->options, &places, error);
    struct target *module =
        result == -ENOENT && spec->function ? target_module_with(target, spec->function) : NULL;

    if (module)
        return list_places(listing, module, error);
    for (size_t i = 0; i < places.count && result == 0; i++)
        listed += list_place(listing, target, places.items[i], error) == 0;
    return result == 0 && !listed ? error_result(error) : result;
}

int report_variables(struct text *out, struct target *target, const char *point,
                     const struct resolve_options *options, const struct variables_options *shown,
                     struct error *error)
{
    SCOPED(probe_spec_free) struct probe_spec spec = {0};
    const struct vars_listing listing = {out, &spec, options, shown};
    size_t before = out->length;

    if (probe_spec_parse(&spec, point, error) < 0 ||
        (shown->filter && name_filter_matches(shown->filter, "", error) < 0))
        return error_result(error);
    if (spec.argument_count || spec.provider)
        return error_set(error, EINVAL, "--vars takes a function or a line alone, not '%s'", point);
    report_printf(out, "Available variables at %s\n", spec.point);
    if (list_places(&listing, target, error) == 0)
        return 0;
    out->length = before;
    return error_result(error);
}
