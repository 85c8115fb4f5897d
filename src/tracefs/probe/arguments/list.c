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
    MAX_ENUMERATORS = 1024,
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
    list->count++;
    return unique ? unique : probe_printf(arena, "arg%zu", list->count);
}

static void add_enumerators(struct argument_list *list, const char *field, const struct type *type)
{
    size_t count;
    AUTO_FREE struct member *values = type_members(type, &count);

    text_printf(&list->enums, FIELD_NAMES_MARK "%s:", field);
    for (size_t i = 0; i < MIN(count, MAX_ENUMERATORS); i++)
        if (values[i].name && !strpbrk(values[i].name, " =\n"))
            text_printf(&list->enums, " %s=%" PRId64, values[i].name, values[i].value);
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

static int add_lvalue(struct argument_list *list, const struct argument_spec *argument,
                      struct lvalue *lvalue, struct error *error)
{
    struct probe_site *site = list->site;
    struct fetch_arg arg = {.type = argument->type};
    int result = lvalue_follow(site, lvalue, argument, error);

    if (result == 0)
        result = lvalue_read(site, lvalue, argument->expression, list->by_type, &arg, error);
    if (result < 0)
        return result;

    const char *text = fetch_format(site, &arg.fetch);

    if (!text)
        return error_set(error, ENODATA,
                         "'%s' cannot be fetched at %s: it is optimised out, or would have to be "
                         "computed; try a nearby line",
                         argument->expression, place_label(&site->place, site->arena));

    const char *name = argument_list_add_raw(list, default_name(list, argument), text, arg.type);
    struct type type = type_plain(lvalue->type);

    if (type.kind == TYPE_ENUM && !argument->type)
        add_enumerators(list, name, &type);
    return 0;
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
        notice("%s of %s leaves out %s%s", omissions->has_locals ? "$vars" : "$params", point,
               text_string(&text), omissions->has_more ? " and more" : "");
}

static const char *why_omitted(const struct argument_list *list, const struct variable *variable,
                               int result)
{
    struct type type = type_plain(variable->type);

    if (result == -E2BIG)
        return "over the limit of 128 arguments";
    if (result == -EISDIR)
        return type_is_record(&type)     ? "a struct: name its members"
               : type.kind == TYPE_ARRAY ? "an array: name its elements"
                                         : "too wide: give it a type";
    if (type.kind == TYPE_FLOAT)
        return "floating-point";
    return list->site->place.at_entry && !variable->is_parameter ? "no value yet" : "not available";
}

static int add_group(struct argument_list *list, const struct argument_spec *group,
                     struct error *error)
{
    AUTO_FREE_LIST struct variable_list all = {0};
    int result = variables_of_scope(list->site, &all, error);
    bool locals = strcmp(group->expression, "$vars") == 0 && !list->is_return;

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
            result = list->count < MAX_PROBE_ARGUMENTS ? add_variable(list, &one, *variable, error)
                                                       : -E2BIG;
            if (result == -ENODATA || result == -EISDIR || result == -E2BIG) {
                omit(list, variable->name, why_omitted(list, variable, result));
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
    definition->enums = probe_take(list->site->arena, &list->enums);
}
