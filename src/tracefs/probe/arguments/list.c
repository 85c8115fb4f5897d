#include "tracefs/probe/arguments.h"

#include <dwarf.h>
#include <errno.h>
#include <inttypes.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/parse.h"
#include "tracefs/field_names.h"
#include "tracefs/probe/lvalue.h"
#include "tracefs/probe/units.h"

enum {
    LONGEST_NAME = 32,
    KEPT_REGISTERS = 6,
    LARGEST_WHOLE_STRUCT = 64,
    DEEPEST_MEMBER = 4,
    MAX_MEMBERS = 256, /* that are looked at; a union can have any number */
};

static bool is_group(const struct argument_spec *argument)
{
    return strcmp(argument->expression, "$vars") == 0 ||
           strcmp(argument->expression, "$params") == 0;
}

bool argument_needs_variables(const struct argument_spec *argument)
{
    return is_group(argument) || (argument->variable && *argument->variable != '$');
}

const char *argument_list_add_raw(struct argument_list *list, const char *name, const char *fetch,
                                  const char *type)
{
    struct arena *arena = list->site->arena;
    const char *unique = name ? probe_name_from(arena, name, LONGEST_NAME) : NULL;

    for (unsigned number = 1;
         unique && strstr(text_string(&list->text), probe_printf(arena, " %s=", unique)); number++)
        unique =
            probe_printf(arena, "%s_%u", probe_name_from(arena, name, LONGEST_NAME - 4), number);
    text_printf(&list->text, " %s%s%s%s%s", unique ? unique : "", unique ? "=" : "", fetch,
                type ? ":" : "", type ? type : "");
    if (list->is_return && list->count < sizeof(list->of_result) * 8)
        list->of_result |= 1U << list->count;
    list->count++;
    return unique ? unique : probe_printf(arena, "arg%zu", list->count);
}

/* An unnamed argument is named as in perf: after the last member, or after the variable and its
 * type. */
static const char *default_name(const struct argument_list *list,
                                const struct argument_spec *argument)
{
    const char *member = NULL;

    for (const struct access_step *step = argument->steps; step; step = step->next)
        member = step->member ? step->member : member;
    if (argument->name || member)
        return argument->name ? argument->name : member;
    if (*argument->variable == '$')
        return list->by_type ? "retval" : NULL;
    if (argument->type && !list->by_type && !argument->steps)
        return probe_printf(list->site->arena, "%s_%s", argument->variable, argument->type);
    return argument->expression;
}

static void omit(struct argument_list *list, const char *name, const char *why)
{
    struct omissions *all = list->omissions;
    size_t i = 0;

    while (i < all->count &&
           (strcmp(all->named[i].name, name) != 0 || strcmp(all->named[i].why, why) != 0))
        i++;
    all->has_more |= i == MAX_OMISSIONS_NAMED;
    if (i == MAX_OMISSIONS_NAMED)
        return;
    all->count = MAX(all->count, i + 1);
    all->named[i].name = name;
    all->named[i].why = why;
    all->named[i].places++;
}

static const char *why_omitted(const struct argument_list *list, struct type declared, int result)
{
    struct type type = type_plain(declared);

    if (result == -E2BIG)
        return list->limit == MAX_PROBE_ARGUMENTS ? "over the limit of 128 arguments"
                                                  : "over the limit of a call's 32 values";
    if (result == -EISDIR)
        return type_is_record(&type)     ? "a struct: name its members"
               : type.kind == TYPE_ARRAY ? "an array: name its elements"
                                         : "too wide: give it a type";
    return type.kind == TYPE_FLOAT ? "floating-point" : "not available";
}

