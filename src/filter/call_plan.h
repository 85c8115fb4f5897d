/* Compiles the tests on a call's integers into plans, for a source to run. */
#pragma once

#include "filter/call_rules.h"

enum {
    FILTER_MAX_OPERATIONS = 1 << 14, /* in all plans; further calls are judged later */
};

/*
 * Plans let by every call that may pass. `*is_exact` says that they let by no other.
 * Returns NULL if there is nothing for a source to do.
 */
struct call_filter *call_filter_compile(struct call_rules *rules,
                                        const struct filter_options *options,
                                        const struct selection *selection, bool *is_exact);
void call_filter_free(struct call_filter *filter);
