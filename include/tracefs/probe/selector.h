/* The items of -e that make probes for one run. */
#pragma once

#include "tracefs/probe/resolve.h"

struct probe_selector {
    char *label;      /* what a recording keeps, to tell which selector made an event */
    const char *kind; /* "kprobe", "uprobe" or "usdt" */
    char *text;       /* the probe; with `methods`, the struct; NULL if the selector is malformed */
    struct target_options target;
    struct resolve_options resolve;
    bool methods;
};

/* From "kprobe:...", "uprobe:FILE:..." or "usdt:FILE:PROVIDER:NAME". */
struct probe_selector *probe_selector_new(const char *text);

/*
 * Every function that takes a pointer to the struct: in `binary`, or in the kernel if that is NULL.
 * `type` is "STRUCT" or "STRUCT:GLOB".
 */
struct probe_selector *probe_selector_of_methods(const char *type, const char *binary);

/* Adds the definitions of its probes, and makes none. */
int probe_selector_resolve(const struct probe_selector *selector, struct probe_definitions *list,
                           struct error *error);

/* Whether only BPF can serve it. Its filter then runs in weft. */
static inline bool probe_selector_needs_bpf(const struct probe_selector *selector)
{
    return selector && (selector->resolve.pairs || selector->resolve.members);
}

/* Fails for one that can make no probe, though like "uprobe:pars*" it may name recorded ones. */
int probe_selector_check(const struct probe_selector *selector, struct error *error);

void probe_selector_free(struct probe_selector *selector);

/* Whether the text begins as such a selector does. */
bool probe_selector_is_one(const char *text);

/*
 * Whether a selector means a recorded event: by its point and the last part of its file's name, or
 * by the name that it would give. `maker` is the label of the one that made the event, or NULL if
 * unknown.
 */
bool probe_selector_fits(const struct probe_selector *selector, const char *maker,
                         const char *event);
