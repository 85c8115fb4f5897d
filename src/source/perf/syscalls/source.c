/* Syscalls from the raw_syscalls tracepoints, each sample as a record of its own. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "abi/fatal_signal.h"
#include "base/alloc.h"
#include "record/failure.h"
#include "source/blocked_calls.h"
#include "source/perf/syscalls/descriptor_names.h"
#include "source/perf/syscalls/follow.h"
#include "source/unseen_requests.h"

enum {
    GENERATED_AND_QUEUED = 0, /* signal_generate's `result` */
};

/* The fields of a raw_syscalls event, which every 64-bit kernel lays out alike. */
struct syscall_fields {
    uint64_t common;
    int64_t number;
    uint64_t values[SYSCALL_ARGS]; /* the arguments, or the result */
};

struct syscall_source {
    struct perf_reader reader;
    struct backend_facts facts;
    struct descriptor_names *names;
    struct follower follower;
    const struct perf_event_spec *exit, *deliver, *generate;
};

static struct record *translate_enter(struct syscall_source *source,
                                      const struct perf_event_spec *spec,
                                      const struct perf_sample *sample)
{
    struct text *buffer = &source->reader.record;
    enum abi abi = perf_sample_abi(&spec->origin, sample);
    struct syscall_fields fields;

    if (sample->raw_size < sizeof(fields))
        return NULL;
    memcpy(&fields, sample->raw, sizeof(fields));
    if (traits_of(&source->facts, abi, (int32_t)fields.number)->watcher != spec->origin.type_id)
        return NULL;

    struct record_enter *enter = perf_begin_record(buffer, RECORD_ENTER, &spec->origin, sample);

    enter->number = (int32_t)fields.number;
    enter->abi = abi;
    for (size_t i = 0; i < SYSCALL_ARGS; i++)
        enter->args[i] = abi == ABI_NATIVE ? fields.values[i] : (uint32_t)fields.values[i];
    if (source->facts.config->wants.ip) {
        struct user_registers registers;

        perf_read_registers(&spec->origin, sample, &registers);
        record_add_chunk(buffer, (struct chunk){.kind = CHUNK_IP, .address = registers.ip}, NULL);
    }
    perf_add_stack(buffer, &spec->origin, sample);
    return record_in(buffer);
}

/* x86 keeps the arguments in their registers, so an exit without an enter can still be shown. */
static void add_arguments(struct text *buffer, const struct perf_event_spec *spec,
                          const struct perf_sample *sample)
{
    static const uint8_t dwarf_numbers[][SYSCALL_ARGS] = {
        [ABI_X86_64] = {5, 4, 1, 10, 8, 9}, [ABI_I386] = {3, 1, 2, 6, 7, 5}};
    struct user_registers registers;
    uint64_t args[SYSCALL_ARGS];

    perf_read_registers(&spec->origin, sample, &registers);
    if (!sample->registers || registers.abi >= ARRAY_SIZE(dwarf_numbers))
        return;
    for (size_t i = 0; i < SYSCALL_ARGS; i++)
        args[i] = registers.values[dwarf_numbers[registers.abi][i]];
    record_add_chunk(buffer, (struct chunk){.kind = CHUNK_RAW, .length = sizeof(args)}, args);
}

static struct record *translate_exit(struct syscall_source *source,
                                     const struct perf_sample *sample)
{
    const size_t size = offsetof(struct syscall_fields, values) + sizeof(int64_t);
    struct text *buffer = &source->reader.record;
    struct syscall_fields fields;

    if (sample->raw_size < size)
        return NULL;
    memcpy(&fields, sample->raw, size);

    struct record_exit *exit =
        perf_begin_record(buffer, RECORD_EXIT, &source->exit->origin, sample);

    exit->number = (int32_t)fields.number;
    exit->abi = perf_sample_abi(&source->exit->origin, sample);
    exit->result = (int64_t)fields.values[0];
    add_arguments(buffer, source->exit, sample);
    return record_in(buffer);
}

static uint64_t field_of(const struct perf_event_spec *spec, const struct perf_sample *sample,
                         const char *name)
{
    return event_field_number(event_format_field(spec->origin.format, name), sample->raw,
                              sample->raw_size);
}

