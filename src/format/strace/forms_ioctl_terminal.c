/* The forms of the ioctl requests for terminals and the console. */
#include "format/strace/printer.h"

#include <inttypes.h>
#include <linux/keyboard.h>
#include <stdio.h>

enum {
    OUTPUT_FIELDS = 6, /* the delays */
    BAUD_BITS = 0x100f,
    INPUT_BAUD_SHIFT = 16,
    TIMER_HERTZ = 1193182, /* of the speaker */
    DEFAULT_LEDS_SHIFT = 4,
};

/* The first of the flags' names is that of a field, which always has one. */
static void take_field(struct strace_printer *printer, struct value *flags)
{
    const struct constant *field = *flags->constants++;

    strace_add_name(printer, field->value, IN_HEX, field->name);
    strace_add(printer, "|");
    flags->count--;
    flags->raw &= ~field->value;
}

/* No flags at all are no text at all. */
void strace_form_terminal_flags(struct strace_printer *printer, const struct value *value)
{
    if (value->count)
        strace_add_constants(printer, value);
    else if (value->raw)
        text_add_hex(printer->text, value->raw);
}

void strace_form_output_modes(struct strace_printer *printer, const struct value *value)
{
    struct value flags = *value;

    for (size_t i = 0; i < OUTPUT_FIELDS; i++)
        take_field(printer, &flags);
    strace_form_terminal_flags(printer, &flags);
}

void strace_form_control_modes(struct strace_printer *printer, const struct value *value)
{
    uint64_t input_baud = value->raw >> INPUT_BAUD_SHIFT & BAUD_BITS;
    struct value flags = *value;

    take_field(printer, &flags);
    if (input_baud) {
        const struct constant_set *rates = constant_set_find(printer->abi, "baud_rate");

        strace_add_name(printer, input_baud, IN_HEX, constant_set_choose(rates, input_baud)->name);
        strace_add(printer, "<<");
        strace_add_name(printer, INPUT_BAUD_SHIFT, IN_HEX, "IBSHIFT");
        strace_add(printer, "|");
    }
    take_field(printer, &flags);
    flags.raw &= ~(input_baud << INPUT_BAUD_SHIFT);
    flags.unnamed &= flags.raw;
    strace_form_terminal_flags(printer, &flags);
}

/* "[[VINTR]=0x3, ..., [17]=0]" */
void strace_form_control_characters(struct strace_printer *printer, const struct value *value)
{
    unsigned index = 0;

    strace_add(printer, "[");
    FOR_EACH_VALUE(character, value->children) {
        strace_add(printer, index ? ", [" : "[");
        if (character->name[0] == 'V')
            strace_add(printer, character->name);
        else
            text_add_unsigned(printer->text, index);
        strace_add(printer, "]=");
        strace_add_value(printer, character);
        index++;
    }
    strace_add(printer, "]");
}

static void add_sound(struct strace_printer *printer, uint64_t period, const struct value *length)
{
    if (printer->style->constants == CONSTANTS_RAW)
        return;
    if (!period || period > TIMER_HERTZ || (length && !length->raw)) {
        strace_add(printer, " /* off */");
        return;
    }
    text_printf(printer->text, " /* %" PRIu64 " Hz", TIMER_HERTZ / period);
    if (length)
        text_printf(printer->text, ", %" PRIu64 " ms", length->raw);
    strace_add(printer, " */");
}

void strace_form_pitch(struct strace_printer *printer, const struct value *value)
{
    strace_add_plain(printer, value);
    add_sound(printer, value->raw, NULL);
}

void strace_form_tone(struct strace_printer *printer, const struct value *value)
{
    const struct value *period = value->children, *length = period->next;

    if (length->raw)
        text_printf(printer->text, "%" PRIu64 "<<16|", length->raw);
    strace_add_plain(printer, period);
    add_sound(printer, period->raw, length);
}

/* The upper half has the lights that a reset turns on. */
void strace_form_default_leds(struct strace_printer *printer, const struct value *value)
{
    const struct constant_set *set = constant_set_find(printer->abi, "keyboard_leds");
    struct constant defaults[8];
    const struct constant *names[16];
    char texts[8][32];
    struct value shown = *value;

    memcpy(names, value->constants, value->count * sizeof(*names));
    for (uint32_t i = 0; i < set->count; i++) {
        const struct constant *led = &all_constants[set_entries[set->first + i].constant];

        snprintf(texts[i], sizeof(texts[i]), "%s<<%d", led->name, DEFAULT_LEDS_SHIFT);
        defaults[i] = (struct constant){texts[i], led->value << DEFAULT_LEDS_SHIFT, 0, false};
        if (value->raw & defaults[i].value)
            names[shown.count++] = &defaults[i];
        shown.unnamed &= ~defaults[i].value;
    }
    shown.constants = names;
    strace_add_plain(printer, &shown);
}

static void add_key_parts(struct strace_printer *printer, unsigned type, unsigned number)
{
    const struct constant *name =
        constant_set_choose(constant_set_find(printer->abi, "key_action_type"), type);

    if (name)
        text_printf(printer->text, "K(%s, ", name->name);
    else
        text_printf(printer->text, "K(%#x, ", type);
    if (type == KT_LATIN || type == KT_META || type == KT_LETTER || type == KT_DEAD2)
        strace_form_character(printer, &(struct value){.raw = number});
    else
        text_add_hex(printer->text, number);
    strace_add(printer, ")");
}

void strace_form_key_action(struct strace_printer *printer, const struct value *value)
{
    text_add_hex(printer->text, value->raw);
    if (printer->style->constants == CONSTANTS_RAW)
        return;
    strace_add(printer, " /* ");
    if (value->count)
        strace_add_names(printer, value);
    else
        add_key_parts(printer, (unsigned)KTYP(value->raw), KVAL(value->raw));
    strace_add(printer, " */");
}

/* Each function key has a name. */
void strace_form_function_key(struct strace_printer *printer, const struct value *value)
{
    const struct constant *key =
        constant_set_choose(constant_set_find(printer->abi, "key_action"), K(KT_FN, value->raw));

    if (strace_begin_name(printer, value->raw, IN_HEX)) {
        text_printf(printer->text, "KVAL(%s)", key->name);
        strace_end_name(printer);
    }
}
