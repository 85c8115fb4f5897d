/* The rules of --inject: which calls to alter, when, and how. */
#pragma once

#include "selection/selection.h"

enum {
    POKE_ARGUMENTS = 7,
    LARGEST_POKE = 1024, /* bytes */
};

enum injection_action {
    INJECT_ERROR,
    INJECT_RETVAL,
    INJECT_SIGNAL,
    INJECT_DELAY_ENTER,
    INJECT_DELAY_EXIT,
    INJECT_POKE_ENTER,
    INJECT_POKE_EXIT,
    INJECT_ACTIONS,
};

struct poke {
    size_t length; /* or 0 */
    uint8_t bytes[LARGEST_POKE];
};

/* Arrays of two are by enum chunk_phase. */
struct injection_rule {
    char *text;
    struct selection calls; /* resolved, with the rule's own --filter */
    unsigned actions;       /* a bit for each enum injection_action */

    int64_t result;
    bool has_substitute;
    int32_t substitutes[ABI_OTHER + 1]; /* the call that runs instead; or -1 */
    int signal;
    uint64_t delays[2]; /* nanoseconds */
    struct poke pokes[2][POKE_ARGUMENTS];

    uint64_t first, last, step; /* of when=; `step` is never 0 */
    double probability;
    bool has_seed;
    uint64_t seed;

    size_t selectors_before, paths_before; /* how many -e items and -P came before the rule */
    /* Written by the source that injects. */
    uint64_t uses;
    bool has_failed_to_poke;
};

enum injection_syntax {
    SYNTAX_TRACE,
    SYNTAX_STRACE_INJECT, /* no probability, and a rule replaces earlier ones for its calls */
    SYNTAX_STRACE_FAULT,  /* the same, with only error= and when= */
};

struct injection {
    struct injection_rule **rules;
    size_t count;
    bool as_strace; /* calls that -e leaves out are left alone, and durations lack delay_exit */
    uint64_t call_limit; /* only this many of the reported calls may be altered; or 0 */

    /* Whether a call passes a rule's paths and filters. Only the injecting thread calls it. */
    bool (*matches)(void *matcher, size_t rule, const struct record_enter *enter);
    void *matcher;
};

/* Adds a rule to `selection->injection`. `paths_before` counts the -P so far. */
int selection_add_injection(struct selection *selection, const char *text,
                            enum injection_syntax syntax, size_t paths_before, struct error *error);

/* Takes out of a rule the calls that `other` selects, or else those that it does not. */
void injection_rule_drop(struct injection_rule *rule, const struct selection *other,
                         bool drops_selected);

/* Whether any rule may apply to a call of this number. `injection` may be NULL. */
bool injection_names(const struct injection *injection, enum abi abi, int32_t number);

/* "SIGIO", "io" or "29" as a number; or 0. */
int parse_signal(const char *value);

void injection_free(struct injection *injection);
