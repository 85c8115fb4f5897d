#include "base/path.h"

void path_append(struct text *path, const char *name, size_t length)
{
    if (path->length == 1)
        path->length = 0;
    for (size_t at = 0; at < length; at++) {
        const char *start = name + at;
        const char *slash = memchr(start, '/', length - at);
        size_t size = slash ? (size_t)(slash - start) : length - at;

        at += size;
        if (size == 2 && start[0] == '.' && start[1] == '.') {
            while (path->length > 0 && path->data[--path->length] != '/')
                continue;
        } else if (size > 1 || (size == 1 && start[0] != '.')) {
            text_add_char(path, '/');
            text_add_bytes(path, start, size);
        }
    }
    if (path->length == 0)
        text_add_char(path, '/');
}
