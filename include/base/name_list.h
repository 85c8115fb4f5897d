/* A list of names, which it owns. */
#pragma once

#include "base/util.h"

/* Zeroed is empty. */
struct name_list {
    char **names;
    size_t count;
};

/* Adds a directory's entries, sorted; none if it cannot be read. */
void name_list_read(struct name_list *list, const char *path_format, ...) PRINTF_LIKE(2);
void name_list_free(struct name_list *list);
