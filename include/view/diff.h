/* weft diff: what two runs did differently. */
#pragma once

#include "view/registry.h"

struct run_facts;

/* `name` outlives the result. */
struct run_facts *run_facts_new(const char *name);
void run_facts_free(struct run_facts *run);

/* The view that fills it in, for a session with one input. */
struct view *run_facts_view(struct run_facts *run, const struct view_context *context);

/* Returns whether they differ in more than what varies by itself. */
bool diff_print(struct run_facts *first, struct run_facts *second, struct writer *output,
                bool json);