static struct record *translate_signal(struct syscall_source *source,
                                       const struct perf_event_spec *spec,
                                       const struct perf_sample *sample)
{
    bool is_sent = spec == source->generate;
    int32_t head[] = {(int32_t)field_of(spec, sample, "sig"),
                      (int32_t)field_of(spec, sample, "errno"),
                      (int32_t)field_of(spec, sample, "code")};
    uint32_t target = (uint32_t)field_of(spec, sample, is_sent ? "pid" : "common_pid");

    if (is_sent && field_of(spec, sample, "result") != GENERATED_AND_QUEUED)
        return NULL;

    struct record_signal *signal =
        perf_begin_record(&source->reader.record, RECORD_SIGNAL, &spec->origin, sample);

    signal->signal = head[0];
    signal->abi = ABI_NATIVE;
    memcpy(signal->info, head, sizeof(head));
    memcpy(signal->info + SIGNAL_TARGET_OFFSET, &target, sizeof(target));
    if (is_sent)
        signal->header.flags = SIGNAL_SENT;
    else if (field_of(spec, sample, "sa_handler") == (uintptr_t)SIG_DFL)
        signal->header.flags = SIGNAL_UNHANDLED;
    if (!source->facts.config->selection->only_fatal_signals ||
        (signal->header.flags == SIGNAL_UNHANDLED && is_fatal_by_default(head[0])))
        perf_add_stack(&source->reader.record, &spec->origin, sample);
    return record_in(&source->reader.record);
}

static struct record *translate_path(struct syscall_source *source,
                                     const struct perf_event_spec *spec,
                                     const struct perf_sample *sample)
{
    const struct event_field *field = path_field(spec->origin.format);
    struct text *buffer = &source->reader.record;
    size_t length;
    const uint8_t *path =
        field ? event_field_bytes(field, sample->raw, sample->raw_size, &length) : NULL;

    if (!path || !length)
        return NULL;

    struct chunk chunk = {
        .kind = CHUNK_STRING,
        .length = (uint32_t)strnlen((const char *)path, length),
        .address = field_of(spec, sample, PATH_ADDRESS_FIELD),
    };

    perf_begin_record(buffer, RECORD_CALL_DATA, &spec->origin, sample);
    record_add_chunk(buffer, chunk, path);
    return record_in(buffer);
}

static struct record *translate(struct perf_reader *reader, const struct perf_event_spec *spec,
                                const struct perf_sample *sample)
{
    struct syscall_source *source = CONTAINER_OF(reader, struct syscall_source, reader);

    if (spec == source->exit)
        return translate_exit(source, sample);
    if (spec->origin.type_id < source->exit->origin.type_id)
        return translate_enter(source, spec, sample);
    if (spec == source->deliver || spec == source->generate)
        return translate_signal(source, spec, sample);
    return translate_path(source, spec, sample);
}

static int start(struct source *base, struct error *error)
{
    struct syscall_source *source = CONTAINER_OF(base, struct syscall_source, reader.source);
    struct id_list pids = {0};

    if (perf_reader_start(base, error) < 0)
        return error_result(error);
    if (source->names)
        perf_reader_list_processes(&source->reader, &pids);
    for (size_t i = 0; i < pids.count; i++)
        descriptor_names_seed(source->names, pids.ids[i]);
    id_list_free(&pids);
    mention_ring_of_targets(source->facts.config, &source->follower.has_seen_ring);
    if (!scope_has_conditions(source->facts.config->scope))
        find_blocked_calls(source->facts.config, NULL, perf_reader_backlog(&source->reader));
    return 0;
}

static int drain(struct source *base, struct record_sink *out, uint64_t *complete,
                 struct error *error)
{
    struct syscall_source *source = CONTAINER_OF(base, struct syscall_source, reader.source);

    if (source->names)
        descriptor_names_tick(source->names);
    return perf_reader_drain(base, out, complete, error);
}

static const struct record *refine(struct source *base, struct model *model,
                                   const struct record *record)
{
    struct syscall_source *source = CONTAINER_OF(base, struct syscall_source, reader.source);

    record = perf_reader_refine(base, model, record);
    return record ? follow_record(&source->follower, model, record) : NULL;
}

