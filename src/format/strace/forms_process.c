/* The forms of the calls that start and wait for processes, and of their limits and scheduling. */
#include <inttypes.h>

#include "format/strace/printer.h"
#include "format/words.h"

enum {
    EXIT_SIGNAL_BITS = 0xff,
    PERSONALITY_BITS = 0xff,
    KILO = 1024,
    USUAL_CPU_MASK_SIZE = 128,
};

void strace_form_clone_argument(struct strace_printer *printer, const struct value *value)
{
    const char *name = value->name;

    strace_add(printer, strcmp(name, "newsp") == 0           ? "child_stack"
                        : strcmp(name, "parent_tidptr") == 0 ? "parent_tid"
                                                             : name);
    strace_add(printer, "=");
    strace_add_plain(printer, value);
}

void strace_form_clone_flags(struct strace_printer *printer, const struct value *value)
{
    int signal = (int)(value->raw & EXIT_SIGNAL_BITS);
    struct value flags = *value;

    flags.count -= signal && !(value->unnamed & EXIT_SIGNAL_BITS);
    flags.raw -= (uint64_t)signal;
    flags.unnamed &= flags.raw;
    strace_add(printer, "flags=");
    if (flags.raw || !signal)
        strace_add_constants(printer, &flags);
    if (signal) {
        strace_add(printer, flags.raw ? "|" : "");
        strace_add_signal(printer, signal);
    }
}

/* What the call wrote into the argument before this one. */
void strace_form_as_change(struct strace_printer *printer, const struct value *value)
{
    strace_take_back(printer, ", ");
    strace_add(printer, " => ");
    strace_add_plain(printer, value);
}

void strace_form_wait_status(struct strace_printer *printer, const struct value *value)
{
    const struct value *how = value->children, *event = strace_find_field(value, "event");

    if (strcmp(how->name, "continued") == 0) {
        strace_add(printer, "[{WIFCONTINUED(s)");
    } else {
        strace_add(printer,
                   strcmp(how->name, "exited") == 0   ? "[{WIFEXITED(s) && WEXITSTATUS(s) == "
                   : strcmp(how->name, "killed") == 0 ? "[{WIFSIGNALED(s) && WTERMSIG(s) == "
                                                      : "[{WIFSTOPPED(s) && WSTOPSIG(s) == ");
        if (how->kind == VALUE_SIGNAL)
            format_signal(printer->text, (int)how->raw);
        else
            strace_add_plain(printer, how);
    }
    strace_add(printer, strace_find_field(value, "in_syscall") ? " | 0x80" : "");
    strace_add(printer, strace_find_field(value, "core_dumped") ? " && WCOREDUMP(s)}" : "}");
    if (event) {
        strace_add(printer, "|");
        strace_add_plain(printer, event);
        strace_add(printer, "<<16");
    }
    if (value->unnamed)
        text_printf(printer->text, "|%#" PRIx64, value->unnamed);
    strace_add(printer, "]");
}

void strace_form_limit(struct strace_printer *printer, const struct value *value)
{
    bool is_round = value->raw > KILO && value->raw % KILO == 0;

    if (!is_round && !value->count) {
        strace_add_plain(printer, value);
        return;
    }
    if (printer->style->constants != CONSTANTS_NAMED)
        text_add_unsigned(printer->text, value->raw);
    if (printer->style->constants == CONSTANTS_RAW)
        return;
    strace_add(printer, printer->style->constants == CONSTANTS_BOTH ? " /* " : "");
    if (is_round)
        text_printf(printer->text, "%" PRIu64 "*1024", value->raw / KILO);
    else
        strace_add_names(printer, value);
    strace_end_name(printer);
}

void strace_form_named_number(struct strace_printer *printer, const struct value *value)
{
    if (!value->count)
        return strace_add_plain(printer, value);
    strace_add(printer, value->flags & VALUE_INDIRECT ? "[" : "");
    strace_add_name(printer, value->raw, IN_DECIMAL, value->constants[0]->name);
    strace_add(printer, value->flags & VALUE_INDIRECT ? "]" : "");
}

void strace_form_personality(struct strace_printer *printer, const struct value *value)
{
    struct value rest = *value;

    strace_add_first_field(printer, &rest, PERSONALITY_BITS, value->family);
    rest.family = NULL;
    strace_add_other_flags(printer, &rest);
}

void strace_form_result_personality(struct strace_printer *printer, const struct value *value)
{
    strace_add_as_result(printer, value, strace_form_personality);
}

static void add_capability_word(struct strace_printer *printer, const struct value *value,
                                unsigned shift)
{
    uint32_t bits = (uint32_t)(value->raw >> shift), unknown = (uint32_t)(value->unnamed >> shift);
    const char *separator = "";

    if (bits == unknown) {
        strace_add_constants(
            printer,
            &(struct value){.raw = bits, .flags = VALUE_IS_FLAGS, .family = value->family});
        return;
    }
    if (!strace_begin_name(printer, bits, IN_HEX))
        return;
    for (uint32_t i = 0; i < value->count; i++) {
        if (value->constants[i]->value - shift >= 32)
            continue;
        text_printf(printer->text, "%s1<<%s", separator, value->constants[i]->name);
        separator = "|";
    }
    if (unknown)
        text_printf(printer->text, "|%#x", unknown);
    strace_end_name(printer);
}

/* Each half is shown as a word of its own. */
void strace_form_capability_set(struct strace_printer *printer, const struct value *value)
{
    bool has_low = (uint32_t)value->raw || !value->raw, has_high = value->raw >> 32;

    if (has_low)
        add_capability_word(printer, value, 0);
    strace_add(printer, has_low && has_high ? "|" : "");
    if (has_high)
        add_capability_word(printer, value, 32);
}

void strace_form_cpu_set(struct strace_printer *printer, const struct value *value)
{
    struct value cpus = *value;

    cpus.flags |= value->raw > USUAL_CPU_MASK_SIZE ? VALUE_CUT : 0;
    strace_add_elements(printer, &cpus, " ");
}

static void add_io_priority(struct strace_printer *printer, const struct value *value)
{
    strace_add(printer, "IOPRIO_PRIO_VALUE(");
    strace_add_plain(printer, value->children);
    text_printf(printer->text, ", %" PRIu64 ")", value->children->next->raw);
}

static void add_named_priority(struct strace_printer *printer, const struct value *value,
                               enum strace_base base)
{
    if (strace_begin_name(printer, (uint64_t)(int32_t)value->raw, base)) {
        add_io_priority(printer, value);
        strace_end_name(printer);
    }
}

void strace_form_io_priority(struct strace_printer *printer, const struct value *value)
{
    add_named_priority(printer, value, IN_DECIMAL);
}

void strace_form_request_priority(struct strace_printer *printer, const struct value *value)
{
    add_named_priority(printer, value, IN_HEX);
}

void strace_form_returned_priority(struct strace_printer *printer, const struct value *value)
{
    if (printer->style->constants != CONSTANTS_RAW)
        add_io_priority(printer, value);
}
