#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

static void *checked(void *memory)
{
    if (!memory) {
        fputs("weft: out of memory; raise the limit, or lower -m and --queue-size\n", stderr);
        _exit(EXIT_OWN_FAILURE);
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xmalloc(size_t size)
{
    return checked(malloc(MAX(size, 1)));
}

void *xrealloc(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

void *xmemdup(const void *memory, size_t size)
{
    void *copy = xmalloc(size);

    return size ? memcpy(copy, memory, size) : copy;
}

char *xstrdup(const char *string)
{
    return checked(strdup(string));
}

char *xstrndup(const char *string, size_t length)
{
    return checked(strndup(string, length));
}

char *xasprintf(const char *format, ...)
{
    char *string;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : string);
}

void *array_grow(void *items, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if ((count & (count - 1)) == 0)
        items = xrealloc(items, count ? count * 2 : 1, size);
    memset((char *)items + count * size, 0, size);
    return items;
}
