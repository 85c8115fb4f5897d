#include "support/narrowed.h"

#include <stdlib.h>
#include <string.h>

#include "abi/plan_run.h"
#include "base/alloc.h"

struct narrowed *narrowed_new(const char *list, const char *filter, struct narrowing narrowing)
{
    struct narrowed *self = xcalloc(1, sizeof(*self));

    self->wants.totals_suffice = true;
    self->narrowing = narrowing;
    if (selection_add_list(&self->selection, list, &self->error) < 0 ||
        (filter && selection_add_filter(&self->selection, filter, &self->error) < 0))
        return self;
    selection_resolve(&self->selection, SYSCALLS_UNLESS_EVENTS, &(struct stack_request){0});
    self->filter =
        filter_new(&self->narrowing, &self->selection, NULL, &self->decoders, &self->error);
    if (self->filter)
        filter_add_wants(self->filter, &self->wants);
    return self;
}

void narrowed_free(struct narrowed *narrowed)
{
    if (narrowed->filter)
        filter_free(narrowed->filter);
    decoders_free(&narrowed->decoders);
    selection_free(&narrowed->selection);
    free(narrowed);
}

bool filter_passes(struct narrowed *narrowed, const struct made_call *made)
{
    int32_t number = syscall_number(made->abi, made->name);
    struct record_enter enter = {
        {sizeof(enter), RECORD_ENTER, .time = 1, .tid = 7, .comm = "made"}, number, made->abi, {0}};
    struct record_exit exit = {
        {sizeof(exit), RECORD_EXIT, .time = 2, .tid = 7}, number, made->abi, made->result, 1};
    struct operation call = {++narrowed->calls, OPERATION_SYSCALL, syscall_find(made->abi, number),
                             &enter, .entry_time = 1};
    struct stream stream = {0};
    struct item item = {ITEM_ENTERED, false, 1,       &enter.header,
                        "made",       NULL,  &stream, .operation = &call};
    size_t before = narrowed->finished;

    memcpy(enter.args, made->args, sizeof(enter.args));
    narrowed->entered += filter_keeps_operation(narrowed->filter, &item);
    call.exit = &exit;
    item.kind = ITEM_FINISHED;
    item.record = &exit.header;
    narrowed->finished += filter_keeps_operation(narrowed->filter, &item);
    return narrowed->finished > before;
}

bool plans_pass(const struct narrowed *narrowed, const struct made_call *made)
{
    const struct call_filter *filter = filter_for_sources(narrowed->filter);
    int32_t number = syscall_number(made->abi, made->name);
    uint64_t registers[PLAN_REGISTERS];

    if (!filter)
        return true;
    for (size_t i = 0; i < filter->op_count; i++)
        if (filter->ops[i].code >= PLAN_JUMP_EQUAL &&
            (filter->ops[i].target <= i || filter->ops[i].target >= filter->op_count))
            abort(); /* BPF takes only forward jumps */
    plan_registers_init(registers, made->args, NULL);
    if (!plan_run(filter->ops, filter->at_entry[made->abi][number], registers, NULL))
        return false;
    registers[PLAN_RESULT] = (uint64_t)made->result;
    return plan_run(filter->ops, filter->at_exit[made->abi][number], registers, NULL);
}

bool plans_agree(struct narrowed *narrowed, const struct made_call *made)
{
    size_t entered = narrowed->entered;
    bool passes = filter_passes(narrowed, made);

    if (narrowed->entered > entered && !passes)
        return false;
    if (passes)
        return plans_pass(narrowed, made);
    return !narrowed->wants.totals_suffice || !plans_pass(narrowed, made);
}
