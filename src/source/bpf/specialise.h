/*
 * Cuts a program down to what its constants leave of it. The verifier would skip the rest too, but
 * only after passes over every instruction, which are most of its time. It also keeps the loads
 * that decided each branch, and every call would pay for them.
 */
#pragma once

#include <bpf/bpf.h>

/* The contents of a frozen map of one value. */
struct constants {
    int map_fd;
    const void *bytes;
    size_t size;
};

/*
 * Rewrites a relocated program in place, with the functions and lines that `options` points to.
 * Returns its new length.
 */
size_t specialise(struct bpf_insn *program, size_t length, struct bpf_prog_load_opts *options,
                  const struct constants *constants);
