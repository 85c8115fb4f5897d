/* Finds the function that spells each form of the descriptions. */
#include "format/strace/printer.h"

#define FORM_ENTRY(name) [FORM_##name] = strace_form_##name,

void strace_add_value(struct strace_printer *printer, const struct value *value)
{
    static void (*const forms[])(struct strace_printer *, const struct value *) = {
        strace_add_plain, FOR_EACH_FORM(FORM_ENTRY)};

    /* Memory that was not read is an address, whatever it would have held. */
    forms[value->flags & VALUE_UNREADABLE && value->kind == VALUE_ADDRESS ? 0 : value->form](
        printer, value);
}
