#include "tracefs/probe/type.h"

#include <inttypes.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "tracefs/probe/units.h"

struct type type_inner(const struct type *type)
{
    return type->btf ? type_btf_inner(type) : type_dwarf_inner(type);
}

struct member *type_members(const struct type *type, size_t *count)
{
    *count = 0;
    if (!type_is_record(type) && type->kind != TYPE_ENUM && type->kind != TYPE_FUNCTION)
        return NULL;
    return type->btf ? type_btf_members(type, count) : type_dwarf_members(type, count);
}

struct type type_plain(struct type type)
{
    for (int depth = 0; type.kind >= TYPE_TYPEDEF; depth++)
        type = depth < DEEPEST_NESTING ? type_inner(&type) : (struct type){0};
    return type;
}

uint64_t type_size(struct type type)
{
    uint64_t count = 1;

    type = type_plain(type);
    for (int depth = 0; type.kind == TYPE_ARRAY && depth < DEEPEST_NESTING; depth++) {
        count *= type.count;
        type = type_plain(type_inner(&type));
    }
    return count * type.size;
}

static void add_own_name(struct text *text, const struct type *type)
{
    if (type_is_record(type) || type->kind == TYPE_ENUM)
        text_printf(text, "%s %s",
                    type->is_class              ? "class"
                    : type->kind == TYPE_STRUCT ? "struct"
                    : type->kind == TYPE_UNION  ? "union"
                                                : "enum",
                    type->name ? type->name : "{...}");
    else
        text_add(text, type->kind == TYPE_VOID ? "void" : type->name ? type->name : "?");
}

static void add_brief_name(struct text *text, struct type type, int depth)
{
    bool wraps =
        type.kind == TYPE_POINTER || type.kind == TYPE_ARRAY || type.kind == TYPE_QUALIFIER;

    if (wraps && depth < DEEPEST_NESTING)
        add_brief_name(text, type_inner(&type), depth + 1);
    if (type.kind == TYPE_POINTER)
        text_add_char(text, type.is_reference ? '&' : '*');
    else if (type.kind == TYPE_ARRAY)
        text_add(text, "[]");
    else if (type.kind == TYPE_FUNCTION)
        text_add(text, "(function_type)");
    else if (!wraps)
        add_own_name(text, &type);
}

void type_add_brief_name(struct text *text, struct type type)
{
    add_brief_name(text, type, 0);
}

static void declare(struct text *before, struct text *after, struct type type, int *budget);

static void add_parameters(struct text *text, const struct type *function, int *budget)
{
    size_t count;
    AUTO_FREE struct member *parameters = type_members(function, &count);
    size_t first = count && parameters->is_artificial;

    text_add(text, count > first ? "(" : "(void");
    for (size_t i = first; i < count; i++) {
        SCOPED(text_free) struct text after = {0};

        text_add(text, i > first ? ", " : "");
        declare(text, &after, parameters[i].type, budget);
        text_add_bytes(text, after.data, after.length);
    }
    text_add_char(text, ')');
}

static void declare(struct text *before, struct text *after, struct type type, int *budget)
{
    /* Neither gcc's "complex float" nor clang's "complex" is C without a header. */
    if (type.kind == TYPE_FLOAT && type.name && starts_with(type.name, "complex"))
        return text_printf(before, "_Complex%s",
                           type.name[strlen("complex")] ? type.name + strlen("complex")
                           : type.size == 8             ? " float"
                           : type.size == 16            ? " double"
                                                        : " long double");
    if (--*budget < 0 || type.kind < TYPE_POINTER || type_is_record(&type) ||
        (type.kind == TYPE_OTHER && !type.member_of) || type.kind == TYPE_TYPEDEF) {
        add_own_name(before, &type);
        return;
    }

    struct type inner = type_inner(&type);
    bool points = type.kind == TYPE_POINTER || type.member_of;
    bool bracketed = points && (inner.kind == TYPE_ARRAY || inner.kind == TYPE_FUNCTION);
    bool shown = type.kind == TYPE_QUALIFIER && type.name && inner.kind != TYPE_ARRAY;

    if (type.kind == TYPE_ARRAY)
        text_printf(after, "[%.0" PRIu64 "]", type.count);
    if (type.kind == TYPE_FUNCTION)
        add_parameters(after, &type, budget);
    if (bracketed)
        text_add_char(after, ')');
    if (shown && inner.kind != TYPE_POINTER)
        text_printf(before, "%s ", type.name);
    declare(before, after, inner, budget);
    if (shown && inner.kind == TYPE_POINTER)
        text_printf(before, " %s", type.name);
    if (points)
        text_printf(before, "%s%s%s%s%c", inner.kind == TYPE_POINTER ? "" : " ",
                    bracketed ? "(" : "", type.member_of ?: "", type.member_of ? "::" : "",
                    type.is_reference ? '&' : '*');
}

void type_add_declaration(struct text *before, struct text *after, struct type type)
{
    int budget = 4 * DEEPEST_NESTING;

    declare(before, after, type, &budget);
}
