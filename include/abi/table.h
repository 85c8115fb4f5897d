/* The syscalls of each ABI, generated from the descriptions in beautifiers/. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "abi/plan.h"
#include "record/record.h"

#if defined(__x86_64__)
#define ABI_NATIVE ABI_X86_64
#elif defined(__aarch64__)
#define ABI_NATIVE ABI_AARCH64
#else
#error "weft runs on x86_64 and aarch64"
#endif

enum {
    SYSCALL_NUMBERS = 512, /* every described number is below this */
};

enum syscall_trait {
    SYSCALL_EXECUTES = 1,      /* execve, execveat */
    SYSCALL_NEVER_RETURNS = 2, /* exit, exit_group */
    SYSCALL_TAKES_STACK = 4,   /* sigreturn: sources give the stack pointer as its first argument */
};

struct syscall {
    const char *name;
    uint32_t classes;               /* bits of struct syscall_class */
    uint32_t traits;                /* enum syscall_trait */
    uint32_t entry_plan, exit_plan; /* indexes in syscall_plans; 0 is the empty plan */
    uint8_t path_arguments;         /* bit N: register N holds a path that the kernel looks up */
    uint8_t argument_count;         /* of registers, at most */
    uint32_t signature;             /* an index in type_nodes */
    uint32_t first_argument;        /* for syscall_arguments() */
};

/* An argument as the kernel takes it. Those that depend on a command may share a register. */
struct syscall_argument {
    uint32_t name; /* for syscall_argument_name() */
    uint8_t index; /* of its register; in a 32-bit ABI, 8 bytes go on in the next one */
    uint8_t size;  /* in bytes; 0 ends the list */
    bool is_signed;
    bool is_pointer;
};

struct syscall_class {
    const char *name; /* without the '%' */
    uint32_t bit;
};

extern const struct plan_op syscall_plans[];
extern const size_t syscall_plan_count;

/* Ends with a NULL name. Two names may share a bit. */
extern const struct syscall_class syscall_classes[];

/* NULL for a number without a description, and for ABI_OTHER. */
const struct syscall *syscall_find(enum abi abi, int32_t number);

const struct syscall_argument *syscall_arguments(const struct syscall *syscall);
const char *syscall_argument_name(const struct syscall_argument *argument);

/* The number of a syscall by its own name, the kernel's or libaudit's; or -1. */
int32_t syscall_number(enum abi abi, const char *name);

/*
 * The name of any syscall, kept in `buffer` if need be: from the tables, from libaudit for
 * ABI_OTHER on `machine`, or else "syscall_0x1f4".
 */
const char *syscall_name(enum abi abi, int32_t number, const char *machine, char buffer[32]);

/* "x86_64", "i386", "aarch64" or "other". */
const char *abi_name(enum abi abi);
/* From a machine name as uname() gives it. */
enum abi abi_of_machine(const char *machine);

/* Whether the call makes a task, which then returns from it too. `syscall` may be NULL. */
bool syscall_forks(const struct syscall *syscall);

enum {
    LARGEST_ERRNO = 4095,
};

/* The errno of a failed call, or 0. */
static inline int syscall_error(int64_t result)
{
    return result < 0 && result >= -LARGEST_ERRNO ? (int)-result : 0;
}

/* "ENOENT" and "No such file or directory", the kernel's own 512 and up too; NULL if unknown. */
const char *errno_name(int number);
const char *errno_text(int number);
/* Or 0. */
int errno_number(const char *name);

/* "SIGTERM", "SIGRTMIN" or "SIGRT_2"; NULL if there is none. */
const char *signal_name(int number);
