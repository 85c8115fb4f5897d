/* The forms of System V IPC and of asynchronous I/O. */
#include <inttypes.h>
#include <sys/stat.h>

#include "format/strace/printer.h"

enum {
    NEW_LAYOUT = 0x100, /* IPC_64 */
    HUGE_SHIFT = 26,
    VERSION_SHIFT = 16,
};

/* The names of the permissions come last, and give way to a number. */
static void add_creation(struct strace_printer *printer, const struct value *value, bool is_shm)
{
    uint64_t mode = value->raw & ACCESSPERMS, huge = is_shm ? value->raw >> HUGE_SHIFT : 0;
    struct value flags = *value;

    flags.count -= (uint32_t)__builtin_popcountll(mode);
    flags.raw -= mode + (huge << HUGE_SHIFT);
    flags.unnamed &= flags.raw;
    flags.family = NULL;
    if (flags.raw) {
        strace_add_constants(printer, &flags);
        /* strace forgets the bar after flags that are all unknown. */
        if (is_shm || flags.count || printer->style->constants == CONSTANTS_RAW)
            strace_add(printer, "|");
    }
    if (huge) {
        text_printf(printer->text, "%" PRIu64 "<<", huge);
        strace_add_name(printer, HUGE_SHIFT, IN_DECIMAL, "SHM_HUGE_SHIFT");
        strace_add(printer, "|");
    }
    strace_add_mode(printer, mode, false);
}

void strace_form_ipc_creation(struct strace_printer *printer, const struct value *value)
{
    add_creation(printer, value, false);
}

void strace_form_shm_creation(struct strace_printer *printer, const struct value *value)
{
    add_creation(printer, value, true);
}

void strace_form_ipc_command(struct strace_printer *printer, const struct value *value)
{
    struct value command = *value;

    if (value->raw & NEW_LAYOUT) {
        strace_add_name(printer, NEW_LAYOUT, IN_HEX, "IPC_64");
        strace_add(printer, "|");
        command.raw -= NEW_LAYOUT;
        command.constants++;
        command.count--;
    }
    strace_add_constants(printer, &command);
}

/* This form is used only for a subcall that does not exist. */
void strace_form_ipc_call(struct strace_printer *printer, const struct value *value)
{
    if (value->raw >> VERSION_SHIFT)
        text_printf(printer->text, "%" PRIu64 "<<%d|", value->raw >> VERSION_SHIFT, VERSION_SHIFT);
    text_add_unsigned(printer->text, (uint16_t)value->raw);
}

/* The multiplexer's shmat stores its address, which strace shows as the result. */
void strace_form_result_attached(struct strace_printer *printer, const struct value *value)
{
    FOR_EACH_VALUE(argument, printer->call->arguments)
        if (!argument->next && argument->flags & VALUE_INDIRECT)
            value = argument;
    text_add_hex(printer->text, value->raw);
}

void strace_form_decimal_choice(struct strace_printer *printer, const struct value *value)
{
    if (!strace_begin_name(printer, value->raw, IN_DECIMAL))
        return;
    if (value->count)
        strace_add_names(printer, value);
    else if (printer->style->constants == CONSTANTS_NAMED)
        text_printf(printer->text, "%" PRIu64 " /* %s??? */", value->raw, value->family);
    else
        text_printf(printer->text, "%s???", value->family);
    strace_end_name(printer);
}

void strace_form_at_entry(struct strace_printer *printer, const struct value *value)
{
    strace_add_plain(printer, value->kind == VALUE_CHANGE ? value->children : value);
}

/* For a field after the first. */
void strace_form_as_comment(struct strace_printer *printer, const struct value *value)
{
    strace_form_omitted(printer, value);
    text_printf(printer->text, " /* %s: %#" PRIx64 " */", value->name, value->raw);
}
