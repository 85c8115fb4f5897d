/* The forms of swap, quotas, keys, the kernel's log, BPF and perf events. */
#include <linux/kexec.h>
#include <syslog.h>

#include "format/strace/printer.h"

enum {
    SWAP_PRIORITY_BITS = 0x7fff,
    BREAKPOINT_TYPES = 8,
};

void strace_form_swap_flags(struct strace_printer *printer, const struct value *value)
{
    uint64_t priority = value->raw & SWAP_PRIORITY_BITS;
    struct value flags = *value;

    flags.raw -= priority;
    flags.unnamed -= priority;
    if (flags.raw) {
        strace_add_constants(printer, &flags);
        strace_add(printer, "|");
    }
    text_add_unsigned(printer->text, priority);
}

void strace_form_quota_command(struct strace_printer *printer, const struct value *value)
{
    const struct value *operation = value->children, *type = operation->next;
    struct strace_style style = *printer->style;
    struct strace_printer inner = *printer;

    if (!strace_begin_name(printer, operation->raw << 8 | type->raw, IN_DECIMAL))
        return;
    style.constants = CONSTANTS_NAMED;
    inner.style = &style;
    strace_add(printer, "QCMD(");
    strace_form_as_arguments(&inner, value);
    strace_add(printer, ")");
    strace_end_name(printer);
}

/* The number, and its name in a comment. */
void strace_form_decimal_and_name(struct strace_printer *printer, const struct value *value)
{
    text_add_signed(printer->text, (int64_t)value->raw);
    if (printer->style->constants != CONSTANTS_RAW)
        text_printf(printer->text, " /* %s%s */",
                    value->count ? value->constants[0]->name : value->family,
                    value->count ? "" : "???");
}

void strace_form_decimal_if_unknown(struct strace_printer *printer, const struct value *value)
{
    if (value->count)
        strace_add_name(printer, value->raw, IN_DECIMAL, value->constants[0]->name);
    else
        strace_form_decimal_and_name(printer, value);
}

/* A struct that stands for an array, of which its last field may hold the rest. */
void strace_form_as_array(struct strace_printer *printer, const struct value *value)
{
    strace_add(printer, "[");
    FOR_EACH_VALUE(field, value->children) {
        strace_add(printer, field == value->children ? "" : ", ");
        if (field->kind == VALUE_ARRAY)
            strace_form_as_arguments(printer, field);
        else
            strace_add_value(printer, field);
        strace_add(printer, field->flags & VALUE_CUT ? ", ..." : "");
    }
    strace_add(printer, "]");
}

void strace_form_kernel_version(struct strace_printer *printer, const struct value *value)
{
    unsigned version = (unsigned)value->raw;

    if (!strace_begin_name(printer, version, IN_HEX))
        return;
    text_printf(printer->text, "KERNEL_VERSION(%u, %u, %u)", version >> 16, version >> 8 & 0xff,
                version & 0xff);
    strace_end_name(printer);
}

void strace_form_skid(struct strace_printer *printer, const struct value *value)
{
    static const char meanings[][28] = {"arbitrary skid", "constant skid",
                                        "requested to have 0 skid", "must have 0 skid"};

    text_printf(printer->text, "%u /* %s */", (unsigned)value->raw, meanings[value->raw & 3]);
}

/* The parts of an event's number, each with its shift. */
void strace_form_event_parts(struct strace_printer *printer, const struct value *value)
{
    static const char shifts[][2][12] = {
        {"pmu", "<<32|"}, {"unused", "<<24|"}, {"outcome", "<<16|"}, {"operation", "<<8|"}};

    FOR_EACH_VALUE(part, value->children) {
        strace_add_value(printer, part);
        for (size_t i = 0; i < ARRAY_SIZE(shifts); i++)
            if (strcmp(part->name, shifts[i][0]) == 0)
                strace_add(printer, shifts[i][1]);
    }
}

void strace_form_breakpoint_type(struct strace_printer *printer, const struct value *value)
{
    if (!value->count && value->raw < BREAKPOINT_TYPES &&
        printer->style->constants != CONSTANTS_RAW)
        text_printf(printer->text, "%#x /* HW_BREAKPOINT_INVALID */", (unsigned)value->raw);
    else
        strace_add_plain(printer, value);
}

void strace_form_reserved_options(struct strace_printer *printer, const struct value *value)
{
    strace_add_plain(printer, value);
    strace_add(printer, " /* Bits 63..38 */");
}

void strace_form_reserved_actions(struct strace_printer *printer, const struct value *value)
{
    strace_add_plain(printer, value);
    strace_add(printer, " /* Bits 931..959 */");
}

void strace_form_reserved_bytes(struct strace_printer *printer, const struct value *value)
{
    strace_form_omitted(printer, value);
    text_printf(printer->text, " /* bytes 110..111: %#x */", (unsigned)value->raw);
}

/* What the call wrote into the field before this one. */
void strace_form_field_change(struct strace_printer *printer, const struct value *value)
{
    strace_form_omitted(printer, value);
    strace_add(printer, " => ");
    strace_add_bare(printer, value);
}

void strace_form_kexec_flags(struct strace_printer *printer, const struct value *value)
{
    struct value rest = *value;

    strace_add_first_field(printer, &rest, KEXEC_ARCH_MASK, "KEXEC_ARCH_");
    strace_add_other_flags(printer, &rest);
}

/* These have their comments whatever -X says. */
void strace_form_log_constant(struct strace_printer *printer, const struct value *value)
{
    text_printf(printer->text, "%d /* %s%s */", (int)value->raw,
                value->count ? value->constants[0]->name : value->family,
                value->count ? "" : "???");
}

void strace_form_log_level(struct strace_printer *printer, const struct value *value)
{
    if (value->raw == LOG_DEBUG + 1)
        text_printf(printer->text, "%d /* LOGLEVEL_DEBUG+1 */", LOG_DEBUG + 1);
    else
        strace_form_log_constant(printer, value);
}
