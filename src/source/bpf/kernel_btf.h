/*
 * What the programs need from the kernel's BTF, found in one pass. libbpf searches all of a BTF for
 * each type that it relocates, which on the kernel's own takes longer than the rest of start-up.
 */
#pragma once

#include <linux/btf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct btf;

/* A type or function to look for. */
struct kernel_name {
    int kind; /* BTF_KIND_* */
    char name[64];
    uint32_t id;         /* stays 0 if the kernel lacks it */
    uint32_t size;       /* of a struct */
    uint32_t parameters; /* of a typedef of a pointer to a function */
    uint32_t offset;     /* of a per-CPU variable, among those */
};

/*
 * Writes to `fd`, unless it is -1, a small BTF with the kernel's structs that `programs` names,
 * and finds the id of each name. Returns 0 or a negative errno.
 */
int kernel_btf_extract(const struct btf *programs, int fd, struct kernel_name *names, size_t count);

enum {
    KERNEL_BTF_PATH_SIZE = 32
};

/* Names a memory file for libbpf. False if it could not open it, or the extract might not fit. */
bool kernel_btf_path(int fd, char path[KERNEL_BTF_PATH_SIZE]);
