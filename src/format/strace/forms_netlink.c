/* Netlink messages and attributes, each of which strace formats as [{header}, payload]. */
#include "format/strace/printer.h"

#include <ctype.h>

static void add_unnamed(struct strace_printer *printer, const struct value *value)
{
    struct value copy = *value;

    copy.name = NULL;
    strace_add_value(printer, &copy);
}

static void add_part(struct strace_printer *printer, const struct value *part)
{
    const struct value *payload = strace_find_field(part, "value");

    if (!payload)
        payload = strace_find_field(part, "data");
    strace_add(printer, payload ? "[{" : "{");
    for (const struct value *field = part->children; field != payload; field = field->next) {
        strace_add(printer, field == part->children ? "" : ", ");
        strace_add_field(printer, field);
    }
    strace_add(printer, "}");
    if (payload) {
        strace_add(printer, ", ");
        add_unnamed(printer, payload);
        strace_add(printer, "]");
    }
}

/* A list of one has no brackets. */
void strace_form_netlink_parts(struct strace_printer *printer, const struct value *value)
{
    bool is_list = value->count != 1 || value->raw > 1;

    if (!value->count) {
        strace_add_plain(printer, value);
        return;
    }
    printer->depth++;
    strace_add(printer, is_list ? "[" : "");
    FOR_EACH_VALUE(part, value->children) {
        add_part(printer, part);
        strace_add(printer, part->next ? ", " : "");
    }
    if (is_list)
        strace_add(printer, value->flags & VALUE_CUT ? ", ...]" : "]");
    printer->depth--;
}

void strace_form_netlink_error(struct strace_printer *printer, const struct value *value)
{
    const struct value *request = strace_find_field(value, "msg");
    const struct value *attributes = strace_find_field(value, "attributes");

    strace_add(printer, attributes ? "[{" : "{");
    strace_add_field(printer, value->children);
    if (request) {
        strace_add(printer, ", ");
        strace_add_field(printer, request);
    }
    strace_add(printer, attributes ? "}, " : "}");
    if (attributes) {
        strace_add_value(printer, attributes);
        strace_add(printer, "]");
    }
}

void strace_form_attribute_type(struct strace_printer *printer, const struct value *value)
{
    strace_add_constants(printer, value);
    if (value->count && value->unnamed && printer->style->constants == CONSTANTS_NAMED)
        text_printf(printer->text, " /* %s??? */", value->family);
}

void strace_form_named_elements(struct strace_printer *printer, const struct value *value)
{
    static const char *const families[] = {"IPV4_DEVCONF", "DEVCONF", "ICMP6_MIB"};

    strace_add(printer, "[");
    FOR_EACH_VALUE(field, value->children) {
        text_printf(printer->text, "[%s", field->name);
        if (isdigit(field->name[0]))
            text_printf(printer->text, " /* %s_??? */", families[value->raw]);
        strace_add(printer, value->raw ? "]=" : "-1]=");
        strace_add_bare(printer, field);
        strace_add(printer, field->next ? ", " : "");
    }
    strace_add(printer, value->flags & VALUE_CUT ? ", ...]" : "]");
}
