/* Walking a type for what must be captured. Code that leads to no chunk is taken back. */
#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "decode/value.h"
#include "planner.h"

struct checkpoint {
    size_t count, effects;
    uint8_t next_register;
};

static struct checkpoint checkpoint_of(const struct planner *planner)
{
    return (struct checkpoint){planner->count, planner->effects, planner->next_register};
}

static void drop_if_idle(struct planner *planner, struct checkpoint start)
{
    if (planner->effects == start.effects)
        planner->count = start.count;
    planner->next_register = start.next_register;
}

struct trial {
    struct plan_op *ops; /* with targets counted from the first */
    size_t count;
};

/* What a type would add to the plan, which is nothing if it leads to no chunk. */
static struct trial try_type(struct planner *planner, const struct type *type, struct site site)
{
    struct checkpoint start = checkpoint_of(planner);

    plan_type(planner, type, site);

    struct trial trial = {.count = planner->count - start.count};

    trial.ops = xcalloc(trial.count + 1, sizeof(*trial.ops));
    for (size_t i = 0; i < trial.count; i++) {
        struct plan_op *op = memcpy(&trial.ops[i], &planner->ops[start.count + i], sizeof(*op));

        if (op->code >= PLAN_JUMP_EQUAL && op->code <= PLAN_JUMP_NOT_LESS)
            op->target = planner->labels[op->target] - (uint32_t)start.count;
    }
    planner->count = start.count;
    planner->effects = start.effects;
    return trial;
}

static bool has_effect(struct planner *planner, const struct type *type, struct site site)
{
    struct trial trial = try_type(planner, type, site);

    free(trial.ops);
    return trial.count;
}

/* Decides a condition that the entry cannot know yet in favour of capturing. */
static bool can_decide(const struct planner *planner, const struct expression *expression)
{
    return expression && (planner->phase == PHASE_EXIT || plan_knows(planner, expression));
}

void plan_copy(struct planner *planner, struct site *site, enum plan_code code,
               struct operand length)
{
    if (site->needs_copy)
        plan_emit(planner, planner->finds_outputs ? PLAN_OUTPUT : code,
                  plan_in_register(planner, site->at), length);
    site->needs_copy = false;
    site->length = length;
}

static void plan_number(struct planner *planner, const struct type *type, struct site site)
{
    plan_copy(planner, &site, PLAN_COPY, operand_constant(type->size));
    if (type->kind != VALUE_DESCRIPTOR || site.phase != planner->phase || planner->finds_outputs)
        return;

    /* The operation itself ignores all but the low 32 bits. */
    unsigned size = site.kind == SITE_MEMORY ? 4 : site.kind == SITE_VALUE ? 8 : planner->word_size;
    struct operand number = plan_read(planner, site, size, false);

    plan_emit(planner, PLAN_DESCRIPTOR, plan_in_register(planner, number),
              operand_constant(!!(type->options & TYPE_IS_EXAMINED)));
}

/* Jumps to `end` unless the call reads or writes what the pointer points to. */
static void plan_use(struct planner *planner, const struct type *pointer, bool is_twice,
                     uint32_t end)
{
    uint32_t used = plan_label(planner);
    bool is_output = pointer->kind >= DIRECTION_OUT && planner->phase == PHASE_EXIT;
    const struct expression *condition = plan_for_any_format(pointer->expression);

    /* A call can fail after it has written a length back, or a part of an output. */
    if (planner->finds_outputs && is_twice)
        return;
    if (planner->finds_outputs && is_output)
        plan_jump_if(planner, PLAN_JUMP_EQUAL, PLAN_RESULT, operand_constant((uint64_t)-EFAULT),
                     used);
    if (is_output && !condition)
        plan_jump_if(planner, PLAN_JUMP_LESS, PLAN_RESULT, operand_constant(0), end);
    else if ((planner->phase == PHASE_EXIT || !is_twice) && can_decide(planner, condition))
        plan_branch(planner, condition, false, end);
    plan_bind(planner, used);
}

static void plan_pointer(struct planner *planner, const struct type *type, struct site site)
{
    bool is_twice = type->kind == DIRECTION_IN_OUT || type->kind == DIRECTION_UPDATE;
    struct site target = {.kind = SITE_MEMORY, .phase = PHASE_EXIT};
    uint32_t end = plan_label(planner);
    bool is_clobbered = planner->is_clobbered;

    planner->is_clobbered = false;
    plan_copy(planner, &site, PLAN_COPY, operand_constant(type->size));
    if (type->kind == DIRECTION_AS_PARENT)
        target.phase = site.phase;
    else if (type->kind == DIRECTION_IN)
        target.phase = PHASE_ENTRY;
    else if (type->kind == DIRECTION_IN_OUT)
        target.phase = planner->phase;
    if (target.phase > planner->phase && !is_twice)
        return;
    plan_use(planner, type, is_twice, end);
    target.at =
        operand_register(plan_in_register(planner, plan_read(planner, site, type->size, false)));

    /* A copy skips NULL by itself, but what follows it would not. */
    if (type->inner->code == TYPE_LIST || has_effect(planner, type->inner, target))
        plan_jump_if(planner, PLAN_JUMP_EQUAL, target.at.base, operand_constant(0), end);
    target.needs_copy = is_twice || is_clobbered || target.phase == planner->phase;
    plan_type(planner, type->inner, target);
    plan_bind(planner, end);
}

