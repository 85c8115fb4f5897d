/* Loads the programs, and connects them to the reader's rings. */
#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "proc/time_namespace.h"
#include "state.h"

#include "probes.skel.h"
#include "source/bpf/kernel_btf.h"
#include "source/bpf/support.h"

struct bpf_probes *bpf_probes_new(struct perf_reader *reader)
{
    struct bpf_probes *probes = xcalloc(1, sizeof(*probes));

    probes->reader = reader;
    probes->clock_offset = time_namespace_offset();
    reader->tag = clock_now() ^ (uint64_t)getpid() << 40;
    return probes;
}

__attribute__((format(printf, 2, 0))) static int
print_warning(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level == LIBBPF_WARN ? vfprintf(stderr, format, arguments) : 0;
}

static int fill_array(struct bpf_map *map, void *values, size_t count)
{
    AUTO_FREE uint32_t *keys = xcalloc(count + 1, sizeof(*keys));
    uint32_t written = (uint32_t)count;

    for (uint32_t i = 0; i < count; i++)
        keys[i] = i;
    return count ? bpf_map_update_batch(bpf_map__fd(map), keys, values, &written, NULL) : 0;
}

/* A CPU that comes online gets new events. */
static int connect_outputs(struct bpf_probes *probes)
{
    const struct perf_handles *handles = &probes->reader->handles;
    int map = bpf_map__fd(probes->programs->maps.outputs), result = 0;

    probes->connected = handles->items;
    for (const struct perf_handle *handle = handles->items;
         handle < handles->items + handles->count; handle++)
        for (uint32_t i = 0; i < probes->output_count && result == 0; i++)
            if (handle->spec == probes->outputs[i])
                result = bpf_map_update_elem(
                    map, &(uint32_t){i * probes->programs->rodata->scope.cpus + handle->cpu},
                    &handle->fd, BPF_ANY);
    return result;
}

static int load(struct bpf_probes *probes)
{
    const struct perf_reader *reader = probes->reader;
    const struct probe_plans *plans = &probes->plans;
    AUTO_CLOSE int btf_fd = memfd_create("btf", MFD_CLOEXEC);
    char btf_path[KERNEL_BTF_PATH_SIZE];
    LIBBPF_OPTS(bpf_object_open_opts, options,
                .btf_custom_path = kernel_btf_path(btf_fd, btf_path) ? btf_path : NULL);
    struct probe_programs *programs = probes->programs = probe_programs__open_opts(&options);
    int cpus = libbpf_num_possible_cpus();
    struct bpf_program *program;

    if (!programs || cpus < 0)
        return programs ? cpus : -errno;
    programs->rodata->scope = (struct probe_scope){
        reader->scope.system_wide ? 0 : reader->tag, (uint32_t)cpus, reader->scope.cpus.count > 0,
        reader_follows_return_addresses(reader), probes->called.count > 0};
    bpf_map__set_max_entries(programs->maps.outputs,
                             (uint32_t)cpus * (uint32_t)probes->output_count);
    bpf_map__set_max_entries(programs->maps.plans, (uint32_t)plans->count + 1);
    bpf_map__set_max_entries(programs->maps.fetches, (uint32_t)plans->fetch_count + 1);
    for (size_t i = 0; i < probes->group_count; i++)
        hookup_prepare(probes, probes->groups[i].hookup);
    bpf_object__for_each_program(program, programs->obj)
        if (bpf_program__type(program) == BPF_PROG_TYPE_TRACING)
            bpf_program__set_autoload(program, probes->scheduling != NULL);

    int result = options.btf_custom_path ? kernel_btf_extract(bpf_object__btf(programs->obj),
                                                              btf_fd, &(struct kernel_name){0}, 0)
                                         : 0;

    return result ?: probe_programs__load(programs)
               ?: fill_array(programs->maps.plans, plans->plans, plans->count)
               ?: fill_array(programs->maps.fetches, plans->fetches, plans->fetch_count)
               ?: connect_outputs(probes);
}

int bpf_probes_attach(struct bpf_probes *probes, struct error *error)
{
    if (!probes->output_count)
        return 0;

    libbpf_print_fn_t earlier =
        libbpf_set_print(probes->reader->config->verbose ? print_warning : NULL);
    int result = load(probes);

    libbpf_set_print(earlier);
    if (result < 0) {
        probe_programs__destroy(probes->programs);
        probes->programs = NULL;
        explain_bpf_failure("load the programs for probes", -result, error);
        if (!probes->group_count)
            notice("--sched shows only the time on a CPU here: %s", error->message);
        return probes->group_count ? error_result(error) : 0;
    }
    for (size_t i = 0; i < probes->group_count; i++)
        if (attach_group(probes, &probes->groups[i], error) < 0)
            return error_result(error);
    return probes->scheduling ? attach_scheduling(probes, error) : 0;
}

void bpf_probes_set_running(struct bpf_probes *probes, bool running)
{
    if (probes->programs)
        probes->programs->bss->counts.running = running;
}

void bpf_probes_drain(struct bpf_probes *probes, struct record_sink *out)
{
    struct perf_reader *reader = probes->reader;

    if (!probes->programs)
        return;
    if (probes->connected != reader->handles.items)
        connect_outputs(probes);

    uint64_t lost = __atomic_load_n(&probes->programs->bss->counts.lost, __ATOMIC_RELAXED);

    if (lost == probes->lost)
        return;

    struct record_lost *loss = record_begin(&reader->record, RECORD_LOST);

    loss->header.time = clock_now();
    loss->count = lost - probes->lost;
    probes->lost = lost;
    reader->source.stats.lost += loss->count;
    out->accept(out, &loss->header);
}

static void report_misses(const struct bpf_probes *probes)
{
    const struct probe_counts *counts = &probes->programs->bss->counts;
    uint64_t missed = count_missed_hits(probes);

    if (counts->too_deep)
        notice("%" PRIu64 " calls have no result, since they were inside %d others",
               counts->too_deep, MAX_CALL_DEPTH);
    if (counts->unreturned)
        notice("%" PRIu64 " calls have no result, since the kernel dropped their returns",
               counts->unreturned);
    if (missed)
        notice("the kernel missed %" PRIu64 " hits on the whole machine, because it was handling "
               "another probe, or too many calls were in progress at once",
               missed);
}

void bpf_probes_free(struct bpf_probes *probes)
{
    if (probes->programs && probes->reader->start_time)
        report_misses(probes);
    for (size_t i = 0; i < probes->links.count; i++)
        close((int)probes->links.ids[i]);
    for (size_t i = 0; i < probes->group_count; i++) {
        perf_handles_close(&probes->groups[i].handles);
        perf_event_list_free(&probes->groups[i].bare);
        free(probes->groups[i].path);
    }
    probe_programs__destroy(probes->programs);
    probe_plans_free(&probes->plans);
    id_list_free(&probes->links);
    map_free(&probes->called, NULL);
    free(probes->groups);
    free(probes->places);
    free(probes->outputs);
    free(probes);
}
