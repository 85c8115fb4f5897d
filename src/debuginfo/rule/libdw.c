/* Turns libdw's reading of a frame into a rule. */
#include <dwarf.h>

#include "base/alloc.h"
#include "debuginfo/rule/rule.h"

/* libunwind is built for one architecture. */
#ifdef __aarch64__
#define LIBUNWIND_MACHINE EM_AARCH64
#else
#define LIBUNWIND_MACHINE EM_X86_64
#endif

struct dwarf_ops {
    const Dwarf_Op *ops;
    size_t count;
};

static const Dwarf_Op *take(struct dwarf_ops *expression, uint8_t first, uint8_t last)
{
    if (!expression->count || expression->ops->atom < first || expression->ops->atom > last)
        return NULL;
    expression->count--;
    return expression->ops++;
}

static int32_t take_addend(struct dwarf_ops *expression)
{
    const Dwarf_Op *op = take(expression, DW_OP_plus_uconst, DW_OP_plus_uconst);

    return op ? (int32_t)op->number : 0;
}

/* A register or the CFA, and an offset. */
static bool take_base(struct dwarf_ops *expression, struct recovery *recovery)
{
    const Dwarf_Op *op;

    /* libdw puts the CFA under a register's own expression, which need not use it. */
    if (take(expression, DW_OP_call_frame_cfa, DW_OP_call_frame_cfa)) {
        recovery->base = SLOT_CFA;
        recovery->offset = take_addend(expression);
    }
    if ((op = take(expression, DW_OP_breg0, DW_OP_breg31))) {
        recovery->base = op->atom - DW_OP_breg0;
        recovery->offset = (int32_t)op->number;
    } else if ((op = take(expression, DW_OP_bregx, DW_OP_bregx))) {
        recovery->base = (uint8_t)op->number;
        recovery->offset = (int32_t)op->number2;
        return op->number < REGISTER_COUNT;
    }
    return op || recovery->base == SLOT_CFA;
}

static bool read_cfa(struct dwarf_ops expression, struct unwind_rule *rule)
{
    if (!take_base(&expression, &rule->cfa) || rule->cfa.base == SLOT_CFA)
        return false;
    if (take(&expression, DW_OP_deref, DW_OP_deref))
        rule->cfa.way = RECOVER_LOAD;
    rule->cfa_addend = take_addend(&expression);
    return expression.count == 0;
}

static struct recovery read_register(struct dwarf_ops expression, uint8_t target)
{
    struct recovery recovery = {.target = target, .way = RECOVER_LOAD};
    const Dwarf_Op *op = take(&expression, DW_OP_regx, DW_OP_regx);

    if (op && op->number < REGISTER_COUNT)
        return (struct recovery){target, (uint8_t)op->number, RECOVER_VALUE, 0};
    if (op || !take_base(&expression, &recovery))
        recovery.way = RECOVER_NOTHING;
    else if (take(&expression, DW_OP_stack_value, DW_OP_stack_value))
        recovery.way = RECOVER_VALUE;
    if (expression.count)
        recovery.way = RECOVER_NOTHING;
    return recovery;
}

static void read_registers(Dwarf_Frame *frame, const struct unwind_arch *arch, int return_column,
                           struct unwind_rule *rule)
{
    for (int column = 0; column < MAX(arch->register_count, return_column + 1); column++) {
        Dwarf_Op storage[3], *ops;
        size_t count;

        if (dwarf_frame_register(frame, column, storage, &ops, &count) != 0) {
            rule->kind = RULE_NONE;
            return;
        }

        struct dwarf_ops expression = {ops, count};

        if (column == return_column && count)
            rule_add(rule, read_register(expression, SLOT_IP));
        else if (column == return_column && ops)
            rule->kind = RULE_OUTERMOST;
        else if (column == return_column)
            rule_add(rule, (struct recovery){SLOT_IP, (uint8_t)column, RECOVER_VALUE, 0});
        else if (count && column != arch->stack_pointer)
            rule_add(rule, read_register(expression, (uint8_t)column));
    }
}

/* Returns whether the rule holds all that leads to the next frame. */
static bool read_frame(const struct unwind_arch *arch, Dwarf_Frame *frame, struct unwind_rule *rule)
{
    bool is_signal = false, is_whole = true;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    Dwarf_Op *ops;
    size_t count;

    if (return_column < 0 || return_column > MIN(arch->register_count, REGISTER_COUNT - 1) ||
        dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0)
        return false;
    rule->kind = is_signal ? RULE_SIGNAL : RULE_CALL;
    read_registers(frame, arch, return_column, rule);
    for (const struct recovery *one = rule->registers; one < rule->registers + rule->count; one++)
        if (one->way == RECOVER_NOTHING &&
            (one->target == SLOT_IP || one->target == arch->frame_pointer))
            is_whole = false;
    if (read_cfa((struct dwarf_ops){ops, count}, rule))
        return is_whole;
    rule->cfa.way = RECOVER_NOTHING;
    return false;
}

void rule_from_cfi(const struct unwind_arch *arch, const struct cfi_table *table, uint64_t address,
                   struct unwind_rule *rule)
{
    AUTO_FREE Dwarf_Frame *frame = arch ? cfi_frame_at(table, address) : NULL;

    *rule = (struct unwind_rule){0};
    if (frame && !read_frame(arch, frame, rule) && rule->kind == RULE_CALL &&
        arch->elf_machine == LIBUNWIND_MACHINE)
        rule->fde = (uint32_t)cfi_plain_fde_at(table, address, arch->register_count);
    if (rule->cfa.way == RECOVER_NOTHING && !rule->fde && rule->kind != RULE_OUTERMOST)
        rule->kind = RULE_NONE;
}
