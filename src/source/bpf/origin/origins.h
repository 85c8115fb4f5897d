/* --why=deep: watches the returns of kernel functions, and names the one where an errno began. */
#pragma once

#include "source/bpf/support.h"
#include "source/source.h"

struct bpf_program;
struct origins;

/* Attaches the program that is loaded for `probes`, and says what that costs. */
struct origins *origins_open(enum origin_probes probes, const struct bpf_program *program,
                             const struct source_config *config, struct error *error);

/* Gives the record, or a copy with a note in the place of its log. */
const struct record *origins_refine(struct origins *self, const struct record *record);

/* Says so if the kernel missed returns, beside those that the program could not log. */
void origins_report_misses(const struct origins *self, uint64_t unlogged);

/* Detaches, which may take seconds. `self` may be NULL. */
void origins_free(struct origins *self);
