/*
 * Finds probes that deliver the paths of calls. Compilers split and inline the kernel's getname
 * functions, so every candidate is tried on calls of weft's own.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "source/perf/syscalls/backend.h"
#include "tracefs/probe/installed.h"
#include "tracefs/probe/selector.h"
#include "tracefs/tracepoints.h"

/* struct filename starts with the kernel's copy, and on most kernels the user's address is next. */
#define FETCH " pathname=+0(+0($retval)):string " PATH_ADDRESS_FIELD "=+8($retval):x64"

enum {
    CHECK_RING = 64 << 10,
    CHECK_PATHS = 4,
};

/* Nothing can exist at these, so the calls fail after the lookup. */
static const char check_paths[CHECK_PATHS][24] = {"/dev/null/weft/open", "/dev/null/weft/access",
                                                  "/dev/null/weft/old", "/dev/null/weft/new"};

struct getname_check {
    unsigned seen[CHECK_PATHS];
    size_t last;
    bool has_addresses;
};

const struct event_field *path_field(const struct event_format *format)
{
    for (size_t i = 0; i < format->field_count; i++)
        if (format->fields[i].meaning == MEANS_TEXT && format->fields[i].shape != FIELD_NUMBER)
            return &format->fields[i];
    return NULL;
}

static void judge_sample(struct getname_check *check, const struct event_format *format,
                         const struct perf_sample *sample)
{
    size_t length;
    const uint8_t *path =
        event_field_bytes(path_field(format), sample->raw, sample->raw_size, &length);
    uint64_t address = event_field_number(event_format_field(format, PATH_ADDRESS_FIELD),
                                          sample->raw, sample->raw_size);

    for (size_t i = 0; path && i < CHECK_PATHS; i++) {
        if (length != strlen(check_paths[i]) + 1 || memcmp(path, check_paths[i], length) != 0)
            continue;
        check->seen[i]++;
        check->last = i;
        check->has_addresses &= address == (uintptr_t)check_paths[i];
    }
}

static void make_trial_calls(void)
{
    int fd = openat(AT_FDCWD, check_paths[0], O_PATH | O_CLOEXEC);

    if (fd >= 0)
        close(fd);
    if (access(check_paths[1], F_OK) < 0)
        rename(check_paths[2], check_paths[3]);
}

static void try_event(struct getname_check *check, const struct perf_event_spec *spec)
{
    struct perf_event_attr attr = spec->origin.attr;
    struct perf_ring ring = {0};
    struct perf_sample sample;

    attr.sample_period = 1;
    attr.sample_type = PERF_SAMPLE_RAW;

    int fd = path_field(spec->origin.format) ? perf_open(&attr, 0, -1, 0) : -1;

    if (fd < 0)
        return;
    if (perf_ring_map(&ring, fd, CHECK_RING) == 0) {
        make_trial_calls();
        perf_ring_refresh(&ring);
        for (const struct perf_event_header *header; (header = perf_ring_next(&ring));)
            if (header->type == PERF_RECORD_SAMPLE && perf_sample_parse(&attr, header, &sample))
                judge_sample(check, spec->origin.format, &sample);
    }
    perf_ring_unmap(&ring);
    close(fd);
}

/* Keeps the events from `first` on if together they deliver each path exactly once. */
static bool keep_if_working(struct perf_event_list *events, size_t first,
                            struct backend_facts *facts)
{
    struct getname_check check = {.has_addresses = true};
    bool works = true;

    for (size_t i = first; i < events->count; i++)
        try_event(&check, events->specs[i]);
    for (size_t i = 0; i < CHECK_PATHS; i++)
        works &= check.seen[i] == 1;
    if (!works) {
        perf_event_list_truncate(events, first);
        return false;
    }
    facts->path_order = check.has_addresses ? PATHS_BY_ADDRESS
                        : check.last == 2   ? PATHS_REVERSED
                                            : PATHS_IN_ORDER;
    if (facts->config->verbose)
        notice("paths come from %s", events->specs[first]->name);
    return true;
}

static bool use_installed(struct perf_event_list *events, const struct tracefs_dir *dir,
                          struct backend_facts *facts)
{
    struct name_list names = {0};
    size_t first = events->count;
    struct error ignored;

    name_list_read(&names, "%s/events/probe", dir->path);
    for (size_t i = 0; i < names.count; i++) {
        char *name = xasprintf("probe:%s", names.names[i]);

        if (starts_with(names.names[i], "vfs_getname"))
            perf_event_list_add_tracepoint(events, name, &ignored);
        free(name);
    }
    name_list_free(&names);
    if (events->count == first)
        return false;
    if (keep_if_working(events, first, facts))
        return true;
    notice("probe:vfs_getname does not deliver each path once, so weft uses a probe of its own");
    return false;
}

static int make_own(struct perf_event_list *events, struct backend_facts *facts,
                    struct error *error)
{
    static const char *const candidates[] = {
        "kprobe:getname_flags.part.0%return" FETCH,
        "kprobe:getname_flags%return" FETCH,
        "kprobe:do_getname%return" FETCH,
    };
    size_t first = events->count;

    for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
        struct probe_selector *selector = probe_selector_new(candidates[i]);
        int count = perf_event_list_add_probes(events, selector, error);

        probe_selector_free(selector);
        if (count == -EPERM || count == -EACCES)
            return count;
        /* Its misses are of no interest: a path that is missing shows as an address. */
        for (size_t j = first; j < events->count; j++) {
            free(events->specs[j]->probe_event);
            events->specs[j]->probe_event = NULL;
        }
        if (count > 0 && keep_if_working(events, first, facts))
            return 0;
    }
    return error_set(error, ENOTSUP, "no probe on this kernel's getname functions delivers them");
}

void watch_paths(struct perf_event_list *events, struct backend_facts *facts)
{
    struct tracefs_dir dir;
    struct error error;
    int result = tracefs_dir_open(&dir, &error);

    if (result == 0) {
        if (!use_installed(events, &dir, facts))
            result = installed_probes_check(&dir, false, &error) ?: make_own(events, facts, &error);
        tracefs_dir_close(&dir);
    }
    if (result < 0)
        notice("the perf backend shows paths as addresses here: %.*s",
               (int)strcspn(error.message, ";\n"), error.message);
}
