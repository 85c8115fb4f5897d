/* Some ids, or all but some. Zeroed is empty. */
#pragma once

#include "base/parse.h"

struct id_set {
    struct id_list listed;
    bool inverted;
};

static inline bool id_set_has(const struct id_set *set, uint32_t id)
{
    return id_list_has(&set->listed, id) != set->inverted;
}

static inline bool id_set_is_empty(const struct id_set *set)
{
    return !set->inverted && !set->listed.count;
}
