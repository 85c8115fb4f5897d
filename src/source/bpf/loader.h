/* Configures, loads and attaches the BPF programs. */
#pragma once

#include "source/bpf/hooks.h"
#include "source/bpf/origin/origins.h"
#include "source/bpf/shared.h"
#include "source/bpf/totals.h"
#include "source/source.h"

struct programs;

struct loaded_programs {
    struct programs *skeleton;
    struct hooks hooks;
    struct program_settings settings;
    struct program_status *status; /* shared with the kernel */
    uint64_t ring_bytes;           /* of each shard */
    int ring_fds[MAX_SHARDS];
    struct totals_maps totals[2];
    enum origin_probes origin_probes;
    int scratches_fd, brake_requests_fd;
    uint32_t scratch_count;
    struct error no_functions; /* why the hooks are not on functions, unless that was asked for */
    bool has_early_calls;      /* so on_exit is attached beside the hooks on functions */
};

/* Fails with EPERM or ENOTSUP where BPF cannot be used. Call programs_unload() in any case. */
int programs_load(struct loaded_programs *loaded, const struct source_config *config,
                  struct error *error);

int programs_attach(struct loaded_programs *loaded, const struct source_config *config,
                    struct error *error);
/* Detaches the program that reads untouched pages, if it is attached. */
void programs_stop_touching(struct loaded_programs *loaded);
/* Detaches on_exit once no early call is left. Returns 0 or a negative errno. */
int programs_check_early_calls(struct loaded_programs *loaded);
void programs_detach(struct loaded_programs *loaded);

/* Has the kernel send the enters of calls that are still open. Returns 0 or a negative errno. */
int programs_find_open_calls(const struct loaded_programs *loaded);

/* How often the kernel skipped a syscall program because it was preempted on that CPU. */
uint64_t programs_skipped_runs(const struct loaded_programs *loaded);

/* The SEES_* of record/failure.h. */
unsigned programs_see(const struct loaded_programs *loaded);

/* For --why=deep: the program for `origin_probes`, and the returns that it had no memory for. */
const struct bpf_program *programs_on_return(const struct loaded_programs *loaded);
uint64_t programs_unlogged_returns(const struct loaded_programs *loaded);

void programs_unload(struct loaded_programs *loaded);
