/*
 * libunwind trusts its input: it indexes by any register number, and divides by any operand. Nor
 * does it read a damaged entry as libdw does. So it never sees a file's own bytes, only an entry
 * that is written here from what libdw has read.
 */
#include <dwarf.h>

#include "debuginfo/rule/rule.h"

static void add_number(struct text *out, uint64_t number, bool is_signed)
{
    for (bool is_last = false; !is_last;) {
        uint8_t low = number & 0x7f;

        number = is_signed ? (uint64_t)((int64_t)number >> 7) : number >> 7;
        is_last = number == (is_signed && low & 0x40 ? UINT64_MAX : 0);
        text_add_char(out, (char)(is_last ? low : low | 0x80));
    }
}

/* Allows what compilers and linkers write, the PLT's arithmetic included. */
static bool add_operation(struct text *out, const Dwarf_Op *op, const struct unwind_arch *arch)
{
    bool is_constant = op->atom >= DW_OP_const1u && op->atom <= DW_OP_const4s;

    text_add_char(out, (char)(is_constant ? DW_OP_constu : op->atom));
    switch (op->atom) {
    case DW_OP_bregx:
        add_number(out, op->number, false);
        add_number(out, op->number2, true);
        return op->number <= arch->register_count;
    case DW_OP_breg0 ... DW_OP_breg31:
        add_number(out, op->number, true);
        return op->atom - DW_OP_breg0 <= arch->register_count;
    case DW_OP_const1u ... DW_OP_const4s:
    case DW_OP_plus_uconst:
        add_number(out, op->number, false);
        return true;
    case DW_OP_lit0 ... DW_OP_lit31:
    case DW_OP_deref:
    case DW_OP_plus:
    case DW_OP_minus:
    case DW_OP_and:
    case DW_OP_ge:
    case DW_OP_shl:
        return true;
    default:
        return false;
    }
}

static bool add_expression(struct text *out, const Dwarf_Op *ops, size_t count,
                           const struct unwind_arch *arch)
{
    struct text block = {0};
    bool is_plain = count > 0;

    for (size_t i = 0; i < count && is_plain; i++)
        is_plain = add_operation(&block, &ops[i], arch);
    add_number(out, block.length, false);
    text_add_bytes(out, block.data, block.length);
    text_free(&block);
    return is_plain;
}

static void add_instruction(struct text *out, uint8_t code, int column)
{
    text_add_char(out, (char)code);
    add_number(out, (uint64_t)column, false);
}

/* libdw starts each rule with the CFA, but for one that names another register. */
static bool add_register(struct text *out, int column, const Dwarf_Op *ops, size_t count,
                         const struct unwind_arch *arch)
{
    bool is_value = ops[count - 1].atom == DW_OP_stack_value;

    if (ops[0].atom != DW_OP_call_frame_cfa) {
        add_instruction(out, DW_CFA_register, column);
        add_number(out, ops[0].number, false);
        return count == 1 && ops[0].atom == DW_OP_regx && ops[0].number < arch->register_count;
    }
    if (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst)) {
        add_instruction(out, DW_CFA_offset_extended_sf, column);
        add_number(out, count == 2 ? ops[1].number : 0, true);
        return true;
    }
    add_instruction(out, is_value ? DW_CFA_val_expression : DW_CFA_expression, column);
    return ops[1].atom != DW_OP_plus_uconst &&
           add_expression(out, ops + 1, count - 1 - is_value, arch);
}

static bool add_instructions(struct text *out, const struct unwind_arch *arch, Dwarf_Frame *frame,
                             int return_column)
{
    Dwarf_Op storage[3], *ops;
    size_t count;

    text_add_char(out, DW_CFA_def_cfa_expression);
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || !add_expression(out, ops, count, arch))
        return false;
    for (int column = 0; column < MAX(arch->register_count, return_column + 1); column++) {
        if (dwarf_frame_register(frame, column, storage, &ops, &count) != 0)
            return false;
        if (count && column != arch->stack_pointer && !add_register(out, column, ops, count, arch))
            return false;
    }
    return true;
}

size_t frame_encode(const struct unwind_arch *arch, Dwarf_Frame *frame, uint64_t address,
                    struct text *entries)
{
    int return_column = dwarf_frame_info(frame, NULL, NULL, NULL);
    struct {
        uint32_t length, id;
        uint8_t version, augmentation, code_unit, data_unit, return_column, padding[3];
    } common = {sizeof(common) - sizeof(common.length), 0, 1, 0, 1, 1, (uint8_t)return_column, {0}};
    struct {
        uint32_t length, distance_to_common;
        uint64_t start, size;
    } function = {0, sizeof(common) + sizeof(function.length), address, 1};
    struct text instructions = {0};
    size_t offset = entries->length + sizeof(common);
    bool is_plain = return_column >= 0 && return_column <= arch->register_count &&
                    add_instructions(&instructions, arch, frame, return_column);

    function.length = (uint32_t)(sizeof(function) - sizeof(function.length) + instructions.length);
    text_add_bytes(entries, &common, sizeof(common));
    text_add_bytes(entries, &function, sizeof(function));
    text_add_bytes(entries, instructions.data, instructions.length);
    text_free(&instructions);
    return is_plain ? offset : 0;
}
