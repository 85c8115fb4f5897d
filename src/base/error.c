#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/text.h"

void error_format(struct error *error, int code, const char *format, ...)
{
    char message[sizeof(error->message)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    memcpy(error->message, message, strlen(message) + 1);
    error->code = code;
}

void error_append(struct error *error, const char *format, ...)
{
    size_t used = strlen(error->message);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->message + used, sizeof(error->message) - used, format, arguments);
    va_end(arguments);
}

void notice(const char *format, ...)
{
    char message[4096];
    struct text line = {0};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    text_add(&line, "weft: ");
    for (char *rest = message; rest;) {
        const char *part = strsep(&rest, "\n");

        escape_plain(&line, part, strlen(part));
        text_add_char(&line, '\n');
    }
    file_write_all(STDERR_FILENO, line.data, line.length);
    text_free(&line);
}