/* `member` is its place in a struct that is shown whole, or NULL. */
static int add_field(struct argument_list *list, const struct argument_spec *argument,
                     const char *member, struct lvalue *lvalue, struct error *error)
{
    struct probe_site *site = list->site;
    struct fetch_arg arg = {.type = argument->type};
    SCOPED(text_free) struct text marks = {0};

    if (lvalue_read(site, lvalue, argument->expression, list->by_type, &arg, error) < 0)
        return error_result(error);

    const char *text = fetch_format(site, &arg.fetch);

    if (!text)
        return error_set(error, ENODATA,
                         "'%s' cannot be fetched at %s: it is optimised out, or would have to be "
                         "computed; try a nearby line",
                         argument->expression, place_label(&site->place, site->arena));

    const char *name =
        argument_list_add_raw(list, member ?: default_name(list, argument), text, arg.type);

    if (member && lvalue->bit_size && type_plain(lvalue->type).is_signed)
        arg.signed_bits = lvalue->bit_size;
    if (member)
        text_printf(&marks, " " MARK_MEMBER "%s", member);
    if (arg.signed_bits)
        text_printf(&marks, " " MARK_SIGNED "%u", arg.signed_bits);
    if (!argument->type)
        lvalue_add_marks(site, lvalue, argument->expression, &marks);
    if (marks.length)
        text_printf(&list->enums, FIELD_NAMES_MARK "%s:%s", name, text_string(&marks));
    return 0;
}

/* Only a probe for one run can tell weft that its fields belong together. */
static bool is_shown_whole(const struct argument_list *list, const struct lvalue *lvalue)
{
    struct type type = type_plain(lvalue->type);

    return list->by_type && type_is_record(&type) && type.size &&
           type.size <= LARGEST_WHOLE_STRUCT && storage_is_available(&lvalue->storage) &&
           !lvalue_is_capability_set(list->site, lvalue);
}

static void add_members(struct argument_list *list, const struct lvalue *whole, const char *path,
                        int depth, int *budget)
{
    struct arena *arena = list->site->arena;
    struct type type = type_plain(whole->type);
    size_t count;
    AUTO_FREE struct member *members = type_members(&type, &count);

    for (const struct member *member = members; member < members + count && --*budget > 0;
         member++) {
        const char *name = member->name && !member->is_base
                               ? probe_printf(arena, "%s.%s", path,
                                              probe_name_from(arena, member->name, LONGEST_NAME))
                               : path;
        struct lvalue part = {whole->storage,         whole->offset + member->bit_offset / 8,
                              member->type,           member->bit_size,
                              member->bit_offset % 8, whole->user_memory};
        int result = 0;

        if (member->is_virtual || member->is_artificial)
            continue;
        if (is_shown_whole(list, &part) && depth < DEEPEST_MEMBER)
            add_members(list, &part, name, depth + 1, budget);
        else if (list->count >= list->limit)
            result = -E2BIG;
        else if (name != path)
            result = add_field(list, &(struct argument_spec){.expression = name}, name, &part,
                               IGNORED_ERROR);
        if (result < 0)
            omit(list, name, why_omitted(list, member->type, result));
    }
}

static int add_lvalue(struct argument_list *list, const struct argument_spec *argument,
                      struct lvalue *lvalue, struct error *error)
{
    size_t before = list->count;

    if (lvalue_follow(list->site, lvalue, argument, error) < 0)
        return error_result(error);
    if (!argument->type && is_shown_whole(list, lvalue))
        add_members(list, lvalue,
                    probe_name_from(list->site->arena, default_name(list, argument), LONGEST_NAME),
                    0, &(int){MAX_MEMBERS});
    return list->count > before ? 0 : add_field(list, argument, NULL, lvalue, error);
}

/* By a function's return its frame is gone. Newer kernels keep the registers from its entry. */
static int keep_until_return(struct argument_list *list, struct variable *variable,
                             struct error *error)
{
    struct probe_site *site = list->site;
    struct fetch *fetch = variable->storage.pieces;

    if (fetch->base == FETCH_FILE && !variable->is_parameter)
        return 0;
    for (unsigned i = 0; i < KEPT_REGISTERS && site->target->kind != TARGET_USER; i++) {
        const char *name = register_of_argument(site->target->machine, i, site->arena);

        if (variable->is_parameter && variable->storage.count == 1 && name &&
            fetch->base == FETCH_TEXT && strcmp(fetch->text, name) == 0) {
            fetch->text = probe_printf(site->arena, "$arg%u", i + 1);
            return 0;
        }
    }
    return error_set(error, EINVAL,
                     "'%s' is gone when the function returns; fetch $retval or a global here, and "
                     "'%s' with a probe on the entry",
                     variable->name, variable->name);
}

