/* The syntax of an -e list. */
#include "selection/selection.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "abi/syscall_pattern.h"
#include "base/affix.h"
#include "base/alloc.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "base/text.h"
#include "proc/pmu.h"
#include "tracefs/probe/selector.h"

#define MODIFIERS "ukhIGHpPSDWe"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
    MAX_SELECTORS = 4096,
};

/* NAME/TERMS/MODIFIERS; `terms` is NULL without the slashes. */
struct item_parts {
    char *name, *terms, *modifiers;
};

/* The length of the terms and modifiers that open at `slash` and end the item; or 0. */
static size_t terms_length(const char *item, const char *slash)
{
    const char *close = strchr(slash + 1, '/');
    bool may_be_pmu = slash > item && strspn(item, WORD_CHARACTERS ".") == (size_t)(slash - item);

    if (!close)
        return 0;

    const char *end = close + 1 + (may_be_pmu ? strspn(close + 1, MODIFIERS ":") : 0);
    size_t key = strspn(slash + 1, WORD_CHARACTERS);

    if (*end && *end != ',')
        return 0;
    if (!may_be_pmu && slash[1 + key] != '=' && close != slash + 1)
        return 0;
    return (size_t)(end - slash);
}

/* Cuts the first item off `*list`, which becomes NULL after the last. */
static struct item_parts split_item(char **list)
{
    struct item_parts parts = {*list + strspn(*list, " \t\r\n"), NULL, NULL};
    char *place = parts.name;

    for (int depth = 0; *place && (*place != ',' || depth > 0); place++) {
        size_t length = *place == '/' ? terms_length(parts.name, place) : 0;

        if (length) {
            *place = '\0';
            parts.terms = place + 1;
            parts.modifiers = strchr(parts.terms, '/');
            *parts.modifiers++ = '\0';
            place += length;
            break;
        }
        depth += (*place == '(' || *place == '{') - (*place == ')' || *place == '}');
    }
    *list = *place ? place + 1 : NULL;
    *place = '\0';
    while (!parts.terms && place > parts.name && strchr(" \t\r\n", place[-1]))
        *--place = '\0';
    return parts;
}

int stack_request_parse(struct stack_request *request, const char *text, struct error *error)
{
    uint64_t size = 0;

    if (strcmp(text, "fp") == 0) {
        request->method = CALL_GRAPH_FP;
        return 0;
    }
    if (strcmp(text, "dwarf") != 0 && !starts_with(text, "dwarf,"))
        return error_set(error, EINVAL, "a call graph is 'fp', 'dwarf' or 'dwarf,SIZE', not '%s'",
                         text);
    if (text[5] && (!parse_size(text + 6, 1, &size) || size < 8 || size > LARGEST_STACK_COPY + 8))
        return error_set(error, EINVAL, "the stack copy takes from 8 to %d bytes, not '%s'",
                         LARGEST_STACK_COPY, text + 6);
    request->method = CALL_GRAPH_DWARF;
    request->copy_size = (uint32_t)MIN(ALIGN8(size), LARGEST_STACK_COPY);
    return 0;
}

static int parse_count(const char *term, uint64_t least, uint64_t most, uint64_t *count,
                       struct error *error)
{
    if (!parse_unsigned(strchr(term, '=') + 1, count) || *count < least || *count > most)
        return error_set(error, EINVAL, "'%s' takes a whole number from %" PRIu64 " to %" PRIu64,
                         term, least, most);
    return 0;
}

/* Returns 1 for a term that is weft's own. */
static int apply_term(struct selector *selector, const char *term, struct error *error)
{
    uint64_t depth = 0;
    int result = 0;

    if (starts_with(term, "nr=")) {
        result = parse_count(term, 1, INT64_MAX, &selector->most, error);
    } else if (starts_with(term, "max-stack=")) {
        result = parse_count(term, 0, LARGEST_STACK_DEPTH, &depth, error);
        selector->stack.depth = (uint32_t)depth;
        selector->no_stack = depth == 0;
    } else if (strcmp(term, "call-graph=no") == 0) {
        selector->no_stack = true;
    } else if (starts_with(term, "call-graph=")) {
        result = stack_request_parse(&selector->stack, strchr(term, '=') + 1, error);
    } else if (starts_with(term, "stack-size=")) {
        result = parse_count(term, 8, LARGEST_STACK_COPY, &depth, error);
        selector->stack.copy_size = (uint32_t)ALIGN8(depth);
    } else {
        return 0;
    }
    return result < 0 ? result : 1;
}

/* Leaves the other terms in `others`. */
static int apply_terms(struct selector *selector, char *terms, struct text *others,
                       struct error *error)
{
    while (terms) {
        char *size = starts_with(terms, "call-graph=dwarf,") ? strchr(terms, ',') + 1 : NULL;
        char *rest = size && *size >= '0' && *size <= '9' ? size : terms;

        strsep(&rest, ",");

        int result = apply_term(selector, terms, error);

        if (result < 0)
            return result;
        if (result == 0 && *terms)
            text_printf(others, "%s%s", others->length ? "," : "", terms);
        terms = rest;
    }
    return 0;
}

