#include "source/perf/event_list.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "source/bpf/probes/probes.h"
#include "source/perf/pmu.h"
#include "tracefs/probe/installed.h"
#include "tracefs/probe/selector.h"
#include "tracefs/probe/transient.h"
#include "tracefs/tracepoints.h"

struct tracefs_event {
    const char *name;  /* in tracefs: "weft_123:tcp_sendmsg" */
    const char *shown; /* in the trace, if it is another: "kprobe:tcp_sendmsg" */
    const char *enums; /* names for its fields' values, as tracefs/field_names.h says; or NULL */
};

struct perf_event_spec *perf_event_list_add(struct perf_event_list *list, const char *name)
{
    struct perf_event_spec *spec = xcalloc(1, sizeof(*spec));

    *ARRAY_PUSH(list->specs, list->count) = spec;
    spec->name = xstrdup(name);
    spec->origin.type_id = (uint32_t)list->count;
    spec->origin.kind = EVENT_SAMPLE;
    spec->origin.abi = ABI_NATIVE;
    spec->origin.attr.size = sizeof(spec->origin.attr);
    return spec;
}

static struct perf_event_spec *add_from_tracefs(struct perf_event_list *list,
                                                const struct tracefs_dir *dir,
                                                const struct tracefs_event *event,
                                                struct error *error)
{
    AUTO_FREE char *bare = tracepoint_read_format(dir, event->name, error);

    if (!bare)
        return NULL;

    char *text = xasprintf("%s%s", bare, event->enums ?: "");
    struct event_format *format = event_format_parse(text, strlen(text));

    if (!format) {
        free(text);
        return error_null(error, EINVAL, "cannot understand the format of %s in tracefs",
                          event->name);
    }

    struct perf_event_spec *spec = perf_event_list_add(list, event->shown ?: event->name);

    spec->format_text = text;
    spec->origin.format = format;
    spec->origin.kind = EVENT_TRACEPOINT;
    spec->origin.attr.type = PERF_TYPE_TRACEPOINT;
    spec->origin.attr.config = format->id;
    return spec;
}

struct perf_event_spec *perf_event_list_add_tracepoint(struct perf_event_list *list,
                                                       const char *name, struct error *error)
{
    SCOPED(tracefs_dir_close) struct tracefs_dir dir = {.fd = -1};

    if (tracefs_dir_open(&dir, error) < 0)
        return NULL;
    return add_from_tracefs(list, &dir, &(struct tracefs_event){.name = name}, error);
}

static struct perf_event_spec *find(const struct perf_event_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->specs[i]->name, name) == 0)
            return list->specs[i];
    return NULL;
}

static bool is_asked_for(const struct selector *selector)
{
    return !selector->only_switches && !selector->implied;
}

/* Of two selectors for one event, the later sets the terms, and either filter lets it through. */
static int bind_selector(struct perf_event_spec *spec, const struct selector *selector,
                         struct error *error)
{
    const struct selector *earlier = spec->selector;
    char *filter = NULL;

    if (earlier && !is_asked_for(selector))
        return 0;
    if (selector->filter && !(filter = tracepoint_filter_prepare(spec->origin.format, spec->name,
                                                                 selector->filter, error)))
        return error_result(error);
    if (filter && earlier && is_asked_for(earlier)) {
        AUTO_FREE char *own = filter;

        filter = spec->filter ? xasprintf("(%s) || (%s)", spec->filter, own) : NULL;
    }
    free(spec->filter);
    spec->filter = filter;
    spec->selector = selector;
    return 0;
}

/* A probe on a line has the line's number in its name. */
static int match_line_probes(const struct tracefs_dir *dir, const char *text,
                             struct name_list *names, struct error *error)
{
    AUTO_FREE char *glob = xasprintf("%s_L*", text);
    int result = tracepoints_match(dir, glob, names, error);

    if (names->count)
        notice("there is no %s; using %s%s", text, names->count > 1 ? "" : names->names[0],
               names->count > 1 ? glob : "");
    return result;
}

/* Matches without regard to case, for a name that no event has as it was typed. */
static int match_any_case(const struct tracefs_dir *dir, const char *text, struct name_list *names,
                          struct error *error)
{
    SCOPED(name_list_free) struct name_list all = {0};
    int result = tracepoints_match(dir, "*", &all, error);

    for (size_t i = 0; i < all.count; i++)
        if (fnmatch(text, all.names[i], FNM_CASEFOLD) == 0)
            *ARRAY_PUSH(names->names, names->count) = xstrdup(all.names[i]);
    if (names->count > 1 && !strpbrk(text, "*?["))
        return error_set(error, EINVAL, "'%s' could be %s or %s; type it in the same case", text,
                         names->names[0], names->names[1]);
    return result;
}

