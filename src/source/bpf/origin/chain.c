#include "chain.h"

#include <string.h>

struct log_reader {
    const struct kernel_functions *kernel;
    struct error_return returns[LOGGED_RETURNS];
};

/* Where in the log a function may have had its errno from, the latest first. */
struct callees {
    int list[LOGGED_RETURNS];
    size_t count;
    bool is_certain;
    bool met_start; /* of the log, while looking */
};

size_t source_name_length(const struct kallsym *function)
{
    return strcspn(function->name, ".");
}

bool is_same_function(const struct kallsym *a, const struct kallsym *b)
{
    return source_name_length(a) == source_name_length(b) &&
           memcmp(a->name, b->name, source_name_length(a)) == 0;
}

static const struct kallsym *function_of(const struct log_reader *log, int index)
{
    return &log->kernel->symbols->symbols[(uint32_t)log->returns[index].cookie];
}

static uint64_t cookie_of(const struct kernel_functions *kernel, const struct kallsym *function)
{
    return kernel->cookies[function - kernel->symbols->symbols];
}

static const struct kallsym *caller_of(const struct log_reader *log, int index)
{
    return kallsyms_at(log->kernel->symbols, log->returns[index].return_address);
}

/* With the function graph's hooks, what was reached by a tail call returns into the next hook. */
static bool is_tail_caller(const struct log_reader *log, int index)
{
    const struct error_return *at = &log->returns[index];
    const struct kallsym *caller = index ? caller_of(log, index - 1) : NULL;

    return caller && at[-1].height == at->height && at[-1].error == at->error &&
           (at->is_tail_caller || strcmp(caller->name, "return_to_handler") == 0);
}

/* Whether the function may only have repeated an errno that it was given, or found in place. */
static bool may_repeat(const struct log_reader *log, int index)
{
    const struct error_return *at = &log->returns[index];

    return (at->cookie & RETURNS_ARGUMENT || (at->cookie & RETURNS_UNKNOWN) == RETURNS_UNKNOWN) &&
           !is_tail_caller(log, index) && (!index || at[-1].height >= at->height);
}

static bool repeats_neighbour(const struct log_reader *log, int index)
{
    const struct error_return *at = &log->returns[index];

    return index && at[-1].height == at->height && at[-1].error == at->error &&
           may_repeat(log, index);
}

static bool may_return_errno(const struct kernel_functions *kernel, const struct kallsym *function)
{
    return !function || cookie_of(kernel, function) & RETURNS_UNKNOWN;
}

/* The body of a syscall's own function may stand apart from it, where it cannot be watched. */
static bool is_called_by(const struct log_reader *log, int index, int parent)
{
    const struct kallsym *caller = caller_of(log, index);

    return caller &&
           (is_same_function(caller, function_of(log, parent)) ||
            cookie_of(log->kernel, caller) & log->returns[parent].cookie & RETURNS_FROM_SYSCALL);
}

/*
 * It is certain if the function called just one with its errno, and nothing that may fail after
 * that. What returned to a function that gives no errno ended there.
 */
static struct callees find_callees(const struct log_reader *log, int parent)
{
    const struct error_return *returns = log->returns;
    struct callees found = {0};
    bool is_relayed = false;
    uint32_t height = 0;
    int at = parent - 1;

    if (is_tail_caller(log, parent))
        return (struct callees){{at}, 1, .is_certain = true};
    for (; at >= 0 && returns[at].height < returns[parent].height; at--) {
        if (returns[at].height < height || is_tail_caller(log, at + 1))
            continue;
        height = returns[at].height;
        if (repeats_neighbour(log, at)) {
            is_relayed = returns[at].cookie & RETURNS_ARGUMENT && !returns[at].was_followed;
            continue;
        }

        bool is_direct = is_called_by(log, at, parent);
        bool is_last = is_relayed || !returns[at].was_followed;

        is_relayed = false;
        if (returns[at].error != returns[parent].error ||
            !(is_direct || may_return_errno(log->kernel, caller_of(log, at))) ||
            (found.count && is_same_function(function_of(log, at), function_of(log, *found.list))))
            continue;
        found.is_certain = !found.count && is_direct && is_last &&
                           !(returns[at].cookie & RETURNS_ARGUMENT && may_repeat(log, at));
        found.list[found.count++] = at;
    }
    found.met_start = at < 0;
    return found;
}

static void add_earlier(struct errno_chain *chain, const struct log_reader *log, int index)
{
    struct callees callees = find_callees(log, index);

    for (size_t i = 0; i < callees.count; i++)
        add_earlier(chain, log, callees.list[i]);
    for (size_t i = 0; i < chain->earlier_count; i++)
        if (is_same_function(chain->earlier[i], function_of(log, index)))
            return;
    if (!callees.is_certain && chain->earlier_count < ARRAY_SIZE(chain->earlier))
        chain->earlier[chain->earlier_count++] = function_of(log, index);
}

struct errno_chain errno_chain_find(const struct kernel_functions *kernel,
                                    const struct return_log *log, int error)
{
    struct log_reader reader = {.kernel = kernel};
    struct errno_chain chain = {0};
    int count = (int)MIN(log->end - log->first, (uint32_t)LOGGED_RETURNS);
    struct callees next = {{count - 1}, 1, .is_certain = true};

    for (int i = 0; i < count; i++)
        reader.returns[i] = log->returns[(log->first + (uint32_t)i) % LOGGED_RETURNS];
    if (!count || !(reader.returns[count - 1].cookie & RETURNS_FROM_SYSCALL) ||
        reader.returns[count - 1].error != error)
        return chain;
    for (; next.is_certain; next = find_callees(&reader, *next.list))
        chain.functions[chain.count++] = function_of(&reader, *next.list);
    for (size_t i = 0; i < next.count; i++)
        add_earlier(&chain, &reader, next.list[i]);
    chain.is_cut = next.met_start && log->first;
    return chain;
}