static int refuse_term(const char *name, char *terms, struct error *error)
{
    static const char *const known[] = {"nr", "max-stack", "call-graph", "stack-size"};
    struct suggestions nearest = {.wanted = strsep(&terms, "=,")};

    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        suggestions_offer(&nearest, known[i]);
    error_format(error, EINVAL,
                 "unknown term '%s' on '%s', which takes nr=N, max-stack=N and call-graph=fp|dwarf",
                 nearest.wanted, name);
    suggestions_append(&nearest, error);
    return -EINVAL;
}

/* As perf names its software and hardware events; no syscall has a hyphen. */
static bool is_named_event(const char *name)
{
    size_t length = strspn(name, WORD_CHARACTERS);

    if (name[length] &&
        (name[length] != ':' || name[length + 1 + strspn(name + length + 1, MODIFIERS)]))
        return false;

    char *bare = xstrndup(name, length);
    bool is_named = named_event_find(bare) || strchr(bare, '-');

    free(bare);
    return is_named;
}

static enum selector_kind classify(const struct item_parts *parts, bool has_other_terms)
{
    const char *name = parts->name;
    struct syscall_set set;
    struct error ignored;

    if (probe_selector_is_one(name))
        return SELECT_PROBE;
    if (is_named_event(name))
        return SELECT_NAMED;
    if (name[0] != '/' && strchr(name, ':'))
        return SELECT_TRACEPOINT;
    if (!parts->terms || syscall_pattern_match(name, NULL, &set, &ignored) == 0)
        return SELECT_SYSCALLS;

    char *directory = xasprintf(PMU_DIRECTORY "/%s", name);
    bool is_pmu =
        has_other_terms || *parts->modifiers || !*parts->terms || !access(directory, F_OK);

    free(directory);
    return is_pmu ? SELECT_PMU : SELECT_SYSCALLS;
}

static int complete_selector(struct selector *selector, const struct item_parts *parts,
                             struct text *others, struct error *error)
{
    struct syscall_set set;

    selector->kind = classify(parts, others->length > 0);
    if (selector->negated && selector->kind != SELECT_SYSCALLS)
        return error_set(error, EINVAL,
                         "'!' leaves out syscalls only, and its whole list; give '%s' its own -e",
                         parts->name);
    if (selector->kind == SELECT_PMU || (selector->kind == SELECT_NAMED && others->length)) {
        selector->text = xasprintf("%s/%s/%s", parts->name, text_string(others), parts->modifiers);
        return 0;
    }
    if (others->length)
        return refuse_term(parts->name, (char *)text_string(others), error);
    if (selector->kind == SELECT_SYSCALLS &&
        syscall_pattern_match(parts->name, NULL, &set, error) < 0)
        return error_result(error);
    if (!parts->terms || !*parts->modifiers)
        selector->text = xstrdup(parts->name);
    else if (selector->kind == SELECT_NAMED)
        selector->text = xasprintf("%s:%s", parts->name, parts->modifiers);
    else
        return error_set(error, EINVAL, "'%s' takes no modifiers, such as '%s'", parts->name,
                         parts->modifiers);
    return 0;
}

static int add_item(struct selection *selection, struct item_parts parts, bool negated,
                    struct error *error)
{
    struct selector selector = {.negated = negated};
    struct text others = {0};

    if (selection->count >= MAX_SELECTORS)
        return error_set(error, E2BIG, "-e takes at most %d items; use globs or classes",
                         MAX_SELECTORS);
    if (!*parts.name && !parts.terms)
        return error_set(error, EINVAL, "an -e list has an empty item; remove the stray comma");
    if (*parts.name == '!')
        return error_set(error, EINVAL, "'!' negates a whole list, so '%s' needs its own -e",
                         parts.name);
    if (!*parts.name)
        parts.name = "all";

    int result = apply_terms(&selector, parts.terms, &others, error);

    if (result == 0)
        result = complete_selector(&selector, &parts, &others, error);
    if (result == 0)
        *ARRAY_PUSH(selection->selectors, selection->count) = selector;
    text_free(&others);
    return result;
}

int selection_add_list(struct selection *selection, const char *list, struct error *error)
{
    int result = check_typography(list, error);

    list += starts_with(list, "trace=") ? strlen("trace=") : 0;

    bool negated = list[0] == '!';
    char *copy = xstrdup(list + negated);

    selection->last_list = selection->count;
    for (char *rest = copy; rest && result == 0;)
        result = add_item(selection, split_item(&rest), negated, error);
    selection->last_list_end = selection->count;
    free(copy);
    return result;
}
