/* Numbers that have names, in each of the styles of -X. */
#include "format/strace/printer.h"

#include <sys/stat.h>

#include "base/escape.h"
#include "format/words.h"

enum {
    MOSTLY_FULL = 64 * 2 / 3, /* signals in a set that is shown by what it lacks */
};

static void add_octal_mode(struct text *text, uint64_t mode)
{
    text_add(text, mode < 010 ? (mode ? "0" : "00") : "");
    text_add_octal(text, mode);
}

bool strace_begin_name(struct strace_printer *printer, uint64_t number, enum strace_base base)
{
    if (printer->style->constants == CONSTANTS_NAMED)
        return true;
    if (base == IN_DECIMAL)
        text_add_signed(printer->text, (int64_t)number);
    else if (base == IN_HEX)
        text_add_hex(printer->text, number);
    else
        add_octal_mode(printer->text, number);
    if (printer->style->constants == CONSTANTS_RAW)
        return false;
    strace_add(printer, " /* ");
    return true;
}

void strace_end_name(struct strace_printer *printer)
{
    if (printer->style->constants == CONSTANTS_BOTH)
        strace_add(printer, " */");
}

void strace_add_name(struct strace_printer *printer, uint64_t number, enum strace_base base,
                     const char *name)
{
    if (strace_begin_name(printer, number, base)) {
        strace_add(printer, name);
        strace_end_name(printer);
    }
}

static uint64_t own_bits(const struct value *value)
{
    return value->size && value->size < 8 ? value->raw & ((UINT64_C(1) << value->size * 8) - 1)
                                          : value->raw;
}

/* A family such as "?_OK" says itself where the unknown part goes. */
static void add_unknown(struct strace_printer *printer, const struct value *value, bool comment)
{
    uint64_t bits = own_bits(value);

    text_add_hex(printer->text, bits);
    if (!comment || !value->family || (!bits && value->flags & VALUE_IS_FLAGS))
        return;
    strace_add(printer, " /* ");
    strace_add(printer, value->family);
    strace_add(printer, strchr(value->family, '?') ? " */" : "??? */");
}

void strace_add_names(struct strace_printer *printer, const struct value *value)
{
    if (value->count == 0) {
        add_unknown(printer, value, true);
        return;
    }
    for (uint32_t i = 0; i < value->count; i++) {
        const char *name = value->constants[i]->name;

        if (i)
            text_add_char(printer->text, '|');
        if (printer->call)
            strace_add(printer, name);
        else /* It may come from an event's format in a recording. */
            escape_plain(printer->text, name, strlen(name));
    }
    if (value->unnamed) {
        text_add_char(printer->text, '|');
        text_add_hex(printer->text, value->unnamed);
    }
}

void strace_add_constants(struct strace_printer *printer, const struct value *value)
{
    if (value->count == 0) {
        add_unknown(printer, value, printer->style->constants != CONSTANTS_RAW);
    } else if (strace_begin_name(printer, own_bits(value), IN_HEX)) {
        strace_add_names(printer, value);
        strace_end_name(printer);
    }
}

void strace_add_first_field(struct strace_printer *printer, struct value *flags, uint64_t mask,
                            const char *family)
{
    struct value field = {
        .raw = flags->raw & mask, .constants = flags->constants, .family = family};

    field.count = flags->count && flags->constants[0]->value == field.raw;
    strace_add_constants(printer, &field);
    flags->constants += field.count;
    flags->count -= field.count;
    flags->raw &= ~mask;
    flags->unnamed &= ~mask;
}

void strace_add_other_flags(struct strace_printer *printer, const struct value *flags)
{
    if (!flags->raw)
        return;
    strace_add(printer, "|");
    strace_add_constants(printer, flags);
}

void strace_add_mode(struct strace_printer *printer, uint64_t mode, bool symbolic)
{
    const char *type = file_type_name(mode);

    if (!symbolic || (!type && mode & S_IFMT)) {
        add_octal_mode(printer->text, mode);
        return;
    }
    if (!strace_begin_name(printer, mode, IN_OCTAL))
        return;
    if (type) {
        strace_add(printer, type);
        strace_add(printer, "|");
    }
    if (mode & S_ISUID)
        strace_add(printer, "S_ISUID|");
    if (mode & S_ISGID)
        strace_add(printer, "S_ISGID|");
    if (mode & S_ISVTX)
        strace_add(printer, "S_ISVTX|");
    add_octal_mode(printer->text, mode & ~(uint64_t)(S_IFMT | S_ISUID | S_ISGID | S_ISVTX));
    strace_end_name(printer);
}

static void add_signal(struct strace_printer *printer, int number, size_t dropped)
{
    const char *name = signal_name(number);

    if (name)
        strace_add_name(printer, (uint64_t)number, IN_DECIMAL, name + dropped);
    else
        text_add_signed(printer->text, number);
}

void strace_add_signal(struct strace_printer *printer, int number)
{
    add_signal(printer, number, 0);
}

void strace_add_signal_set(struct strace_printer *printer, uint64_t set)
{
    if (__builtin_popcountll(set) >= MOSTLY_FULL) {
        strace_add(printer, "~");
        set = ~set;
    }
    strace_add(printer, "[");
    while (set) {
        add_signal(printer, __builtin_ctzll(set) + 1, strlen("SIG"));
        set &= set - 1;
        if (set)
            strace_add(printer, " ");
    }
    strace_add(printer, "]");
}
