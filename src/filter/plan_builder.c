#include "filter/plan_builder.h"

#include "base/alloc.h"

enum {
    /* Registers are taken from the top, since a capture plan keeps the low ones until the exit. */
    FIRST_REGISTER = PLAN_REGISTERS - 1,
    LAST_REGISTER = PLAN_REGISTERS - 6,
};

/* The jumps to a place that is not written yet, chained through their targets: an index plus 1. */
struct jump_label {
    uint32_t latest;
};

struct compiler {
    struct plan_builder *plan;
    const struct bound_filter *rule;
    bool has_result;
};

/* What is known of a value before the call. OPERAND_PENDING is what a plan cannot reach. */
struct shape {
    struct operand operand;
    bool is_fixed;
    unsigned registers;
};

static void emit(struct plan_builder *plan, enum plan_code code, unsigned a, unsigned b,
                 uint64_t immediate)
{
    *ARRAY_PUSH(plan->ops, plan->count) = (struct plan_op){
        .code = (uint8_t)code, .a = (uint8_t)a, .b = (uint8_t)b, .immediate = immediate};
}

static void jump(struct plan_builder *plan, enum plan_code code, unsigned a, unsigned b,
                 uint64_t immediate, struct jump_label *label)
{
    emit(plan, code, a, b, immediate);
    plan->ops[plan->count - 1].target = label->latest;
    label->latest = (uint32_t)plan->count;
}

static void place(struct plan_builder *plan, struct jump_label *label)
{
    while (label->latest) {
        struct plan_op *op = &plan->ops[label->latest - 1];

        label->latest = op->target;
        op->target = (uint32_t)plan->count;
    }
}

static struct shape shape_of_name(const struct compiler *compiler, const struct node *name)
{
    const struct binding *binding = &compiler->rule->bindings[name->number];
    bool is_outcome = binding->kind == BOUND_RESULT || binding->kind == BOUND_ERRNO;

    if (binding->kind == BOUND_FIXED && binding->value.kind != OPERAND_TEXT)
        return (struct shape){binding->value, true, 1};
    if (binding->kind == BOUND_REGISTER || (is_outcome && compiler->has_result))
        return (struct shape){binding->value, false, 1};
    return (struct shape){.operand.kind = OPERAND_PENDING};
}

static struct shape shape_of(const struct compiler *compiler, const struct node *node)
{
    if (node->kind == NODE_NUMBER)
        return (struct shape){operand_of_constant(node->number), true, 1};
    if (node->kind == NODE_NAME)
        return shape_of_name(compiler, node);
    if (node->kind == NODE_TEXT)
        return (struct shape){.operand.kind = OPERAND_PENDING};

    struct shape left = shape_of(compiler, node->left);
    struct shape right = node->right ? shape_of(compiler, node->right) : left;
    struct shape shape = {operand_compute(node->kind, left.operand, right.operand),
                          left.is_fixed && right.is_fixed, left.registers};

    shape.operand.kind = MIN(left.operand.kind, right.operand.kind);
    if (node->right && !right.is_fixed)
        shape.registers = MAX(left.registers, right.registers + 1);
    return shape;
}

static void load_field(struct plan_builder *plan, const struct binding *binding, unsigned target)
{
    unsigned size = binding->value.size;
    unsigned source = binding->kind == BOUND_REGISTER ? binding->place : PLAN_RESULT;
    struct jump_label done = {0};

    if (binding->kind == BOUND_ERRNO) {
        emit(plan, PLAN_SET, target, PLAN_ZERO, 0);
        emit(plan, PLAN_SUBTRACT, target, PLAN_RESULT, 0);
        jump(plan, PLAN_JUMP_BELOW, target, PLAN_ZERO, LARGEST_ERRNO + 1, &done);
        emit(plan, PLAN_SET, target, PLAN_ZERO, 0);
    } else if (size == 4 && binding->value.is_signed) {
        emit(plan, PLAN_SIGN_EXTEND, target, source, 0);
    } else {
        uint64_t mask = operand_of_field(UINT64_MAX, (uint8_t)size, false).bits;

        emit(plan, PLAN_SET, target, source, 0);
        if (size < 8)
            emit(plan, PLAN_AND, target, PLAN_ZERO, mask);
        if (size < 8 && binding->value.is_signed) {
            jump(plan, PLAN_JUMP_BELOW, target, PLAN_ZERO, mask / 2 + 1, &done);
            emit(plan, PLAN_OR, target, PLAN_ZERO, ~mask);
        }
    }
    place(plan, &done);
}

