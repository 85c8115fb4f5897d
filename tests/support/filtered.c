#include "support/filtered.h"

#include <stdlib.h>
#include <string.h>

#include "abi/plan_run.h"
#include "base/alloc.h"

struct filtered *filtered_new(const char *list, const char *filter, struct filter_options options)
{
    struct filtered *self = xcalloc(1, sizeof(*self));

    self->wants.totals_suffice = true;
    self->options = options;
    if (selection_add_list(&self->selection, list, &self->error) < 0 ||
        (filter && selection_add_filter(&self->selection, filter, &self->error) < 0))
        return self;
    selection_resolve(&self->selection, SYSCALLS_UNLESS_EVENTS, &(struct stack_request){0});
    self->filter =
        filter_new(&self->options, &self->selection, NULL, &self->decoders, &self->error);
    if (self->filter)
        filter_add_wants(self->filter, &self->wants);
    return self;
}

void filtered_free(struct filtered *filtered)
{
    if (filtered->filter)
        filter_free(filtered->filter);
    decoders_free(&filtered->decoders);
    selection_free(&filtered->selection);
    free(filtered);
}

bool filter_passes(struct filtered *filtered, const struct made_call *made)
{
    int32_t number = syscall_number(made->abi, made->name);
    struct record_enter enter = {
        {sizeof(enter), RECORD_ENTER, .time = 1, .tid = 7, .comm = "made"}, number, made->abi, {0}};
    struct record_exit exit = {
        {sizeof(exit), RECORD_EXIT, .time = 2, .tid = 7}, number, made->abi, made->result, 1};
    struct operation call = {++filtered->calls, OPERATION_SYSCALL, syscall_find(made->abi, number),
                             &enter, .entry_time = 1};
    struct stream stream = {0};
    struct item item = {ITEM_ENTERED,   .time = 1,         .record = &enter.header,
                        .comm = "made", .stream = &stream, .operation = &call};
    size_t before = filtered->finished;

    memcpy(enter.args, made->args, sizeof(enter.args));
    filtered->entered += filter_keeps_operation(filtered->filter, &item);
    call.exit = &exit;
    item.kind = ITEM_FINISHED;
    item.record = &exit.header;
    filtered->finished += filter_keeps_operation(filtered->filter, &item);
    return filtered->finished > before;
}

bool plans_pass(const struct filtered *filtered, const struct made_call *made)
{
    const struct call_filter *filter = filter_for_sources(filtered->filter);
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

bool plans_agree(struct filtered *filtered, const struct made_call *made)
{
    size_t entered = filtered->entered;
    bool passes = filter_passes(filtered, made);

    if (filtered->entered > entered && !passes)
        return false;
    if (passes)
        return plans_pass(filtered, made);
    return !filtered->wants.totals_suffice || !plans_pass(filtered, made);
}
