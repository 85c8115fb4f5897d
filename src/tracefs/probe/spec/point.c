#include "tracefs/probe/spec.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/parse.h"
#include "tracefs/probe/definition.h"

#define SPACES " \t\r\n\v\f"

/* The first of `stops` that is not escaped, quoted, in parentheses or half of a "::". */
static char *find_bare(char *text, const char *stops)
{
    int depth = 0;
    bool quoted = false;

    for (; *text; text++) {
        if ((*text == '\\' && text[1] && text[1] != '"') || (*text == ':' && text[1] == ':'))
            text++;
        else if (*text == '"')
            quoted = !quoted;
        else if (!quoted && !depth && strchr(stops, *text))
            break;
        else if (!quoted)
            depth += (*text == '(') - (*text == ')' && depth);
    }
    return text;
}

static char *next_word(char **rest, bool is_point)
{
    char *word = *rest + strspn(*rest, SPACES);
    char *end = find_bare(word, is_point ? SPACES ";" : SPACES);

    if (is_point && end - word >= 8 && starts_with(end - 8, "operator ") &&
        (starts_with(end + 1, "new") || starts_with(end + 1, "delete")))
        end = find_bare(end + 1, SPACES ";");
    /* A pattern's parentheses and quotes need not pair up. */
    if (*end == ';')
        while (*end && !strchr(SPACES, *end))
            end += *end == '\\' && end[1] ? 2 : 1;
    *rest = end + (*end != '\0');
    *end = '\0';
    return *word ? word : NULL;
}

static char *unquote(struct arena *arena, const char *start, const char *end)
{
    char *copy = arena_alloc(arena, (size_t)(end - start) + 1);

    for (char *to = copy; start < end; start++) {
        if (*start == '\\' && start + 1 < end)
            *to++ = *++start;
        else if (*start != '"')
            *to++ = *start;
    }
    return copy;
}

bool spec_names_source_file(const char *name)
{
    static const char *const endings[] = {"c",   "h",   "S",   "s",   "C",   "cc",
                                          "cpp", "cxx", "c++", "hh",  "hpp", "hxx",
                                          "inc", "rs",  "go",  "zig", "y",   "l"};
    const char *dot = strrchr(name, '.');

    for (size_t i = 0; dot && i < ARRAY_SIZE(endings); i++)
        if (strcmp(dot + 1, endings[i]) == 0)
            return true;
    return false;
}

static bool take_line(char **text, int *line)
{
    if (!isdigit((uint8_t)(*text)[0]))
        return false;

    long number = strtol(*text, text, 10);

    *line = (int)MIN(number, INT_MAX / 4);
    return number < INT_MAX / 4;
}

static bool parse_lines(struct probe_spec *spec, char *text, bool range)
{
    spec->has_line = true;
    if (!take_line(&text, &spec->line))
        return false;
    if (!range || (*text != '+' && *text != '-'))
        return !*text;

    bool counted = *text++ == '+';

    if (!take_line(&text, &spec->last_line))
        return false;
    spec->last_line += counted ? spec->line - 1 : 0;
    return !*text && spec->last_line >= spec->line;
}

static int parse_suffix(struct probe_spec *spec, char mark, char *value, bool range,
                        struct error *error)
{
    if (mark == '@' && (spec->file || !*value))
        return error_set(error, EINVAL, "'%s' needs one file after '@'", spec->point);
    if (mark != '@' && (spec->has_line || spec->has_offset || spec->is_return || spec->pattern))
        return error_set(error, EINVAL,
                         "'%s' can have only one of :LINE, +OFFSET, %%return and ;PATTERN",
                         spec->point);
    if (mark == ':' && !parse_lines(spec, value, range))
        return error_set(error, EINVAL, "'%s' in '%s' is not %s", value, spec->point,
                         range ? "LINE, LINE+COUNT or FIRST-LAST" : "a line number");
    if (mark == '+' && !parse_unsigned(value, &spec->offset))
        return error_set(error, EINVAL, "'%s' in '%s' is not an offset", value, spec->point);
    if (mark == '%' && strcmp(value, "return") != 0)
        return error_set(error, EINVAL, "'%%%s' in '%s' is unknown; did you mean '%%return'?",
                         value, spec->point);
    if (mark == ';' && !*value)
        return error_set(error, EINVAL, "'%s' needs a pattern after ';'", spec->point);
    spec->has_offset |= mark == '+';
    spec->is_return |= mark == '%';
    if (mark == '@')
        spec->file = value;
    if (mark == ';')
        spec->pattern = value;
    return 0;
}

