#include "tracefs/probe/actions.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "tracefs/probe/installed.h"
#include "tracefs/probe/names.h"

/* Requests in a row mostly share a target, which is costly to read. */
struct cached_target {
    struct target *target;
    const struct action_request *request;
};

static struct target *target_for(struct cached_target *cache, const struct probe_settings *settings,
                                 const struct action_request *request, struct error *error)
{
    struct target_options options = settings->target;

    if (cache->target && cache->request->binary == request->binary &&
        cache->request->module == request->module)
        return cache->target;
    options.binary = request->binary;
    options.module = request->module;
    options.offline = request->action != PROBE_ADD;
    options.takes_objects = request->action >= PROBE_LAYOUT;
    target_close(cache->target);
    *cache = (struct cached_target){target_open(&options, error), request};
    return cache->target;
}

/* A filter may name the event alone or with its group. */
static int event_matches(const char *filter, const struct probe_definition *probe,
                         struct arena *arena, struct error *error)
{
    if (!filter)
        return 1;
    if (!strchr(filter, ':'))
        return name_filter_matches_either(filter, probe->event, probe->first_event, error);
    return name_filter_matches_either(filter,
                                      probe_printf(arena, "%s:%s", probe->group, probe->event),
                                      probe_definition_name(probe, arena), error);
}

static int list_probes(const struct probe_settings *settings, const struct tracefs_dir *dir,
                       struct text *out, struct error *error)
{
    const char *filter =
        settings->requests->text ? settings->requests->text : settings->variables.filter;
    SCOPED(probe_definitions_free) struct probe_definitions all = {0};
    int result = filter ? name_filter_matches(filter, "", error) : 0;
    size_t kept = 0;

    if (result >= 0)
        result = installed_probes_read(dir, &all, error);
    for (size_t i = 0; i < all.count; i++)
        if (event_matches(filter, &all.items[i], &all.arena, error) > 0)
            all.items[kept++] = all.items[i];
    all.count = kept;
    report_installed(out, &all, &settings->target);
    return result;
}

/* Moves the probes that a --del matches from `existing`, which keeps owning their strings. */
static int choose_deleted(const struct probe_settings *settings, struct probe_definitions *existing,
                          struct probe_definitions *deleted, struct error *error)
{
    for (const struct action_request *request = settings->requests;
         request < settings->requests + settings->count; request++) {
        struct suggestions nearest = {.wanted = request->text};
        size_t kept = 0, before = deleted->count;

        if (request->action != PROBE_DELETE)
            continue;
        if (name_filter_matches(request->text, "", error) < 0)
            return -EINVAL;
        for (size_t i = 0; i < existing->count; i++) {
            const struct probe_definition *probe = &existing->items[i];

            suggestions_offer(&nearest,
                              probe_printf(&deleted->arena, "%s:%s", probe->group, probe->event));
            if (event_matches(request->text, probe, &deleted->arena, error) <= 0)
                existing->items[kept++] = *probe;
            else if (!probe_definitions_find(deleted, probe->group, probe->event))
                *ARRAY_PUSH(deleted->items, deleted->count) = *probe;
        }
        existing->count = kept;
        if (deleted->count > before)
            continue;
        error_format(error, ENOENT, "no probe matches '%s'", request->text);
        suggestions_append(&nearest, error);
        if (!name_is_glob(request->text) && settings->count == 1)
            return -ENOENT;
        if (!settings->quiet)
            notice("%s", error->message);
    }
    return 0;
}

static int delete_probes(const struct probe_settings *settings, const struct tracefs_dir *dir,
                         const struct probe_definitions *deleted, struct text *out,
                         struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < deleted->count; i++) {
        const struct probe_definition *probe = &deleted->items[i];
        struct error failure;

        if (!settings->dry_run && installed_probes_remove(dir, probe, &failure) < 0) {
            if (result < 0)
                notice("%s", error->message);
            result = error_set(error, failure.code, "%s", failure.message);
        } else if (!settings->quiet) {
            report_printf(out, "%s event: %s:%s\n", settings->dry_run ? "Would remove" : "Removed",
                          probe->group, probe->event);
        }
    }
    return result;
}

static int resolve_all(const struct probe_settings *settings, const struct tracefs_dir *dir,
                       struct probe_definitions *list, struct error *error)
{
    struct cached_target cache = {0};
    int result = 0;

    for (size_t i = 0; i < settings->count && result == 0; i++) {
        const struct action_request *request = &settings->requests[i];

        if (request->action == PROBE_DELETE)
            continue;
        if (dir && !settings->dry_run && !probe_definition_is_raw(request->text))
            result = installed_probes_check(dir, request->binary != NULL, error);
        if (result == 0 && !target_for(&cache, settings, request, error))
            result = error_result(error);
        if (result == 0)
            result = probe_resolve(cache.target, request->text, &settings->resolve, list, error);
    }
    target_close(cache.target);
    for (size_t i = 0; i < list->count && result == 0; i++)
        probe_definition_warn(&list->items[i], i ? &list->items[i - 1] : NULL);
    return result;
}

