/* Attaches the programs: to many places with one link where the kernel can, or else to each. */
#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "state.h"

#include "probes.skel.h"
#include "source/bpf/shared.h"
#include "source/bpf/support.h"
#include "tracefs/mount.h"
#include "tracefs/probe/transient.h"

/* Older headers lack some of these. */
static const uint32_t attach_types[HOOKUPS] = {
    [HOOKUP_KPROBE_MULTI] = BPF_TRACE_KPROBE_MULTI,
    [HOOKUP_UPROBE_MULTI] = 48,
    [HOOKUP_UPROBE_SESSION] = 57,
};

enum {
    ENOTSUPP = 524, /* the kernel's own, which leaks out */
    MULTI_RETURN = 1,
    LONGEST_PROLOGUE = 8, /* from a function's start to the call that ftrace patches */
};

/* BPF_LINK_CREATE's part of union bpf_attr. */
struct multi_link_request {
    uint32_t program, target, attach_type, flags;
    union {
        struct {
            uint32_t flags, count;
            uint64_t symbols, addresses, cookies;
        } kernel;
        struct {
            uint64_t path, offsets, semaphores, cookies;
            uint32_t count, flags, pid, padding;
        } user;
    };
};

/* Returns the link's descriptor or a negative errno. */
static int link_many(int program, enum probe_hookup hookup, const char *path,
                     const uint64_t *addresses, const uint64_t *cookies, size_t count,
                     uint32_t flags)
{
    struct multi_link_request request = {(uint32_t)program, .attach_type = attach_types[hookup],
                                         .user = {0}};

    if (hookup == HOOKUP_KPROBE_MULTI) {
        request.kernel.flags = flags;
        request.kernel.count = (uint32_t)count;
        request.kernel.addresses = (uintptr_t)addresses;
        request.kernel.cookies = (uintptr_t)cookies;
    } else {
        request.user.flags = flags;
        request.user.count = (uint32_t)count;
        request.user.path = (uintptr_t)path;
        request.user.offsets = (uintptr_t)addresses;
        request.user.cookies = (uintptr_t)cookies;
    }

    long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));

    return fd < 0 ? -errno : (int)fd;
}

/* A kernel that has the link gets as far as finding fault with its places. */
bool hookup_works(enum probe_hookup hookup)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                       {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_types[hookup]);
    AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, PROGRAM_LICENCE, nothing,
                                           ARRAY_SIZE(nothing), &options);

    if (hookup == HOOKUP_KPROBE_MULTI)
        return link_many(program, hookup, NULL, (void *)1, NULL, 1, 0) == -EFAULT;
    return link_many(program, hookup, "/", &(uint64_t){0}, NULL, 1, 0) == -EBADF && program >= 0;
}

static struct bpf_program *program_for(const struct bpf_probes *probes, enum probe_hookup hookup)
{
    struct bpf_program *const programs[HOOKUPS] = {
        probes->programs->progs.on_single_probe, probes->programs->progs.on_kprobe_multi,
        probes->programs->progs.on_uprobe_multi, probes->programs->progs.on_uprobe_session};

    return programs[hookup];
}

void hookup_prepare(struct bpf_probes *probes, enum probe_hookup hookup)
{
    bpf_program__set_autoload(program_for(probes, hookup), true);
    bpf_program__set_expected_attach_type(program_for(probes, hookup), attach_types[hookup]);
}

static int keep_link(struct bpf_probes *probes, int link)
{
    if (link >= 0)
        *ARRAY_PUSH(probes->links.ids, probes->links.count) = (uint32_t)link;
    return MIN(link, 0);
}

static int refuse(const struct bpf_probes *probes, size_t place, int result, struct error *error)
{
    return error_set(error, -result, "the kernel refuses to attach %s: %s",
                     probes->places[place].spec->name,
                     strerror(result == -ENOTSUPP ? ENOTSUP : -result));
}