static int add_variable(struct argument_list *list, const struct argument_spec *argument,
                        struct variable variable, struct error *error)
{
    if (list->is_return && keep_until_return(list, &variable, error) < 0)
        return error_result(error);

    struct lvalue lvalue = {
        .storage = variable.storage, .type = variable.type, .user_memory = argument->user_memory};

    return add_lvalue(list, argument, &lvalue, error);
}

void omissions_report(const struct omissions *omissions, const char *point, size_t places)
{
    SCOPED(text_free) struct text text = {0};

    for (size_t i = 0; i < omissions->count; i++) {
        text_printf(&text, "%s%s (%s", i ? ", " : "", omissions->named[i].name,
                    omissions->named[i].why);
        if (omissions->named[i].places < places)
            text_printf(&text, ", at %zu of %zu places", omissions->named[i].places, places);
        text_add_char(&text, ')');
    }
    if (omissions->count)
        notice("%s of %s leaves out %s%s",
               omissions->has_locals  ? "$vars"
               : omissions->has_group ? "$params"
                                      : "the probe",
               point, text_string(&text), omissions->has_more ? " and more" : "");
}

static int add_group(struct argument_list *list, const struct argument_spec *group,
                     struct error *error)
{
    AUTO_FREE_LIST struct variable_list all = {0};
    int result = variables_of_scope(list->site, &all, error);
    bool locals = strcmp(group->expression, "$vars") == 0 && !list->is_return;

    list->omissions->has_group = true;
    list->omissions->has_locals |= locals;
    if (group->name || group->type)
        result = error_set(error, EINVAL, "%s takes no name and no type", group->expression);
    for (int parameters = 1; parameters >= !locals && result == 0; parameters--) {
        for (size_t i = 0; i < all.count && result == 0; i++) {
            const struct variable *variable = &all.items[i];
            const struct argument_spec one = {.expression = variable->name,
                                              .variable = variable->name};

            if (variable->is_parameter != parameters)
                continue;
            result =
                list->count < list->limit ? add_variable(list, &one, *variable, error) : -E2BIG;
            if (result == -ENODATA || result == -EISDIR || result == -E2BIG) {
                bool is_unset = result == -ENODATA && list->site->place.at_entry && !parameters &&
                                type_plain(variable->type).kind != TYPE_FLOAT;

                omit(list, variable->name,
                     is_unset ? "no value yet" : why_omitted(list, variable->type, result));
                result = 0;
            }
        }
    }
    if (list->site->place.has_function && !list->site->place.has_scope)
        omit(list, "everything", "the debuginfo does not say which inlined copy this is");
    else if (variables_lack_parameters(list->site, &all))
        omit(list, "parameters", "without a name of their own");
    return result;
}

/* An optimiser may drop an unused result. gcc then renames the function, and LLVM marks it. */
static bool may_have_lost_result(struct probe_place *place)
{
    return (place->symbol && strstr(place->symbol->name, ".isra.")) ||
           (place->has_function &&
            die_number(&place->function, DW_AT_calling_convention) == DW_CC_nocall);
}

bool site_has_readable_result(struct probe_site *site, struct type result)
{
    struct storage storage = storage_of_small_result(site, result);

    if (may_have_lost_result(&site->place))
        return false;
    if (type_is_record(&result))
        return result.size && storage_is_available(&storage);
    return (result.kind == TYPE_INTEGER || result.kind == TYPE_ENUM ||
            result.kind == TYPE_POINTER) &&
           result.size <= (site->target->machine == EM_386 ? sizeof(uint32_t) : sizeof(uint64_t));
}

