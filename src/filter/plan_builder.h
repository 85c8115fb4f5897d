/* Writes one filter plan, with forward jumps only. Zeroed is empty. */
#pragma once

#include "filter/call_rules.h"

struct plan_builder {
    struct plan_op *ops; /* targets count from the first */
    size_t count;
    bool can_reject;
    bool is_partial; /* it lets by calls that it cannot judge */
};

/* Adds a test that rejects the call or goes on. Without `has_result`, it is for the entry. */
void plan_add_rule(struct plan_builder *plan, const struct bound_filter *rule, bool has_result);
/* The same for a call that did not fail; or, unless `errnos` is empty, not with one of those. It
 * passes in any case if the register `netlink`, which may be NO_ARGUMENT, has a netlink socket. */
void plan_add_failure(struct plan_builder *plan, const struct id_list *errnos, int netlink);
void plan_add_rejection(struct plan_builder *plan);

/* What is added between these two applies only to the subcalls whose bits are in `codes`. */
uint32_t plan_begin_subcalls(struct plan_builder *plan, int32_t multiplexer, uint32_t codes);
void plan_end_subcalls(struct plan_builder *plan, uint32_t beginning);