/* A group's places that are still in the running. */
struct bulk_attach {
    struct bpf_probes *probes;
    const struct place_group *group;
    uint64_t *addresses, *places;
    size_t count, attached;
    int refusal; /* the kernel's latest */
    struct probe_refusals refusals;
};

static int link_range(const struct bulk_attach *bulk, size_t first, size_t count,
                      enum hit_phase phase)
{
    const struct place_group *group = bulk->group;
    AUTO_FREE uint64_t *cookies = xcalloc(count, sizeof(*cookies));

    for (size_t i = 0; i < count; i++)
        cookies[i] = (uint64_t)phase << 32 | bulk->places[first + i];
    return keep_link(bulk->probes,
                     link_many(bpf_program__fd(program_for(bulk->probes, group->hookup)),
                               group->hookup, group->path, bulk->addresses + first, cookies, count,
                               phase == HIT_RETURN ? MULTI_RETURN : 0));
}

static void leave_out(struct bulk_attach *bulk, size_t index)
{
    struct perf_event_spec *spec = bulk->probes->places[bulk->places[index]].spec;

    spec->is_refused = true;
    probe_refusals_add(&bulk->refusals,
                       bulk->group->path ? REFUSED_INSTRUCTION : REFUSED_UNTRACEABLE,
                       strchr(spec->name, ':') + 1);
}

/* This list takes as long to read as kallsyms, so it is read only once a link has been refused. */
static void keep_traceable(struct bulk_attach *bulk)
{
    SCOPED(tracefs_dir_close) struct tracefs_dir dir = {.fd = -1};
    AUTO_FREE char *list = tracefs_dir_open(&dir, IGNORED_ERROR) < 0
                               ? NULL
                               : file_read(NULL, "%s/available_filter_functions_addrs", dir.path);
    struct map patched = {0};
    size_t kept = 0;

    for (char *rest = list, *line; (line = strsep(&rest, "\n"));)
        map_put(&patched, strtoull(line, NULL, 16), list);
    for (size_t i = 0; i < bulk->count; i++) {
        bool is_listed = !list;

        for (uint64_t offset = 0; offset <= LONGEST_PROLOGUE; offset += 4)
            is_listed |= map_get(&patched, bulk->addresses[i] + offset) != NULL;
        if (!is_listed) {
            leave_out(bulk, i);
            continue;
        }
        bulk->addresses[kept] = bulk->addresses[i];
        bulk->places[kept++] = bulk->places[i];
    }
    bulk->count = kept;
    map_free(&patched, NULL);
}

/* One place that the kernel refuses fails a whole link, so halves are tried until it is found. */
static int attach_range(struct bulk_attach *bulk, size_t first, size_t count, struct error *error)
{
    const struct place_group *group = bulk->group;
    bool is_session = group->hookup == HOOKUP_UPROBE_SESSION;
    bool is_first_try = !bulk->refusal;

    if (!count)
        return 0;
    if (probe_progress_step(bulk->probes->reader->events.progress, "attaching", 0, 0, error) < 0)
        return error_result(error);

    int result = link_range(bulk, first, count,
                            is_session         ? HIT_EITHER
                            : group->is_return ? HIT_RETURN
                                               : HIT_ENTRY);

    if (result == 0) {
        bulk->attached += count;
        result = group->is_call && !is_session ? link_range(bulk, first, count, HIT_RETURN) : 0;
    } else if (result == -EINVAL || result == -ENOTSUPP || result == -ENOEXEC) {
        bulk->refusal = result;
        if (is_first_try && !group->path) {
            keep_traceable(bulk);
            return attach_range(bulk, 0, bulk->count, error);
        }
        if (count == 1)
            leave_out(bulk, first);
        return count == 1 ? 0
                          : attach_range(bulk, first, count / 2, error)
                                ?: attach_range(bulk, first + count / 2, count - count / 2, error);
    }
    return result < 0 ? refuse(bulk->probes, bulk->places[first], result, error) : 0;
}