static int add_result(struct argument_list *list, const struct argument_spec *argument,
                      struct error *error)
{
    struct lvalue lvalue = {.storage = storage_of_result(), .user_memory = argument->user_memory};
    struct type function;

    if (!list->is_return)
        return error_set(error, EINVAL,
                         "$retval needs a return probe: add %%return to the function");
    if (may_have_lost_result(&list->site->place))
        notice("the compiler changed how %s is called; if no caller uses its result, $retval is "
               "meaningless",
               list->site->place.name ?: "the function");
    if (site_function_type(list->site, &function))
        lvalue.type = type_inner(&function);

    struct type type = type_plain(lvalue.type);
    bool in_register = type.size <= 8 && type.kind != TYPE_FLOAT && type.kind != TYPE_VOID;

    if (type.kind == TYPE_FLOAT && !argument->type)
        return error_set(error, EINVAL,
                         "%s returns a floating-point value, which a probe cannot read",
                         list->site->place.name);
    if (in_register && (argument->steps || !type_is_record(&type)))
        return add_lvalue(list, argument, &lvalue, error);
    if (type_is_record(&type) && list->by_type && (argument->steps || !argument->type)) {
        lvalue.storage = storage_of_small_result(list->site, type);
        if (storage_is_available(&lvalue.storage))
            return add_lvalue(list, argument, &lvalue, error);
    }
    if (argument->steps && type.kind == TYPE_VOID && !list->site->place.has_function)
        return target_lacks_dwarf(list->site->target, "a member of $retval", error);
    if (argument->steps)
        return error_set(error, EINVAL,
                         "the result of %s is not in one register, so '%s' cannot be read",
                         list->site->place.name, argument->expression);
    argument_list_add_raw(list, default_name(list, argument),
                          argument->type && strstr(argument->type, "string") ? "+0($retval)"
                                                                             : "$retval",
                          argument->type);
    return 0;
}

/* The kernel knows $argN only in its own functions, so in a program it becomes a register. */
static int add_numbered(struct argument_list *list, const struct argument_spec *argument,
                        uint64_t number, struct error *error)
{
    struct probe_site *site = list->site;
    const char *fetch = register_of_argument(site->target->machine, number - 1, site->arena);

    if (!fetch || list->is_return || site->target->is_go || !place_is_call_target(&site->place))
        return error_set(error, EINVAL,
                         "in a program, %s must be one that C passes in a register, at a "
                         "function's entry; name the variable or the register instead",
                         argument->expression);
    if (argument->type && strstr(argument->type, "string"))
        fetch = probe_printf(site->arena, "+0(%s)", fetch);
    argument_list_add_raw(list, argument->name ?: argument->expression + 1, fetch, argument->type);
    return 0;
}

int argument_list_add(struct argument_list *list, const struct argument_spec *argument,
                      struct error *error)
{
    struct variable variable;
    uint64_t number;

    if (is_group(argument))
        return add_group(list, argument, error);
    if (list->site->target->kind == TARGET_USER && starts_with(argument->expression, "$arg") &&
        parse_unsigned(argument->expression + strlen("$arg"), &number))
        return add_numbered(list, argument, number, error);
    if (!argument->variable) {
        bool comm = list->by_type && strcmp(argument->expression, "$comm") == 0;
        const char *name = argument->name ? argument->name : comm ? "comm" : NULL;

        argument_list_add_raw(list, name, argument->expression, argument->type);
        return 0;
    }
    if (*argument->variable == '$')
        return add_result(list, argument, error);
    if (variable_find(list->site, argument->variable, &variable, error) == 0)
        return add_variable(list, argument, variable, error);
    if (list->is_return && strcmp(argument->variable, "retval") == 0)
        error_append(error, "\nthe result is $retval; single quotes keep the $ from the shell");
    return error_result(error);
}

void argument_list_finish(struct argument_list *list, struct probe_definition *definition)
{
    definition->arguments = probe_take(list->site->arena, &list->text);
    definition->of_result = list->of_result;
    definition->enums = probe_take(list->site->arena, &list->enums);
}
