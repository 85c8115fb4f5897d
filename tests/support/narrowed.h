/* A filter for one -e list and filter, fed with made-up calls. */
#pragma once

#include "filter/narrowing.h"

struct narrowed {
    size_t entered, finished; /* that have passed */
    uint64_t calls;
    struct decoders decoders;
    struct narrowing narrowing;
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
struct narrowed *narrowed_new(const char *list, const char *filter, struct narrowing narrowing);
void narrowed_free(struct narrowed *narrowed);

bool filter_passes(struct narrowed *narrowed, const struct made_call *made);
bool plans_pass(const struct narrowed *narrowed, const struct made_call *made);

/* The plans reject no call that the filter passes; and, where totals suffice, every other. */
bool plans_agree(struct narrowed *narrowed, const struct made_call *made);
