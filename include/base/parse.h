/* Strict parsing of what users type. Each function takes the whole string or nothing. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Decimal, or hexadecimal after "0x". No sign and no spaces. */
bool parse_unsigned(const char *string, uint64_t *number);

/* A number with an optional B, K, M or G. Without one it counts `bare_unit` bytes. */
bool parse_size(const char *string, uint64_t bare_unit, uint64_t *bytes);

/* Milliseconds, with an optional fraction, as nanoseconds. */
bool parse_milliseconds(const char *string, uint64_t *nanoseconds);

/* A set of pids or CPUs, in the order given. Zeroed is empty. */
struct id_list {
    uint32_t *ids;
    size_t count;
};

void id_list_add(struct id_list *list, uint32_t id);
bool id_list_has(const struct id_list *list, uint32_t id);
void id_list_free(struct id_list *list);

/* Adds ids separated by commas or white space, none above `largest`; with `ranges`, also "2-5". */
bool parse_id_list(const char *string, uint32_t largest, bool ranges, struct id_list *list);

/* Fails on typographic quotes, dashes and spaces, which come with text pasted from a web page. */
int check_typography(const char *string, struct error *error);