static void free_source(struct source *base)
{
    struct syscall_source *source = CONTAINER_OF(base, struct syscall_source, reader.source);

    follower_destroy(&source->follower);
    descriptor_names_free(source->names);
    perf_reader_free(base);
}

static bool needs_paths(const struct backend_facts *facts)
{
    for (enum abi abi = 0; abi < ABI_COUNT && facts->config->wants.paths; abi++) {
        for (int32_t number = 0; number < SYSCALL_NUMBERS; number++) {
            const struct syscall *syscall = syscall_find(abi, number);

            if (syscall && syscall->path_arguments &&
                (facts->names_descriptors ||
                 selection_syscall(facts->config->selection, abi, number)))
                return true;
        }
    }
    return false;
}

/* Following descriptors takes calls that were not selected, so it must be of some use. */
static bool needs_descriptors(const struct source_config *config)
{
    for (enum abi abi = 0; abi < ABI_COUNT && config->wants.descriptors; abi++) {
        for (int32_t number = 0; number < SYSCALL_NUMBERS; number++) {
            const struct syscall *syscall = syscall_find(abi, number);

            if (syscall && (syscall->entry_plan || syscall->exit_plan) &&
                selection_syscall(config->selection, abi, number))
                return true;
        }
    }
    return false;
}

static void watch_signals(struct syscall_source *source)
{
    struct perf_event_list *events = &source->reader.events;
    struct stack_request stack = {CALL_GRAPH_DWARF, source->facts.config->selection->signal_depth,
                                  0};
    struct error error;
    struct perf_event_spec *deliver =
        perf_event_list_add_tracepoint(events, "signal:signal_deliver", &error);

    source->deliver = deliver;
    source->generate = perf_event_list_add_tracepoint(events, "signal:signal_generate", &error);
    if (!source->deliver || !source->generate)
        notice("the perf backend misses signals here: %s", error.message);
    if (deliver)
        perf_ask_for_stack(&deliver->origin, &stack, false);
}

static int open_events(struct syscall_source *source, struct error *error)
{
    struct perf_event_list *events = &source->reader.events;

    if (watch_syscalls(events, &source->facts, error) < 0)
        return error_result(error);
    source->exit = events->specs[events->count - 1];

    /* Before any notice about paths, so that another backend can take over without one. */
    int fd = perf_open(&source->exit->origin.attr, 0, -1, 0);

    if (fd < 0)
        return perf_explain_refusal(source->exit->name, &source->exit->origin.attr, -fd, error);
    if (source->facts.config->wants.signals)
        watch_signals(source);
    if (needs_paths(&source->facts))
        watch_paths(events, &source->facts);

    int result = perf_reader_open(&source->reader, error);

    close(fd); /* Last, because closing a tracepoint's only event is slow. */
    return result;
}

static struct source *perf_syscall_source_open(const struct source_config *config,
                                               struct error *error)
{
    struct syscall_source *source = xcalloc(1, sizeof(*source));
    const struct scope *scope = config->scope;
    /* A name is safe only if every call of every thread that shares it is seen. */
    bool sees_all_threads = !scope->tids.count && !scope->no_inherit && !scope->cpus.count;

    perf_reader_init(&source->reader, config, "perf");
    source->reader.before_exec = true;
    source->reader.translate = translate;
    source->reader.source.start = start;
    source->reader.source.drain = drain;
    source->reader.source.refine = refine;
    source->reader.source.sees = SEES_SECCOMP;
    source->reader.source.lacks_memory = true;
    source->reader.source.free = free_source;
    source->facts.config = config;
    source->facts.in_first_namespace = source->reader.in_first_namespace;
    source->facts.names_descriptors = sees_all_threads && needs_descriptors(config);
    if (source->facts.names_descriptors)
        source->names = descriptor_names_new();
    follower_init(&source->follower, &source->facts, source->names);
    if (open_events(source, error) == 0)
        return &source->reader.source;
    free_source(&source->reader.source);
    return NULL;
}

const struct source_type perf_syscall_source_type = {
    .name = "perf",
    .claims = CLAIM(SELECT_SYSCALLS),
    .open = perf_syscall_source_open,
    .drawback = "shows less than BPF",
    .cannot_wait = true,
    .lacks_memory = true,
};
