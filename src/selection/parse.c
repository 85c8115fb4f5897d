/* The syntax of an -e list. */
#include "selection/selection.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "abi/syscall_pattern.h"
#include "base/alloc.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "base/text.h"
#include "proc/pmu.h"
#include "tracefs/probe/selector.h"

#define MODIFIERS "ukUKhIGHpPSDWe"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
    MAX_SELECTORS = 4096,
};

/* NAME/TERMS/MODIFIERS; `terms` is NULL without the slashes. */
struct item_parts {
    char *name, *terms, *modifiers;
};

static const char *skip_space(const char *text)
{
    return text + strspn(text, WHITE_SPACE);
}

/* The length of the terms and modifiers that open at `slash` and end the item; or 0. */
static size_t terms_length(const char *item, const char *slash, bool is_probe)
{
    const char *close = strchr(slash + 1, '/');
    bool may_be_pmu =
        slash > item && strspn(item, WORD_CHARACTERS "." WHITE_SPACE) == (size_t)(slash - item);

    if (!close)
        return 0;

    const char *end = close + 1 + (may_be_pmu ? strspn(close + 1, MODIFIERS ":") : 0);
    const char *key = slash + 1 + strspn(slash + 1, WORD_SEPARATORS);

    if (is_probe ? !strchr(",", *skip_space(end)) : !strchr(WORD_SEPARATORS, *end))
        return 0;
    if (!may_be_pmu && *skip_space(key + strspn(key, WORD_CHARACTERS)) != '=' && close != slash + 1)
        return 0;
    return (size_t)(end - slash);
}

/* White space ends an item, but not in "sched: sched_switch" or "read /nr=3/". */
static bool is_inner_space(const char *item, const char *space)
{
    const char *next = skip_space(space);

    return strchr(":%!", space[-1]) || *next == ':' || *next == '@' ||
           (*next == '/' && terms_length(item, next, false));
}

/* Cuts the first item off `*list`, which starts with one. A probe's spaces are its own. */
static struct item_parts split_item(char **list)
{
    struct item_parts parts = {*list, NULL, ""};
    bool is_probe = probe_selector_is_one(parts.name);
    char *at = parts.name;

    for (int depth = 0; *at && (*at != ',' || depth > 0); at++) {
        if (!is_probe && strchr(WHITE_SPACE, *at)) {
            if (!is_inner_space(parts.name, at))
                break;
            typed_trim(at--);
            continue;
        }

        size_t length = *at == '/' ? terms_length(parts.name, at, is_probe) : 0;

        if (length) {
            *at = '\0';
            parts.terms = at + 1;
            parts.modifiers = strchr(parts.terms, '/');
            *parts.modifiers++ = '\0';
            at += length;
            break;
        }
        depth += (*at == '(' || *at == '{') - (*at == ')' || *at == '}');
    }
    *list = at + strspn(at, WORD_SEPARATORS);
    *at = '\0';
    typed_trim(parts.name);
    return parts;
}

int stack_request_parse(struct stack_request *request, const char *text, struct error *error)
{
    char method[LIST_ITEM_SIZE] = "";
    char *rest = (char *)text;
    uint64_t size = 0;

    typed_list_next(&rest, WORD_SEPARATORS, method);
    if (typed_equals(text, "fp")) {
        request->method = CALL_GRAPH_FP;
        return 0;
    }
    if (!typed_equals(method, "dwarf"))
        return error_set(error, EINVAL, "a call graph is 'fp', 'dwarf' or 'dwarf,SIZE', not '%s'",
                         text);
    rest += strspn(rest, WORD_SEPARATORS);
    if (*rest && (!parse_size(rest, 1, &size) || size < 8 || size > LARGEST_STACK_COPY + 8))
        return error_set(error, EINVAL, "the stack copy takes from 8 to %d bytes, not '%s'",
                         LARGEST_STACK_COPY, rest);
    request->method = CALL_GRAPH_DWARF;
    request->copy_size = (uint32_t)MIN(ALIGN8(size), LARGEST_STACK_COPY);
    return 0;
}

static int refuse_range(const char *term, uint64_t least, uint64_t most, struct error *error)
{
    return error_set(error, EINVAL, "'%s' takes a whole number from %" PRIu64 " to %" PRIu64, term,
                     least, most);
}

