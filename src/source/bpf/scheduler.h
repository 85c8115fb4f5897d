/* Loads the programs of kernel/why_slow.h and kernel/gaps.h, which work only all together. */
#pragma once

#include "source/bpf/loader.h"

enum {
    SCHEDULER_NAMES = 3,
};

/* Writes what scheduler_choose() needs from the kernel's BTF. */
void scheduler_name(struct kernel_name names[SCHEDULER_NAMES]);

/* Before loading: chooses the programs, and completes the settings. */
void scheduler_choose(struct loaded_programs *loaded,
                      const struct kernel_name names[SCHEDULER_NAMES]);

/* After loading: sets `status->watches_scheduler`. */
void scheduler_check(struct loaded_programs *loaded);

/* Just after the start, and just before the end. */
void scheduler_find_sleepers(const struct loaded_programs *loaded);
void scheduler_find_open_gaps(const struct loaded_programs *loaded);
