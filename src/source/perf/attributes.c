/* Decides what each event of a reader records, and on which clock. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "abi/table.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "proc/time_namespace.h"
#include "source/perf/reader_parts.h"

#define EVERY_RECORD (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

enum {
    DEFAULT_STACK_COPY = 32 << 10,
    DEFAULT_FREQUENCY = 4000,
    TRACER_FRAMES = 8, /* room for the frames of the tracepoint itself, which are not shown */
    CLOCK_READINGS = 8,
};

void perf_ask_for_stack(struct perf_origin *origin, const struct stack_request *request,
                        bool with_kernel)
{
    struct perf_event_attr *attr = &origin->attr;

    if (!request->depth)
        return;

    long limit = kernel_setting("perf_event_max_stack", DEFAULT_STACK_DEPTH);

    origin->stack_depth = request->depth;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->sample_max_stack = (uint16_t)MIN((long)request->depth + TRACER_FRAMES, limit);
    attr->exclude_callchain_kernel = !with_kernel;
    if (with_kernel && ABI_NATIVE == ABI_AARCH64) {
        attr->sample_type |= PERF_SAMPLE_REGS_INTR;
        attr->sample_regs_intr = PERF_LINK_REGISTER;
    }
    if (request->method != CALL_GRAPH_DWARF)
        return;
    attr->exclude_callchain_user = 1;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = perf_unwinding_registers();
    attr->sample_stack_user = request->copy_size ?: DEFAULT_STACK_COPY;
}

struct perf_event_attr reader_idle_attr(const struct perf_reader *reader)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = EVERY_RECORD,
        .sample_id_all = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = !reader->own_clock,
        .clockid = reader->own_clock ? 0 : CLOCK_MONOTONIC,
    };
}

/* A cgroup v1 hierarchy can own the controller, whose ids then mean nothing in cgroup2. */
static bool perf_knows_cgroup2(void)
{
    AUTO_FREE char *memberships = file_read(NULL, "/proc/self/cgroup");
    return memberships && !strstr(memberships, "perf_event");
}

/* Until some controller is enabled in the hierarchy, perf may know only the root cgroup. */
static bool perf_knows_cgroup(const char *directory, struct perf_event_attr attr)
{
    AUTO_CLOSE int cgroup = directory ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

    if (cgroup < 0)
        return true;

    AUTO_CLOSE int fd = perf_open(&attr, cgroup, sched_getcpu(), PERF_FLAG_PID_CGROUP);

    return fd != -ENOENT;
}

static int detect_features(struct perf_reader *reader, struct error *error)
{
    struct perf_event_attr attr = reader_idle_attr(reader);
    int result = perf_try(&attr);

    if (result < 0)
        return perf_explain_refusal("perf events", &attr, -result, error);
    attr.sample_type |= PERF_SAMPLE_CGROUP;
    reader->samples_cgroups = perf_knows_cgroup2() && perf_try(&attr) == 0 &&
                              perf_knows_cgroup(reader->scope.cgroup_directory, attr);
    if (!reader->samples_cgroups)
        reader->scope.cgroup_directory = NULL;
    attr = reader_idle_attr(reader);
    attr.read_format = PERF_FORMAT_LOST;
    reader->counts_losses = perf_try(&attr) == 0;
    return 0;
}

/* Renames this thread to its own name, and compares the kernel's stamp on that with ours. */
static int measure_clock_offset(struct perf_reader *reader, struct error *error)
{
    struct perf_event_attr attr = reader_idle_attr(reader);
    uint64_t tightest = UINT64_MAX;
    struct perf_ring ring = {0};
    char name[COMM_SIZE] = "";

    attr.comm = 1;

    AUTO_CLOSE int fd = perf_open(&attr, 0, -1, 0);
    int result = fd < 0 ? fd : perf_ring_map(&ring, fd, (uint64_t)getpagesize());

    prctl(PR_GET_NAME, name);
    for (int reading = 0; reading < CLOCK_READINGS && result == 0; reading++) {
        uint64_t before = clock_now();

        prctl(PR_SET_NAME, name);

        uint64_t span = clock_now() - before;
        const struct perf_event_header *header =
            perf_ring_refresh(&ring) ? perf_ring_next(&ring) : NULL;
        struct perf_sample sample;

        if (header && span < tightest && perf_sample_parse(&attr, header, &sample)) {
            tightest = span;
            reader->clock_offset = (int64_t)(before + span / 2 - sample.time);
        }
    }
    perf_ring_unmap(&ring);
    return result < 0 ? perf_explain_refusal("perf's clock", &attr, -result, error) : 0;
}