static void load(const struct compiler *compiler, const struct node *node, unsigned target);

/* Gives the register and the immediate that add up to the value. */
static struct plan_op load_operand(const struct compiler *compiler, const struct node *node,
                                   unsigned spare)
{
    struct shape shape = shape_of(compiler, node);

    if (shape.is_fixed)
        return (struct plan_op){.b = PLAN_ZERO, .immediate = shape.operand.bits};
    load(compiler, node, spare);
    return (struct plan_op){.b = (uint8_t)spare};
}

static void load(const struct compiler *compiler, const struct node *node, unsigned target)
{
    struct plan_builder *plan = compiler->plan;
    struct shape shape = shape_of(compiler, node);

    if (shape.is_fixed) {
        emit(plan, PLAN_SET, target, PLAN_ZERO, shape.operand.bits);
    } else if (node->kind == NODE_NAME) {
        load_field(plan, &compiler->rule->bindings[node->number], target);
    } else if (node->right) {
        load(compiler, node->left, target);

        struct plan_op right = load_operand(compiler, node->right, target - 1);

        emit(plan, node->kind == NODE_BIT_OR ? PLAN_OR : PLAN_AND, target, right.b,
             right.immediate);
    } else {
        load(compiler, node->left, target);
        emit(plan, PLAN_MULTIPLY, target, PLAN_ZERO, UINT64_MAX);
        if (node->kind == NODE_COMPLEMENT)
            emit(plan, PLAN_SUBTRACT, target, PLAN_ZERO, 1);
    }
}

/* A bare value is compared with 0. */
static void jump_on_comparison(const struct compiler *compiler, const struct node *node, bool when,
                               struct jump_label *label)
{
    static const struct node zero = {.kind = NODE_NUMBER};
    struct plan_builder *plan = compiler->plan;
    bool is_bare = node->kind < NODE_EQUAL;
    enum node_kind kind = is_bare ? NODE_UNEQUAL : node->kind;
    bool swapped = kind == NODE_GREATER || kind == NODE_NOT_GREATER;
    const struct node *first = is_bare ? node : swapped ? node->right : node->left;
    const struct node *second = is_bare ? &zero : swapped ? node->left : node->right;
    struct operand first_type = shape_of(compiler, first).operand;
    struct operand second_type = shape_of(compiler, second).operand;

    load(compiler, first, FIRST_REGISTER);

    struct plan_op op = load_operand(compiler, second, FIRST_REGISTER - 1);
    bool holds = when == (kind == NODE_EQUAL || kind == NODE_LESS || kind == NODE_GREATER);

    if (kind == NODE_EQUAL || kind == NODE_UNEQUAL) {
        uint64_t mask = is_bare ? UINT64_MAX : operands_equality_mask(&first_type, &second_type);

        if (mask != UINT64_MAX) {
            emit(plan, PLAN_SUBTRACT, FIRST_REGISTER, op.b, op.immediate);
            op = (struct plan_op){.b = PLAN_ZERO};
            emit(plan, PLAN_AND, FIRST_REGISTER, PLAN_ZERO, mask);
        }
        op.code = holds ? PLAN_JUMP_EQUAL : PLAN_JUMP_UNEQUAL;
    } else if (operands_order_as_signed(&first_type, &second_type)) {
        op.code = holds ? PLAN_JUMP_LESS : PLAN_JUMP_NOT_LESS;
    } else {
        op.code = holds ? PLAN_JUMP_BELOW : PLAN_JUMP_NOT_BELOW;
    }
    jump(plan, op.code, FIRST_REGISTER, op.b, op.immediate, label);
}

