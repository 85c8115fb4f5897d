#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

static bool take_unsigned(const char **cursor, uint64_t *number)
{
    const char *start = *cursor;
    char *end;

    if (!isdigit((unsigned char)*start))
        return false;
    errno = 0;
    *number = strtoull(start, &end, strncasecmp(start, "0x", 2) == 0 ? 16 : 10);
    *cursor = end;
    return errno == 0;
}

bool parse_unsigned(const char *string, uint64_t *number)
{
    return take_unsigned(&string, number) && *string == '\0';
}

bool parse_size(const char *string, uint64_t bare_unit, uint64_t *bytes)
{
    static const char suffixes[] = "BKMG";
    uint64_t number;
    uint64_t unit = bare_unit;

    if (!take_unsigned(&string, &number))
        return false;
    if (*string) {
        const char *suffix = strchr(suffixes, toupper((unsigned char)*string));

        if (!suffix || string[1])
            return false;
        unit = UINT64_C(1) << (10 * (suffix - suffixes));
    }
    return !__builtin_mul_overflow(number, unit, bytes);
}

bool parse_milliseconds(const char *string, uint64_t *nanoseconds)
{
    char *end;

    if (string[strspn(string, "0123456789.")] != '\0')
        return false;

    double milliseconds = strtod(string, &end);

    if (end == string || *end || milliseconds > 1e12)
        return false;
    *nanoseconds = (uint64_t)(milliseconds * 1e6 + 0.5); /* NOLINT: never negative */
    return true;
}

void id_list_add(struct id_list *list, uint32_t id)
{
    if (!id_list_has(list, id))
        *ARRAY_PUSH(list->ids, list->count) = id;
}

bool id_list_has(const struct id_list *list, uint32_t id)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->ids[i] == id)
            return true;
    return false;
}

void id_list_free(struct id_list *list)
{
    free(list->ids);
    *list = (struct id_list){0};
}

bool parse_id_list(const char *string, uint32_t largest, bool ranges, struct id_list *list)
{
    static const char separators[] = ", \t\r\n";

    string += strspn(string, separators);
    do {
        uint64_t first;

        if (!take_unsigned(&string, &first))
            return false;

        uint64_t last = first;

        if (ranges && *string == '-') {
            string++;
            if (!take_unsigned(&string, &last))
                return false;
        }
        if (last < first || last > largest || (*string && !strchr(separators, *string)))
            return false;
        for (uint64_t id = first; id <= last; id++)
            id_list_add(list, (uint32_t)id);
        string += strspn(string, separators);
    } while (*string);
    return true;
}

int check_typography(const char *string, struct error *error)
{
    static const struct {
        const char *mark, *kind, *plain;
    } marks[] = {
        {"\u2018", "quote", "'"},  {"\u2019", "quote", "'"},       {"\u201c", "quote", "\""},
        {"\u201d", "quote", "\""}, {"\u2013", "dash", "-"},        {"\u2014", "dash", "--"},
        {"\u2212", "dash", "-"},   {"\u00a0", "space", "a space"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
        if (strstr(string, marks[i].mark))
            return error_set(error, EINVAL,
                             "%s holds a typographic %s (%s), as text pasted from a web page "
                             "often does; type %s in its place",
                             string, marks[i].kind, marks[i].mark, marks[i].plain);
    return 0;
}