static bool tracepoint_exists(const struct tracefs_dir *dir, const char *name)
{
    int colon = (int)strcspn(name, ":");
    AUTO_FREE char *path =
        xasprintf("events/%.*s/%s", colon, name, name + colon + (name[colon] != '\0'));
    return faccessat(dir->fd, path, F_OK, 0) == 0 || errno != ENOENT;
}

static int match(const struct tracefs_dir *dir, const char *text, struct name_list *names,
                 struct error *error)
{
    /* Listing every event is slow. */
    if (!strpbrk(text, "*?[") && tracepoint_exists(dir, text)) {
        *ARRAY_PUSH(names->names, names->count) = xstrdup(text);
        return 0;
    }
    if (tracepoints_match(dir, text, names, error) < 0 ||
        (starts_with(text, "probe") && !names->count &&
         match_line_probes(dir, text, names, error) < 0) ||
        (!names->count && match_any_case(dir, text, names, error) < 0))
        return error_result(error);
    return names->count ? 0 : tracepoints_refuse(dir, text, error);
}

static bool has_name(const struct name_list *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->names[i], name) == 0)
            return true;
    return false;
}

/* A probe's name selects its further places too, even if its first is gone. */
static int match_all_places(const struct tracefs_dir *dir, struct probe_definitions *probes,
                            const char *text, struct name_list *names, struct error *error)
{
    int result = match(dir, text, names, error);

    for (size_t i = 0; i < probes->count; i++) {
        const struct probe_definition *place = &probes->items[i];
        const char *own = probe_printf(&probes->arena, "%s:%s", place->group, place->event);
        const char *probe = probe_definition_name(place, &probes->arena);

        if (place->first_event && !has_name(names, own) &&
            (has_name(names, probe) || fnmatch(text, probe, 0) == 0))
            *ARRAY_PUSH(names->names, names->count) = xstrdup(own);
    }
    return result == -ENOENT && names->count ? 0 : result;
}

static int add_tracepoints(struct perf_event_list *list, const struct selector *selector,
                           struct error *error)
{
    SCOPED(name_list_free) struct name_list names = {0};
    SCOPED(probe_definitions_free) struct probe_definitions probes = {0};
    const struct probe_definition *previous = NULL;
    SCOPED(tracefs_dir_close) struct tracefs_dir dir = {.fd = -1};

    if (tracefs_dir_open(&dir, error) < 0)
        return error_result(error);

    /* A user who may not read the probes may still be allowed tracepoints. */
    installed_probes_read(&dir, &probes, error);

    int result = match_all_places(&dir, &probes, selector->text, &names, error);

    for (size_t i = 0; i < names.count && result == 0; i++) {
        struct tracefs_event event = {.name = names.names[i]};
        struct perf_event_spec *known = find(list, event.name);
        struct perf_event_spec *spec = known ?: add_from_tracefs(list, &dir, &event, error);
        const struct probe_definition *probe = probe_definitions_named(&probes, event.name);

        result = spec ? bind_selector(spec, selector, error) : error_result(error);
        if (spec)
            spec->is_optional = names.count > 1 && (!known || known->is_optional);
        if (!spec || known || !probe)
            continue;
        spec->probe_event = xstrdup(event.name);
        if (probe->first_event)
            spec->first_place = xstrdup(probe_definition_name(probe, &probes.arena));
        probe_definition_warn(probe, previous);
        previous = probe;
    }
    return result;
}

static int resolve_probes(struct perf_event_list *list, const struct probe_selector *selector,
                          struct probe_definitions *probes, struct error *error)
{
    if (!list->probes)
        list->probes = transient_probes_new();
    return transient_probes_resolve(list->probes, selector, probes, error);
}

static int install_probes(struct perf_event_list *list, const char *kind,
                          struct probe_definitions *probes, struct error *error)
{
    SCOPED(tracefs_dir_close) struct tracefs_dir dir = {.fd = -1};

    if (tracefs_dir_open(&dir, error) < 0 ||
        transient_probes_install(list->probes, probes, list->progress, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < probes->count; i++) {
        const struct probe_definition *probe = &probes->items[i];
        const struct tracefs_event event = {
            probe_definition_name(probe, &probes->arena),
            probe_printf(&probes->arena, "%s:%s", kind, probe->event), probe->enums};
        struct perf_event_spec *spec = add_from_tracefs(list, &dir, &event, error);

        if (!spec)
            return error_result(error);
        spec->is_optional = probes->count > 1;
        spec->probe_event = xstrdup(event.name);
    }
    return (int)probes->count;
}

int perf_event_list_add_probes(struct perf_event_list *list, const struct probe_selector *selector,
                               struct error *error)
{
    SCOPED(probe_definitions_free) struct probe_definitions probes = {0};

    return resolve_probes(list, selector, &probes, error)
               ?: install_probes(list, selector->kind, &probes, error);
}

static int add_probes(struct perf_event_list *list, const struct selector *selector,
                      struct error *error)
{
    SCOPED(probe_definitions_free) struct probe_definitions probes = {0};
    size_t first = list->count;

