/* The syntax of an -e list. */
#include "selection/selection.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "abi/syscall_pattern.h"
#include "base/alloc.h"
#include "base/parse.h"
#include "proc/pmu.h"
#include "selection/terms.h"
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

/* Whether perf has a software or hardware event of this name. No syscall has a hyphen. */
static bool is_named_event(const char *name)
{
    size_t length = strspn(name, WORD_CHARACTERS);

    if (name[length] &&
        (name[length] != ':' || name[length + 1 + strspn(name + length + 1, MODIFIERS)]))
        return false;

    AUTO_FREE char *bare = xstrndup(name, length);
    return named_event_find(bare) || strchr(bare, '-');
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

    if (!colon || strncasecmp(name, REQUEST_PREFIX, strlen(REQUEST_PREFIX)) == 0) {
        if (!pmu_has_file(name, ".", "type"))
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

    if (probe_selector_is_one(name))
        return SELECT_PROBE;
    if (is_named_event(name))
        return SELECT_NAMED;
    if (name[0] != '/' && strchr(name, ':') && !syscall_pattern_names_requests(name))
        return SELECT_TRACEPOINT;
    if (!parts->terms || syscall_pattern_match(name, NULL, &set, IGNORED_ERROR) == 0)
        return SELECT_SYSCALLS;

    bool is_pmu = has_other_terms || *parts->modifiers || typed_is_empty(parts->terms) ||
                  pmu_has_file(name, ".", "type");

    return is_pmu ? SELECT_PMU : SELECT_SYSCALLS;
}

static void complete_event(struct selector *selector, const struct item_parts *parts)
{
    struct event_request *event = &selector->event;
    const char *colon = strchr(parts->name, ':');

    event->name = xstrndup(parts->name, strcspn(parts->name, ":"));
    event->modifiers = xstrdup(colon ? colon + 1 : parts->modifiers);
    if (selector->kind == SELECT_PMU || event->term_count)
        selector->text = event_request_format(parts->name, event, parts->modifiers);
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
        return selector_refuse_term(parts->name, selector->event.terms->name, error);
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
    if (selector_apply_terms(&selector, parts.name, parts.terms, error) < 0 ||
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
    AUTO_FREE char *copy = xstrdup(list + negated);

    if (typed_is_empty(copy))
        result = error_set(error, EINVAL, "an -e list is empty; name syscalls or events in it");
    selection->last_list = selection->count;
    for (char *rest = copy + strspn(copy, WORD_SEPARATORS); *rest && result == 0;)
        result = add_item(selection, split_item(&rest), negated, error);
    selection->last_list_end = selection->count;
    return result;
}
