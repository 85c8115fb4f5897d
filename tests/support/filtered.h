/* A filter for one -e list and filter, fed with made-up calls. */
#pragma once

#include "filter/filter.h"

struct filtered {
    size_t entered, finished; /* that have passed */
    uint64_t calls;
    struct decoders decoders;
    struct filter_options options;
    struct selection selection;
    struct filter *filter;
    struct capture_wants wants;
    struct error error;
};

struct made_call {
    enum abi abi;
    const char *name;
    uint64_t args[SYSCALL_ARGS];
    int64_t result;
};

/* `filter` may be NULL. After a failure, `filter` is NULL and `error` says why. */
struct filtered *filtered_new(const char *list, const char *filter, struct filter_options options);
void filtered_free(struct filtered *filtered);

bool filter_passes(struct filtered *filtered, const struct made_call *made);
bool plans_pass(const struct filtered *filtered, const struct made_call *made);

/* The plans reject no call that the filter passes; and, where totals suffice, every other. */
bool plans_agree(struct filtered *filtered, const struct made_call *made);
