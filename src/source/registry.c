/* Every source of a live trace. The backends come first, the best one at the top. */
#include "source/source.h"

#include <string.h>

#define EACH_SOURCE(ROW)          \
    ROW(bpf_source_type)          \
    ROW(perf_syscall_source_type) \
    ROW(ptrace_source_type)       \
    ROW(event_source_type)        \
    ROW(marker_source_type)

#define DECLARATION(type) extern const struct source_type type;
#define ADDRESS(type) &(type),

EACH_SOURCE(DECLARATION)

const struct source_type *const source_types[] = {EACH_SOURCE(ADDRESS) NULL};

const struct source_type *source_type_find(const char *name)
{
    const struct source_type *const *type = source_types;

    while (*type && strcmp((*type)->name, name) != 0)
        type++;
    return *type;
}

const char *source_backend_name(size_t index)
{
    for (const struct source_type *const *type = source_types; *type; type++)
        if ((*type)->claims & CLAIM(SELECT_SYSCALLS) && index-- == 0)
            return (*type)->name;
    return NULL;
}
