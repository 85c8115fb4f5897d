/* The generator's tables behind abi/table.h. */
#pragma once

#include "abi/table.h"

struct syscall_alias {
    const char *name; /* NULL ends the list */
    uint8_t abi;
    uint16_t number;
};

struct superseded_syscall {
    char name[16], successors[32]; /* an empty name ends the list */
};

struct served_syscall {
    uint8_t abi;
    char name[31], function[40]; /* an empty name ends the list; an empty function is none */
};

extern const struct served_syscall served_syscalls[];
extern const struct superseded_syscall superseded_syscalls[];
extern const char argument_labels[]; /* "\nopenat  dfd=dirfd filename=pathname\n..." */
extern const struct syscall all_syscalls[];
/* Indexes in all_syscalls, or 0. */
extern const uint16_t syscall_indexes[ABI_COUNT][CALL_COLUMNS];
extern const struct request_shape request_shapes[];
extern const struct syscall_alias syscall_aliases[];
extern const struct syscall_argument all_syscall_arguments[];
