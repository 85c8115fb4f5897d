#include "tracefs/probe/places.h"

#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "record/function.h"
#include "tracefs/probe/arguments.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/progress.h"

static const char *group_name(const struct target *target, const struct probe_spec *spec,
                              struct arena *arena)
{
    if (spec->group)
        return probe_strdup(arena, spec->group);
    if (target->kind != TARGET_USER)
        return "probe";

    const char *file = basename(target->name);

    return probe_name_from(
        arena, probe_printf(arena, "probe_%.*s", (int)strcspn(file, ".-+ "), file), MAX_EVENT_NAME);
}

const char *define_event_name(const struct probe_spec *spec, const struct probe_place *place,
                              struct arena *arena)
{
    bool as_written = spec->function && !name_is_glob(spec->function) && !spec->has_address;
    const char *name = spec->event ? spec->event : as_written ? spec->function : place->name;
    const char *suffix = spec->is_return ? "__return" : "";
    size_t length;

    if (!name)
        name = probe_printf(arena, "abs_%" PRIx64, place->address);
    if (!spec->event && spec->function && spec->line)
        suffix = probe_printf(arena, "_L%d", spec->line);
    name = name_last_part(name, &length);
    length = MIN(length, MIN(name_base_length(name), strcspn(name, "@")));
    name = probe_name_from(arena, arena_copy(arena, name, length), MAX_EVENT_NAME - strlen(suffix));
    return probe_printf(arena, "%s%s", name, suffix);
}

/* Kernel places count from _text, which survives KASLR and tells apart functions of one name. */
static const char *kernel_place(struct target *target, const struct probe_place *place,
                                struct arena *arena)
{
    const struct target_symbol *from = place->symbol;
    const struct target_symbol *text = target_text_symbol(target);
    bool unique = from && target_symbol_is_unique(target, from);

    if (text && !target->addresses_hidden && !(unique && target->options.offline && target->file))
        from = text;
    for (size_t i = 0; target->module && !unique && !target->addresses_hidden && place->symbol &&
                       i < target->symbol_count;
         i++) {
        const struct target_symbol *other = &target->symbols[i];

        /* A module has no _text, so count from the nearest function with a name of its own. */
        if (other->is_code && other->address < place->address &&
            (from == place->symbol || other->address > from->address) &&
            target_same_section(target, other->address, place->address) &&
            target_symbol_is_unique(target, other))
            from = other;
    }
    if (!from)
        return NULL;
    return probe_printf(arena, "%s%s%s+%" PRIu64, target->module ? target->module : "",
                        target->module ? ":" : "", from->name, place->address - from->address);
}

static int locate(struct probe_site *site, struct probe_definition *definition, struct error *error)
{
    struct target *target = site->target;
    const struct probe_place *place = &site->place;

    if (target->kind != TARGET_USER) {
        definition->place = kernel_place(target, place, site->arena);
        if (target->kallsyms && !target->file && !target->debug_file && !target->addresses_hidden)
            definition->address = place->address;
        definition->symbol = place->symbol ? probe_strdup(site->arena, place->symbol->name) : NULL;
    } else if (elf_file_offset_of(target->file, place->address, &definition->offset)) {
        definition->path = probe_strdup(site->arena, target->name);
        definition->is_32_bit = target->file->header.e_ident[EI_CLASS] == ELFCLASS32;
        definition->place = probe_printf(site->arena, "%#" PRIx64, definition->offset);
    }
    if (!definition->place)
        return error_set(error, EINVAL, "%s has no code at %s%s", target->name,
                         place_label(place, site->arena),
                         definition->path || target->kind != TARGET_USER
                             ? ""
                             : "; if it is a debug file, give -x the program itself");
    return 0;
}

static const char *describe(const struct probe_spec *spec, struct probe_site *site, bool several)
{
    struct target *target = site->target;
    struct text text = {0};

    text_add(&text, spec->point);
    if (several)
        text_printf(&text, " at %s", place_label(&site->place, site->arena));
    if (target->kind != TARGET_KERNEL)
        text_printf(&text, " in %s", target->module ? target->module : target->name);
    for (size_t i = 0; i < spec->argument_count; i++) {
        const struct argument_spec *argument = &spec->arguments[i];

        text_printf(&text, "%s %s%s%s%s%s", i ? "" : " with", argument->name ? argument->name : "",
                    argument->name ? "=" : "", argument->expression, argument->type ? ":" : "",
                    argument->type ? argument->type : "");
    }
    return probe_take(site->arena, &text);
}

/* An argument may be missing at some of a point's places, but not at all of them. */
struct absences {
    size_t counts[MAX_PROBE_ARGUMENTS];
    size_t places, undescribed;
    struct omissions omissions;
};

static bool is_bare_result(const struct argument_spec *argument)
{
    return strcmp(argument->expression, "$retval") == 0;
}

static int add_arguments(struct argument_list *list, const struct probe_spec *spec, bool pairs,
                         struct absences *absences, struct error *error)
{
    for (size_t i = 0; i < spec->argument_count; i++) {
        const struct argument_spec *argument = &spec->arguments[i];

        if (pairs && is_bare_result(argument))
            continue;
        list->is_return = pairs ? strstr(argument->expression, "$retval") != NULL : spec->is_return;

        int result = argument_list_add(list, argument, error);

        if (result < 0 && ((result != -ENODATA && result != -ENOENT) ||
                           ++absences->counts[i] == absences->places))
            return result;
    }
    return 0;
}

