/* The forms of beautifiers/attributes.desc, and what ioctl shares with it. */
#include "format/strace/printer.h"

/* Without the terminator that many values include. */
void strace_form_xattr_value(struct strace_printer *printer, const struct value *value)
{
    struct value shown = *value;

    if (shown.kind == VALUE_STRING && shown.count && !(shown.flags & VALUE_CUT))
        shown.count -= !shown.bytes[shown.count - 1];
    strace_add_plain(printer, &shown);
}

/* What weft decodes and strace does not: the number that was in the register. */
void strace_form_undecoded(struct strace_printer *printer, const struct value *value)
{
    if (value->kind == VALUE_CHANGE)
        value = value->children;
    if (value->flags & VALUE_INDIRECT && !(value->flags & VALUE_UNREADABLE))
        text_add_hex(printer->text, value->address);
    else
        text_add_hex(printer->text, value->raw);
}
