/* The forms of prctl, arch_prctl, ptrace and classic BPF. */
#include <ctype.h>
#include <inttypes.h>

#include "format/strace/printer.h"
#include "format/words.h"

enum {
    VECTOR_LENGTH_BITS = 0xffff,
    USUAL_ARRAY_LIMIT = 32,
    TAG_SHIFT = 3,
    TAG_BITS = 0xffff,
};

/* The next three are for what weft decodes and strace does not. */
void strace_form_in_hex(struct strace_printer *printer, const struct value *value)
{
    text_add_hex(printer->text, value->raw);
}

void strace_form_in_decimal(struct strace_printer *printer, const struct value *value)
{
    text_add_signed(printer->text, (int64_t)value->raw);
}

void strace_form_only_address(struct strace_printer *printer, const struct value *value)
{
    strace_add_address(printer, value->flags & VALUE_INDIRECT ? value->address : value->raw);
}

void strace_form_commented(struct strace_printer *printer, const struct value *value)
{
    strace_add(printer, value->flags & VALUE_INDIRECT ? "[" : "");
    if (value->count)
        strace_form_number_with_names(printer, value);
    else
        strace_add_constants(printer, value);
    strace_add(printer, value->flags & VALUE_INDIRECT ? "]" : "");
}

void strace_form_result_choice(struct strace_printer *printer, const struct value *value)
{
    text_add_unsigned(printer->text, value->raw);
    if (!value->count)
        return;
    strace_add(printer, " (");
    strace_add_names(printer, value);
    strace_add(printer, ")");
}

void strace_form_result_error(struct strace_printer *printer, const struct value *value)
{
    text_add_unsigned(printer->text, (uint32_t)(value->count ? -value->raw : value->raw));
    if (!value->count)
        return;
    strace_add(printer, " ");
    format_errno(printer->text, (int)value->raw);
}

/* A long array that is inside a struct. */
void strace_form_abbreviated(struct strace_printer *printer, const struct value *value)
{
    const struct value *element = value->children;

    strace_add(printer, "[");
    for (size_t i = 0; element && (printer->verbose || i < USUAL_ARRAY_LIMIT); i++) {
        strace_add_value(printer, element);
        element = element->next;
        strace_add(printer, element ? ", " : "");
    }
    strace_add(printer, element ? "...]" : "]");
}

void strace_form_bare_fields(struct strace_printer *printer, const struct value *value)
{
    strace_add_fields(printer, value->children);
}

void strace_form_eight_digits(struct strace_printer *printer, const struct value *value)
{
    text_printf(printer->text, "%#08" PRIx64, value->raw);
}

static void add_vector_length(struct strace_printer *printer, const struct value *value)
{
    struct value flags = *value;

    flags.raw &= ~(uint64_t)VECTOR_LENGTH_BITS;
    flags.unnamed &= flags.raw;
    flags.family = NULL;
    if (flags.raw) {
        strace_add_names(printer, &flags);
        strace_add(printer, "|");
    }
    text_add_hex(printer->text, value->raw & VECTOR_LENGTH_BITS);
}

static void add_tagged_addresses(struct strace_printer *printer, const struct value *value)
{
    uint64_t tags = value->raw >> TAG_SHIFT & TAG_BITS;
    uint64_t unknown = value->unnamed & ~(tags << TAG_SHIFT);

    text_printf(printer->text, "%sPR_TAGGED_ADDR_ENABLE|%s", value->raw & 1 ? "" : "!",
                value->constants[value->count - 1]->name);
    if (tags)
        text_printf(printer->text, "|%#" PRIx64 "<<PR_MTE_TAG_SHIFT", tags);
    if (unknown)
        text_printf(printer->text, "|%#" PRIx64, unknown);
}