static void add_sideband(struct perf_reader *reader)
{
    struct perf_event_spec *spec =
        perf_event_list_add(&reader->events, "perf events on the target");
    struct perf_event_attr *attr = &spec->origin.attr;

    *attr = reader_idle_attr(reader);
    attr->config2 = reader->tag;
    attr->task = attr->comm = attr->comm_exec = 1;
    attr->mmap = attr->mmap2 = attr->build_id = reader->parts != 0;
    attr->mmap_data = (reader->parts & SEED_DATA) != 0;
    /* Decoding a hardware trace needs to know which task ran when. */
    attr->context_switch = reader->own_clock;
    if (attr->build_id && perf_try(attr) < 0)
        attr->build_id = 0;
    spec->is_sideband = true;
    reader->sideband = spec;
}

static void choose_period(struct perf_origin *origin)
{
    struct perf_event_attr *attr = &origin->attr;
    bool is_clock =
        attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;

    if (!attr->sample_period && origin->kind == EVENT_SAMPLE &&
        (attr->type != PERF_TYPE_SOFTWARE || is_clock)) {
        long limit = kernel_setting("perf_event_max_sample_rate", DEFAULT_FREQUENCY);

        attr->freq = 1;
        attr->sample_freq = (uint64_t)MIN(limit, DEFAULT_FREQUENCY);
    }
    attr->sample_period = attr->sample_period ?: 1;
    /*
     * Without PERF_SAMPLE_PERIOD, a tracepoint that counts nanoseconds fires once for each. With
     * it, a software event ignores its period.
     */
    if (attr->freq || attr->sample_period == 1)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
}

static void complete(const struct perf_reader *reader, struct perf_event_spec *spec)
{
    const struct capture_wants *wants = &reader->config->wants;
    const struct perf_event_attr idle = reader_idle_attr(reader);
    struct perf_origin *origin = &spec->origin;
    struct perf_event_attr *attr = &origin->attr;

    origin->clock_offset = reader->clock_offset;
    origin->names_ip = wants->recording;
    attr->sample_type |= EVERY_RECORD;
    attr->sample_id_all = 1;
    attr->use_clockid = idle.use_clockid;
    attr->clockid = idle.clockid;
    attr->read_format = reader->counts_losses ? PERF_FORMAT_LOST : 0;
    if (spec == reader->sideband)
        return;
    choose_period(origin);
    if (spec->selector)
        attr->sample_type |= PERF_SAMPLE_IP;
    if (origin->kind == EVENT_TRACEPOINT)
        attr->sample_type |= PERF_SAMPLE_RAW;
    if (origin->kind == EVENT_MAJOR_FAULT || origin->kind == EVENT_MINOR_FAULT)
        attr->sample_type |= PERF_SAMPLE_ADDR;
    if (origin->kind != EVENT_AUX && wants->context && reader->samples_cgroups)
        attr->sample_type |= PERF_SAMPLE_CGROUP;
    if (origin->kind != EVENT_AUX && spec->selector)
        perf_ask_for_stack(origin, &spec->selector->stack, true);
}

int reader_settle_attributes(struct perf_reader *reader, struct error *error)
{
    for (size_t i = 0; i < reader->events.count; i++)
        reader->own_clock |=
            reader->config->wants.recording && reader->events.specs[i]->origin.kind == EVENT_AUX;
    reader->clock_offset = time_namespace_offset();
    if (detect_features(reader, error) < 0 ||
        (reader->own_clock && measure_clock_offset(reader, error) < 0))
        return error_result(error);
    if (reader->scope.by_uid && reader->events.count)
        reader_watch_uids(reader);
    add_sideband(reader);
    for (size_t i = 0; i < reader->events.count; i++)
        complete(reader, reader->events.specs[i]);
    return 0;
}
