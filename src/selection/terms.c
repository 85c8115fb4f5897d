#include "selection/terms.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "base/text.h"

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

static int refuse_range(const char *term, uint64_t min, uint64_t max, struct error *error)
{
    return error_set(error, EINVAL, "'%s' takes a whole number from %" PRIu64 " to %" PRIu64, term,
                     min, max);
}

/* Returns 1 for a term that is weft's own, and 0 for one that is the event's. */
static int apply_term(struct selector *selector, const char *term, struct error *error)
{
    const char *value;
    uint64_t number;

    if ((value = typed_after(term, "nr", '='))) {
        if (!parse_count(value, &selector->max_count) || !selector->max_count ||
            selector->max_count > INT64_MAX)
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

bool pmu_has_file(const char *pmu, const char *dir, const char *name)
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
            ? !pmu_has_file(pmu, "sinks", term->name + 1)
            : !pmu_has_file(pmu, "format", term->name) && !pmu_has_file(pmu, "events", term->name))
        typed_lower(term->name);
}

int selector_apply_terms(struct selector *selector, const char *name, char *terms,
                         struct error *error)
{
    char term[LIST_ITEM_SIZE];

    for (char *rest = terms; typed_list_next(&rest, ",", term);) {
        join_stack_size(term, &rest);

        int result = apply_term(selector, term, error);

        if (result < 0)
            return result;
        if (result == 0)
            add_event_term(&selector->event, name, term);
    }
    return 0;
}

int selector_refuse_term(const char *name, const char *term, struct error *error)
{
    static const char *const known[] = {"nr", "max-stack", "call-graph", "stack-size"};
    struct suggestions nearest = {.wanted = term};

    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        suggestions_offer(&nearest, known[i]);
    error_format(error, EINVAL,
                 "unknown term '%s' on '%s', which takes nr=N, max-stack=N and call-graph=fp|dwarf",
                 nearest.wanted, name);
    return suggestions_append(&nearest, error);
}

char *event_request_format(const char *name, const struct event_request *event,
                           const char *modifiers)
{
    struct text text = {0};

    text_printf(&text, "%s/", name);
    for (size_t i = 0; i < event->term_count; i++)
        text_printf(&text, "%s%s%s%s", i ? "," : "", event->terms[i].name,
                    *event->terms[i].digits ? "=" : "", event->terms[i].digits);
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
    selector->text = event_request_format(event->name, event, event->modifiers);
}
