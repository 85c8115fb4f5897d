/* What this kernel and these privileges allow, found by trying. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Fails with EPERM or ENOTSUP, and says what is missing. */
int check_bpf_support(struct error *error);

/* Explains why loading or attaching failed with the errno `code`. */
int explain_bpf_failure(const char *action, int code, struct error *error);

/* Whether a program on sys_enter may sleep. */
bool can_sleep_at_entry(void);

/* Whether lockdown keeps BPF programs from reading the kernel's memory. */
bool lockdown_forbids_bpf(void);

/* Loads an empty fentry program for the function with this BTF id. Returns 0 or a negative errno.
 */
int check_trampolines(uint32_t function);

/* For --why=deep. */
enum origin_probes {
    ORIGIN_PROBES_NONE,
    ORIGIN_PROBES_SINGLE, /* a kretprobe for each function of a short list */
    ORIGIN_PROBES_MULTI,
};

#define NO_ORIGIN_PROBES \
    "this kernel cannot probe its functions; that takes CONFIG_FPROBE or CONFIG_KPROBE_EVENTS"

/* Tries what the kernel has. */
enum origin_probes origin_probes_find(void);
