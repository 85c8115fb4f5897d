/* The items of -e that make probes for one run. */
#pragma once

#include "tracefs/probe/resolve.h"

struct probe_request {
    const char *kind; /* "kprobe", "uprobe" or "usdt" */
    const char *text; /* the probe; or with `methods`, the struct */
    struct target_options target;
    struct resolve_options resolve;
    bool methods;
};

/* "kprobe:...", "uprobe:FILE:..." or "usdt:FILE:PROVIDER:NAME", into a zeroed request. */
int probe_selector_parse(struct probe_request *request, const char *selector, struct arena *arena,
                         struct error *error);

/*
 * A selector, for the caller to free, of every function that takes a pointer to the struct: in
 * `binary`, or in the kernel if that is NULL. Adding it fails past `most` probes (0: the default).
 */
char *probe_selector_of_methods(const char *type, const char *binary, uint64_t most);

/* Whether the text begins as such a selector does. */
bool probe_selector_is_one(const char *text);

/*
 * Whether a selector means a recorded event: by its point and the last part of its file's name, or
 * by the name that it would give. `maker` is the selector that made the event, or NULL if unknown.
 */
bool probe_selector_fits(const char *selector, const char *maker, const char *event);
