/* The forms of socket addresses, messages and options. */
#include "format/strace/printer.h"

#include <net/if.h>

void strace_form_subcall(struct strace_printer *printer, const struct value *value)
{
    strace_add_plain(printer, value);
}

static void add_swapped(struct strace_printer *printer, const struct value *value,
                        const char *function)
{
    strace_add(printer, function);
    strace_add(printer, "(");
    strace_add_bare(printer, value);
    strace_add(printer, ")");
}

void strace_form_htons(struct strace_printer *printer, const struct value *value)
{
    add_swapped(printer, value, "htons");
}

void strace_form_htonl(struct strace_printer *printer, const struct value *value)
{
    add_swapped(printer, value, "htonl");
}

void strace_form_htobs(struct strace_printer *printer, const struct value *value)
{
    add_swapped(printer, value, "htobs");
}

/* As in strace, the name is that in the tracer's own network namespace. */
void strace_form_interface(struct strace_printer *printer, const struct value *value)
{
    char name[IF_NAMESIZE];

    if (!value->raw || !if_indextoname((unsigned)value->raw, name)) {
        strace_add_plain(printer, value);
    } else if (strace_begin_name(printer, value->raw, IN_DECIMAL)) {
        strace_add(printer, "if_nametoindex(");
        strace_add_string(printer, name, strlen(name), false);
        strace_add(printer, ")");
        strace_end_name(printer);
    }
}

void strace_form_unquoted(struct strace_printer *printer, const struct value *value)
{
    text_add_bytes(printer->text, value->bytes, value->count);
    strace_add(printer, value->flags & VALUE_CUT ? ":..." : "");
}

void strace_form_unix_path(struct strace_printer *printer, const struct value *value)
{
    size_t is_abstract = value->count && !value->bytes[0];

    strace_add(printer, is_abstract ? "@" : "");
    strace_add_string(printer, value->bytes + is_abstract, value->count - is_abstract, false);
}

void strace_form_as_bytes(struct strace_printer *printer, const struct value *value)
{
    strace_add_plain(printer, value->undecoded);
}

void strace_form_short_time(struct strace_printer *printer, const struct value *value UNUSED)
{
    strace_add(printer, "???");
}

void strace_form_number_with_names(struct strace_printer *printer, const struct value *value)
{
    text_add_hex(printer->text, value->raw);
    if (value->count && printer->style->constants != CONSTANTS_RAW) {
        strace_add(printer, " /* ");
        strace_add_names(printer, value);
        strace_add(printer, " */");
    }
}

/* An option's value that is a number to strace, although it has a name. */
void strace_form_option_number(struct strace_printer *printer, const struct value *value)
{
    text_printf(printer->text, "[%d]", (int)value->raw);
}

void strace_form_rehash_mode(struct strace_printer *printer, const struct value *value)
{
    if (value->count)
        strace_add_plain(printer, value);
    else
        text_printf(printer->text, "[%d /* %s??? */]", (int)value->raw, value->family);
}

void strace_form_port_range(struct strace_printer *printer, const struct value *value)
{
    unsigned low = value->raw & 0xffff, high = value->raw >> 16 & 0xffff;

    strace_add(printer, "[");
    strace_add_bare(printer, value);
    if (value->raw && (!high || low <= high) && printer->style->constants != CONSTANTS_RAW)
        text_printf(printer->text, " /* %.0u..%.0u */", low, high);
    strace_add(printer, "]");
}

void strace_form_icmp_filter(struct strace_printer *printer, const struct value *value)
{
    strace_add(printer, value->raw ? "" : "~");
    strace_add_elements(printer, value->children, " ");
}

/* Bits that are left over get a comment unless a flag was named. */
void strace_form_socket_type(struct strace_printer *printer, const struct value *value)
{
    strace_add_constants(printer, value);
    if (value->count == 1 && value->unnamed && value->constants[0]->value < 16 &&
        printer->style->constants == CONSTANTS_NAMED)
        strace_add(printer, " /* SOCK_??? */");
}
