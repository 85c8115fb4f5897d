/* How a string begins and ends. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string);

    return length >= strlen(suffix) && strcmp(string + length - strlen(suffix), suffix) == 0;
}
