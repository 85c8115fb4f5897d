/* The filters of --filter, --list and --del. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "tracefs/probe/names.h"

enum {
    LONGEST_FILTER = 1024,
    DEEPEST_FILTER = 64,
};

struct glob_parser {
    const char *at;
    const char *name, *alias;
    int depth;
    bool failed, is_too_deep;
};

static bool read_either(struct glob_parser *parser);

static bool take(struct glob_parser *parser, char mark)
{
    parser->at += strspn(parser->at, " \t");
    if (*parser->at != mark)
        return false;
    parser->at++;
    return true;
}

static bool read_glob(struct glob_parser *parser)
{
    const char *end = parser->at;

    while (*end && !strchr(" \t|&!()", *end))
        end = *end == '[' && strchr(end, ']') ? strchr(end, ']') : end + 1;

    AUTO_FREE char *glob = xstrndup(parser->at, (size_t)(end - parser->at));
    bool matches = fnmatch(glob, parser->name, 0) == 0 ||
                   (parser->alias && fnmatch(glob, parser->alias, 0) == 0);

    parser->failed |= end == parser->at;
    parser->at = end;
    return matches;
}

static bool read_term(struct glob_parser *parser)
{
    bool negated = false;

    while (take(parser, '!'))
        negated = !negated;
    if (!take(parser, '('))
        return read_glob(parser) != negated;
    parser->is_too_deep |= parser->depth == DEEPEST_FILTER;
    if (parser->is_too_deep)
        return false;
    parser->depth++;

    bool matches = read_either(parser);

    parser->depth--;
    parser->failed |= !take(parser, ')');
    return matches != negated;
}

static bool read_both(struct glob_parser *parser)
{
    bool matches = read_term(parser);

    while (take(parser, '&'))
        matches &= read_term(parser);
    return matches;
}

static bool read_either(struct glob_parser *parser)
{
    bool matches = read_both(parser);

    while (take(parser, '|'))
        matches |= read_both(parser);
    return matches;
}

int name_filter_matches(const char *filter, const char *name, struct error *error)
{
    return name_filter_matches_either(filter, name, NULL, error);
}

int name_filter_matches_either(const char *filter, const char *name, const char *alias,
                               struct error *error)
{
    struct glob_parser parser = {.at = filter, .name = name, .alias = alias};

    if (strlen(filter) > LONGEST_FILTER)
        return error_set(error, E2BIG, "a filter of names takes at most %d bytes; use globs",
                         LONGEST_FILTER);

    bool matches = read_either(&parser);

    if (parser.is_too_deep)
        return error_set(error, E2BIG, "a filter of names is nested at most %d deep",
                         DEEPEST_FILTER);
    if (parser.failed || *parser.at)
        return error_set(error, EINVAL,
                         "cannot read the filter '%s'; write globs joined by !, &, | and "
                         "parentheses, as in 'tcp_* & !*_rcv'",
                         filter);
    return matches;
}