/* What a call shows without being asked: its parameters unless any are named, and its result. */
static int add_call_arguments(struct argument_list *list, const struct probe_spec *spec,
                              const struct resolve_options *options, struct absences *absences,
                              struct probe_definition *definition, struct error *error)
{
    static const struct argument_spec parameters = {.expression = "$params"};
    static const struct argument_spec plain = {.expression = "$retval", .variable = "$retval"};
    const struct argument_spec *asked = NULL;
    struct type function = {0};
    bool is_described = site_function_type(list->site, &function);
    struct type result =
        is_described ? type_plain(type_inner(&function)) : (struct type){.kind = TYPE_INTEGER};

    for (size_t i = 0; i < spec->argument_count; i++)
        asked = is_bare_result(&spec->arguments[i]) ? &spec->arguments[i] : asked;
    list->is_return = false;
    if (spec->argument_count == (asked != NULL))
        absences->undescribed +=
            !is_described || argument_list_add(list, &parameters, IGNORED_ERROR) < 0;
    /* The members of --fields are told from the result by its being one field. */
    if (!asked && (!site_has_readable_result(list->site, result) ||
                   (options->members && type_is_record(&result))))
        return 0;
    list->is_return = true;
    definition->result_is_typed =
        (is_described && !type_is_record(&result)) || (asked && asked->type);
    list->limit = MAX_PROBE_FIELDS;
    definition->has_result = argument_list_add(list, asked ?: &plain, error) == 0;
    definition->result_is_typed &= definition->has_result;
    return definition->has_result || !asked ? 0 : error_result(error);
}

static int define(struct probe_site *site, const struct probe_spec *spec,
                  const struct resolve_options *options, struct absences *absences,
                  struct probe_definition *definition, struct error *error)
{
    struct argument_list arguments = {.site = site,
                                      .is_return = spec->is_return,
                                      .by_type = options->by_type,
                                      .limit = options->pairs ? MAX_PROBE_FIELDS - 1
                                                              : MAX_PROBE_ARGUMENTS,
                                      .omissions = &absences->omissions};
    bool reads_variables = false;

    for (size_t i = 0; i < spec->argument_count; i++)
        reads_variables |= argument_needs_variables(&spec->arguments[i]);
    if ((spec->is_return || options->pairs) &&
        place_check_return(site->target, &site->place, error) < 0)
        return error_result(error);
    if (!spec->has_offset && !spec->has_address && place_is_call_target(&site->place))
        place_skip_stack_check(site->target, &site->place);
    if (reads_variables && !spec->is_return && !options->pairs)
        site_settle(site);
    definition->at_entry = site->place.symbol && site->place.symbol->address == site->place.address;
    definition->is_loop_head = options->pairs && place_is_loop_head(site->target, &site->place);
    definition->is_return = spec->is_return;
    definition->kind = spec->is_return ? "r" : "p";
    definition->group = group_name(site->target, spec, site->arena);
    definition->event = define_event_name(spec, &site->place, site->arena);
    definition->origin = describe(spec, site, absences->places > 1);
    definition->optional = absences->places > 1;

    int result = add_arguments(&arguments, spec, options->pairs, absences, error);

    if (result == 0 && options->pairs)
        result = add_call_arguments(&arguments, spec, options, absences, definition, error);
    argument_list_finish(&arguments, definition);
    return result < 0 ? result : locate(site, definition, error);
}

int define_places(struct target *target, const struct probe_spec *spec,
                  const struct place_list *places, const struct resolve_options *options,
                  struct probe_definitions *list, struct error *error)
{
    struct absences absences = {.places = places->count};
    struct probe_refusals refusals = {0};

    for (size_t i = 0; i < places->count; i++) {
        struct probe_site site = {target, places->items[i], &list->arena};

        if (options->pairs && refusals.counts[REFUSED_NOT_CALLED] + 1 < places->count &&
            place_check_return(target, &site.place, IGNORED_ERROR) < 0) {
            probe_refusals_add(&refusals, REFUSED_NOT_CALLED, site.place.name ?: "?");
            continue;
        }

        int result =
            define(&site, spec, options, &absences, ARRAY_PUSH(list->items, list->count), error);

        if (result < 0 && result != -ENODATA && result != -ENOENT && places->count > 1)
            error_append(error, "\n  at %s, which is one of the %zu places of %s",
                         place_label(&site.place, site.arena), places->count, spec->point);
        if (result < 0)
            return result;
    }
    probe_refusals_report(&refusals, places->count);
    if (absences.undescribed && target->kind == TARGET_USER)
        notice("%s shows no arguments at %zu of its %zu places, for lack of debuginfo; name them, "
               "as in '$arg1 $arg2:string'",
               spec->point, absences.undescribed, places->count);
    omissions_report(&absences.omissions, spec->point, places->count);
    for (size_t i = 0; i < spec->argument_count; i++)
        if (absences.counts[i])
            notice("'%s' is not available at %zu of the %zu places of %s, whose events lack it",
                   spec->arguments[i].expression, absences.counts[i], places->count, spec->point);
    return 0;
}
