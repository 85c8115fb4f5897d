/* How long a call took. */
#pragma once

#include "model/sink.h"

static inline bool call_is_timed(const struct call *call)
{
    return call->exit && !call->untimed;
}

/* Of a timed call, by the source's own stamps, so that it is what the kernel measures. */
static inline uint64_t call_duration(const struct call *call)
{
    const struct record_exit *exit = call->exit;
    uint64_t entry = call->enter->header.flags & ENTER_FOUND ? call->entry_time : exit->entry_time;

    return exit->header.time > entry ? exit->header.time - entry : 0;
}