    if (selector->only_switches && find(list, selector->text))
        return 0;

    int result = resolve_probes(list, selector->probe, &probes, error);

    if (result == 0 && list->bpf)
        result = bpf_probes_take(list->bpf, selector, &probes, error);
    if (result != 0)
        return MIN(result, 0);
    result = install_probes(list, selector->probe->kind, &probes, error);
    for (size_t i = first; i < list->count && result >= 0; i++)
        result = bind_selector(list->specs[i], selector, error);
    return MIN(result, 0);
}

static int resolve_counted(const struct selector *selector, struct pmu_event *event,
                           enum event_kind *kind, struct error *error)
{
    if (selector->filter)
        return error_set(error, EINVAL,
                         "--filter is for syscalls, tracepoints and probes; give '%s' its own -e",
                         selector->text);
    if (selector->kind == SELECT_NAMED)
        return named_event_resolve(&event->attr, &selector->event, error);
    if (selector->kind != SELECT_PMU) {
        *kind = selector->kind == SELECT_MAJOR_FAULTS ? EVENT_MAJOR_FAULT : EVENT_MINOR_FAULT;
        event->attr.type = PERF_TYPE_SOFTWARE;
        event->attr.config = *kind == EVENT_MAJOR_FAULT ? PERF_COUNT_SW_PAGE_FAULTS_MAJ
                                                        : PERF_COUNT_SW_PAGE_FAULTS_MIN;
        return 0;
    }
    if (pmu_event_resolve(event, PMU_DIRECTORY, &selector->event, error) < 0)
        return error_result(error);
    if (event->attr.type >= PERF_TYPE_MAX && pmu_event_has_aux(event))
        *kind = EVENT_AUX;
    return *kind == EVENT_AUX && starts_with(selector->text, "cs_etm/")
               ? coresight_choose_cpus(event, error)
               : 0;
}

static int add_counted(struct perf_event_list *list, const struct selector *selector,
                       struct error *error)
{
    struct pmu_event event = {0};
    enum event_kind kind = EVENT_SAMPLE;
    int result = resolve_counted(selector, &event, &kind, error);
    const char *name = kind == EVENT_AUX ? selector->event.name : selector->text;

    if (result == 0 && !find(list, name)) {
        struct perf_event_spec *spec = perf_event_list_add(list, name);

        event.attr.size = sizeof(event.attr);
        spec->origin.attr = event.attr;
        spec->origin.kind = kind;
        spec->cpus = event.cpus;
        spec->selector = selector;
    } else {
        if (result == 0 && kind == EVENT_AUX && is_asked_for(selector))
            result = error_set(error, EBUSY, "%s can trace only one event at a time", name);
        id_list_free(&event.cpus);
    }
    return result;
}

static bool follows_members(const struct selector *selector)
{
    return selector->kind == SELECT_PROBE && selector->probe->resolve.members;
}

int perf_event_list_select(struct perf_event_list *list, const struct selection *selection,
                           struct error *error)
{
    int result = 0;

    /* A call goes to the first probe that names it, and --changes must not miss a method. */
    for (size_t i = 0; i < selection->count && result == 0; i++)
        if (follows_members(&selection->selectors[i]))
            result = add_probes(list, &selection->selectors[i], error);
    for (size_t i = 0; i < selection->count && result == 0; i++) {
        const struct selector *selector = &selection->selectors[i];

        if (follows_members(selector))
            continue;
        if (selector->kind == SELECT_TRACEPOINT || selector->kind == SELECT_PROBE)
            result = (selector->kind == SELECT_PROBE ? add_probes : add_tracepoints)(list, selector,
                                                                                     error);
        else if (selector->kind == SELECT_SCHEDULING)
            bpf_probes_take_scheduling(list->bpf, selector);
        else if (selector->kind != SELECT_SYSCALLS && selector->kind != SELECT_MARKER)
            result = add_counted(list, selector, error);
    }
    for (size_t i = 0; i < list->count && selection->filters_only_mark; i++) {
        free(list->specs[i]->filter);
        list->specs[i]->filter = NULL;
    }
    return result;
}

void perf_event_list_truncate(struct perf_event_list *list, size_t count)
{
    while (list->count > count) {
        AUTO_FREE struct perf_event_spec *spec = list->specs[--list->count];

        event_format_free((struct event_format *)spec->origin.format);
        id_list_free(&spec->cpus);
        free(spec->name);
        free(spec->format_text);
        free(spec->filter);
        free(spec->probe_event);
        free(spec->first_place);
    }
}

void perf_event_list_free(struct perf_event_list *list)
{
    perf_event_list_truncate(list, 0);
    free(list->specs);
    if (list->probes)
        transient_probes_free(list->probes);
    *list = (struct perf_event_list){0};
}
