#include "tracefs/probe/selector.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/parse.h"
#include "tracefs/probe/places.h"

static struct probe_selector *new_selector(char *label, uint64_t max_probes)
{
    struct probe_selector selector = {
        .label = label,
        .resolve = {.max_probes = max_probes ?: DEFAULT_MAX_PROBES, .by_type = true}};

    return xmemdup(&selector, sizeof(selector));
}

struct probe_selector *probe_selector_of_methods(const char *type, const char *binary,
                                                 uint64_t max_probes)
{
    /* Recordings have this label, so its form stays. It is only ever compared. */
    struct probe_selector *selector =
        new_selector(xasprintf("methods:%" PRIu64 "\n%s\n%s", max_probes ?: DEFAULT_MAX_PROBES,
                               type, binary ?: ""),
                     max_probes);

    selector->methods = true;
    selector->text = xstrdup(type);
    selector->target.binary = binary && *binary ? xstrdup(binary) : NULL;
    selector->kind = selector->target.binary ? "uprobe" : "kprobe";
    return selector;
}

struct probe_selector *probe_selector_new(const char *text)
{
    static const char *const kinds[] = {"kprobe", "uprobe", "usdt"};
    struct probe_selector *selector = new_selector(xstrdup(text), 0);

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

bool probe_selector_fits(const struct probe_selector *selector, const char *maker,
                         const char *event)
{
    struct probe_selector *recorded = probe_selector_new(maker ?: "");
    SCOPED(probe_spec_free) struct probe_spec wanted = {0}, made = {0};
    bool is_known = parse_point(recorded, &made);
    bool fits =
        parse_point(selector, &wanted) && (!is_known || is_same_file(selector, recorded)) &&
        ((is_known && is_same_point(&wanted, &made)) || gives_name(selector->kind, &wanted, event));

    probe_selector_free(recorded);
    return fits;
}
