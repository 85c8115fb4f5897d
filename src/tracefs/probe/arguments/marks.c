/* What a value means, where the kernel's types for a probe's fields cannot say it. */
#include <inttypes.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "tracefs/field_names.h"
#include "tracefs/probe/lvalue.h"
#include "tracefs/probe/units.h"

enum {
    MAX_ENUMERATORS = 1024,
};

static bool is_named(struct type type, const char *name)
{
    for (int depth = 0; type.kind >= TYPE_TYPEDEF && depth < DEEPEST_NESTING; depth++) {
        if (type.name && strcmp(type.name, name) == 0)
            return true;
        type = type_inner(&type);
    }
    return false;
}

bool lvalue_is_capability_set(const struct probe_site *site, const struct lvalue *lvalue)
{
    return site->target->kind != TARGET_USER && is_named(lvalue->type, "kernel_cap_t");
}

/* A capability is a plain int, and PCI and the scheduler have a `cap` too. */
static bool is_capability(const struct probe_site *site, const char *expression)
{
    const char *function = site->place.name ?: "";

    return strcmp(expression, "cap") == 0 &&
           (strstr(function, "capable") ||
            (starts_with(function, "has_") && strstr(function, "capability")));
}

static const char *kernel_mark(const struct probe_site *site, const struct lvalue *lvalue,
                               const char *expression)
{
    if (is_named(lvalue->type, "umode_t") || is_named(lvalue->type, "mode_t"))
        return MARK_MODE;
    if (lvalue_is_capability_set(site, lvalue))
        return MARK_CAPABILITIES;
    if (type_plain(lvalue->type).kind == TYPE_POINTER)
        return MARK_ERROR_POINTER;
    return is_capability(site, expression) ? MARK_CAPABILITY : NULL;
}

void lvalue_add_marks(const struct probe_site *site, const struct lvalue *lvalue,
                      const char *expression, struct text *marks)
{
    struct type type = type_plain(lvalue->type);
    const char *mark =
        site->target->kind == TARGET_USER ? NULL : kernel_mark(site, lvalue, expression);
    size_t count = 0;
    AUTO_FREE struct member *values = type.kind == TYPE_ENUM ? type_members(&type, &count) : NULL;

    type = type.kind == TYPE_ARRAY ? type_plain(type_inner(&type)) : type;
    if (type.kind == TYPE_FLOAT && (type.size == sizeof(float) || type.size == sizeof(double)))
        text_printf(marks, " " MARK_FLOAT "%" PRIu64, type.size * 8);
    else if (mark)
        text_printf(marks, " %s", mark);
    for (size_t i = 0; i < MIN(count, MAX_ENUMERATORS); i++)
        if (values[i].name && !strpbrk(values[i].name, " =\n"))
            text_printf(marks, " %s=%" PRId64, values[i].name, values[i].value);
}
