#include "tracefs/probe/transient.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/parse.h"
#include "tracefs/probe/installed.h"
#include "tracefs/probe/selector.h"

#define GROUP_PREFIX "weft_"

enum {
    ID_STEP = 10000000, /* above every pid */
    ID_TRIES = 400,
};

/*
 * A pid says nothing across PID namespaces, so a run owns the group weft_N by holding a lock on
 * byte N of a file in tracefs, which is one file however it is mounted.
 */
struct transient_probes {
    struct tracefs_dir dir;
    int locks;
    struct error failure; /* why there is no group */
    char group[32];
    struct probe_definitions made;
    struct transient_event *events;
};

static bool set_lock(const struct transient_probes *probes, uint64_t id, short type)
{
    struct flock lock = {.l_type = type, .l_start = (off_t)id, .l_len = 1};

    return fcntl(probes->locks, F_OFD_SETLK, &lock) == 0;
}

static void sweep(const struct transient_probes *probes)
{
    SCOPED(probe_definitions_free) struct probe_definitions all = {0};
    uint64_t id;

    installed_probes_read(&probes->dir, &all, IGNORED_ERROR);
    for (size_t i = 0; i < all.count; i++) {
        const char *group = all.items[i].group;

        if (starts_with(group, GROUP_PREFIX) && parse_unsigned(group + strlen(GROUP_PREFIX), &id) &&
            id <= UINT32_MAX && set_lock(probes, id, F_WRLCK)) {
            installed_probes_remove(&probes->dir, &all.items[i], IGNORED_ERROR);
            set_lock(probes, id, F_UNLCK);
        }
    }
}

static int claim_group(struct transient_probes *probes, struct error *error)
{
    if (tracefs_dir_open(&probes->dir, error) < 0)
        return error_result(error);
    probes->locks = openat(probes->dir.fd, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
    if (probes->locks < 0 && errno == ENOENT)
        probes->locks = openat(probes->dir.fd, "kprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
    if (probes->locks < 0) {
        error_format(error, errno, "cannot open the probes in tracefs: %s", strerror(errno));
        /* The check replaces that message with one that names the cause, if it fails too. */
        installed_probes_check(&probes->dir, error->code != ENOENT, error);
        return error_result(error);
    }
    sweep(probes);
    for (uint64_t i = 0, id = (uint64_t)getpid(); i < ID_TRIES; i++, id += ID_STEP)
        if (set_lock(probes, id, F_WRLCK))
            return snprintf(probes->group, sizeof(probes->group), GROUP_PREFIX "%" PRIu64, id);
    return error_set(error, errno, "cannot reserve a group of probes: %s", strerror(errno));
}

struct transient_probes *transient_probes_new(void)
{
    struct transient_probes *probes = xcalloc(1, sizeof(*probes));

    probes->locks = -1;
    claim_group(probes, &probes->failure);
    return probes;
}

static int resolve(const struct probe_selector *selector, struct probe_definitions *list,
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

static int install(struct transient_probes *probes, struct probe_definitions *list,
                   struct error *error)
{
    SCOPED(probe_definitions_free) struct probe_definitions existing = {0};

    for (size_t i = 0; i < list->count; i++)
        list->items[i].group = probes->group;

    int result = installed_probes_read(&probes->dir, &existing, error);

    if (result == 0)
        result = probe_definitions_number(list, &existing, true, error);
    for (size_t i = 0; i < list->count && result == 0; i++) {
        list->items[i].first_event = NULL; /* no other command selects these by name */
        probe_definition_warn(&list->items[i], i ? &list->items[i - 1] : NULL);
    }
    return result < 0 ? result : installed_probes_add(&probes->dir, list, error);
}

static void remember(struct transient_probes *probes, const char *kind,
                     const struct probe_definitions *list)
{
    struct arena *arena = &probes->made.arena;

    probes->events = arena_alloc(arena, list->count * sizeof(*probes->events));
    for (size_t i = 0; i < list->count; i++) {
        const struct probe_definition *item = &list->items[i];

        *ARRAY_PUSH(probes->made.items, probes->made.count) =
            (struct probe_definition){.group = probes->group,
                                      .event = probe_strdup(arena, item->event),
                                      .path = item->path ? probe_strdup(arena, item->path) : NULL};
        probes->events[i] = (struct transient_event){
            .name = probe_printf(arena, "%s:%s", probes->group, item->event),
            .shown = probe_printf(arena, "%s:%s", kind, item->event),
            .enums = probe_strdup(arena, item->enums ?: "")};
    }
}

int transient_probes_add(struct transient_probes *probes, const struct probe_selector *selector,
                         const struct transient_event **events, struct error *error)
{
    SCOPED(probe_definitions_free) struct probe_definitions list = {0};

    if (probe_selector_check(selector, error) < 0)
        return error_result(error);
    if (!*probes->group)
        return error_set(error, probes->failure.code, "%s", probes->failure.message);
    if (installed_probes_check(&probes->dir, selector->target.binary != NULL, error) < 0 ||
        resolve(selector, &list, error) < 0 || install(probes, &list, error) < 0)
        return error_result(error);
    remember(probes, selector->kind, &list);
    *events = probes->events;
    return (int)list.count;
}

void transient_probes_free(struct transient_probes *probes)
{
    if (!probes)
        return;
    /* A probe that is still in use is left for the next run's sweep. */
    for (size_t i = 0; i < probes->made.count; i++)
        installed_probes_remove(&probes->dir, &probes->made.items[i], IGNORED_ERROR);
    if (probes->locks >= 0)
        close(probes->locks);
    tracefs_dir_close(&probes->dir);
    probe_definitions_free(&probes->made);
    free(probes);
}
