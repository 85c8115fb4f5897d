/* The forms of the calls on signals, and of siginfo. */
#include <inttypes.h>

#include "format/strace/printer.h"

enum {
    TICKS_PER_SECOND = 100,
};

void strace_form_result_handler(struct strace_printer *printer, const struct value *value)
{
    text_add_hex(printer->text, value->raw);
    if (value->count)
        text_printf(printer->text, " (%s)", value->constants[0]->name);
}

static void add_mask_result(struct strace_printer *printer, const struct value *value,
                            const char *label)
{
    text_add_hex(printer->text, value->raw);
    text_printf(printer->text, " (%s ", label);
    strace_form_old_mask(printer, value);
    strace_add(printer, ")");
}

void strace_form_result_mask(struct strace_printer *printer, const struct value *value)
{
    add_mask_result(printer, value, "mask");
}

void strace_form_result_old_mask(struct strace_printer *printer, const struct value *value)
{
    add_mask_result(printer, value, "old mask");
}

/* Whether a set is mostly full depends on how many signals it has room for. */
void strace_form_old_mask(struct strace_printer *printer, const struct value *value)
{
    uint64_t all = UINT64_MAX >> (64 - 8 * value->size);
    bool is_mostly_full = __builtin_popcountll(value->raw) >= 8 * value->size * 2 / 3;

    strace_add(printer, is_mostly_full ? "~" : "");
    strace_add_signal_set(printer, is_mostly_full ? ~value->raw & all : value->raw);
}

void strace_form_clock_ticks(struct strace_printer *printer, const struct value *value)
{
    text_add_unsigned(printer->text, value->raw);
    if (value->raw && printer->style->constants != CONSTANTS_RAW)
        text_printf(printer->text, " /* %" PRIu64 ".%02u s */", value->raw / TICKS_PER_SECOND,
                    (unsigned)(value->raw % TICKS_PER_SECOND));
}

void strace_form_own_syscall(struct strace_printer *printer, const struct value *value)
{
    if (!strace_begin_name(printer, value->raw, IN_DECIMAL))
        return;
    strace_add(printer, "__NR_");
    strace_add_names(printer, value);
    strace_end_name(printer);
}

void strace_form_foreign_syscall(struct strace_printer *printer, const struct value *value)
{
    text_add_unsigned(printer->text, value->raw);
    if (printer->style->constants != CONSTANTS_RAW)
        text_printf(printer->text, " /* %s */", value->constants[0]->name);
}

/* For a field after the first that strace does not have. */
void strace_form_omitted(struct strace_printer *printer, const struct value *value)
{
    strace_take_back(printer, "=");
    strace_take_back(printer, value->name);
    strace_take_back(printer, ", ");
}
