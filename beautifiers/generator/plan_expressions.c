/* Expressions as plan operations. */
#include "base/alloc.h"
#include "planner.h"

bool plan_knows(const struct planner *planner, const struct expression *expression)
{
    if (!expression)
        return true;
    if (expression->code == (planner->phase == PHASE_ENTRY ? EXPRESSION_RESULT : EXPRESSION_OLD))
        return false;

    bool left = plan_knows(planner, expression->left);
    bool right = plan_knows(planner, expression->right);

    /* Either half of a minimum is a bound, and copying too much does no harm. */
    if (expression->code == EXPRESSION_MINIMUM)
        return left || right;
    return left && right && plan_knows(planner, expression->condition);
}

static bool is_constant(const struct expression *expression, uint64_t value)
{
    return expression->code == EXPRESSION_CONSTANT && expression->value == value;
}

const struct expression *plan_assume(const struct expression *expression, bool for_strace)
{
    if (!expression)
        return NULL;
    if (expression->code == EXPRESSION_FOR_STRACE || expression->code == EXPRESSION_FAULTS)
        return expression_constant(expression->code == EXPRESSION_FOR_STRACE && for_strace);

    struct expression copy = *expression;

    copy.condition = (struct expression *)plan_assume(expression->condition, for_strace);
    copy.left = (struct expression *)plan_assume(expression->left, for_strace);
    copy.right = (struct expression *)plan_assume(expression->right, for_strace);
    if (copy.condition == expression->condition && copy.left == expression->left &&
        copy.right == expression->right)
        return expression;
    if (copy.condition && copy.condition->code == EXPRESSION_CONSTANT)
        return copy.condition->value ? copy.left : copy.right;
    if (copy.code >= EXPRESSION_ADD && copy.left->code == EXPRESSION_CONSTANT &&
        copy.right->code == EXPRESSION_CONSTANT)
        return expression_constant(
            expression_combine(copy.code, copy.left->value, copy.right->value));
    return xmemdup(&copy, sizeof(copy));
}

const struct expression *plan_for_any_format(const struct expression *condition)
{
    const struct expression *own = plan_assume(condition, false);

    if (own == condition)
        return condition;

    struct expression *either =
        expression_binary(EXPRESSION_CHOOSE, expression_constant(1),
                          (struct expression *)plan_assume(condition, true));

    either->condition = (struct expression *)own;
    return either;
}

static bool is_comparison(const struct expression *expression)
{
    return expression->code >= EXPRESSION_EQUAL;
}

static void branch_on_choice(struct planner *planner, const struct expression *choice, bool sense,
                             uint32_t label)
{
    uint32_t other = plan_label(planner), end = plan_label(planner);

    if (is_constant(choice->right, 0)) {
        plan_branch(planner, choice->condition, false, sense ? end : label);
        plan_branch(planner, choice->left, sense, label);
    } else if (is_constant(choice->left, 1)) {
        plan_branch(planner, choice->condition, true, sense ? label : end);
        plan_branch(planner, choice->right, sense, label);
    } else {
        plan_branch(planner, choice->condition, false, other);
        plan_branch(planner, choice->left, sense, label);
        plan_jump(planner, end);
        plan_bind(planner, other);
        plan_branch(planner, choice->right, sense, label);
    }
    plan_bind(planner, end);
}

void plan_branch(struct planner *planner, const struct expression *condition, bool sense,
                 uint32_t label)
{
    uint8_t mark = planner->next_register;

    if (condition->code == EXPRESSION_CONSTANT) {
        if (!!condition->value == sense)
            plan_jump(planner, label);
    } else if (condition->code == EXPRESSION_CHOOSE) {
        branch_on_choice(planner, condition, sense, label);
    } else if (condition->code == EXPRESSION_EQUAL && is_constant(condition->right, 0)) {
        plan_branch(planner, condition->left, !sense, label);
    } else if (is_comparison(condition)) {
        uint8_t left = plan_in_register(planner, plan_evaluate(planner, condition->left));
        /* The jumps come in the order of the comparisons, each followed by its opposite. */
        unsigned code = PLAN_JUMP_EQUAL + 2 * (condition->code - EXPRESSION_EQUAL) + !sense;

        plan_jump_if(planner, code, left, plan_evaluate(planner, condition->right), label);
    } else {
        uint8_t value = plan_in_register(planner, plan_evaluate(planner, condition));

        plan_jump_if(planner, sense ? PLAN_JUMP_UNEQUAL : PLAN_JUMP_EQUAL, value,
                     operand_constant(0), label);
    }
    planner->next_register = mark;
}

/* Computes into the first free register, and takes that register. */
static uint8_t evaluate_fresh(struct planner *planner, const struct expression *expression)
{
    uint8_t mark = planner->next_register;
    struct operand value = plan_evaluate(planner, expression);

    planner->next_register = mark;
    return plan_temporary(planner, value);
}

static struct operand evaluate_choice(struct planner *planner, const struct expression *condition,
                                      const struct expression *yes, const struct expression *no)
{
    uint32_t other = plan_label(planner), end = plan_label(planner);

    plan_branch(planner, condition, false, other);
    planner->next_register = evaluate_fresh(planner, yes);
    plan_jump(planner, end);
    plan_bind(planner, other);

    uint8_t index = evaluate_fresh(planner, no);

    plan_bind(planner, end);
    return operand_register(index);
}

