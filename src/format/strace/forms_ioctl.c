/* The form of ioctl's request, and those that several families of requests use. */
#include "format/strace/printer.h"

#include <inttypes.h>

static void add_operand(struct strace_printer *printer, const struct value *operand)
{
    if (operand->kind != VALUE_CONSTANTS)
        strace_add_bare(printer, operand);
    else if (operand->count || printer->style->constants == CONSTANTS_NAMED)
        strace_add_names(printer, operand);
    else
        text_add_hex(printer->text, operand->raw);
}

/* "MIXER_READ(13) or OTPSELECT" */
void strace_form_request_names(struct strace_printer *printer, const struct value *value)
{
    if (!strace_begin_name(printer, value->raw, IN_HEX))
        return;
    FOR_EACH_VALUE(name, value->children) {
        strace_add(printer, name->name);
        FOR_EACH_VALUE(operand, name->children) {
            strace_add(printer, operand == name->children ? "(" : ", ");
            add_operand(printer, operand);
            strace_add(printer, operand->next ? "" : ")");
        }
        strace_add(printer, name->next ? " or " : "");
    }
    strace_end_name(printer);
}

/* For a field new_NAME that follows NAME: "features=0 => features=1". */
void strace_form_named_change(struct strace_printer *printer, const struct value *value)
{
    strace_form_omitted(printer, value);
    text_printf(printer->text, " => %s=", value->name + strlen("new_"));
    strace_add_plain(printer, value);
}

/* For a field after the first. */
void strace_form_nameless(struct strace_printer *printer, const struct value *value)
{
    strace_form_omitted(printer, value);
    strace_add(printer, ", ");
    strace_add_plain(printer, value);
}

/* For the only field of a union: "fmt.pix={...}". */
void strace_form_union_member(struct strace_printer *printer, const struct value *value)
{
    if (!value->children) {
        strace_add_plain(printer, value);
        return;
    }
    strace_take_back(printer, "=");
    strace_add(printer, ".");
    strace_add_field(printer, value->children);
}

/* The fields are parts of one number: "A|B". */
void strace_form_joined(struct strace_printer *printer, const struct value *value)
{
    strace_add(printer, value->flags & VALUE_INDIRECT ? "[" : "");
    FOR_EACH_VALUE(part, value->children) {
        strace_add_value(printer, part);
        strace_add(printer, part->next ? "|" : "");
    }
    strace_add(printer, value->flags & VALUE_INDIRECT ? "]" : "");
}

/* The same, but under -X raw the parts are not told apart. */
void strace_form_one_number(struct strace_printer *printer, const struct value *value)
{
    uint64_t number = 0;

    FOR_EACH_VALUE(part, value->children)
        number |= part->raw;
    if (printer->style->constants == CONSTANTS_RAW)
        text_add_hex(printer->text, number);
    else
        strace_form_joined(printer, value);
}

void strace_form_unknown(struct strace_printer *printer, const struct value *value UNUSED)
{
    strace_add(printer, "???");
}

void strace_form_unbracketed(struct strace_printer *printer, const struct value *value)
{
    strace_add_bare(printer, value);
}

/* An int that strace takes for unsigned. */
void strace_form_in_unsigned(struct strace_printer *printer, const struct value *value)
{
    text_add_unsigned(printer->text, (uint32_t)value->raw);
}

void strace_form_named_unsigned(struct strace_printer *printer, const struct value *value)
{
    bool is_named = value->count && printer->style->constants == CONSTANTS_NAMED;

    if (is_named)
        strace_add_names(printer, value);
    else
        text_add_unsigned(printer->text, value->raw);
    if (value->count && printer->style->constants == CONSTANTS_BOTH)
        text_printf(printer->text, " /* %s */", value->constants[0]->name);
}

void strace_form_decimal_constant(struct strace_printer *printer, const struct value *value)
{
    if (value->count)
        return strace_form_named_number(printer, value);
    strace_add(printer, value->flags & VALUE_INDIRECT ? "[" : "");
    strace_form_decimal_and_name(printer, value);
    strace_add(printer, value->flags & VALUE_INDIRECT ? "]" : "");
}

static void add_character(struct strace_printer *printer, uint8_t byte, bool has_letters)
{
    if (byte == '\'' || byte == '\\')
        text_printf(printer->text, "'\\%c'", byte);
    else if (byte >= ' ' && byte <= '~')
        text_printf(printer->text, "'%c'", byte);
    else if (has_letters && byte >= '\t' && byte <= '\r')
        text_printf(printer->text, "'\\%c'", "tnvfr"[byte - '\t']);
    else
        text_printf(printer->text, "'\\x%02x'", byte);
}

void strace_form_character(struct strace_printer *printer, const struct value *value)
{
    add_character(printer, (uint8_t)value->raw, true);
}

void strace_form_fourcc(struct strace_printer *printer, const struct value *value)
{
    if (printer->style->constants == CONSTANTS_RAW) {
        text_add_hex(printer->text, value->raw);
        return;
    }
    for (int i = 0; i < 4; i++) {
        strace_add(printer, i ? ", " : "v4l2_fourcc(");
        add_character(printer, (uint8_t)(value->raw >> 8 * i), false);
    }
    strace_add(printer, ")");
    if (value->count)
        text_printf(printer->text, " /* %s */", value->constants[0]->name);
}

void strace_form_fraction(struct strace_printer *printer, const struct value *value)
{
    FOR_EACH_VALUE(part, value->children)
        text_printf(printer->text, "%" PRIu64 "%s", part->raw, part->next ? "/" : "");
}

void strace_form_date_unless_raw(struct strace_printer *printer, const struct value *value)
{
    struct value shown = *value;

    if (printer->style->constants == CONSTANTS_RAW)
        shown.flags &= (uint16_t)~VALUE_IS_DATE;
    strace_add_plain(printer, &shown);
}

static void add_with_seconds(struct strace_printer *printer, const struct value *value,
                             uint64_t unit, int digits)
{
    bool is_negative = (int64_t)value->raw < 0;
    uint64_t amount = is_negative ? -value->raw : value->raw;

    strace_add_plain(printer, value);
    if (amount && printer->style->constants != CONSTANTS_RAW)
        text_printf(printer->text, " /* %s%" PRIu64 ".%0*" PRIu64 " s */", is_negative ? "-" : "",
                    amount / unit, digits, amount % unit);
}

void strace_form_microseconds(struct strace_printer *printer, const struct value *value)
{
    add_with_seconds(printer, value, NS_PER_SECOND / NS_PER_US, 6);
}

void strace_form_nanoseconds(struct strace_printer *printer, const struct value *value)
{
    add_with_seconds(printer, value, NS_PER_SECOND, 9);
}
