/* Works out what the BPF programs need to know from a source's configuration. */
#pragma once

#include "source/bpf/shared.h"
#include "source/source.h"

/* The size of each ring. */
uint64_t choose_ring_bytes(const struct source_config *config);

/* `touches_pages` is set if that is worth its cost; the kernel may still not allow it. */
void choose_settings(struct program_settings *settings, const struct source_config *config,
                     uint32_t cpu_count);

/* Of a struct scratch with its per-CPU ring. */
size_t scratch_size(const struct program_settings *settings);

/* Filters are numbered as if they followed syscall_plans. `tables` starts zeroed. */
void fill_tables(struct program_tables *tables, const struct program_settings *settings,
                 const struct source_config *config);

/* `operations` has room for syscall_plans and the filter's. */
void fill_operations(struct plan_op *operations, const struct call_filter *filter);
