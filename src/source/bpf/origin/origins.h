/* --why=deep: watches the returns of kernel functions, and names the one where an errno began. */
#pragma once

#include "source/source.h"

struct bpf_program;
struct origins;

enum origin_probes {
    ORIGIN_PROBES_NONE,
    ORIGIN_PROBES_SINGLE, /* a kretprobe for each function of a short list */
    ORIGIN_PROBES_MULTI,
};

#define NO_ORIGIN_PROBES \
    "this kernel cannot probe its functions; that takes CONFIG_FPROBE or CONFIG_KPROBE_EVENTS"

/* Tries what the kernel has. */
enum origin_probes origin_probes_find(void);

/* Attaches the program that is loaded for `probes`, and says what that costs. */
struct origins *origins_open(enum origin_probes probes, const struct bpf_program *program,
                             const struct source_config *config, struct error *error);

/* Gives the record, or a copy with a note in the place of its log. */
const struct record *origins_refine(struct origins *origins, const struct record *record);

/* Says so if the kernel missed returns, beside those that the program could not log. */
void origins_report_misses(const struct origins *origins, uint64_t unlogged);

/* Detaches, which may take seconds. `origins` may be NULL. */
void origins_free(struct origins *origins);