/* Returns 1 for a term that is weft's own, and 0 for one that is the event's. */
static int apply_term(struct selector *selector, const char *term, struct error *error)
{
    const char *value;
    uint64_t number;

    if ((value = typed_after(term, "nr", '='))) {
        if (!parse_count(value, &selector->most) || !selector->most || selector->most > INT64_MAX)
            return refuse_range(term, 1, INT64_MAX, error);
    } else if ((value = typed_after(term, "max-stack", '='))) {
        if (!parse_count(value, &number) || number > LARGEST_STACK_DEPTH)
            return refuse_range(term, 0, LARGEST_STACK_DEPTH, error);
        selector->stack.depth = (uint32_t)number;
        selector->no_stack = number == 0;
    } else if ((value = typed_after(term, "stack-size", '='))) {
        if (!parse_size(value, 1, &number) || number < 8 || number > LARGEST_STACK_COPY + 8)
            return refuse_range(term, 8, LARGEST_STACK_COPY, error);
        selector->stack.copy_size = (uint32_t)MIN(ALIGN8(number), LARGEST_STACK_COPY);
    } else if ((value = typed_after(term, "call-graph", '='))) {
        if (typed_equals(value, "no"))
            selector->no_stack = true;
        else if (stack_request_parse(&selector->stack, value, error) < 0)
            return error_result(error);
    }
    return value != NULL;
}

/* The size in "call-graph=dwarf,4096" is no term of its own. */
static void join_stack_size(char term[LIST_ITEM_SIZE], char **rest)
{
    const char *method = typed_after(term, "call-graph", '=');
    char size[LIST_ITEM_SIZE];
    char *after = *rest;

    if (method && typed_equals(method, "dwarf") && typed_list_next(&after, ",", size) &&
        isdigit((unsigned char)*size)) {
        snprintf(term, LIST_ITEM_SIZE, "call-graph=dwarf,%.64s", size);
        *rest = after;
    }
}

static bool pmu_has(const char *pmu, const char *dir, const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), PMU_DIRECTORY "/%.255s/%s/%.255s", pmu, dir, name);
    return access(path, F_OK) == 0;
}

/* The names in sysfs are nearly all in lower case; one that is not is taken as it stands. */
static void add_event_term(struct event_request *event, const char *pmu, const char *text)
{
    struct event_term *term = ARRAY_PUSH(event->terms, event->term_count);

    event_term_parse(term, text);
    if (*term->name == '@'
            ? !pmu_has(pmu, "sinks", term->name + 1)
            : !pmu_has(pmu, "format", term->name) && !pmu_has(pmu, "events", term->name))
        typed_lower(term->name);
}

static int apply_terms(struct selector *selector, const struct item_parts *parts,
                       struct error *error)
{
    char term[LIST_ITEM_SIZE];

    for (char *rest = parts->terms; typed_list_next(&rest, ",", term);) {
        join_stack_size(term, &rest);

        int result = apply_term(selector, term, error);

        if (result < 0)
            return result;
        if (result == 0)
            add_event_term(&selector->event, parts->name, term);
    }
    return 0;
}