static bool parse_marker(struct probe_spec *spec, char *point)
{
    bool marked = *point == '%';
    char *provider = point + marked;
    bool prefixed = starts_with(provider, "sdt_");
    char *colon = strchr(provider, ':');

    if (!marked && !(prefixed && colon && colon[1] != ':' && !isdigit((uint8_t)colon[1])))
        return false;
    spec->provider = "*";
    spec->function = provider;
    if (colon) {
        spec->provider = unquote(&spec->arena, provider + (prefixed ? 4 : 0), colon);
        spec->function = colon + 1;
    }
    return true;
}

static int parse_point(struct probe_spec *spec, char *point, bool range, struct error *error)
{
    char *end = find_bare(point, "@:;%");
    char *name = unquote(&spec->arena, point, end);

    spec->point = point;
    if (!range && strcmp(point, "%return") != 0 && parse_marker(spec, point))
        return 0;
    if (*end != '@' && spec_names_source_file(name)) {
        spec->file = name;
    } else {
        end = find_bare(point, "@:;%+");
        spec->function = unquote(&spec->arena, point, end);
        spec->has_address =
            starts_with(point, "0x") && parse_unsigned(spec->function, &spec->offset);
        if (!*spec->function)
            return error_set(error, EINVAL, "'%s' names no function or file", point);
    }
    while (*end) {
        char mark = *end, *start = end + 1;

        end = mark == ';' ? strchr(start, '\0') : find_bare(start, "@:;%");
        if (mark == '@' && !spec_names_source_file(unquote(&spec->arena, start, end)))
            end = find_bare(start + (*start == '@'), "@:;%+");

        char *value = mark == ';' ? start : unquote(&spec->arena, start, end);

        if (parse_suffix(spec, mark, value, range, error) < 0)
            return -EINVAL;
    }
    if (!spec->function && !range && !spec->has_line && !spec->pattern)
        return error_set(error, EINVAL, "a probe in a file needs a line, as in %s:120", name);
    return 0;
}

static int parse_names(struct probe_spec *spec, char **word, struct error *error)
{
    char *equals = find_bare(*word, "=;@+%");

    if (*equals != '=' || memmem(*word, (size_t)(equals - *word), "::", 2))
        return 0;
    *equals = '\0';

    char *colon = strchr(*word, ':');

    spec->event = colon ? colon + 1 : *word;
    if (colon) {
        *colon = '\0';
        spec->group = *word;
    }
    *word = equals + 1;

    const char *name = spec->group && !probe_name_is_valid(spec->group) ? spec->group : spec->event;

    if (!probe_name_is_valid(name))
        return error_set(error, EINVAL,
                         "'%s' cannot name an event or a group: use up to %d letters, digits and "
                         "underscores, and no digit first",
                         name, MAX_EVENT_NAME);
    return 0;
}

static char *begin(struct probe_spec *spec, const char *text, char **rest, struct error *error)
{
    *spec = (struct probe_spec){0};
    if (probe_text_check(text, error) < 0)
        return NULL;
    *rest = probe_strdup(&spec->arena, text);

    char *word = next_word(rest, true);

    if (!word)
        error_format(error, EINVAL, "the probe is empty; name a function, or FILE:LINE");
    return word;
}

int probe_spec_parse(struct probe_spec *spec, const char *text, struct error *error)
{
    char *rest;
    char *word = begin(spec, text, &rest, error);

    if (!word || parse_names(spec, &word, error) < 0 || parse_point(spec, word, false, error) < 0)
        return -EINVAL;
    spec->arguments = arena_alloc(&spec->arena, MAX_PROBE_ARGUMENTS * sizeof(*spec->arguments));
    while ((word = next_word(&rest, false))) {
        if (spec->argument_count == MAX_PROBE_ARGUMENTS)
            return error_set(error, E2BIG, "a probe takes at most %d arguments",
                             MAX_PROBE_ARGUMENTS);
        if (argument_spec_parse(&spec->arguments[spec->argument_count++], word, &spec->arena,
                                error) < 0)
            return -EINVAL;
    }
    return 0;
}

int probe_spec_parse_lines(struct probe_spec *spec, const char *text, struct error *error)
{
    char *rest;
    char *word = begin(spec, text, &rest, error);

    if (!word)
        return -EINVAL;
    spec->last_line = INT_MAX / 2;
    if (parse_point(spec, word, true, error) < 0)
        return -EINVAL;
    if (next_word(&rest, false) || spec->has_offset || spec->has_address || spec->is_return ||
        spec->pattern)
        return error_set(error, EINVAL,
                         "'%s' is not FUNCTION[@FILE][:LINES] or FILE[:LINES], where LINES is "
                         "LINE, LINE+COUNT or FIRST-LAST",
                         text);
    return 0;
}

void probe_spec_free(struct probe_spec *spec)
{
    arena_free(&spec->arena);
}
