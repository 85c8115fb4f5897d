#include "tracefs/probe/selector.h"

#include <errno.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/parse.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/places.h"

#define METHODS_LABEL "methods:"

static struct probe_selector *new_selector(char *label)
{
    struct probe_selector selector = {
        .label = label, .resolve = {.max_probes = DEFAULT_MAX_TRANSIENT_PROBES, .by_type = true}};

    return xmemdup(&selector, sizeof(selector));
}

/* A C++ name has its colons in pairs. */
static size_t length_before_glob(const char *type)
{
    size_t length = strcspn(type, ":");

    while (type[length] && type[length + 1] == ':')
        length += 2 + strcspn(type + length + 2, ":");
    return length;
}

struct probe_selector *probe_selector_of_methods(const char *type, const char *binary)
{
    size_t length = length_before_glob(type);
    /* Recordings have this label, so its form stays. Nothing reads the number. */
    struct probe_selector *selector =
        new_selector(xasprintf(METHODS_LABEL "%d\n%s\n%s", DEFAULT_MAX_PROBES, type, binary ?: ""));

    selector->methods = true;
    selector->text = xstrdup(type);
    selector->text[length] = '\0';
    selector->resolve.method_filter = type[length] ? selector->text + length + 1 : NULL;
    selector->target.binary = binary && *binary ? xstrdup(binary) : NULL;
    selector->kind = selector->target.binary ? "uprobe" : "kprobe";
    return selector;
}

struct probe_selector *probe_selector_new(const char *text)
{
    static const char *const kinds[] = {"kprobe", "uprobe", "usdt"};
    struct probe_selector *selector = new_selector(xstrdup(text));

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        const char *point = typed_after(text, kinds[i], ':');

        if (point && strcmp(kinds[i], "kprobe") != 0) {
            selector->target.binary = xstrndup(point, strcspn(point, ":"));
            point = strchr(point, ':') ? strchr(point, ':') + 1 : NULL;
        }
        if (point && *point) {
            selector->kind = kinds[i];
            selector->text = xasprintf("%s%s", strcmp(kinds[i], "usdt") == 0 ? "%" : "", point);
        }
    }
    return selector;
}

void probe_selector_free(struct probe_selector *selector)
{
    if (!selector)
        return;
    free(selector->label);
    free(selector->text);
    free((char *)selector->target.binary);
    free(selector);
}

static bool is_in_bpftrace_syntax(const char *selector)
{
    return typed_after(selector, "kretprobe", ':') || typed_after(selector, "uretprobe", ':');
}

int probe_selector_check(const struct probe_selector *selector, struct error *error)
{
    const char *label = selector->label;

    if (check_typography(label, error) < 0)
        return -EINVAL;
    if (is_in_bpftrace_syntax(label))
        return error_set(error, EINVAL, "a return probe is written '%cprobe%.*s%%return $retval'",
                         *label, (int)strcspn(strchr(label, ':'), " "), strchr(label, ':'));
    if (!selector->text)
        return error_set(error, EINVAL,
                         "'%s' is not kprobe:FUNCTION, uprobe:FILE:FUNCTION or "
                         "usdt:FILE:PROVIDER:NAME",
                         label);
    return 0;
}

int probe_selector_resolve(const struct probe_selector *selector, struct probe_definitions *list,
                           struct error *error)
{
    struct target *target = target_open(&selector->target, error);

    if (!target)
        return error_result(error);

    int result =
        selector->methods
            ? probe_resolve_methods(target, selector->text, &selector->resolve, list, error)
            : probe_resolve(target, selector->text, &selector->resolve, list, error);

    target_close(target);
    return result;
}

bool probe_selector_is_one(const char *text)
{
    return typed_after(text, "kprobe", ':') || typed_after(text, "uprobe", ':') ||
           typed_after(text, "usdt", ':') || is_in_bpftrace_syntax(text);
}

static bool parse_point(const struct probe_selector *selector, struct probe_spec *spec)
{
    return selector->text && !selector->methods &&
           probe_spec_parse(spec, selector->text, IGNORED_ERROR) == 0;
}

static bool is_same_file(const struct probe_selector *a, const struct probe_selector *b)
{
    return strcmp(a->kind, b->kind) == 0 &&
           (!a->target.binary ||
            strcmp(basename(a->target.binary), basename(b->target.binary)) == 0);
}

static bool is_same_point(const struct probe_spec *wanted, const struct probe_spec *made)
{
    return strcmp(wanted->point, made->point) == 0 &&
           (!wanted->event || (made->event && strcmp(wanted->event, made->event) == 0));
}

static bool gives_name(const char *kind, const struct probe_spec *spec, const char *event)
{
    SCOPED(arena_free) struct arena arena = {0};
    const char *name = define_event_name(spec, &(struct probe_place){0}, &arena);
    return strcmp(event, probe_printf(&arena, "%s:%s", kind, name)) == 0;
}

static bool fits_method(const struct probe_selector *selector, const char *maker, const char *event)
{
    AUTO_FREE char *label = xstrdup(maker);
    char *binary = label;
    const char *head = strsep(&binary, "\n"), *type = strsep(&binary, "\n");
    const char *filter = selector->resolve.method_filter;

    if (!binary || !starts_with(head, METHODS_LABEL) || !strchr(event, ':'))
        return false;

    struct probe_selector *recorded = probe_selector_of_methods(type, binary);
    bool fits = strcmp(recorded->text, selector->text) == 0 &&
                (!selector->target.binary || is_same_file(selector, recorded)) &&
                (!filter || name_filter_matches(filter, strchr(event, ':') + 1, IGNORED_ERROR) > 0);

    probe_selector_free(recorded);
    return fits;
}

bool probe_selector_fits(const struct probe_selector *selector, const char *maker,
                         const char *event)
{
    if (selector->methods)
        return fits_method(selector, maker ?: "", event);

    struct probe_selector *recorded = probe_selector_new(maker ?: "");
    SCOPED(probe_spec_free) struct probe_spec wanted = {0}, made = {0};
    bool is_known = parse_point(recorded, &made);
    bool fits =
        parse_point(selector, &wanted) && (!is_known || is_same_file(selector, recorded)) &&
        ((is_known && is_same_point(&wanted, &made)) || gives_name(selector->kind, &wanted, event));

    probe_selector_free(recorded);
    return fits;
}