/* The state now, the state after an exec, and whether that is kept. */
static void add_vector_control(struct strace_printer *printer, const struct value *value)
{
    static const char states[][32] = {"PR_RISCV_V_VSTATE_CTRL_DEFAULT",
                                      "PR_RISCV_V_VSTATE_CTRL_OFF", "PR_RISCV_V_VSTATE_CTRL_ON",
                                      "0x3"};

    text_printf(printer->text, "%s|%s<<2|%sPR_RISCV_V_VSTATE_CTRL_INHERIT", states[value->raw & 3],
                states[value->raw >> 2 & 3], value->raw & 0x10 ? "" : "!");
    if (value->raw > 0x1f)
        text_printf(printer->text, "|%#" PRIx64, value->raw & ~UINT64_C(0x1f));
}

void strace_form_vector_control(struct strace_printer *printer, const struct value *value)
{
    strace_add_as_argument(printer, value, add_vector_control);
}

void strace_form_result_vector_control(struct strace_printer *printer, const struct value *value)
{
    if (printer->style->constants == CONSTANTS_RAW)
        text_add_hex(printer->text, value->raw);
    else
        strace_add_as_result(printer, value, add_vector_control);
}

void strace_form_vector_length(struct strace_printer *printer, const struct value *value)
{
    strace_add_as_argument(printer, value, add_vector_length);
}

void strace_form_result_vector(struct strace_printer *printer, const struct value *value)
{
    if (value->raw > VECTOR_LENGTH_BITS)
        strace_add_as_result(printer, value, add_vector_length);
    else
        text_add_hex(printer->text, value->raw);
}

void strace_form_tagged_addresses(struct strace_printer *printer, const struct value *value)
{
    strace_add_as_argument(printer, value, add_tagged_addresses);
}

void strace_form_result_tagged(struct strace_printer *printer, const struct value *value)
{
    strace_add_as_result(printer, value, add_tagged_addresses);
}

/* "8*RIP", with the names that the headers have for the indexes: DS for the field xds. */
static void add_user_offset(struct strace_printer *printer, const struct value *value)
{
    const char *name = value->constants[0]->name;

    if (strncmp(name, "dr", 2) == 0) {
        strace_add(printer, "offsetof(struct user, u_debugreg)");
        if (name[2] != '0')
            text_printf(printer->text, "+%d", (name[2] - '0') * value->size);
        return;
    }
    text_printf(printer->text, "%u*", value->size);
    name = strcmp(name, "eflags") == 0 ? "efl"
           : strcmp(name, "esp") == 0  ? "uesp"
                                       : name + (name[0] == 'x');
    for (; *name; name++)
        text_add_char(printer->text, (char)toupper(*name));
}

void strace_form_user_offset(struct strace_printer *printer, const struct value *value)
{
    strace_add_as_argument(printer, value, add_user_offset);
}

void strace_form_negated(struct strace_printer *printer, const struct value *value)
{
    if (!strace_begin_name(printer, -value->raw, IN_DECIMAL))
        return;
    strace_add(printer, "-");
    strace_add_names(printer, value);
    strace_end_name(printer);
}

void strace_form_classic_instruction(struct strace_printer *printer, const struct value *value)
{
    const struct value *jump = strace_find_field(value, "jt");

    strace_add(printer, jump ? "BPF_JUMP(" : "BPF_STMT(");
    strace_add_value(printer, value->children);
    strace_add(printer, ", ");
    strace_add_value(printer, strace_find_field(value, "k"));
    if (jump)
        text_printf(printer->text, ", %#" PRIx64 ", %#" PRIx64, jump->raw, jump->next->raw);
    strace_add(printer, ")");
}

void strace_form_packet_offset(struct strace_printer *printer, const struct value *value)
{
    const struct value *offset = value->children->next;

    strace_add_plain(printer, value->children);
    strace_add(printer, "+");
    if (offset->kind == VALUE_CONSTANTS)
        strace_add_plain(printer, offset);
    else
        text_add_unsigned(printer->text, offset->raw);
}
