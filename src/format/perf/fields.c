/* Lists of values: which of them show, and under which names. */
#include "format/perf.h"

static bool is_zero(const struct value *value)
{
    if (value->raw || value->flags & VALUE_INDIRECT)
        return false;
    switch (value->kind) {
    case VALUE_CONSTANTS:
        return value->count == 0;
    case VALUE_SIGNED:
    case VALUE_UNSIGNED:
    case VALUE_HEX:
    case VALUE_ADDRESS:
    case VALUE_MODE:
    case VALUE_DEVICE:
    case VALUE_SIGNAL:
        return true;
    default:
        return false;
    }
}

static bool is_in_part(const struct value *value, enum perf_part part)
{
    if (part == PERF_ALL)
        return true;
    if (part == PERF_INPUTS)
        return !(value->flags & VALUE_AT_EXIT);
    if (value->kind == VALUE_ADDRESS && !(value->flags & (VALUE_UNREADABLE | VALUE_INDIRECT)))
        return false; /* the call wrote nothing there */
    return value->kind == VALUE_CHANGE || value->flags & VALUE_AT_EXIT;
}

inline bool perf_shows_field(const struct value *value, const struct value *first,
                             enum perf_part part, struct perf_style style)
{
    bool is_repeated = value == first && part == PERF_OUTPUTS && !(value->flags & VALUE_AT_EXIT);

    return (is_repeated || is_in_part(value, part)) && (style.show_zeros || !is_zero(value));
}

static inline void add_field(struct text *text, size_t start, const char *name,
                             const struct value *value, struct perf_style style)
{
    if (text->length != start)
        text_add(text, ", ");
    if (name) {
        perf_add_name(text, name, style);
        text_add(text, ": ");
    }
    perf_add_value(text, value, style);
}

void perf_add_fields(struct text *text, const struct value *first, enum perf_part part,
                     struct perf_style style)
{
    size_t start = text->length;

    FOR_EACH_VALUE(value, first)
        if (perf_shows_field(value, first, part, style))
            add_field(text, start, value->name, value, style);
}

const char *perf_member_name(const char *name, struct perf_style style)
{
    if (!name || name[0] != 's' || style.show_prefix)
        return name;
    if ((name[1] == 't' || name[1] == 'i') && name[2] == '_')
        return name + strlen("st_");
    return name[1] == 't' && name[2] == 'x' && name[3] == '_' ? name + strlen("stx_") : name;
}

/* An abbreviated statx shows what an abbreviated stat does. */
inline bool perf_is_detail(const char *name)
{
    return name && name[0] == 's' && name[1] == 't' && name[2] == 'x' && name[3] == '_' &&
           (name[4] == 'm' || name[4] == 'a') &&
           strcmp(name, name[4] == 'm' ? "stx_mask" : "stx_attributes") == 0;
}

static void add_members(struct text *text, const struct value *first, bool abbreviated,
                        struct perf_style style)
{
    size_t start = text->length;

    FOR_EACH_VALUE(value, first)
        if (!abbreviated || !perf_is_detail(value->name))
            add_field(text, start, perf_member_name(value->name, style), value, style);
    if (abbreviated)
        text_add(text, text->length == start ? "..." : ", ...");
}

void perf_add_members(struct text *text, const struct value *first, struct perf_style style)
{
    add_members(text, first, false, style);
}

void perf_add_unreadable(struct text *text, const struct value *cut)
{
    if (!(cut->flags & VALUE_UNREADABLE))
        return;
    text_add(text, "<unreadable ");
    text_add_hex(text, cut->unnamed);
    text_add_char(text, '>');
}

void perf_add_children(struct text *text, const struct value *parent, struct perf_style style)
{
    bool is_struct = parent->kind == VALUE_STRUCT;

    text_add_char(text, is_struct ? '{' : '[');
    add_members(text, parent->children, parent->flags & VALUE_CUT, style);
    perf_add_unreadable(text, parent);
    text_add_char(text, is_struct ? '}' : ']');
}
