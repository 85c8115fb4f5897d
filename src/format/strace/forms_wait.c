/* The forms of the calls on futexes, descriptor sets, clocks and memory. */
#include <inttypes.h>
#include <linux/futex.h>
#include <time.h>

#include "format/strace/printer.h"

enum {
    COMMAND_BITS = 0x7f,
    ROBUST_UNLOCK = 0x200,
    ROBUST_LIST32 = 0x400,
    HUGE_SHIFT = 26,
};

void strace_form_bare_name(struct strace_printer *printer, const struct value *value)
{
    strace_add_names(printer, value);
}

/* poll's have no label, and end with the bare address of what could not be read. */
void strace_form_ready_descriptors(struct strace_printer *printer, const struct value *value)
{
    bool is_array = value->kind == VALUE_ARRAY;

    strace_take_back(printer, " ");
    strace_take_back(printer, value->name);
    if (!(value->flags & VALUE_UNREADABLE))
        return strace_add_plain(printer, value);
    strace_add(printer, "[");
    FOR_EACH_VALUE(element, is_array ? value->children : NULL) {
        strace_add_value(printer, element);
        strace_add(printer, ", ");
    }
    strace_add_address(printer, is_array ? value->unnamed : value->raw);
    strace_add(printer, "]");
}

/* strace names the state only if it has read the struct, which is the last argument. */
void strace_form_result_clock_state(struct strace_printer *printer, const struct value *value)
{
    FOR_EACH_VALUE(argument, printer->call->arguments)
        if (argument->kind == VALUE_STRUCT && !argument->next)
            return strace_form_result_choice(printer, value);
    text_add_unsigned(printer->text, value->raw);
}

/* For an argument after the first that strace does not have. */
void strace_form_omitted_argument(struct strace_printer *printer, const struct value *value UNUSED)
{
    strace_take_back(printer, ", ");
}

void strace_form_spaced(struct strace_printer *printer, const struct value *value)
{
    strace_add_elements(printer, value, " ");
}

/* For an input that strace reads at the return, and only after a success. */
void strace_form_unless_failed(struct strace_printer *printer, const struct value *value)
{
    if (printer->call->error)
        strace_form_only_address(printer, value);
    else
        strace_add_plain(printer, value);
}

/* The name that a command has together with its modifiers; NULL if they make no sense. */
static const char *futex_command_name(const struct value *value)
{
    uint64_t command = value->raw & COMMAND_BITS;

    if (value->unnamed)
        return NULL;
    if (value->raw & FUTEX_CLOCK_REALTIME && command != FUTEX_WAIT &&
        command != FUTEX_WAIT_BITSET && command != FUTEX_WAIT_REQUEUE_PI)
        return NULL;
    if (!(value->raw & ROBUST_UNLOCK))
        return value->raw & ROBUST_LIST32 ? NULL : value->constants[0]->name;
    return command == FUTEX_WAKE          ? "FUTEX_UNLOCK_WAKE"
           : command == FUTEX_UNLOCK_PI   ? "FUTEX_UNLOCK_PI"
           : command == FUTEX_WAKE_BITSET ? "FUTEX_UNLOCK_BITSET"
                                          : NULL;
}

static void add_unknown(struct strace_printer *printer, uint64_t number, const char *family)
{
    strace_add_constants(printer, &(struct value){.raw = number, .size = 4, .family = family});
}

void strace_form_futex_operation(struct strace_printer *printer, const struct value *value)
{
    const char *name = futex_command_name(value);

    if (!name) {
        add_unknown(printer, value->raw, value->family);
        return;
    }
    if (!strace_begin_name(printer, value->raw, IN_HEX))
        return;
    strace_add(printer, name);
    if (value->raw & ROBUST_UNLOCK)
        strace_add(printer, value->raw & ROBUST_LIST32 ? "_LIST32" : "_LIST64");
    if (value->raw & FUTEX_PRIVATE_FLAG)
        strace_add(printer,
                   (value->raw & COMMAND_BITS) == FUTEX_FD ? "|FUTEX_PRIVATE_FLAG" : "_PRIVATE");
    if (value->raw & FUTEX_CLOCK_REALTIME)
        strace_add(printer, "|FUTEX_CLOCK_REALTIME");
    strace_end_name(printer);
}

static void add_shifted(struct strace_printer *printer, const struct value *value, unsigned shift)
{
    for (uint32_t i = 0; i < value->count; i++) {
        bool is_choice = value->constants[i]->value != FUTEX_OP_OPARG_SHIFT;

        strace_add_name(printer, value->constants[i]->value, IN_HEX, value->constants[i]->name);
        text_printf(printer->text, "<<%u", shift);
        if (is_choice && printer->style->constants == CONSTANTS_RAW)
            text_printf(printer->text, " /* %s??? */", value->family);
        strace_add(printer, "|");
    }
    if (value->unnamed || !value->count)
        text_printf(printer->text, "%#" PRIx64 "<<%u /* %s??? */|",
                    value->count ? value->unnamed : value->raw, shift, value->family);
}

void strace_form_futex_wake_operation(struct strace_printer *printer, const struct value *value)
{
    const struct value *change = value->children, *comparison = strace_find_field(value, "cmp");

    add_shifted(printer, change, 28);
    text_printf(printer->text, "%#" PRIx64 "<<12|", change->next->raw);
    add_shifted(printer, comparison, 24);
    text_add_hex(printer->text, comparison->next->raw);
}

void strace_form_dynamic_clock(struct strace_printer *printer, const struct value *value)
{
    add_unknown(printer, value->raw, "CLOCK_");
}

void strace_form_result_date(struct strace_printer *printer, const struct value *value)
{
    time_t time = (time_t)value->raw;
    struct tm local;
    char date[64];

    text_add_unsigned(printer->text, value->raw);
    if (time && localtime_r(&time, &local))
        text_add_bytes(printer->text, date, strftime(date, sizeof(date), " (%FT%T%z)", &local));
}

void strace_form_whole_word(struct strace_printer *printer, const struct value *value)
{
    text_printf(printer->text, "%#0*" PRIx64, 2 * value->size, value->raw);
}

void strace_form_memfd_flags(struct strace_printer *printer, const struct value *value)
{
    uint64_t huge = value->raw >> HUGE_SHIFT;
    struct value rest = *value;

    if (!value->raw)
        return strace_add(printer, "0");
    if (!strace_begin_name(printer, value->raw, IN_HEX))
        return;
    rest.raw -= huge << HUGE_SHIFT;
    rest.unnamed &= rest.raw;
    if (rest.raw || !huge)
        strace_add_names(printer, &rest);
    if (huge)
        text_printf(printer->text, "%s%" PRIu64 "<<MFD_HUGE_SHIFT", rest.raw ? "|" : "", huge);
    strace_end_name(printer);
}