static int attach_in_bulk(struct bpf_probes *probes, const struct place_group *group,
                          struct error *error)
{
    AUTO_FREE uint64_t *addresses = xcalloc(group->count, sizeof(*addresses));
    AUTO_FREE uint64_t *places = xcalloc(group->count, sizeof(*places));
    struct bulk_attach bulk = {probes, group, addresses, places, .count = group->count};

    for (size_t i = 0; i < group->count; i++) {
        places[i] = group->first + i;
        addresses[i] = probes->plans.plans[places[i]].address ?: probes->places[places[i]].offset;
    }
    if (attach_range(&bulk, 0, bulk.count, error) < 0)
        return error_result(error);
    if (!bulk.attached)
        return refuse(probes, group->first, bulk.refusal, error);
    probe_refusals_report(&bulk.refusals, group->count);
    return 0;
}

/*
 * The perf events stay disabled, and only hold the probes. A kprobe needs one. A uprobe's must be
 * those of the scope, since they decide which processes get its breakpoint.
 */
static int attach_singly(struct bpf_probes *probes, struct place_group *group, struct error *error)
{
    uint32_t cpu = (uint32_t)sched_getcpu();
    struct scope scope = group->path ? probes->reader->scope : (struct scope){.system_wide = true};
    int program = bpf_program__fd(program_for(probes, HOOKUP_SINGLE)), result = 0;
    struct map handles = {0};

    scope.cpus = (struct id_list){&cpu, 1};
    scope.cgroup_directory = NULL;
    group->bare.progress = probes->reader->events.progress;
    if (perf_handles_open(&group->handles, &group->bare, &scope, START_NEVER, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < group->handles.count; i++)
        map_put(&handles, (uintptr_t)group->handles.items[i].spec, &group->handles.items[i]);
    for (size_t i = 0; i < group->count * HIT_PHASES && result == 0; i++) {
        uint64_t place = group->first + i / HIT_PHASES, phase = i % HIT_PHASES;
        const struct perf_event_spec *bare = probes->places[place].bare[phase];
        const struct perf_handle *handle = map_get(&handles, (uintptr_t)bare);
        LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = phase << 32 | place);

        probes->places[place].spec->is_refused |= bare && bare->is_refused;
        if (handle)
            result =
                keep_link(probes, bpf_link_create(program, handle->fd, BPF_PERF_EVENT, &options));
        if (result < 0)
            refuse(probes, place, result, error);
    }
    map_free(&handles, NULL);
    return result;
}

int attach_group(struct bpf_probes *probes, struct place_group *group, struct error *error)
{
    int result = group->hookup == HOOKUP_SINGLE ? attach_singly(probes, group, error)
                                                : attach_in_bulk(probes, group, error);

    probe_progress_end(probes->reader->events.progress);
    return result;
}

int attach_scheduling(struct bpf_probes *probes, struct error *error)
{
    struct bpf_program *program;

    bpf_object__for_each_program(program, probes->programs->obj) {
        int result =
            bpf_program__type(program) == BPF_PROG_TYPE_TRACING
                ? keep_link(probes, bpf_raw_tracepoint_open(NULL, bpf_program__fd(program)))
                : 0;

        if (result < 0)
            return explain_bpf_failure("watch the scheduler", -result, error);
    }
    return 0;
}

uint64_t count_missed_hits(const struct bpf_probes *probes)
{
    const struct transient_probes *in_tracefs = probes->reader->events.probes;
    uint64_t missed = in_tracefs ? transient_probes_misses(in_tracefs) : 0;

    for (size_t i = 0; i < probes->links.count; i++) {
        /* struct bpf_link_info, as Linux 6.7 has it for kprobe_multi. */
        struct {
            uint32_t type, id, program_id;
            uint64_t addresses;
            uint32_t count, flags;
            uint64_t missed;
        } info = {0};

        bpf_obj_get_info_by_fd((int)probes->links.ids[i], &info, &(uint32_t){sizeof(info)});
        missed += info.type == BPF_LINK_TYPE_KPROBE_MULTI ? info.missed : 0;
    }
    return missed;
}