static void plan_member(struct planner *planner, const struct member *member, struct site parent)
{
    bool is_outcome = member->role == MEMBER_RESULT || member->role == MEMBER_DETAIL;
    bool is_spliced = member->role == MEMBER_SPLICED;
    struct site site = is_spliced ? parent : site_advance(parent, member->offset);
    const struct expression *condition = plan_for_any_format(member->condition);
    uint32_t end = plan_label(planner);

    if ((is_outcome && planner->phase == PHASE_ENTRY) ||
        (member->is_harmless && planner->finds_outputs))
        return;
    if (member->options & MEMBER_IS_EARLY)
        site.phase = PHASE_ENTRY;
    if (member->options & MEMBER_IS_VERBOSE && !planner->finds_outputs)
        plan_jump_if(planner, PLAN_JUMP_EQUAL, PLAN_VERBOSE, operand_constant(0), end);
    if (can_decide(planner, condition))
        plan_branch(planner, condition, false, end);
    if (member->value) {
        if (!can_decide(planner, member->value))
            site.phase = PHASE_EXIT;
        site = (struct site){SITE_VALUE, .at = operand_constant(0),
                             .phase = is_outcome ? PHASE_EXIT : site.phase};
        if (can_decide(planner, member->value))
            site.at = plan_evaluate(planner, member->value);
    } else if (!is_spliced && site.is_bounded) {
        /* A struct may be there in part; its own members are held against the bound in turn. */
        unsigned needed = member->type->code == TYPE_STRUCT ? 1 : member->type->size;

        plan_jump_if(planner, PLAN_JUMP_BELOW, plan_in_register(planner, parent.length),
                     operand_constant(member->offset + needed), end);
    } else if (!is_spliced && site.kind == SITE_ARGUMENTS) {
        planner->argument = (uint8_t)(member->offset / planner->word_size);
    }
    planner->is_clobbered |= member->is_clobbered && planner->finds_outputs;
    plan_type(planner, member->type, site);
    if (member->is_clobbered && planner->is_clobbered)
        fail(member->token, "only a pointer can be clobbered");
    plan_bind(planner, end);
}

static void plan_members(struct planner *planner, const struct type *list, struct site site)
{
    for (const struct member *member = list->members; member; member = member->next) {
        struct checkpoint start = checkpoint_of(planner);

        if (!member->is_hidden)
            plan_member(planner, member, site);
        drop_if_idle(planner, start);
    }
}

static void plan_struct(struct planner *planner, const struct type *type, struct site site)
{
    if (site.kind == SITE_ARGUMENTS) {
        struct operand whole = plan_read(planner, site, MAX(type->size, planner->word_size), false);

        site = (struct site){SITE_VALUE, .at = whole, .phase = site.phase};
    }
    if (!site.is_bounded && type->size)
        plan_copy(planner, &site, PLAN_COPY, operand_constant(type->size));
    site.needs_copy = false;
    planner->structs[++planner->depth] = site;
    plan_members(planner, type, site);
    planner->depth--;
}

struct branch {
    uint64_t value, last; /* of a run of labels */
    const struct type *type;
    struct trial trial;
    uint32_t label;
    bool is_first; /* of those that capture the same */
};

static void plan_search(struct planner *planner, uint8_t selector, const struct branch *branches,
                        size_t count, uint32_t otherwise)
{
    while (count > 4) {
        uint32_t upper = plan_label(planner);
        size_t half = count / 2;

        plan_jump_if(planner, PLAN_JUMP_NOT_BELOW, selector, operand_constant(branches[half].value),
                     upper);
        plan_search(planner, selector, branches, half, otherwise);
        plan_bind(planner, upper);
        branches += half;
        count -= half;
    }
    for (const struct branch *each = branches; each < branches + count; each++) {
        if (each->value == each->last) {
            plan_jump_if(planner, PLAN_JUMP_EQUAL, selector, operand_constant(each->value),
                         each->label);
            continue;
        }
        plan_jump_if(planner, PLAN_JUMP_BELOW, selector, operand_constant(each->value), otherwise);
        plan_jump_if(planner, PLAN_JUMP_BELOW, selector, operand_constant(each->last + 1),
                     each->label);
    }
    plan_jump(planner, otherwise);
}

