/* Works out what the BPF programs need to know from a source's configuration. */
#pragma once

#include "source/bpf/shared.h"
#include "source/source.h"

struct cpus {
    struct id_list online; /* ascending, and never empty; the caller frees it */
    uint32_t possible;
};

/* Returns 0 or a negative errno. */
int find_cpus(struct cpus *cpus);

/* The size of each ring. */
uint64_t choose_ring_bytes(const struct source_config *config);

/* `touches_pages` is set if that is worth its cost; the kernel may still not allow it. */
void choose_settings(struct program_settings *settings, const struct source_config *config,
                     uint32_t cpu_count);

/*
 * Once preemption is known: sizes the per-CPU rings, and gives each possible CPU a scratch, which
 * is its own if it is online. Returns how many there are.
 */
uint32_t lay_out_scratches(struct program_settings *settings, uint64_t ring_bytes,
                           const struct cpus *cpus, struct program_tables *tables);

/* Of a struct scratch with its per-CPU ring. */
size_t scratch_size(const struct program_settings *settings);

/* Filters are numbered as if they followed syscall_plans. `tables` starts zeroed. */
void fill_tables(struct program_tables *tables, const struct program_settings *settings,
                 const struct source_config *config);

/* `operations` has room for syscall_plans and the filter's. */
void fill_operations(struct plan_op *operations, const struct call_filter *filter);
