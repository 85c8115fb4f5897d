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

static bool is_same_name(const char *typed, size_t typed_length, const char *name, size_t length)
{
    for (; typed_length && strchr(WORD_SEPARATORS, *typed); typed_length--)
        typed++;
    while (typed_length && strchr(WORD_SEPARATORS, typed[typed_length - 1]))
        typed_length--;
    for (size_t i = 0; i < length && typed_length == length; i++)
        if (tolower((unsigned char)typed[i]) != tolower((unsigned char)name[i]) &&
            !(strchr("-_", typed[i]) && strchr("-_", name[i])))
            return false;
    return typed_length == length;
}

bool typed_equals(const char *typed, const char *name)
{
    return is_same_name(typed, strlen(typed), name, strlen(name));
}

int parse_choice(const char *typed, const char *choices)
{
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");

        if (is_same_name(typed, strlen(typed), choices, length))
            return index;
        choices += length + (choices[length] != '\0');
    }
    return -1;
}

const char *typed_after(const char *typed, const char *name, char mark)
{
    const char *end = strchr(typed, mark);

    if (!end || !is_same_name(typed, (size_t)(end - typed), name, strlen(name)))
        return NULL;
    return end + 1 + strspn(end + 1, WHITE_SPACE);
}

char *typed_trim(char *string)
{
    const char *start = string + strspn(string, WHITE_SPACE);
    size_t length = strlen(start);

    while (length && strchr(WHITE_SPACE, start[length - 1]))
        length--;
    memmove(string, start, length);
    string[length] = '\0';
    return string;
}

char *typed_lower(char *string)
{
    for (char *at = string; *at; at++) {
        if (*at == '[')
            at = strchr(at, ']') ?: at;
        *at = (char)tolower((unsigned char)*at);
    }
    return string;
}

bool typed_list_next(char **list, const char *separators, char item[LIST_ITEM_SIZE])
{
    if (!*list || !*(*list += strspn(*list, WORD_SEPARATORS)))
        return false;

    size_t length = strcspn(*list, separators);

    *(char *)mempcpy(item, *list, MIN(length, LIST_ITEM_SIZE - 1U)) = '\0';
    typed_trim(item);
    *list += length;
    return true;
}

/* A table of them ends with a NULL. */
struct quantity_unit {
    const char *names;
    uint64_t size;
};

/* A long double holds every uint64_t exactly. Without a unit, `*unit` is left as it was. */
static bool parse_with_unit(const char *string, const struct quantity_unit *units,
                            long double *number, uint64_t *unit)
{
    char *suffix;

    string += strspn(string, WORD_SEPARATORS);
    *number = strtold(string, &suffix);
    if (suffix == string || (!isdigit((unsigned char)*string) && *string != '.'))
        return false;
    for (; units->names; units++) {
        if (parse_choice(suffix, units->names) >= 0 && *suffix != ',') {
            *unit = units->size;
            return true;
        }
    }
    return typed_is_empty(suffix);
}

static bool round_within(long double number, long double limit, uint64_t *rounded)
{
    if (number > limit)
        return false;
    *rounded = (uint64_t)number;
    *rounded += number - (long double)*rounded >= 0.5L;
    return true;
}

/* A fraction needs a multiple after it: alone, "1.000" is one to some and a thousand to others. */
static bool parse_whole(const char *string, const struct quantity_unit *units, uint64_t bare_unit,
                        uint64_t *whole)
{
    long double number;
    uint64_t unit = 0;

    return parse_with_unit(string, units, &number, &unit) &&
           round_within(number * (long double)(unit ?: bare_unit), UINT64_MAX, whole) &&
           (unit > 1 || (!strchr(string, '.') && number == (long double)(uint64_t)number));
}

bool parse_count(const char *string, uint64_t *count)
{
    static const struct quantity_unit units[] = {
        {"k", 1000}, {"M", 1000000}, {"G", 1000000000}, {0}};

    return parse_whole(string, units, 1, count);
}

bool parse_frequency(const char *string, uint64_t *hertz)
{
    static const struct quantity_unit units[] = {{"Hz", 1}, {"kHz", 1000}, {0}};

    return parse_count(string, hertz) || parse_whole(string, units, 1, hertz);
}

bool parse_size(const char *string, uint64_t bare_unit, uint64_t *bytes)
{
    static const struct quantity_unit units[] = {{"B|byte|bytes", 1},
                                                 {"K|KB|Ki|KiB", 1 << 10},
                                                 {"M|MB|Mi|MiB", 1 << 20},
                                                 {"G|GB|Gi|GiB", 1 << 30},
                                                 {0}};

    return parse_whole(string, units, bare_unit, bytes);
}

bool parse_size_in_filter(const char *word, size_t length, uint64_t *bytes)
{
    char *copy = xstrndup(word, length);
    bool is_size = isalpha((unsigned char)copy[strspn(copy, "0123456789.")]) &&
                   !strpbrk(copy, "xX") && parse_size(copy, 1, bytes);

    free(copy);
    return is_size;
}

bool parse_duration(const char *string, uint64_t bare_unit, uint64_t *nanoseconds)
{
    static const struct quantity_unit units[] = {
        {"ns|nsec|nsecs|nanosecond|nanoseconds", 1},
        {"us|\u00b5s|\u03bcs|usec|usecs|microsecond|microseconds", NS_PER_US},
        {"ms|msec|msecs|millisecond|milliseconds", NS_PER_MS},
        {"s|sec|secs|second|seconds", NS_PER_SECOND},
        {"m|min|mins|minute|minutes", 60 * NS_PER_SECOND},
        {"h|hr|hour|hours", 3600 * NS_PER_SECOND},
        {0}};
    long double number;

    /* The limit leaves room to add the result to a clock's time. */
    return parse_with_unit(string, units, &number, &bare_unit) &&
           round_within(number * (long double)bare_unit, INT64_MAX, nanoseconds);
}

bool parse_percentage(const char *string, double *percent)
{
    static const struct quantity_unit units[] = {{"%", 1}, {0}};
    long double number;

    if (!parse_with_unit(string, units, &number, &(uint64_t){0}) || number > 100)
        return false;
    *percent = (double)number;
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
    string += strspn(string, WORD_SEPARATORS);
    do {
        uint64_t first;

        if (!take_unsigned(&string, &first))
            return false;

        uint64_t last = first;

        if (ranges && string[strspn(string, WHITE_SPACE)] == '-') {
            string = strchr(string, '-') + 1;
            string += strspn(string, WHITE_SPACE);
            if (!take_unsigned(&string, &last))
                return false;
        }
        if (last < first || last > largest || (*string && !strchr(WORD_SEPARATORS, *string)))
            return false;
        for (uint64_t id = first; id <= last; id++)
            id_list_add(list, (uint32_t)id);
        string += strspn(string, WORD_SEPARATORS);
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
