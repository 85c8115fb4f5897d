/* The forms of the calls on files, of execve and of mmap. */
#include <inttypes.h>
#include <sys/mount.h>

#include "format/strace/printer.h"

enum {
    STATX_SYNC_BITS = 0x6000,
    FANOTIFY_CLASS_BITS = 0xc,
    MAP_TYPE_BITS = 0xf,
    HUGE_SHIFT = 26,
    HUGE_BITS = 0x3f,
};

void strace_form_entries(struct strace_printer *printer, const struct value *value)
{
    const struct value *result = printer->call->result;
    bool is_read = value->kind == VALUE_ARRAY;

    if (is_read ? printer->verbose : !result || result->raw)
        return strace_add_plain(printer, value);
    if (printer->verbose)
        return strace_add(printer, "[]");
    strace_add_address(printer, is_read ? value->address : value->raw);
    strace_add(printer, " /* ");
    text_add_unsigned(printer->text, is_read ? value->raw : 0);
    strace_add(printer, " entries */");
}

void strace_form_variables(struct strace_printer *printer, const struct value *value)
{
    uint64_t count = value->children->raw;

    strace_add_address(printer, value->address);
    text_printf(printer->text, " /* %s%" PRIu64 " var%s%s */",
                strcmp(value->children->name, "count") == 0 ? "" : "at least ", count,
                count == 1 ? "" : "s", value->unnamed ? ", unterminated" : "");
}

/* The choice of synchronization comes first, also when it is the default. */
void strace_form_statx_flags(struct strace_printer *printer, const struct value *value)
{
    struct value rest = *value;
    uint32_t choices = (uint32_t)__builtin_popcountll(value->raw & STATX_SYNC_BITS);
    struct value first = {.raw = value->raw & STATX_SYNC_BITS, .count = choices};

    rest.count -= choices;
    rest.raw -= first.raw;
    rest.family = NULL;
    first.constants = value->constants + rest.count;
    if (choices)
        strace_add_constants(printer, &first);
    else if (printer->style->constants != CONSTANTS_RAW) /* strace writes nothing there */
        strace_add_name(printer, 0, IN_HEX, "AT_STATX_SYNC_AS_STAT");
    strace_add_other_flags(printer, &rest);
}

void strace_form_mount_flags(struct strace_printer *printer, const struct value *value)
{
    struct value rest = *value;

    if ((value->raw & MS_MGC_MSK) != MS_MGC_VAL)
        return strace_add_plain(printer, value);
    strace_add_first_field(printer, &rest, MS_MGC_MSK, NULL);
    rest.raw = (uint32_t)rest.raw;
    rest.unnamed &= rest.raw;
    strace_add_other_flags(printer, &rest);
}

void strace_form_fanotify_flags(struct strace_printer *printer, const struct value *value)
{
    struct value rest = *value;

    strace_add_first_field(printer, &rest, FANOTIFY_CLASS_BITS, "FAN_CLASS_");
    strace_add_other_flags(printer, &rest);
}

void strace_form_map_flags(struct strace_printer *printer, const struct value *value)
{
    uint64_t type = value->unnamed & MAP_TYPE_BITS, huge = value->raw >> HUGE_SHIFT & HUGE_BITS;
    struct value rest = *value;

    if (!strace_begin_name(printer, value->raw, IN_HEX))
        return;
    rest.raw = rest.unnamed &= (uint32_t) ~(type | huge << HUGE_SHIFT);
    rest.family = NULL;
    if (type)
        text_printf(printer->text, "%#" PRIx64 " /* MAP_??? */%s", type,
                    rest.count || rest.unnamed ? "|" : "");
    if (rest.count || rest.unnamed)
        strace_add_names(printer, &rest);
    if (huge)
        text_printf(printer->text, "|%" PRIu64 "<<MAP_HUGE_SHIFT", huge);
    strace_end_name(printer);
}
