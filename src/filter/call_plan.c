#include "filter/call_plan.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "filter/plan_builder.h"

struct stored_plan {
    struct plan_builder plan;
    uint32_t start;
};

struct compilation {
    struct call_filter *filter;
    struct call_rules *rules;
    const struct filter_options *options;
    const struct selection *selection;
    struct stored_plan *stored; /* most calls share their plan with others */
    size_t stored_count;
    bool is_exact;
};

static uint32_t append(struct call_filter *filter, const struct plan_builder *plan)
{
    uint32_t start = (uint32_t)filter->op_count;

    for (size_t i = 0; i < plan->count; i++) {
        struct plan_op *op = ARRAY_PUSH(filter->ops, filter->op_count);

        *op = plan->ops[i];
        if (op->code >= PLAN_JUMP_EQUAL && op->code <= PLAN_JUMP_NOT_LESS)
            op->target += start;
    }
    ARRAY_PUSH(filter->ops, filter->op_count)->code = PLAN_END;
    return start;
}

/* Takes over the plan, and gives its index; index 0 passes every call. */
static uint32_t store(struct compilation *compilation, struct plan_builder *plan)
{
    for (size_t i = 0; i < compilation->stored_count && plan->can_reject; i++) {
        const struct stored_plan *stored = &compilation->stored[i];

        if (stored->plan.count == plan->count &&
            memcmp(stored->plan.ops, plan->ops, plan->count * sizeof(*plan->ops)) == 0) {
            free(plan->ops);
            return stored->start;
        }
    }
    if (!plan->can_reject || compilation->filter->op_count + plan->count >= FILTER_MAX_OPERATIONS) {
        compilation->is_exact &= !plan->can_reject;
        free(plan->ops);
        return 0;
    }

    uint32_t start = append(compilation->filter, plan);

    *ARRAY_PUSH(compilation->stored, compilation->stored_count) =
        (struct stored_plan){*plan, start};
    return start;
}

struct plans {
    struct plan_builder entry, exit;
};

/* `rule` may be NULL. */
static void add_rule(struct compilation *compilation, struct plans *plans,
                     const struct bound_filter *rule)
{
    if (!rule)
        return;
    plans->entry.is_partial = plans->exit.is_partial = false;
    plan_add_rule(&plans->entry, rule, false);
    if (rule->uses_result)
        plan_add_rule(&plans->exit, rule, true);
    compilation->is_exact &= !(rule->uses_result ? plans->exit : plans->entry).is_partial;
}

/* One case for each selector that governs some of them, and one for those that have none. */
static void add_subcalls(struct compilation *compilation, struct plans *plans, int32_t multiplexer)
{
    size_t first = first_subcall(multiplexer);
    const struct selector *const *selectors = compilation->selection->subcalls + first;

    for (uint32_t left = UINT32_MAX, codes; left; left &= ~codes) {
        size_t leader = (size_t)__builtin_ctz(left);

        codes = 0;
        for (size_t code = 0; code < SUBCALL_CODES; code++)
            codes |= (uint32_t)(selectors[code] == selectors[leader]) << code;

        uint32_t at_entry = plan_begin_subcalls(&plans->entry, multiplexer, codes);
        uint32_t at_exit = plan_begin_subcalls(&plans->exit, multiplexer, codes);

        if (!selectors[leader])
            plan_add_rejection(&plans->entry);
        add_rule(compilation, plans, call_rules_find_subcall(compilation->rules, first + leader));
        plan_end_subcalls(&plans->entry, at_entry);
        plan_end_subcalls(&plans->exit, at_exit);
    }
}

static void compile_call(struct compilation *compilation, enum abi abi, int32_t number)
{
    const struct filter_options *options = compilation->options;
    const struct syscall *syscall = syscall_find(abi, number);
    bool may_deliver = options->notes_tell_failures && syscall_may_deliver_error(syscall);
    struct plans plans = {0};

    if ((options->failures_only || options->errnos.count) &&
        !(may_deliver && syscall->delivers_error))
        plan_add_failure(&plans.exit, &options->errnos, may_deliver ? syscall->file : NO_ARGUMENT);
    /* A call that captures nothing names no file. */
    if (((options->path_count || options->peer_count) && !options->by_descriptors &&
         (!syscall || (!syscall->entry_plan && !syscall->exit_plan))) ||
        (options->no_idle && syscall_has_role(syscall, ROLE_WAITS_IDLY)))
        plan_add_rejection(&plans.entry);
    else if (is_multiplexer(abi, number))
        add_subcalls(compilation, &plans, number);
    else
        add_rule(compilation, &plans, call_rules_find(compilation->rules, abi, number));
    compilation->filter->at_entry[abi][call_column(number)] = store(compilation, &plans.entry);
    compilation->filter->at_exit[abi][call_column(number)] = store(compilation, &plans.exit);
}

struct call_filter *call_filter_compile(struct call_rules *rules,
                                        const struct filter_options *options,
                                        const struct selection *selection, bool *is_exact)
{
    struct call_filter *filter = xcalloc(1, sizeof(*filter));
    struct compilation compilation = {filter, rules, options, selection, .is_exact = true};

    filter->min_duration = options->min_duration;
    ARRAY_PUSH(filter->ops, filter->op_count)->code = PLAN_END;
    for (enum abi abi = 0; abi < ABI_COUNT; abi++)
        FOR_EACH_CALL_NUMBER(number)
            if (selection_syscall(selection, abi, number))
                compile_call(&compilation, abi, number);
    for (size_t i = 0; i < compilation.stored_count; i++)
        free(compilation.stored[i].plan.ops);
    free(compilation.stored);
    *is_exact = compilation.is_exact;
    if (filter->op_count > 1 || filter->min_duration)
        return filter;
    call_filter_free(filter);
    return NULL;
}

void call_filter_free(struct call_filter *filter)
{
    if (filter)
        free(filter->ops);
    free(filter);
}
