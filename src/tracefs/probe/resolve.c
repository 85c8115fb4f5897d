#include "tracefs/probe/resolve.h"

#include <errno.h>

#include "tracefs/probe/arguments.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/places.h"

static int refuse_go(const struct target *target, struct error *error)
{
    return error_set(error, EINVAL,
                     "%s is a Go program, which a return probe would crash when it moves a stack; "
                     "probe the lines of its return statements instead",
                     target->name);
}

static int resolve_spec(struct target *target, const struct probe_spec *spec,
                        const struct resolve_options *options, struct probe_definitions *list,
                        struct error *error)
{
    AUTO_FREE_LIST struct place_list places = {0};

    if (spec->provider)
        return markers_resolve(target, spec, options, list, error);
    if (spec->is_return && target->is_go)
        return refuse_go(target, error);

    int result = places_find(target, spec, options, &places, error);
    struct target *module =
        result == -ENOENT && spec->function ? target_module_with(target, spec->function) : NULL;

    if (module)
        return resolve_spec(module, spec, options, list, error);
    return result ?: define_places(target, spec, &places, options, list, error);
}

/* A raw definition is taken as it is, unless it is known to harm the program. */
static int check_raw(const struct probe_definition *definition, struct error *error)
{
    struct target *target =
        definition->path
            ? target_open(&(struct target_options){.binary = definition->path}, IGNORED_ERROR)
            : NULL;
    uint64_t address;
    int result = 0;

    if (!target)
        return 0;
    if (definition->is_return && target->is_go) {
        result = refuse_go(target, error);
    } else if (elf_file_address_of(target->file, definition->offset, &address)) {
        const struct probe_place place = {.address = address,
                                          .symbol = target_symbol_at(target, address, true)};

        result = place_check_boundary(target, &place, error);
        if (result == 0 && definition->is_return)
            result = place_check_return(target, &place, error);
    }
    target_close(target);
    return result;
}

/* A kernel symbol such as "f.part.0", with raw arguments, is not worth a search for debuginfo. */
static void skip_needless_dwarf(struct target *target, const struct probe_spec *spec)
{
    bool needed = target->file || target->dwarf_tried || !spec->function || spec->file ||
                  spec->line || spec->pattern || !spec->function[name_base_length(spec->function)];

    for (size_t i = 0; i < spec->argument_count; i++)
        needed |= spec->arguments[i].variable || argument_needs_variables(&spec->arguments[i]);
    if (!needed) {
        target->dwarf_tried = true;
        error_format(&target->no_dwarf, EINVAL, "name the function as its source does");
    }
}

int probe_resolve(struct target *target, const char *text, const struct resolve_options *options,
                  struct probe_definitions *list, struct error *error)
{
    size_t first = list->count;
    struct probe_spec spec;
    int result;

    if (probe_text_check(text, error) < 0)
        return error_result(error);

    /* With -x, "p x" is a function p and its variable x. */
    if (probe_definition_is_raw(text) && (target->kind != TARGET_USER || strchr(text, '/'))) {
        result = probe_definitions_parse(list, text, error);
        return result < 0 ? result : check_raw(&list->items[first], error);
    }
    result = probe_spec_parse(&spec, text, error);
    if (result == 0 && options->by_type)
        skip_needless_dwarf(target, &spec);
    if (result == 0)
        result = resolve_spec(target, &spec, options, list, error);
    for (size_t i = first; i < list->count && result == 0; i++) {
        const struct probe_definitions own = {.items = list->items + first, .count = i - first};

        const struct probe_definition *head =
            probe_definitions_find(&own, list->items[i].group, list->items[i].event);

        list->items[i].after_first = head ? (size_t)(&list->items[i] - head) : 0;
    }
    probe_spec_free(&spec);
    return result;
}
