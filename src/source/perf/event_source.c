/* The source of tracepoints, probes, faults and AUX notices, and of mappings. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/file.h"
#include "debuginfo/build_id.h"
#include "record/chunks.h"
#include "source/bpf/probes/probes.h"
#include "tracefs/probe/selector.h"
#include "tracefs/probe/transient.h"

#ifdef __aarch64__
#define TEXT_START "_stext" /* its kallsyms has no _text */
#else
#define TEXT_START "_text"
#endif

struct event_source {
    struct perf_reader reader;
    struct probe_progress progress;
    void (*stop_reader)(struct source *source);
};

static void send_kernel_mapping(struct perf_reader *reader, const char *module, uint64_t start,
                                uint64_t length)
{
    AUTO_FREE char *name =
        module ? xasprintf("[%s]", module) : xstrdup("[kernel.kallsyms]" TEXT_START);
    struct build_id id = build_id_of_kernel(module);
    struct record_mapping *mapping = record_begin(&reader->record, RECORD_MAPPING);
    struct record_sink *backlog = perf_reader_backlog(reader);

    mapping->header.flags = MAPPING_KERNEL;
    mapping->start = start;
    mapping->length = length;
    mapping->file_offset = module ? 0 : start;
    mapping->protection = PROT_READ | PROT_EXEC;
    record_add_text(&reader->record, CHUNK_NAME, name);
    if (id.length)
        record_add_chunk(&reader->record,
                         (struct chunk){.kind = CHUNK_BUILD_ID, .length = id.length}, id.bytes);
    backlog->accept(backlog, record_in(&reader->record));
}

/* Both stay 0 if addresses are hidden. kallsyms is slow to read, so this stops at _etext.
 */
static void find_kernel_text(uint64_t *start, uint64_t *end)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    char line[600];

    while (symbols && !*end && fgets(line, sizeof(line), symbols)) {
        const char *name = strrchr(line, ' ') ?: "";

        if (strcmp(name, " " TEXT_START "\n") == 0)
            *start = strtoull(line, NULL, 16);
        if (strcmp(name, " _etext\n") == 0)
            *end = strtoull(line, NULL, 16);
    }
    if (symbols)
        fclose(symbols);
}

/* The kernel and its modules get the names that they have in a perf.data file. */
static void send_kernel_mappings(struct perf_reader *reader)
{
    AUTO_FREE char *modules = file_read(NULL, "/proc/modules");
    uint64_t start = 0, end = 0, size;
    char name[64];

    find_kernel_text(&start, &end);
    if (start && end > start)
        send_kernel_mapping(reader, NULL, start, end - start);
    for (char *rest = modules, *line; (line = strsep(&rest, "\n"));)
        if (sscanf(line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, name, &size, &start) == 3 &&
            start)
            send_kernel_mapping(reader, name, start, size);
}

static void describe_events(struct perf_reader *reader)
{
    struct record_sink *backlog = perf_reader_backlog(reader);

    for (size_t i = 0; i < reader->events.count; i++) {
        const struct perf_event_spec *spec = reader->events.specs[i];

        if (!spec->selector || spec->is_refused)
            continue;
        perf_describe(&reader->record, &spec->origin, spec->name, spec->format_text)->flags =
            spec->type_flags;
        if (spec->selector->kind == SELECT_PROBE)
            record_add_text(&reader->record, CHUNK_STRING, spec->selector->probe->label);
        else if (spec->first_place)
            record_add_text(&reader->record, CHUNK_STRING, spec->first_place);
        backlog->accept(backlog, record_in(&reader->record));
    }
}