/* Cases that capture the same share their code. One that captures nothing goes to `end`. */
static struct branch branch_of(struct planner *planner, struct choice choice, struct site site,
                               const struct branch *earlier, size_t count, uint32_t end)
{
    struct branch branch = {choice.value, choice.value, choice.type, .label = end};

    for (size_t i = 0; i < count; i++) {
        if (earlier[i].type == choice.type) {
            branch.label = earlier[i].label;
            return branch;
        }
    }
    branch.trial = try_type(planner, choice.type, site);
    for (size_t i = 0; i < count; i++)
        if (earlier[i].is_first && earlier[i].trial.count == branch.trial.count &&
            memcmp(earlier[i].trial.ops, branch.trial.ops,
                   branch.trial.count * sizeof(struct plan_op)) == 0)
            branch.label = earlier[i].label;
    branch.is_first = branch.trial.count && branch.label == end;
    if (branch.is_first)
        branch.label = plan_label(planner);
    return branch;
}

static void plan_switch(struct planner *planner, const struct type *type, struct site site)
{
    bool decides = can_decide(planner, type->expression) &&
                   plan_assume(type->expression, false) == type->expression;
    bool default_captures = has_effect(planner, type->inner, site);
    uint32_t end = plan_label(planner), otherwise = plan_label(planner);
    AUTO_FREE struct branch *branches = NULL;
    size_t count = 0;

    for (size_t i = 0; i < type->choice_count; i++) {
        struct branch branch = branch_of(planner, type->choices[i], site, branches, count, end);
        struct branch *before = count ? &branches[count - 1] : NULL;

        if (before && before->label == branch.label && before->last + 1 == branch.value &&
            branch.value != UINT64_MAX)
            before->last = branch.value;
        else if (branch.label != end || default_captures)
            *ARRAY_PUSH(branches, count) = branch;
    }
    if (decides && count) {
        uint8_t mark = planner->next_register;

        plan_search(planner, plan_in_register(planner, plan_evaluate(planner, type->expression)),
                    branches, count, otherwise);
        planner->next_register = mark;
    }
    for (size_t i = 0; i < count; i++) {
        if (!branches[i].is_first)
            continue;
        plan_bind(planner, branches[i].label);
        plan_type(planner, branches[i].type, site);
        if (decides)
            plan_jump(planner, end);
    }
    plan_bind(planner, otherwise);
    plan_type(planner, type->inner, site);
    plan_bind(planner, end);
}

static void plan_budget(struct planner *planner, const struct type *type, struct site site)
{
    uint8_t outer = planner->budget;

    planner->budget = can_decide(planner, type->expression)
                          ? plan_temporary(planner, plan_evaluate(planner, type->expression))
                          : 0;
    plan_type(planner, type->inner, site);
    planner->budget = outer;
}

static bool leads_elsewhere(const struct type *type)
{
    if (!type)
        return false;

    bool leads = type->code == TYPE_POINTER || type->kind == VALUE_DESCRIPTOR;

    for (size_t i = 0; i < type->choice_count && !leads; i++)
        leads = leads_elsewhere(type->choices[i].type);
    for (const struct member *member = type->members; member && !leads; member = member->next)
        leads = member->is_clobbered || leads_elsewhere(member->type);
    return leads || leads_elsewhere(type->inner);
}

void plan_type(struct planner *planner, const struct type *type, struct site site)
{
    struct checkpoint start = checkpoint_of(planner);

    /* A switch plans each case twice, which multiplies with nesting. Most cases need no plan. */
    if (!site.needs_copy && !leads_elsewhere(type))
        return;
    planner->token = type->token;
    switch (type->code) {
    case TYPE_VOID:
        break;
    case TYPE_NUMBER:
        plan_number(planner, type, site);
        break;
    case TYPE_POINTER:
        plan_pointer(planner, type, site);
        break;
    case TYPE_STRUCT:
        plan_struct(planner, type, site);
        break;
    case TYPE_GROUP:
        plan_members(planner, type, site);
        break;
    case TYPE_SWITCH:
        plan_switch(planner, type, site);
        break;
    case TYPE_BUDGET:
        plan_budget(planner, type, site);
        break;
    case TYPE_ATTRIBUTES:
    case TYPE_MESSAGES:
    case TYPE_PAYLOAD:
        fail(type->token, "this is only for bytes that a decoder hands on");
    case TYPE_CHANGED:
    case TYPE_VIA:
        plan_type(planner, type->inner, site);
        break;
    default:
        if (site.kind == SITE_MEMORY)
            plan_extent(planner, type, site);
    }
    drop_if_idle(planner, start);
}

struct plan_op *plan_signature(const struct type *signature, unsigned word_size,
                               enum plan_kind kind, size_t *count)
{
    struct planner planner = {.phase = kind == ENTRY_PLAN ? PHASE_ENTRY : PHASE_EXIT,
                              .finds_outputs = kind == OUTPUT_PLAN,
                              .word_size = word_size,
                              .next_register = PLAN_FIRST_TEMPORARY};

    plan_type(&planner, signature, planner.structs[0]);
    if (planner.count)
        plan_finish(&planner);
    *count = planner.count;
    return planner.ops;
}
