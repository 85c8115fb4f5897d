#include "tracefs/probe/selector.h"

#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/parse.h"
#include "tracefs/probe/define.h"

char *probe_selector_of_methods(const char *type, const char *binary, uint64_t most)
{
    return xasprintf("methods:%" PRIu64 "\n%s\n%s", most ? most : DEFAULT_MAX_PROBES, type,
                     binary ? binary : "");
}

static bool parse_methods(struct probe_request *request, char *rest)
{
    if (!parse_unsigned(strsep(&rest, "\n"), &request->resolve.most))
        return false;
    request->methods = true;
    request->text = strsep(&rest, "\n");
    request->target.binary = rest && *rest ? rest : NULL;
    request->kind = request->target.binary ? "uprobe" : "kprobe";
    return rest != NULL;
}

static bool is_in_bpftrace_syntax(const char *selector)
{
    return typed_after(selector, "kretprobe", ':') || typed_after(selector, "uretprobe", ':');
}

int probe_selector_parse(struct probe_request *request, const char *selector, struct arena *arena,
                         struct error *error)
{
    char *rest = probe_strdup(arena, selector);

    if (check_typography(selector, error) < 0)
        return -EINVAL;
    if (is_in_bpftrace_syntax(selector))
        return error_set(error, EINVAL, "a return probe is written '%cprobe%.*s%%return $retval'",
                         *selector, (int)strcspn(strchr(selector, ':'), " "),
                         strchr(selector, ':'));
    request->resolve = (struct resolve_options){.most = DEFAULT_MAX_PROBES, .by_type = true};
    request->kind = strsep(&rest, ":");

    bool marker = strcmp(request->kind, "usdt") == 0;

    if (rest && strcmp(request->kind, "methods") == 0 && parse_methods(request, rest))
        return 0;
    if (marker || strcmp(request->kind, "uprobe") == 0)
        request->target.binary = strsep(&rest, ":");
    else if (strcmp(request->kind, "kprobe") != 0)
        rest = NULL;
    if (!rest || !*rest)
        return error_set(error, EINVAL,
                         "'%s' is not kprobe:FUNCTION, uprobe:FILE:FUNCTION or "
                         "usdt:FILE:PROVIDER:NAME",
                         selector);
    request->text = marker ? probe_printf(arena, "%%%s", rest) : rest;
    return 0;
}

bool probe_selector_is_one(const char *text)
{
    return typed_after(text, "kprobe", ':') || typed_after(text, "uprobe", ':') ||
           typed_after(text, "usdt", ':') || is_in_bpftrace_syntax(text);
}

/* Zeroed is empty. */
struct parsed {
    struct probe_request request;
    struct probe_spec spec;
};

static bool parse(struct parsed *parsed, const char *selector, struct arena *arena)
{
    struct error ignored;

    return selector && probe_selector_parse(&parsed->request, selector, arena, &ignored) == 0 &&
           !parsed->request.methods &&
           probe_spec_parse(&parsed->spec, parsed->request.text, &ignored) == 0;
}

static bool is_same_file(const struct probe_request *a, const struct probe_request *b)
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

static bool gives_name(const struct parsed *wanted, const char *event, struct arena *arena)
{
    const char *name = define_event_name(&wanted->spec, &(struct place){0}, arena);

    return strcmp(event, probe_printf(arena, "%s:%s", wanted->request.kind, name)) == 0;
}

bool probe_selector_fits(const char *selector, const char *maker, const char *event)
{
    struct parsed wanted = {0}, made = {0};
    struct arena arena = {0};
    bool is_known = parse(&made, maker, &arena);
    bool fits = parse(&wanted, selector, &arena) &&
                (!is_known || is_same_file(&wanted.request, &made.request)) &&
                ((is_known && is_same_point(&wanted.spec, &made.spec)) ||
                 gives_name(&wanted, event, &arena));

    probe_spec_free(&wanted.spec);
    probe_spec_free(&made.spec);
    arena_free(&arena);
    return fits;
}
