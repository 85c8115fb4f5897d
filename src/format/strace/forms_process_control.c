/* The forms of prctl, arch_prctl, ptrace and classic BPF. */
#include <ctype.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#include "format/strace/printer.h"
#include "format/words.h"

enum {
    VECTOR_LENGTH_BITS = 0xffff,
    USER_AREA_SIZE = 912,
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

void strace_form_result_bits(struct strace_printer *printer, const struct value *value)
{
    if (printer->style->constants == CONSTANTS_RAW)
        text_add_hex(printer->text, value->raw);
    else
        strace_form_result_names(printer, value);
}

void strace_form_result_error(struct strace_printer *printer, const struct value *value)
{
    text_add_unsigned(printer->text, (uint32_t)(value->count ? -value->raw : value->raw));
    if (!value->count)
        return;
    strace_add(printer, " ");
    format_errno(printer->text, (int)value->raw);
}

void strace_form_result_states(struct strace_printer *printer, const struct value *value)
{
    if (printer->style->constants == CONSTANTS_RAW)
        text_add_hex(printer->text, value->raw);
    else
        strace_form_result_names(printer, value);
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
    if (value->raw > VECTOR_LENGTH_BITS)
        strace_add_as_argument(printer, value, add_vector_length);
    else
        text_add_hex(printer->text, value->raw);
}

void strace_form_result_vector(struct strace_printer *printer, const struct value *value)
{
    if (value->raw > VECTOR_LENGTH_BITS && printer->style->constants != CONSTANTS_RAW)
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
    if (printer->style->constants == CONSTANTS_RAW)
        text_add_hex(printer->text, value->raw);
    else
        strace_add_as_result(printer, value, add_tagged_addresses);
}

/* strace counts from the last of these that is not beyond the offset; 8*SS is the last register. */
static void add_user_offset(struct strace_printer *printer, const struct value *value)
{
    static const char registers[][9] = {"R15", "R14",      "R13", "R12", "RBP", "RBX", "R11",
                                        "R10", "R9",       "R8",  "RAX", "RCX", "RDX", "RSI",
                                        "RDI", "ORIG_RAX", "RIP", "CS",  "EFL", "RSP", "SS"};
    static const struct {
        uint16_t offset;
        char name[12];
    } fields[] = {{216, "u_fpvalid"}, {224, "i387"},       {736, "u_tsize"},     {744, "u_dsize"},
                  {752, "u_ssize"},   {760, "start_code"}, {768, "start_stack"}, {776, "signal"},
                  {784, "reserved"},  {792, "u_ar0"},      {800, "u_fpstate"},   {808, "magic"},
                  {816, "u_comm"},    {848, "u_debugreg"}};
    size_t index = ARRAY_SIZE(fields);
    uint64_t start = USER_AREA_SIZE;

    while (index && fields[index - 1].offset > value->raw)
        index--;
    if (value->raw == USER_AREA_SIZE) {
        strace_add(printer, "sizeof(struct user)");
    } else if (index) {
        start = fields[index - 1].offset;
        text_printf(printer->text, "offsetof(struct user, %s)", fields[index - 1].name);
    } else {
        start = 8 * MIN(value->raw / 8, ARRAY_SIZE(registers) - 1);
        text_printf(printer->text, "8*%s", registers[start / 8]);
    }
    if (value->raw > start)
        text_printf(printer->text, "+%" PRIu64, value->raw - start);
}

/* "4*EIP", with the names that the headers have for the indexes: DS for the field xds. */
static void add_i386_register(struct strace_printer *printer, const struct value *value)
{
    const char *name = value->constants[0]->name;

    if (strncmp(name, "dr", 2) == 0) {
        strace_add(printer, "offsetof(struct user, u_debugreg)");
        if (name[2] != '0')
            text_printf(printer->text, "+%d", (name[2] - '0') * value->size);
        return;
    }
    strace_add(printer, "4*");
    name = strcmp(name, "eflags") == 0 ? "efl"
           : strcmp(name, "esp") == 0  ? "uesp"
                                       : name + (name[0] == 'x');
    for (; *name; name++)
        text_add_char(printer->text, (char)toupper(*name));
}

void strace_form_user_offset(struct strace_printer *printer, const struct value *value)
{
    bool is_i386 = printer->abi == ABI_I386;

    if (is_i386 ? !value->count : value->raw > USER_AREA_SIZE)
        return strace_add_address(printer, value->raw);
    if (printer->style->constants != CONSTANTS_NAMED)
        strace_add_address(printer, value->raw);
    if (printer->style->constants == CONSTANTS_RAW)
        return;
    strace_add(printer, printer->style->constants == CONSTANTS_BOTH ? " /* " : "");
    (is_i386 ? add_i386_register : add_user_offset)(printer, value);
    strace_end_name(printer);
}

void strace_form_negated(struct strace_printer *printer, const struct value *value)
{
    if (!strace_begin_name(printer, -value->raw, IN_DECIMAL))
        return;
    strace_add(printer, "-");
    strace_add_names(printer, value);
    strace_end_name(printer);
}

/* Each field is a choice of its own. Loads, sums and jumps ignore the bits that none has. */
static void add_classic_opcode(struct strace_printer *printer, struct value code)
{
    static const uint8_t fields[][2] = {
        [BPF_LD] = {0x18, 0xe0}, [BPF_LDX] = {0x18, 0xe0}, [BPF_ALU] = {8, 0xf0},
        [BPF_JMP] = {8, 0xf0},   [BPF_RET] = {0x18},       [BPF_MISC] = {0xf8},
    };
    const uint8_t *masks = fields[BPF_CLASS(code.raw)];

    strace_add_first_field(printer, &code, 7, "BPF_");
    for (int i = 0; i < 2 && masks[i]; i++) {
        strace_add(printer, "|");
        strace_add_first_field(printer, &code, masks[i], "BPF_");
    }
    if (code.raw && !masks[1])
        text_printf(printer->text, "|%#" PRIx64 " /* BPF_??? */", code.raw);
}

void strace_form_classic_instruction(struct strace_printer *printer, const struct value *value)
{
    const struct value *jump = strace_find_field(value, "jt");
    const struct value *operand = strace_find_field(value, "k");

    strace_add(printer, jump ? "BPF_JUMP(" : "BPF_STMT(");
    add_classic_opcode(printer, *value->children);
    strace_add(printer, ", ");
    if (jump)
        text_printf(printer->text, "%#x, %#" PRIx64 ", %#" PRIx64, (uint32_t)operand->raw,
                    jump->raw, jump->next->raw);
    else
        strace_add_value(printer, operand);
    strace_add(printer, ")");
}

void strace_form_seccomp_verdict(struct strace_printer *printer, const struct value *value)
{
    struct value data = *value;

    strace_add_first_field(printer, &data, SECCOMP_RET_ACTION_FULL, value->family);
    data.family = NULL;
    strace_add_other_flags(printer, &data);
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
