/* What the filters compile to, for the sources that can drop calls early. */
#pragma once

#include "selection/selection.h"

/* Tests that a source may apply to calls, to save work. The filter applies them again. */
struct call_filter {
    uint64_t min_duration; /* nanoseconds */
    struct plan_op *ops;   /* ops[0] is PLAN_END */
    size_t op_count;
    /* Indexes in `ops`, laid out as in struct selection. Exit plans may use PLAN_RESULT. */
    uint32_t at_entry[ABI_OTHER + 1][CALL_COLUMNS];
    uint32_t at_exit[ABI_OTHER + 1][CALL_COLUMNS];
};

/* Whether any call is judged only when it returns. */
static inline bool call_filter_judges_results(const struct call_filter *filter)
{
    for (size_t abi = 0; abi <= ABI_OTHER; abi++)
        for (size_t column = 0; column < CALL_COLUMNS; column++)
            if (filter->at_exit[abi][column])
                return true;
    return filter->min_duration > 0;
}
