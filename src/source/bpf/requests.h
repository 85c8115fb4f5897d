/*
 * Loads the programs that report io_uring requests, and looks after them.
 *
 * The kernel has a tracepoint for a submission, for a refused entry, for a completion, and for one
 * that finds its ring full. Their arguments differ between kernels, so each has a small program
 * that reads those, and they all jump to one that does the work.
 */
#pragma once

#include "source/bpf/loader.h"

enum {
    REQUEST_NAMES = 5,
};

/* Writes what requests_choose() needs from the kernel's BTF. */
void requests_name(struct kernel_name names[REQUEST_NAMES]);

/* Once preemption is known. Returns 0 or a negative errno. */
int requests_choose(struct loaded_programs *loaded, const struct selection *selection,
                    const struct kernel_name names[REQUEST_NAMES]);

/* Once the programs are loaded. Returns 0 or a negative errno. */
int requests_link(struct loaded_programs *loaded);

struct request_watch {
    uint64_t sweep_due;
    bool has_mentioned;
};

/*
 * For each drain. Frees the requests of tasks that have ended, has those sent that are held but
 * blocked, and says once if -e overlooks a request. Returns 0 or a negative errno.
 */
int requests_watch(struct request_watch *watch, struct loaded_programs *loaded);