/* Plans cannot divide. Multiplying by the reciprocal is exact for any length that is copied. */
static void divide(struct planner *planner, uint8_t index, const struct expression *divisor)
{
    uint64_t by = divisor->value;

    if (divisor->code != EXPRESSION_CONSTANT || !by)
        fail(planner->token, "what is captured can only be divided by a constant");
    if (by & (by - 1)) {
        plan_emit(planner, PLAN_MINIMUM, index, operand_constant(1 << 24));
        plan_emit(planner, PLAN_MULTIPLY, index, operand_constant((UINT64_C(1) << 40) / by + 1));
        by = UINT64_C(1) << 40;
    }
    plan_emit(planner, PLAN_SHIFT_RIGHT, index, operand_constant((unsigned)__builtin_ctzll(by)));
}

static struct operand evaluate_binary(struct planner *planner, const struct expression *expression)
{
    static const uint8_t codes[] = {
        [EXPRESSION_ADD] = PLAN_ADD,
        [EXPRESSION_SUBTRACT] = PLAN_SUBTRACT,
        [EXPRESSION_MULTIPLY] = PLAN_MULTIPLY,
        [EXPRESSION_AND] = PLAN_AND,
        [EXPRESSION_OR] = PLAN_OR,
        [EXPRESSION_SHIFT_LEFT] = PLAN_SHIFT_LEFT,
        [EXPRESSION_SHIFT_RIGHT] = PLAN_SHIFT_RIGHT,
        [EXPRESSION_MINIMUM] = PLAN_MINIMUM,
    };
    const struct expression *left = expression->left, *right = expression->right;
    unsigned code = expression->code;

    if (is_comparison(expression))
        return evaluate_choice(planner, expression, expression_constant(1), expression_constant(0));
    if (code == EXPRESSION_MINIMUM && plan_knows(planner, left) != plan_knows(planner, right))
        return plan_evaluate(planner, plan_knows(planner, left) ? left : right);
    if ((code == EXPRESSION_ADD || code == EXPRESSION_SUBTRACT) &&
        right->code == EXPRESSION_CONSTANT) {
        struct operand sum = plan_evaluate(planner, left);

        sum.offset = expression_combine(code, sum.offset, right->value);
        return sum;
    }

    uint8_t index = evaluate_fresh(planner, left);

    if (code == EXPRESSION_DIVIDE)
        divide(planner, index, right);
    else
        plan_emit(planner, codes[code], index, plan_evaluate(planner, right));
    planner->next_register = index + 1;
    return operand_register(index);
}

static struct operand evaluate_take(struct planner *planner, const struct expression *wanted)
{
    uint8_t index = evaluate_fresh(planner, wanted);

    if (planner->budget) {
        plan_emit(planner, PLAN_MINIMUM, index, operand_register(planner->budget));
        plan_emit(planner, PLAN_SUBTRACT, planner->budget, operand_register(index));
    }
    return operand_register(index);
}

static struct operand evaluate_is_netlink(struct planner *planner, const struct expression *fd)
{
    uint8_t index = plan_temporary(planner, operand_constant(0));

    plan_emit(planner, PLAN_IS_NETLINK, index, plan_evaluate(planner, fd));
    planner->next_register = index + 1;
    return operand_register(index);
}

struct operand plan_evaluate(struct planner *planner, const struct expression *expression)
{
    struct site site = planner->structs[expression->depth];

    switch (expression->code) {
    case EXPRESSION_CONSTANT:
        return operand_constant(expression->value);
    case EXPRESSION_FIELD:
        return plan_read(planner, site_advance(site, (unsigned)expression->value), expression->size,
                         expression->is_signed);
    case EXPRESSION_LOAD:
        site = (struct site){SITE_MEMORY, .at = plan_evaluate(planner, expression->left)};
        return plan_read(planner, site, expression->size, expression->is_signed);
    case EXPRESSION_WINDOW:
        return site.length;
    case EXPRESSION_HERE:
        return site.at;
    case EXPRESSION_CAPTURED:
        return operand_constant(1);
    case EXPRESSION_RESULT:
        if (planner->phase == PHASE_ENTRY)
            fail(planner->token, "an input cannot depend on the result");
        return operand_register(PLAN_RESULT);
    case EXPRESSION_FOR_STRACE:
    case EXPRESSION_FAULTS:
        return operand_constant(0);
    case EXPRESSION_VERBOSE:
        return operand_register(PLAN_VERBOSE);
    case EXPRESSION_STRING_LIMIT:
        return operand_register(PLAN_STRING_LIMIT);
    case EXPRESSION_ARRAY_LIMIT:
        return operand_register(PLAN_ARRAY_LIMIT);
    case EXPRESSION_TAKE:
        return evaluate_take(planner, expression->left);
    case EXPRESSION_IS_NETLINK:
        return evaluate_is_netlink(planner, expression->left);
    case EXPRESSION_OLD:
        return plan_evaluate(planner, expression->left);
    case EXPRESSION_CHOOSE:
        return evaluate_choice(planner, expression->condition, expression->left, expression->right);
    default:
        return evaluate_binary(planner, expression);
    }
}