static int open_events(struct perf_reader *reader, struct error *error)
{
    const struct source_config *config = reader->config;
    bool has_aux = false;

    if (perf_event_list_select(&reader->events, config->selection, error) < 0)
        return error_result(error);
    reader->parts = config->mappings ? SEED_CODE : 0;
    for (size_t i = 0; i < reader->events.count; i++) {
        const struct perf_origin *origin = &reader->events.specs[i]->origin;

        has_aux |= origin->kind == EVENT_AUX;
        if (origin->kind == EVENT_MAJOR_FAULT || origin->kind == EVENT_MINOR_FAULT)
            reader->parts |= SEED_CODE | SEED_DATA;
        if (strstr(reader->events.specs[i]->format_text ?: "", " __probe_"))
            reader->parts |= SEED_CODE;
    }
    if (!reader->events.probes)
        reader->events.progress = NULL;
    if (perf_reader_open(reader, error) < 0 || bpf_probes_attach(reader->events.bpf, error) < 0)
        return error_result(error);
    reader->events.progress = NULL;
    if (config->snapshot && !has_aux)
        return error_set(error, EINVAL,
                         "--snapshot needs an event with an AUX area, such as "
                         "-e intel_pt//; 'weft list pmu' shows them");
    if (config->records_compactly && has_aux)
        return error_set(error, EINVAL,
                         "a hardware trace is for perf to decode, and perf cannot read the small "
                         "form; leave out --compact and --keep");
    describe_events(reader);
    if (config->wants.recording && config->selection->any_events)
        send_kernel_mappings(reader);
    return 0;
}

/* Ctrl-C at a terminal goes to the command, even while that waits to be released. */
static bool is_interrupted(const void *context)
{
    const struct source_config *config = context;

    return (config->ending && *config->ending) ||
           (config->workload && !config->is_delayed && workload_has_ended(config->workload));
}

static struct bpf_probes *probes_of(struct source *source)
{
    return CONTAINER_OF(source, struct perf_reader, source)->events.bpf;
}

static struct record *translate(struct perf_reader *reader, const struct perf_event_spec *spec,
                                const struct perf_sample *sample)
{
    return bpf_probes_translate(reader->events.bpf, spec, sample);
}

static int start(struct source *source, struct error *error)
{
    int result = perf_reader_start(source, error);

    bpf_probes_set_running(probes_of(source), true);
    return result;
}

static int drain(struct source *source, struct record_sink *out, uint64_t *complete,
                 struct error *error)
{
    int result = perf_reader_drain(source, out, complete, error);

    bpf_probes_drain(probes_of(source), out);
    return result;
}

static void stop(struct source *source)
{
    bpf_probes_set_running(probes_of(source), false);
    CONTAINER_OF(source, struct event_source, reader.source)->stop_reader(source);
}

static void free_source(struct source *source)
{
    transient_probes_hand_over(CONTAINER_OF(source, struct perf_reader, source)->events.probes);
    bpf_probes_free(probes_of(source));
    perf_reader_free(source);
}

static struct source *event_source_open(const struct source_config *config, struct error *error)
{
    struct event_source *events = xcalloc(1, sizeof(*events));
    struct perf_reader *reader = &events->reader;
    struct source *source = &reader->source;

    perf_reader_init(reader, config, "events");
    events->progress = (struct probe_progress){is_interrupted, .context = config};
    events->stop_reader = source->stop;
    reader->events.progress = &events->progress;
    reader->events.bpf = bpf_probes_new(reader);
    reader->translate = translate;
    source->start = start;
    source->drain = drain;
    source->stop = stop;
    source->free = free_source;
    if (open_events(reader, error) == 0)
        return source;
    free_source(source);
    return NULL;
}

const struct source_type event_source_type = {
    .name = "events",
    .claims = CLAIM(SELECT_TRACEPOINT) | CLAIM(SELECT_PROBE) | CLAIM(SELECT_PMU) |
              CLAIM(SELECT_NAMED) | CLAIM(SELECT_MAJOR_FAULTS) | CLAIM(SELECT_MINOR_FAULTS) |
              CLAIM(SELECT_SCHEDULING) | CLAIM_MAPPINGS,
    .open = event_source_open,
};
