/* Text from files, made safe for a terminal. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/escape.h"
#include "tracefs/probe/reports.h"

void report_printf(struct text *out, const char *format, ...)
{
    va_list arguments;
    char *line;

    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);

    if (length < 0)
        return;

    bool ends = length && line[length - 1] == '\n';

    line[length - ends] = '\0';
    for (char *rest = line; rest;) {
        const char *part = strsep(&rest, "\t");

        escape_plain(out, part, strlen(part));
        text_add(out, rest ? "\t" : ends ? "\n" : "");
    }
    free(line);
}

void report_json_string(struct text *out, const char *key, const char *string)
{
    SCOPED(text_free) struct text plain = {0};

    escape_plain(&plain, string, strlen(string));
    text_printf(out, "%s\"%s\":\"", out->data[out->length - 1] == '{' ? "" : ",", key);
    for (size_t i = 0; i < plain.length; i++) {
        text_add_bytes(out, "\\", plain.data[i] == '"' || plain.data[i] == '\\');
        text_add_char(out, plain.data[i]);
    }
    text_add_char(out, '"');
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void report_sorted(struct text *out, const char *indent, const char **lines, size_t count)
{
    if (count)
        qsort(lines, count, sizeof(*lines), compare_strings);
    for (size_t i = 0; i < count; i++)
        if (!i || strcmp(lines[i], lines[i - 1]) != 0)
            report_printf(out, "%s%s\n", indent, lines[i]);
}
