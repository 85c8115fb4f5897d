/* The kernel functions that serve x86's syscalls, from beautifiers/functions.desc. */
#pragma once

#include "abi/table.h"

/* Writes a name such as "compat_sys_openat". Returns false if the call reaches no function. */
bool syscall_function(enum abi abi, const struct syscall *syscall, char name[40]);
