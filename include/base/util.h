/* Small macros that C lacks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define UNUSED __attribute__((unused))
/* Passes the address of a local variable to `destroy` when the variable goes out of scope. */
#define SCOPED(destroy) __attribute__((cleanup(destroy)))
/* Keeps a rare path out of its caller, which then has fewer registers to save. */
#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* These evaluate their arguments twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define ALIGN8(size) (((size) + 7U) / 8U * 8U)

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)
