#include "source/ftrace/line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/affix.h"

enum {
    COMM_COLUMNS = 16,
    FRACTION_DIGITS = 6,
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

static const char *parse_number(const char *text, uint64_t *number)
{
    char *end;

    if (!isdigit((unsigned char)*text))
        return NULL;
    *number = strtoull(text, &end, 10);
    return end;
}

const char *ftrace_stamp_parse(const char *text, uint64_t *stamp, bool *counts_time)
{
    uint64_t microseconds;

    text = parse_number(skip_spaces(text), stamp);
    *counts_time = text && *text == '.';
    if (!*counts_time)
        return text;

    const char *end = parse_number(text + 1, &microseconds);

    if (!end || end - (text + 1) != FRACTION_DIGITS)
        return NULL;
    *stamp = *stamp * NS_PER_SECOND + microseconds * NS_PER_US;
    return end;
}

/* "            comm-123     (    120) [001] d.h1.  12.345678: body"; options drop two columns. */
bool ftrace_line_parse(const char *text, struct ftrace_line *line)
{
    uint64_t tid, cpu;

    if (strnlen(text, COMM_COLUMNS + 1) <= COMM_COLUMNS || text[COMM_COLUMNS] != '-')
        return false;
    *line = (struct ftrace_line){0};
    if (!(text = parse_number(text + COMM_COLUMNS + 1, &tid)))
        return false;
    text = skip_spaces(text);
    if (*text == '(' && strchr(text, ')'))
        text = skip_spaces(strchr(text, ')') + 1);
    if (*text != '[' || !(text = parse_number(text + 1, &cpu)) || *text != ']')
        return false;
    text = skip_spaces(text + 1);
    if (!isdigit((unsigned char)*text)) {
        size_t length = strcspn(text, " ");

        line->in_interrupt = length > 2 && text[2] != '.';
        text += length;
    }
    text = ftrace_stamp_parse(text, &line->stamp, &line->counts_time);
    if (!text || !starts_with(text, ": ") || tid > INT32_MAX || cpu > UINT16_MAX)
        return false;
    line->tid = (uint32_t)tid;
    line->cpu = (uint32_t)cpu;
    line->body = text + 2;
    return true;
}
