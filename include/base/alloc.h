/*
 * Allocation that never returns NULL: out of memory, weft says so and exits with 125.
 * Check a size that comes from a traced process or a file against a limit first.
 */
#pragma once

#include <stdlib.h>

#include "base/util.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xmalloc(size_t size) NEVER_NULL;
void *xrealloc(void *memory, size_t count, size_t size) NEVER_NULL;
void *xmemdup(const void *memory, size_t size) NEVER_NULL;
char *xstrdup(const char *string) NEVER_NULL;
char *xstrndup(const char *string, size_t length) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;

/* Makes room for one more, zeroed, element in an array that only this function has sized. */
void *array_grow(void *items, size_t count, size_t size) NEVER_NULL;

/* Appends a zeroed element to `items`, increments `count`, and gives the element's address. */
#define ARRAY_PUSH(items, count) \
    ((items) = array_grow(items, count, sizeof(*(items))), &(items)[(count)++])

static inline void free_pointee(void *pointer)
{
    free(*(void **)pointer);
}

/* For a local pointer: what it points to is freed when it goes out of scope. */
#define AUTO_FREE SCOPED(free_pointee)