static int refuse_term(const char *name, const char *term, struct error *error)
{
    static const char *const known[] = {"nr", "max-stack", "call-graph", "stack-size"};
    struct suggestions nearest = {.wanted = term};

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

/* The modifiers h and H differ, and so do p and P. */
static void fold_modifiers(char *modifiers)
{
    for (; *modifiers; modifiers++)
        if (*modifiers == 'U' || *modifiers == 'K')
            *modifiers = (char)tolower(*modifiers);
}

void selector_fold_name(char *name)
{
    char *colon = strchr(name, ':');

    if (!colon) {
        if (!pmu_has(name, ".", "type"))
            typed_lower(name);
    } else if (probe_selector_is_one(name) || is_named_event(name)) {
        if (is_named_event(name))
            fold_modifiers(colon);
        *colon = '\0';

        char *end = strchr(typed_lower(typed_trim(name)), '\0');

        *end = ':';
        typed_trim(colon + 1);
        memmove(end + 1, colon + 1, strlen(colon + 1) + 1);
    }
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

    bool is_pmu = has_other_terms || *parts->modifiers || typed_is_empty(parts->terms) ||
                  pmu_has(name, ".", "type");

    return is_pmu ? SELECT_PMU : SELECT_SYSCALLS;
}

static char *format_event(const char *name, const struct event_request *event,
                          const char *modifiers)
{
    struct text text = {0};

    text_printf(&text, "%s/", name);
    for (const struct event_term *term = event->terms; term < event->terms + event->term_count;
         term++)
        text_printf(&text, "%s%s%s%s", term == event->terms ? "" : ",", term->name,
                    *term->digits ? "=" : "", term->digits);
    text_printf(&text, "/%s", modifiers);
    return text_take(&text);
}

void selector_add_default_term(struct selector *selector, const char *name, uint64_t value)
{
    struct event_request *event = &selector->event;
    const struct event_term *last = ARRAY_PUSH(event->terms, event->term_count);
    struct event_term *first = event->terms;

    memmove(first + 1, first, (size_t)(last - first) * sizeof(*first));
    *first = (struct event_term){.value = value};
    snprintf(first->name, sizeof(first->name), "%s", name);
    snprintf(first->digits, sizeof(first->digits), "%" PRIu64, value);
    free(selector->text);
    selector->text = format_event(event->name, event, event->modifiers);
}

static void complete_event(struct selector *selector, const struct item_parts *parts)
{
    struct event_request *event = &selector->event;
    const char *colon = strchr(parts->name, ':');

    event->name = xstrndup(parts->name, strcspn(parts->name, ":"));
    event->modifiers = xstrdup(colon ? colon + 1 : parts->modifiers);
    if (selector->kind == SELECT_PMU || event->term_count)
        selector->text = format_event(parts->name, event, parts->modifiers);
    else
        selector->text =
            xasprintf("%s%s%s", parts->name, *parts->modifiers ? ":" : "", parts->modifiers);
}

static int complete_selector(struct selector *selector, const struct item_parts *parts,
                             struct error *error)
{
    struct syscall_set set;

    selector->kind = classify(parts, selector->event.term_count > 0);
    if (selector->negated && selector->kind != SELECT_SYSCALLS)
        return error_set(error, EINVAL,
                         "'!' leaves out syscalls only, and its whole list; give '%s' its own -e",
                         parts->name);
    if (selector->kind == SELECT_PMU || selector->kind == SELECT_NAMED) {
        complete_event(selector, parts);
        return 0;
    }
    if (selector->event.term_count)
        return refuse_term(parts->name, selector->event.terms->name, error);
    if (selector->kind == SELECT_SYSCALLS &&
        syscall_pattern_match(parts->name, NULL, &set, error) < 0)
        return error_result(error);
    if (*parts->modifiers)
        return error_set(error, EINVAL, "'%s' takes no modifiers, such as '%s'", parts->name,
                         parts->modifiers);
    selector->text = xstrdup(parts->name);
    selector->probe = selector->kind == SELECT_PROBE ? probe_selector_new(parts->name) : NULL;
    return 0;
}

static int add_item(struct selection *selection, struct item_parts parts, bool negated,
                    struct error *error)
{
    struct selector selector = {.negated = negated};

    if (selection->count >= MAX_SELECTORS)
        return error_set(error, E2BIG, "-e takes at most %d items; use globs or classes",
                         MAX_SELECTORS);
    selector_fold_name(parts.name);
    fold_modifiers(parts.modifiers);
    if (*parts.name == '!')
        return error_set(error, EINVAL, "'!' negates a whole list, so '%s' needs its own -e",
                         parts.name);
    if (!*parts.name)
        parts.name = "all";
    if (apply_terms(&selector, &parts, error) < 0 ||
        complete_selector(&selector, &parts, error) < 0) {
        free(selector.event.terms);
        return error_result(error);
    }
    *ARRAY_PUSH(selection->selectors, selection->count) = selector;
    return 0;
}

int selection_add_list(struct selection *selection, const char *list, struct error *error)
{
    int result = check_typography(list, error);

    list = typed_after(list, "trace", '=') ?: list;
    list += strspn(list, WORD_SEPARATORS);

    bool negated = list[0] == '!';
    char *copy = xstrdup(list + negated);

    if (typed_is_empty(copy))
        result = error_set(error, EINVAL, "an -e list is empty; name syscalls or events in it");
    selection->last_list = selection->count;
    for (char *rest = copy + strspn(copy, WORD_SEPARATORS); *rest && result == 0;)
        result = add_item(selection, split_item(&rest), negated, error);
    selection->last_list_end = selection->count;
    free(copy);
    return result;
}
