#include "tracefs/probe/transient.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/parse.h"
#include "tracefs/probe/installed.h"
#include "tracefs/probe/selector.h"

#define GROUP_PREFIX "weft_"

enum {
    ID_STEP = 10000000, /* above every pid */
    ID_TRIES = 400,
    MAX_REMOVED_AT_EXIT = 16,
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
    struct probe_definitions named, made;
    int heir; /* a pipe whose end tells another process to remove the probes; or -1 */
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

    probes->locks = probes->heir = -1;
    claim_group(probes, &probes->failure);
    return probes;
}

static void remember(struct probe_definitions *kept, const struct probe_definitions *list)
{
    for (const struct probe_definition *item = list->items; item < list->items + list->count;
         item++)
        *ARRAY_PUSH(kept->items, kept->count) = (struct probe_definition){
            .group = item->group,
            .event = probe_strdup(&kept->arena, item->event),
            .path = item->path ? probe_strdup(&kept->arena, item->path) : NULL};
}

int transient_probes_resolve(struct transient_probes *probes, const struct probe_selector *selector,
                             struct probe_definitions *list, struct error *error)
{
    if (probe_selector_check(selector, error) < 0)
        return error_result(error);
    if (!*probes->group)
        return error_set(error, probes->failure.code, "%s", probes->failure.message);
    if (installed_probes_check(&probes->dir, selector->target.binary != NULL, error) < 0 ||
        probe_selector_resolve(selector, list, error) < 0 ||
        (!probes->named.count && installed_probes_read(&probes->dir, &probes->named, error) < 0))
        return error_result(error);
    for (size_t i = 0; i < list->count; i++)
        list->items[i].group = probes->group;
    probe_definitions_number(list, &probes->named, true, error);
    remember(&probes->named, list);
    probe_definitions_warn(list, selector->resolve.pairs);
    return 0;
}

int transient_probes_install(struct transient_probes *probes, struct probe_definitions *list,
                             struct probe_progress *progress, struct error *error)
{
    int result = installed_probes_add(&probes->dir, list, progress, error);

    remember(&probes->made, list);
    return result;
}

uint64_t transient_probes_misses(const struct transient_probes *probes)
{
    SCOPED(probe_definitions_free) struct probe_definitions all = {0};
    uint64_t misses = 0;

    if (probes->made.count)
        installed_probes_count(&probes->dir, &all, IGNORED_ERROR);
    for (size_t i = 0; i < all.count; i++)
        misses += strcmp(all.items[i].group, probes->group) == 0 ? all.items[i].misses : 0;
    return misses;
}

/* A probe that is still in use is left for the next run's sweep. */
static void remove_all(const struct transient_probes *probes)
{
    for (size_t i = 0; i < probes->made.count; i++)
        installed_probes_remove(&probes->dir, &probes->made.items[i], IGNORED_ERROR);
}

static _Noreturn void inherit(const struct transient_probes *probes, int pipe)
{
    unsigned low = (unsigned)MIN(probes->dir.fd, probes->locks);
    unsigned high = (unsigned)MAX(probes->dir.fd, probes->locks);
    char nothing;

    /* Whoever reads weft's output must see its end. */
    if (low)
        close_range(0, low - 1, 0);
    setsid();
    prctl(PR_SET_NAME, "weft-cleaner");
    while (read(pipe, &nothing, 1) < 0 && errno == EINTR)
        continue;
    close_range(low + 1, high - 1, 0);
    close_range(high + 1, ~0U, 0);
    remove_all(probes);
    _exit(0);
}

void transient_probes_hand_over(struct transient_probes *probes)
{
    int ends[2];

    if (!probes || probes->made.count <= MAX_REMOVED_AT_EXIT || pipe2(ends, O_CLOEXEC) != 0)
        return;

    /* The pipe may have taken a low descriptor that is free again. */
    AUTO_CLOSE int reader = fcntl(ends[0], F_DUPFD_CLOEXEC, MAX(probes->dir.fd, probes->locks));
    pid_t child = reader < 0 ? -1 : fork();

    close(ends[0]);
    if (child <= 0)
        close(ends[1]);
    if (child == 0)
        inherit(probes, reader);
    if (child > 0)
        probes->heir = ends[1];
}

void transient_probes_free(struct transient_probes *probes)
{
    if (!probes)
        return;
    if (probes->heir >= 0)
        close(probes->heir);
    else
        remove_all(probes);
    if (probes->locks >= 0)
        close(probes->locks);
    tracefs_dir_close(&probes->dir);
    probe_definitions_free(&probes->named);
    probe_definitions_free(&probes->made);
    free(probes);
}
