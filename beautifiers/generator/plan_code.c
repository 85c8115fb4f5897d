/* Operations, labels and registers. */
#include "base/alloc.h"
#include "planner.h"

struct operand operand_constant(uint64_t value)
{
    return (struct operand){PLAN_ZERO, value};
}

struct operand operand_register(uint8_t index)
{
    return (struct operand){index, 0};
}

struct plan_op *plan_emit(struct planner *planner, enum plan_code code, uint8_t a,
                          struct operand operand)
{
    planner->ops = xrealloc(planner->ops, planner->count + 1, sizeof(*planner->ops));

    struct plan_op *op = &planner->ops[planner->count++];

    *op = (struct plan_op){(uint8_t)code, a, operand.base, .immediate = operand.offset};
    if (code >= PLAN_COPY) {
        op->flags = planner->argument;
        planner->effects++;
    }
    return op;
}

uint32_t plan_label(struct planner *planner)
{
    *ARRAY_PUSH(planner->labels, planner->label_count) = 0;
    return (uint32_t)planner->label_count - 1;
}

void plan_bind(struct planner *planner, uint32_t label)
{
    planner->labels[label] = (uint32_t)planner->count;
}

void plan_jump_if(struct planner *planner, enum plan_code code, uint8_t a, struct operand operand,
                  uint32_t label)
{
    plan_emit(planner, code, a, operand)->target = label;
}

void plan_jump(struct planner *planner, uint32_t label)
{
    plan_jump_if(planner, PLAN_JUMP_EQUAL, PLAN_ZERO, operand_constant(0), label);
}

static uint8_t new_register(struct planner *planner)
{
    if (planner->next_register == PLAN_REGISTERS)
        fail(planner->token, "capturing this takes more registers than a plan has");
    return planner->next_register++;
}

uint8_t plan_temporary(struct planner *planner, struct operand operand)
{
    uint8_t index = new_register(planner);

    if (operand.base != index || operand.offset)
        plan_emit(planner, PLAN_SET, index, operand);
    return index;
}

uint8_t plan_in_register(struct planner *planner, struct operand operand)
{
    return operand.offset ? plan_temporary(planner, operand) : operand.base;
}

struct site site_advance(struct site site, unsigned offset)
{
    if (site.kind == SITE_VALUE)
        site.shift += offset;
    else
        site.at.offset += offset;
    site.length.offset -= offset;
    return site;
}

/* `width` is how many bytes of `value` may be set. */
static struct operand narrow(struct planner *planner, struct operand value, unsigned width,
                             unsigned size, bool is_signed)
{
    if (size == 8 || (!is_signed && width <= size))
        return value;
    if (is_signed && size == 4) {
        uint8_t index = new_register(planner);

        plan_emit(planner, PLAN_SIGN_EXTEND, index, value);
        return operand_register(index);
    }

    uint8_t index = plan_temporary(planner, value);

    plan_emit(planner, PLAN_AND, index, operand_constant((UINT64_C(1) << size * 8) - 1));
    if (is_signed) {
        uint32_t positive = plan_label(planner);

        plan_jump_if(planner, PLAN_JUMP_BELOW, index, operand_constant(1U << (size * 8 - 1)),
                     positive);
        plan_emit(planner, PLAN_SUBTRACT, index, operand_constant(1U << size * 8));
        plan_bind(planner, positive);
    }
    return operand_register(index);
}

struct operand plan_read(struct planner *planner, struct site site, unsigned size, bool is_signed)
{
    unsigned word = planner->word_size;
    uint8_t index;

    if (site.kind == SITE_MEMORY) {
        index = new_register(planner);
        plan_emit(planner, PLAN_LOAD, index, site.at)->target = size;
        if (is_signed && size < 8)
            planner->next_register = index;
        return narrow(planner, operand_register(index), size, size, is_signed);
    }
    if (site.kind == SITE_VALUE) {
        if (site.shift) {
            site.at = operand_register(plan_temporary(planner, site.at));
            plan_emit(planner, PLAN_SHIFT_RIGHT, site.at.base, operand_constant(site.shift * 8));
        }
        return narrow(planner, site.at, 8, size, is_signed);
    }

    uint8_t low = (uint8_t)(site.at.offset / word);

    /* Only code that is taken back may read a request's further words. */
    if (low + (size > word) >= SYSCALL_ARGS)
        return operand_register(PLAN_REGISTERS);
    if (size <= word)
        return narrow(planner, operand_register(low), word, size, is_signed);
    index = plan_temporary(planner, operand_register(low + 1));
    plan_emit(planner, PLAN_SHIFT_LEFT, index, operand_constant(32));
    plan_emit(planner, PLAN_OR, index, operand_register(low));
    return operand_register(index);
}

void plan_finish(struct planner *planner)
{
    plan_emit(planner, PLAN_END, 0, operand_constant(0));
    for (size_t i = planner->count; i-- > 0;) {
        struct plan_op *op = &planner->ops[i];

        if (op->code < PLAN_JUMP_EQUAL || op->code > PLAN_JUMP_NOT_LESS)
            continue;
        op->target = planner->labels[op->target];

        bool is_certain = op->code == PLAN_JUMP_EQUAL && op->a == op->b && !op->immediate;

        if (is_certain && planner->ops[op->target].code == PLAN_END)
            *op = planner->ops[op->target];
    }
}
