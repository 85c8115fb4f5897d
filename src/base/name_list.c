#include "base/name_list.h"

#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"

void name_list_read(struct name_list *list, const char *path_format, ...)
{
    char path[PATH_MAX];
    struct dirent **entries = NULL;
    va_list arguments;

    va_start(arguments, path_format);
    vsnprintf(path, sizeof(path), path_format, arguments);
    va_end(arguments);
    for (int i = 0, count = scandir(path, &entries, NULL, alphasort); i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            *ARRAY_PUSH(list->names, list->count) = xstrdup(entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
}

void name_list_free(struct name_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
    *list = (struct name_list){0};
}
