/* Judges calls by --filter, --failure, --errno and --duration. */
#pragma once

#include "filter/binding.h"
#include "filter/filter.h"

enum {
    FILTER_STRING_LIMIT = 64 << 10, /* bytes that a filter sees of a string that is not a path */
    FILTER_ARRAY_LIMIT = 16384,
};

struct syscall_filter {
    struct expression expression;
    struct operand *constants[ABI_OTHER + 1]; /* by name */
    bool *missed, *found; /* by name: a struct was decoded without that member, or with it */
};

/* One syscall's filter, with what its names stand for. */
struct bound_filter {
    const struct syscall_filter *filter;
    bool uses_result;
    struct binding bindings[];
};

struct call_rules;

struct call_rules *call_rules_new(const struct filter_options *options,
                                  const struct selection *selection, struct decoders *decoders,
                                  struct error *error);
void call_rules_free(struct call_rules *rules);

/* NULL if the call has no --filter. */
const struct bound_filter *call_rules_find(struct call_rules *rules, enum abi abi, int32_t number);
const struct bound_filter *call_rules_find_subcall(struct call_rules *rules, size_t subcall);

void call_rules_add_wants(const struct call_rules *rules, struct capture_wants *wants);

/* A call that is judged by its result is pending at entry, and fails if it never returns. */
enum filter_verdict call_rules_judge(struct call_rules *rules, const struct item *item);

/* Names the members that no struct turned out to have. */
void call_rules_report(const struct call_rules *rules);
