#include "tracefs/probe/resolve.h"

#include <errno.h>
#include <inttypes.h>

#include "debuginfo/kallsyms.h"
#include "tracefs/probe/arguments.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/places.h"

int refuse_go(const struct target *target, const struct resolve_options *options,
              struct error *error)
{
    return error_set(error, EINVAL,
                     "%s is a Go program, which a return probe would crash when it moves a stack; "
                     "%s",
                     target->name,
                     options->pairs ? "leave out --calls and --changes"
                                    : "probe the lines of its return statements instead");
}

/*
 * The running kernel's function that holds an address, if the address is meant as kallsyms has it.
 * One that fits the file too is the file's, unless only kallsyms has a function start there.
 */
static const struct kallsym *running_symbol_at(struct target *target, uint64_t address)
{
    const struct target_symbol *own = target_symbol_at(target, address, true);
    struct build_id running = build_id_of_kernel(target->module);

    if (target->kind == TARGET_USER ||
        (target->file && debuginfo_check(target->file, &running, "", IGNORED_ERROR) < 0) ||
        (!target->kallsyms && !(target->kallsyms = kallsyms_load(IGNORED_ERROR))))
        return NULL;

    const struct kallsym *symbol = kallsyms_at(target->kallsyms, address);

    if (!symbol || !kallsym_is_code(symbol))
        return NULL;
    return !own || (symbol->address == address && own->address != address) ? symbol : NULL;
}

/* KASLR moves the whole kernel by one distance, and each section of a module by its own. */
static void undo_relocation(struct target *target, struct probe_spec *spec)
{
    const struct kallsym *symbol = running_symbol_at(target, spec->offset);
    const struct target_symbol *text =
        symbol && !*symbol->module ? target_text_symbol(target) : NULL;
    const struct kallsym *moved = text ? kallsyms_named(target->kallsyms, text->name, NULL) : NULL;

    if (moved) {
        spec->offset -= moved->address - text->address;
    } else if (symbol && *symbol->module) {
        spec->function = symbol->name;
        spec->offset -= symbol->address;
        spec->has_address = false;
        spec->has_offset = spec->offset != 0;
    }
}

static int resolve_spec(struct target *target, const struct probe_spec *spec,
                        const struct resolve_options *options, struct probe_definitions *list,
                        struct error *error)
{
    AUTO_FREE_LIST struct place_list places = {0};

    if (spec->provider)
        return markers_resolve(target, spec, options, list, error);
    if ((spec->is_return || options->pairs) && target->is_go)
        return refuse_go(target, options, error);

    struct probe_spec wanted = *spec;

    wanted.is_return |= options->pairs;

    int result = places_find(target, &wanted, options, &places, error);
    struct target *module =
        result == -ENOENT && spec->function ? target_module_with(target, spec->function) : NULL;

    if (module)
        return resolve_spec(module, spec, options, list, error);
    return result ?: define_places(target, spec, &places, options, list, error);
}

/* A raw definition is taken as it is, unless it is known to harm the program. */
static int check_raw(const struct probe_definition *definition,
                     const struct resolve_options *options, struct error *error)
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
        result = refuse_go(target, options, error);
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

/* The name without the file stays for the probe too. The kernel gives a return its entry's name. */
static void name_as_kernel(struct probe_definition *definition, const char *line,
                           struct arena *arena)
{
    const char *names = line + strspn(line, " \t"), *end = names + strcspn(names, " \t");

    if (!definition->path || definition->is_return || !(end == names + 1 || strchr(":/", end[-1])))
        return;

    const char *file = basename(definition->path);

    definition->first_event = definition->event;
    definition->event =
        probe_name_from(arena,
                        probe_printf(arena, "p_%.*s_0x%" PRIx64, (int)MIN(strcspn(file, ".-_"), 40),
                                     file, definition->offset),
                        MAX_EVENT_NAME);
}

/*
 * A kernel symbol such as "f.part.0", with raw arguments, is not worth a search for debuginfo. Nor
 * is a glob under --calls, since an inlined copy has no return, and BTF has the parameters.
 */
static void skip_needless_dwarf(struct target *target, const struct probe_spec *spec, bool pairs)
{
    bool needed = target->file || target->dwarf_tried || !spec->function || spec->file ||
                  spec->line || spec->pattern ||
                  !(spec->function[name_base_length(spec->function)] ||
                    (pairs && name_is_glob(spec->function) && target_btf(target)));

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
        if (options->pairs)
            return error_set(error, EINVAL,
                             "--calls takes functions by name, not the kernel's own '%s'", text);
        result = probe_definitions_parse(list, text, error);
        if (result == 0 && !options->by_type)
            name_as_kernel(&list->items[first], text, &list->arena);
        return result < 0 ? result : check_raw(&list->items[first], options, error);
    }
    result = probe_spec_parse(&spec, text, error);
    if (result == 0 && spec.has_address)
        undo_relocation(target, &spec);
    if (result == 0 && options->by_type)
        skip_needless_dwarf(target, &spec, options->pairs);
    if (result == 0 && options->pairs && !spec.provider) {
        spec.is_return = false;
        if (spec.line || spec.pattern || (spec.offset && !spec.has_address) || spec.has_line)
            result = error_set(error, EINVAL,
                               "--calls pairs whole functions, and '%s' is a place inside one",
                               spec.point);
    }
    if (result == 0)
        result = resolve_spec(target, &spec, options, list, error);
    /* The places of one run's probes are never selected by the name of the first. */
    for (size_t i = first; i < list->count && result == 0 && !options->by_type; i++) {
        const struct probe_definitions own = {.items = list->items + first, .count = i - first};

        const struct probe_definition *head =
            probe_definitions_find(&own, list->items[i].group, list->items[i].event);

        list->items[i].after_first = head ? (size_t)(&list->items[i] - head) : 0;
    }
    probe_spec_free(&spec);
    return result;
}