static void print_definitions(const struct probe_definitions *list, struct text *out)
{
    for (size_t i = 0; i < list->count; i++) {
        AUTO_FREE char *line = probe_definition_format(&list->items[i]);

        report_printf(out, "%s\n", line);
    }
}

static void announce(const struct probe_settings *settings, struct probe_definitions *list,
                     struct text *out)
{
    if (settings->verbose)
        print_definitions(list, out);
    text_printf(out, "%s new event%s:\n", settings->dry_run ? "Would add" : "Added",
                list->count > 1 ? "s" : "");
    for (size_t i = 0; i < list->count; i++)
        report_printf(
            out, "  %-20s (on %s)\n",
            probe_printf(&list->arena, "%s:%s", list->items[i].group, list->items[i].event),
            list->items[i].origin);
    if (!settings->dry_run)
        text_printf(out, "\nTrace %s with, for example:\n\n\tweft trace -e %s\n\n",
                    list->count > 1 ? "them" : "it",
                    probe_definition_name(&list->items[list->count - 1], &list->arena));
}

/* Everything is worked out before anything is changed, so a mistake costs no probe. */
static int change_probes(const struct probe_settings *settings, const struct tracefs_dir *dir,
                         struct text *out, struct error *error)
{
    SCOPED(probe_definitions_free)
    struct probe_definitions existing = {0}, deleted = {0}, added = {0};

    if (resolve_all(settings, dir, &added, error) < 0 ||
        installed_probes_read(dir, &existing, error) < 0 ||
        choose_deleted(settings, &existing, &deleted, error) < 0 ||
        probe_definitions_number(&added, &existing, settings->force, error) < 0 ||
        delete_probes(settings, dir, &deleted, out, error) < 0 ||
        (!settings->dry_run && installed_probes_add(dir, &added, NULL, error) < 0))
        return error_result(error);
    if (added.count && !settings->quiet)
        announce(settings, &added, out);
    return 0;
}

static int define_probes(const struct probe_settings *settings, struct text *out,
                         struct error *error)
{
    SCOPED(probe_definitions_free) struct probe_definitions list = {0};

    if (resolve_all(settings, NULL, &list, error) < 0 ||
        probe_definitions_number(&list, &(struct probe_definitions){0}, true, error) < 0)
        return error_result(error);
    print_definitions(&list, out);
    return 0;
}

static int report_types(const struct probe_settings *settings, const struct action_request *request,
                        struct target *target, struct text *out, struct error *error)
{
    struct type_report_options options = settings->types;
    bool lists_globals = request->action == PROBE_GLOBALS;

    options.filter = lists_globals && request->text ? request->text : settings->variables.filter;
    if (options.filter && name_filter_matches(options.filter, "", error) < 0)
        return error_result(error);
    if (lists_globals)
        return report_globals(out, target, &options, error);
    if (!settings->old_build)
        return report_layout(out, target, request->text, &options, error);

    struct target *old = target_open(&(struct target_options){.binary = settings->old_build,
                                                              .symfs = settings->target.symfs,
                                                              .takes_objects = true,
                                                              .offline = true},
                                     error);
    int result =
        old ? report_diff(out, old, target, request->text, &options, error) : error_result(error);

    target_close(old);
    return result;
}

static int report(const struct probe_settings *settings, const struct action_request *request,
                  struct target *target, struct text *out, struct error *error)
{
    const char *filter = settings->variables.filter ? settings->variables.filter : "!_*";

    switch (request->action) {
    case PROBE_LINES:
        return report_lines(out, target, request->text, error);
    case PROBE_VARIABLES:
        return report_variables(out, target, request->text, &settings->resolve,
                                &settings->variables, error);
    case PROBE_FUNCTIONS:
        return report_functions(out, target, request->text ? request->text : filter,
                                settings->demangled, error);
    default:
        return report_types(settings, request, target, out, error);
    }
}

int probe_perform(const struct probe_settings *settings, struct text *out, struct error *error)
{
    enum probe_action action = settings->requests->action;
    SCOPED(tracefs_dir_close) struct tracefs_dir dir = {.fd = -1};
    struct cached_target cache = {0};
    int result = 0;

    if (action == PROBE_DEFINE)
        return define_probes(settings, out, error);
    if (action == PROBE_ADD || action == PROBE_DELETE || action == PROBE_LIST) {
        if (tracefs_dir_open(&dir, error) < 0)
            return error_result(error);
        return action == PROBE_LIST ? list_probes(settings, &dir, out, error)
                                    : change_probes(settings, &dir, out, error);
    }
    for (size_t i = 0; i < settings->count && result == 0; i++)
        result = target_for(&cache, settings, &settings->requests[i], error)
                     ? report(settings, &settings->requests[i], cache.target, out, error)
                     : error_result(error);
    target_close(cache.target);
    return result;
}
