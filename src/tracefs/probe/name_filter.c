/* The filters of --filter, --list and --del. */
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "tracefs/probe/names.h"

enum {
    LONGEST_FILTER = 1024,
    DEEPEST_FILTER = 64,
};

struct reader {
    const char *at;
    const char *name;
    int depth;
    bool failed, is_too_deep;
};

static bool read_either(struct reader *reader);

static bool take(struct reader *reader, char mark)
{
    reader->at += strspn(reader->at, " \t");
    if (*reader->at != mark)
        return false;
    reader->at++;
    return true;
}

static bool read_glob(struct reader *reader)
{
    const char *end = reader->at;

    while (*end && !strchr(" \t|&!()", *end))
        end = *end == '[' && strchr(end, ']') ? strchr(end, ']') : end + 1;

    char *glob = xstrndup(reader->at, (size_t)(end - reader->at));
    bool matches = fnmatch(glob, reader->name, 0) == 0;

    reader->failed |= end == reader->at;
    reader->at = end;
    free(glob);
    return matches;
}

static bool read_term(struct reader *reader)
{
    bool negated = false;

    while (take(reader, '!'))
        negated = !negated;
    if (!take(reader, '('))
        return read_glob(reader) != negated;
    reader->is_too_deep |= reader->depth == DEEPEST_FILTER;
    if (reader->is_too_deep)
        return false;
    reader->depth++;

    bool matches = read_either(reader);

    reader->depth--;
    reader->failed |= !take(reader, ')');
    return matches != negated;
}

static bool read_both(struct reader *reader)
{
    bool matches = read_term(reader);

    while (take(reader, '&'))
        matches &= read_term(reader);
    return matches;
}

static bool read_either(struct reader *reader)
{
    bool matches = read_both(reader);

    while (take(reader, '|'))
        matches |= read_both(reader);
    return matches;
}

int name_filter_matches(const char *filter, const char *name, struct error *error)
{
    struct reader reader = {.at = filter, .name = name};

    if (strlen(filter) > LONGEST_FILTER)
        return error_set(error, E2BIG, "a filter of names takes at most %d bytes; use globs",
                         LONGEST_FILTER);

    bool matches = read_either(&reader);

    if (reader.is_too_deep)
        return error_set(error, E2BIG, "a filter of names is nested at most %d deep",
                         DEEPEST_FILTER);
    if (reader.failed || *reader.at)
        return error_set(error, EINVAL,
                         "cannot read the filter '%s'; write globs joined by !, &, | and "
                         "parentheses, as in 'tcp_* & !*_rcv'",
                         filter);
    return matches;
}
