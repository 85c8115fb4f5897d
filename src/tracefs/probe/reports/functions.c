/* Lists functions and markers. */
#include <errno.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "tracefs/probe/arguments.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/reports.h"

static const char *listed_name(struct target *target, const struct target_symbol *symbol,
                               bool demangled)
{
    const char *name = demangled ? name_demangled(&target->arena, symbol->name) : symbol->name;

    return symbol->is_old_version && symbol->version
               ? probe_printf(&target->arena, "%s@%s", name, symbol->version)
               : name;
}

int report_functions(struct text *out, struct target *target, const char *filter, bool demangled,
                     struct error *error)
{
    AUTO_FREE const char **names = NULL;
    size_t count = 0, kept = 0;

    if (name_filter_matches(filter, "", error) < 0 || target_load_symbols(target, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < target->symbol_count; i++)
        if (target->symbols[i].is_code && !starts_with(target->symbols[i].name, "__pfx_"))
            *ARRAY_PUSH(names, count) = listed_name(target, &target->symbols[i], demangled);
    if (strchr(filter, '%'))
        markers_list(target, &names, &count);
    for (size_t i = 0; i < count; i++)
        if (name_filter_matches(filter, names[i], error) > 0)
            names[kept++] = names[i];
    report_sorted(out, "", names, kept);
    if (!kept)
        return error_set(error, ENOENT, "no function in %s matches '%s'%s", target->name, filter,
                         count ? "" : "; it is stripped of its symbols");
    return 0;
}
