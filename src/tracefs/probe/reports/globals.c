/* Lists global variables. */
#include <dwarf.h>
#include <errno.h>
#include <inttypes.h>

#include "tracefs/probe/names.h"
#include "tracefs/probe/reports/types.h"
#include "tracefs/probe/units.h"

static void add_variable(struct text *out, struct target *target, struct catalog_entry *entry,
                         bool json)
{
    const char *path = die_file(&entry->variable, DW_AT_decl_file);
    const char *file = path ? source_path_within_build(&entry->variable, path) : "?";
    bool is_static = !dwarf_hasattr_integrate(&entry->variable, DW_AT_external);
    int line = die_number(&entry->variable, DW_AT_decl_line);
    uint64_t size = type_size(type_complete(target, entry->type));

    if (!json)
        return report_printf(out, "%10" PRIu64 "  %-50s  %s:%d\n", size,
                             probe_printf(&target->arena, "%s%s", is_static ? "static " : "",
                                          type_declaration(target, entry->type, entry->name)),
                             file, line);
    text_add(out, "{\"type\":\"global\"");
    report_json_string(out, "name", entry->name);
    report_json_string(out, "declared", type_declaration(target, entry->type, ""));
    report_json_string(out, "file", file);
    text_printf(out, ",\"line\":%d,\"size\":%" PRIu64 "%s}\n", line, size,
                is_static ? ",\"static\":true" : "");
}

int report_globals(struct text *out, struct target *target,
                   const struct type_report_options *options, struct error *error)
{
    AUTO_FREE_LIST struct catalog_entries all = {0};
    const char *filter = options->filter ?: "*";
    size_t count = 0;

    if (catalog_of_variables(target, options->statics, &all, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < all.count; i++) {
        if (name_filter_matches(filter, all.items[i].name, error) <= 0)
            continue;
        if (count++ == 0 && !options->json)
            text_printf(out, "%10s  %-50s  %s\n", "SIZE", "VARIABLE", "FILE");
        add_variable(out, target, &all.items[i], options->json);
    }
    if (count)
        return 0;
    return error_set(error, ENOENT, "no global variable in %s matches '%s'%s", target->name, filter,
                     options->statics ? "" : "; --statics adds those that are private to a file");
}
