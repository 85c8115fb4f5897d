/* The forms that more than one family of syscalls uses. */
#include "format/strace/printer.h"

#include "abi/table.h"

void strace_form_extension(struct strace_printer *printer, const struct value *value)
{
    /* A comment takes the place of the field's name. */
    strace_take_back(printer, "extension=");
    text_printf(printer->text, "/* bytes %u..%u */ ", (unsigned)value->raw,
                (unsigned)(value->raw + value->unnamed - 1));
    strace_add_plain(printer, value);
}

void strace_form_as_arguments(struct strace_printer *printer, const struct value *value)
{
    FOR_EACH_VALUE(field, value->children) {
        strace_add_value(printer, field);
        strace_add(printer, field->next ? ", " : "");
    }
}

void strace_form_file_mode(struct strace_printer *printer, const struct value *value)
{
    strace_add_mode(printer, value->raw, true);
}

void strace_form_permissions(struct strace_printer *printer, const struct value *value)
{
    strace_add_mode(printer, value->raw, false);
}

static void add_named_result(struct strace_printer *printer, const struct value *value,
                             const char *label)
{
    text_add_hex(printer->text, value->raw);
    if (!value->count && !value->raw)
        return;
    text_printf(printer->text, " (%s", label);
    if (value->count)
        strace_add_constants(printer, value);
    else
        text_add_hex(printer->text, value->raw);
    strace_add(printer, ")");
}

void strace_form_result_flags(struct strace_printer *printer, const struct value *value)
{
    add_named_result(printer, value, "flags ");
}

void strace_form_result_seals(struct strace_printer *printer, const struct value *value)
{
    add_named_result(printer, value, "seals ");
}

void strace_form_result_name(struct strace_printer *printer, const struct value *value)
{
    if (value->flags & VALUE_IS_FLAGS)
        add_named_result(printer, value, "");
    else
        strace_form_result_names(printer, value);
}

/* These two have names whatever -X says. */
void strace_form_result_names(struct strace_printer *printer, const struct value *value)
{
    if (value->count)
        strace_add_as_result(printer, value, strace_add_names);
    else
        text_add_hex(printer->text, value->raw);
}

void strace_form_result_open_flags(struct strace_printer *printer, const struct value *value)
{
    text_add_hex(printer->text, value->raw);
    strace_add(printer, " (flags ");
    strace_add_names(printer, value);
    strace_add(printer, ")");
}

void strace_form_unknown_if_unread(struct strace_printer *printer, const struct value *value)
{
    if (value->kind == VALUE_ADDRESS)
        strace_add(printer, "???");
    else
        strace_add_plain(printer, value);
}

void strace_form_unsigned(struct strace_printer *printer, const struct value *value)
{
    text_add_unsigned(printer->text, value->raw);
}

void strace_form_as_address(struct strace_printer *printer, const struct value *value)
{
    struct value address = {.kind = VALUE_ADDRESS, .flags = value->flags, .raw = value->raw};

    strace_add_plain(printer, &address);
}

void strace_form_with_address(struct strace_printer *printer, const struct value *value)
{
    strace_add_plain(printer, value);
    strace_add(printer, " /* ");
    strace_add_address(printer, value->address);
    strace_add(printer, " */");
}

/* Flags whose unknown bits get no comment. */
void strace_form_uncommented(struct strace_printer *printer, const struct value *value)
{
    struct value plain = *value;

    plain.family = NULL;
    strace_add_plain(printer, &plain);
}

/* A number that is shown with what it was before, also if that is the same. */
void strace_form_both_values(struct strace_printer *printer, const struct value *value)
{
    if (value->kind != VALUE_CHANGE)
        return strace_add_plain(printer, value);
    strace_add(printer, "[");
    strace_add_bare(printer, value->children);
    strace_add(printer, " => ");
    strace_add_bare(printer, value->children->next);
    strace_add(printer, "]");
}

void strace_form_result_signal(struct strace_printer *printer, const struct value *value)
{
    const char *name = signal_name((int)value->raw);

    text_add_unsigned(printer->text, value->raw);
    if (name)
        text_printf(printer->text, " (%s)", name);
}

/* An xattr's value is shown without the terminator that many include. */
void strace_form_xattr_value(struct strace_printer *printer, const struct value *value)
{
    struct value shown = *value;

    if (shown.kind == VALUE_STRING && shown.count && !shown.bytes[shown.count - 1] &&
        (printer->style->hex == HEX_NEVER || printer->style->hex == HEX_ESCAPES)) {
        shown.count--;
        shown.flags &= (uint16_t)~VALUE_CUT;
    }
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

void strace_add_as_argument(struct strace_printer *printer, const struct value *value,
                            strace_form *add)
{
    if (strace_begin_name(printer, value->raw, IN_HEX)) {
        add(printer, value);
        strace_end_name(printer);
    }
}

void strace_add_as_result(struct strace_printer *printer, const struct value *value,
                          strace_form *add)
{
    text_add_hex(printer->text, value->raw);
    strace_add(printer, " (");
    add(printer, value);
    strace_add(printer, ")");
}

void strace_form_unquoted(struct strace_printer *printer, const struct value *value)
{
    text_add_bytes(printer->text, value->bytes, value->count);
}