/* `favoured` is the outcome that helps the call pass, and is assumed of what cannot be tested. */
static void jump_on_test(const struct compiler *compiler, const struct node *node, bool when,
                         bool favoured, struct jump_label *label)
{
    struct plan_builder *plan = compiler->plan;
    bool is_bare = node->kind < NODE_EQUAL;
    struct shape left = shape_of(compiler, is_bare ? node : node->left);
    struct shape right = is_bare ? left : shape_of(compiler, node->right);
    enum operand_kind kind = MIN(left.operand.kind, right.operand.kind);
    bool outcome = kind != OPERAND_ABSENT && favoured;

    if (kind == OPERAND_NUMBER &&
        MAX(left.registers, right.registers) <= FIRST_REGISTER - LAST_REGISTER) {
        plan->can_reject = true;
        jump_on_comparison(compiler, node, when, label);
        return;
    }
    plan->is_partial |= kind != OPERAND_ABSENT;
    plan->can_reject |= outcome != favoured;
    if (outcome == when)
        jump(plan, PLAN_JUMP_EQUAL, PLAN_ZERO, PLAN_ZERO, 0, label);
}

/* Jumps if the condition comes out as `when`, and otherwise goes on. */
static void jump_on(const struct compiler *compiler, const struct node *node, bool when,
                    bool favoured, struct jump_label *label)
{
    struct jump_label decided = {0};

    if (node->kind == NODE_NOT) {
        jump_on(compiler, node->left, !when, !favoured, label);
    } else if (node->kind == NODE_AND || node->kind == NODE_OR) {
        bool deciding = node->kind == NODE_OR;

        jump_on(compiler, node->left, deciding, favoured, when == deciding ? label : &decided);
        jump_on(compiler, node->right, when, favoured, label);
        place(compiler->plan, &decided);
    } else {
        jump_on_test(compiler, node, when, favoured, label);
    }
}

void plan_add_rule(struct plan_builder *plan, const struct bound_filter *rule, bool has_result)
{
    struct compiler compiler = {plan, rule, has_result};
    struct jump_label passed = {0};

    jump_on(&compiler, rule->filter->expression.root, true, true, &passed);
    emit(plan, PLAN_REJECT, 0, 0, 0);
    place(plan, &passed);
}

void plan_add_failure(struct plan_builder *plan, const struct id_list *errnos, int netlink)
{
    struct jump_label passed = {0};

    if (netlink != NO_ARGUMENT) {
        emit(plan, PLAN_IS_NETLINK, FIRST_REGISTER, (unsigned)netlink, 0);
        jump(plan, PLAN_JUMP_UNEQUAL, FIRST_REGISTER, PLAN_ZERO, 0, &passed);
    }
    if (errnos->count == 0)
        jump(plan, PLAN_JUMP_NOT_BELOW, PLAN_RESULT, PLAN_ZERO, -(uint64_t)LARGEST_ERRNO, &passed);
    for (size_t i = 0; i < errnos->count; i++)
        jump(plan, PLAN_JUMP_EQUAL, PLAN_RESULT, PLAN_ZERO, -(uint64_t)errnos->ids[i], &passed);
    plan_add_rejection(plan);
    place(plan, &passed);
}

void plan_add_rejection(struct plan_builder *plan)
{
    emit(plan, PLAN_REJECT, 0, 0, 0);
    plan->can_reject = true;
}

uint32_t plan_begin_subcalls(struct plan_builder *plan, int32_t multiplexer, uint32_t codes)
{
    const unsigned code = FIRST_REGISTER, bit = FIRST_REGISTER - 1;
    struct jump_label others = {0};

    emit(plan, PLAN_SET, code, 0, 0);
    emit(plan, PLAN_AND, code, PLAN_ZERO, subcall_code_mask(multiplexer));
    emit(plan, PLAN_MINIMUM, code, PLAN_ZERO, SUBCALL_CODES - 1);
    emit(plan, PLAN_SET, bit, PLAN_ZERO, codes);
    emit(plan, PLAN_SHIFT_RIGHT, bit, code, 0);
    emit(plan, PLAN_AND, bit, PLAN_ZERO, 1);
    jump(plan, PLAN_JUMP_EQUAL, bit, PLAN_ZERO, 0, &others);
    return others.latest;
}

void plan_end_subcalls(struct plan_builder *plan, uint32_t beginning)
{
    place(plan, &(struct jump_label){beginning});
}
