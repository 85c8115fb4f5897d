/* The forms of ioctl's arguments. */
#include "format/strace/printer.h"

enum {
    OUTPUT_FIELDS = 6,  /* the delays */
    CONTROL_FIELDS = 2, /* speed and character size */
    BAUD_BITS = 0x100f,
    INPUT_BAUD_SHIFT = 16,
};

/* The names from `first` on, which may be none at all. */
static void add_remaining_flags(struct strace_printer *printer, struct value flags, uint32_t first)
{
    flags.constants += first;
    flags.count -= first;
    flags.raw = flags.unnamed;
    flags.family = NULL;
    if (flags.count || flags.unnamed)
        strace_add_names(printer, &flags);
}

static void add_field_name(struct strace_printer *printer, const struct value *flags, size_t index)
{
    strace_add(printer, flags->constants[index]->name);
    strace_add(printer, "|");
}

void strace_form_terminal_flags(struct strace_printer *printer, const struct value *value)
{
    if (!strace_begin_name(printer, value->raw, IN_HEX))
        return;
    add_remaining_flags(printer, *value, 0);
    strace_end_name(printer);
}

void strace_form_output_modes(struct strace_printer *printer, const struct value *value)
{
    if (!strace_begin_name(printer, value->raw, IN_HEX))
        return;
    for (size_t i = 0; i < OUTPUT_FIELDS; i++)
        add_field_name(printer, value, i);
    add_remaining_flags(printer, *value, OUTPUT_FIELDS);
    strace_end_name(printer);
}

void strace_form_control_modes(struct strace_printer *printer, const struct value *value)
{
    uint64_t input_baud = value->raw >> INPUT_BAUD_SHIFT & BAUD_BITS;
    struct value flags = *value;

    if (!strace_begin_name(printer, value->raw, IN_HEX))
        return;
    add_field_name(printer, value, 0);
    if (input_baud)
        text_printf(
            printer->text, "%s<<IBSHIFT|",
            constant_set_choose(constant_set_find(printer->abi, "baud_rate"), input_baud)->name);
    add_field_name(printer, value, 1);
    flags.unnamed &= ~(input_baud << INPUT_BAUD_SHIFT);
    add_remaining_flags(printer, flags, CONTROL_FIELDS);
    strace_end_name(printer);
}

/* "[[VINTR]=0x3, ..., [17]=0]" */
void strace_form_control_characters(struct strace_printer *printer, const struct value *value)
{
    unsigned index = 0;

    strace_add(printer, "[");
    FOR_EACH_VALUE(character, value->children) {
        strace_add(printer, index ? ", [" : "[");
        if (character->name[0] == 'V')
            strace_add_name(printer, index, IN_DECIMAL, character->name);
        else
            text_add_unsigned(printer->text, index);
        strace_add(printer, "]=");
        strace_add_value(printer, character);
        index++;
    }
    strace_add(printer, "]");
}

static void add_ifconf_length(struct strace_printer *printer, const struct value *value)
{
    int length = (int)value->raw, each = printer->abi == ABI_I386 ? 32 : 40;

    text_add_signed(printer->text, length);
    if (length > 0 && length % each == 0)
        text_printf(printer->text, " /* %d * sizeof(struct ifreq) */", length / each);
}

void strace_form_ifconf_length(struct strace_printer *printer, const struct value *value)
{
    const struct value *before = value->kind == VALUE_CHANGE ? value->children : value;
    const struct value *after = value->kind == VALUE_CHANGE ? before->next : value;
    bool has_buffer = value->next && value->next->kind == VALUE_ARRAY;

    if (has_buffer && before->raw != after->raw) {
        add_ifconf_length(printer, before);
        strace_add(printer, " => ");
    }
    add_ifconf_length(printer, after);
}
