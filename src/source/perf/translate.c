#include "source/perf/translate.h"

#include <sys/mman.h>

enum {
    BUILD_ID_LIMIT = 20,
};

/* The bodies of the kernel's records, which its header gives only as comments. */
struct mapping_body {
    uint32_t pid, tid;
    uint64_t start, length, file_offset;
};

struct mapping2_body {
    struct mapping_body common;
    union {
        struct {
            uint32_t device_major, device_minor;
            uint64_t inode, generation;
        };
        struct {
            uint8_t build_id_size, reserved[3], build_id[BUILD_ID_LIMIT];
        };
    };
    uint32_t protection, flags;
};

struct task_ids {
    uint32_t pid, tid;
};

struct task_body {
    uint32_t pid, parent_pid, tid, parent_tid;
    uint64_t time;
};

/* The state of translating one record. */
struct translation {
    struct text *buffer;
    const struct perf_origin *origin;
    const struct perf_sample *sample;
    uint16_t misc;
    const void *body;
    size_t size; /* of the body, without the sample_id */
};

enum event_kind perf_event_kind(const struct perf_event_attr *attr)
{
    bool has_addresses = attr->type == PERF_TYPE_SOFTWARE && attr->sample_type & PERF_SAMPLE_ADDR;

    if (attr->type == PERF_TYPE_TRACEPOINT)
        return EVENT_TRACEPOINT;
    if (has_addresses && attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ)
        return EVENT_MAJOR_FAULT;
    if (has_addresses && attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN)
        return EVENT_MINOR_FAULT;
    return EVENT_SAMPLE;
}

struct record *perf_describe(struct text *buffer, const struct perf_origin *origin,
                             const char *name, const char *format_text)
{
    struct record_event_type *type = record_begin(buffer, RECORD_EVENT_TYPE);
    struct chunk attributes = {.kind = CHUNK_ATTRIBUTES,
                               .length = sizeof(origin->attr),
                               .address = (uint64_t)origin->clock_offset};

    type->id = origin->type_id;
    type->kind = origin->kind;
    record_add_text(buffer, CHUNK_NAME, name);
    if (format_text)
        record_add_text(buffer, CHUNK_FORMAT, format_text);
    record_add_chunk(buffer, attributes, &origin->attr);
    return record_in(buffer);
}

/* The kernel gives -1 for a task that has been reaped and is still on its way out. */
static uint32_t known_id(uint32_t id)
{
    return id == UINT32_MAX ? 0 : id;
}

void *perf_begin_record(struct text *buffer, enum record_type type,
                        const struct perf_origin *origin, const struct perf_sample *sample)
{
    struct record *record = record_begin(buffer, type);

    record->time = sample->time ? sample->time + (uint64_t)origin->clock_offset : 0;
    record->pid = known_id(sample->pid);
    record->tid = known_id(sample->tid);
    record->cpu = sample->cpu;
    record->cgroup = sample->cgroup;
    return record;
}

static void *begin(const struct translation *in, enum record_type type)
{
    return perf_begin_record(in->buffer, type, in->origin, in->sample);
}

static void ask_for_symbol(struct text *buffer, uint64_t address)
{
    if (address)
        record_add_chunk(buffer, (struct chunk){.kind = CHUNK_SYMBOL, .address = address}, NULL);
}

static void ask_for_field_symbols(const struct translation *in)
{
    const struct event_format *format = in->origin->format;

    for (size_t i = 0; i < format->field_count; i++)
        if (format->fields[i].meaning == MEANS_CODE)
            ask_for_symbol(in->buffer, event_field_number(&format->fields[i], in->sample->raw,
                                                          in->sample->raw_size));
}

static bool translate_sample(const struct translation *in)
{
    const struct perf_origin *origin = in->origin;
    const struct perf_sample *sample = in->sample;
    struct record_event *event = begin(in, RECORD_EVENT);
    bool is_fault = origin->kind == EVENT_MAJOR_FAULT || origin->kind == EVENT_MINOR_FAULT;

    event->type_id = origin->type_id;
    event->ip = sample->ip;
    event->address = sample->address;
    event->period = sample->period;
    if ((in->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
        event->header.flags = EVENT_IN_KERNEL;
    if (sample->raw)
        record_add_chunk(in->buffer, (struct chunk){.kind = CHUNK_RAW, .length = sample->raw_size},
                         sample->raw);
    if (origin->kind != EVENT_TRACEPOINT || (origin->names_ip && !sample->callchain_length))
        ask_for_symbol(in->buffer, sample->ip);
    if (is_fault)
        ask_for_symbol(in->buffer, sample->address);
    if (origin->format && origin->format->has_code)
        ask_for_field_symbols(in);
    perf_add_stack(in->buffer, origin, sample);
    return true;
}

static void add_name(const struct translation *in, size_t offset)
{
    const char *name = (const char *)in->body + offset;
    size_t length = strnlen(name, in->size - offset);

    record_add_chunk(in->buffer, (struct chunk){.kind = CHUNK_NAME, .length = (uint32_t)length},
                     name);
}

static bool translate_mapping(const struct translation *in, bool is_extended)
{
    size_t fixed = is_extended ? sizeof(struct mapping2_body) : sizeof(struct mapping_body);
    bool has_build_id = is_extended && in->misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
    struct mapping2_body body = {.protection = PROT_READ, .flags = MAP_PRIVATE};

    if (in->size < fixed)
        return false;
    if (!(in->misc & PERF_RECORD_MISC_MMAP_DATA))
        body.protection |= PROT_EXEC;
    memcpy(&body, in->body, fixed);

    struct record_mapping *mapping = begin(in, RECORD_MAPPING);

    mapping->header.pid = known_id(body.common.pid);
    mapping->header.tid = known_id(body.common.tid);
    if ((in->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
        mapping->header.flags = MAPPING_KERNEL;
    mapping->start = body.common.start;
    mapping->length = body.common.length;
    mapping->file_offset = body.common.file_offset;
    mapping->protection = body.protection;
    mapping->map_flags = body.flags;
    if (!has_build_id) {
        mapping->device_major = body.device_major;
        mapping->device_minor = body.device_minor;
        mapping->inode = body.inode;
    }
    add_name(in, fixed);
    if (has_build_id && body.build_id_size && body.build_id_size <= BUILD_ID_LIMIT)
        record_add_chunk(in->buffer,
                         (struct chunk){.kind = CHUNK_BUILD_ID, .length = body.build_id_size},
                         body.build_id);
    return true;
}

static bool translate_comm(const struct translation *in)
{
    const struct task_ids *ids = in->body;

    if (in->size < sizeof(*ids))
        return false;

    struct record_task *task = begin(in, RECORD_TASK);
    const char *comm = (const char *)(ids + 1);

    task->header.pid = task->other_pid = known_id(ids->pid);
    task->header.tid = task->other_tid = known_id(ids->tid);
    task->change = in->misc & PERF_RECORD_MISC_COMM_EXEC ? TASK_EXECUTED : TASK_RENAMED;
    memcpy(task->header.comm, comm, strnlen(comm, MIN(in->size - sizeof(*ids), COMM_SIZE - 1U)));
    return true;
}

static bool translate_task(const struct translation *in, enum task_change change)
{
    const struct task_body *body = in->body;

    if (in->size < sizeof(*body))
        return false;

    struct record_task *task = begin(in, RECORD_TASK);

    if (!in->origin->attr.sample_id_all)
        task->header.time = body->time;
    task->header.pid = known_id(body->pid);
    task->header.tid = known_id(body->tid);
    task->change = change;
    task->other_pid = known_id(body->parent_pid);
    task->other_tid = known_id(body->parent_tid);
    return true;
}

/* The count is the last of `words` words. */
static bool translate_loss(const struct translation *in, size_t words)
{
    if (in->size < words * sizeof(uint64_t))
        return false;

    struct record_lost *lost = begin(in, RECORD_LOST);

    lost->count = ((const uint64_t *)in->body)[words - 1];
    return true;
}

static bool translate_aux(const struct translation *in, enum aux_notice notice)
{
    const uint64_t *words = in->body;

    if (in->size < (notice == AUX_HANDED_OVER ? 3 : 1) * sizeof(uint64_t))
        return false;

    struct record_aux *aux = begin(in, RECORD_AUX);

    aux->type_id = in->origin->type_id;
    aux->notice = notice;
    aux->buffer_size = in->origin->aux_size;
    if (notice == AUX_STARTED) {
        aux->header.pid = known_id(((const struct task_ids *)in->body)->pid);
        aux->header.tid = known_id(((const struct task_ids *)in->body)->tid);
        return true;
    }
    aux->offset = words[0];
    if (notice == AUX_HANDED_OVER) {
        aux->size = words[1];
        aux->aux_flags = words[2];
    }
    return true;
}

static bool translate_cgroup(const struct translation *in)
{
    if (in->size < sizeof(uint64_t))
        return false;

    struct record *record = begin(in, RECORD_CGROUP);

    record->cgroup = *(const uint64_t *)in->body;
    add_name(in, sizeof(uint64_t));
    return true;
}

static bool translate(const struct translation *in, const struct perf_event_header *header)
{
    switch (header->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return translate_mapping(in, header->type == PERF_RECORD_MMAP2);
    case PERF_RECORD_COMM:
        return translate_comm(in);
    case PERF_RECORD_FORK:
        return translate_task(in, TASK_FORKED);
    case PERF_RECORD_EXIT:
        return translate_task(in, TASK_GONE);
    case PERF_RECORD_LOST:
        return translate_loss(in, 2);
    case PERF_RECORD_LOST_SAMPLES:
        return translate_loss(in, 1);
    case PERF_RECORD_AUX:
        return translate_aux(in, AUX_HANDED_OVER);
    case PERF_RECORD_ITRACE_START:
        return translate_aux(in, AUX_STARTED);
    case PERF_RECORD_AUX_OUTPUT_HW_ID:
        return translate_aux(in, AUX_HARDWARE_ID);
    case PERF_RECORD_CGROUP:
        return translate_cgroup(in);
    default:
        begin(in, RECORD_PASSTHROUGH);
        record_add_chunk(in->buffer, (struct chunk){.kind = CHUNK_RAW, .length = header->size},
                         header);
        return true;
    }
}

struct record *perf_translate(struct text *buffer, const struct perf_origin *origin,
                              const struct perf_event_header *header,
                              const struct perf_sample *sample)
{
    struct translation in = {buffer, origin, sample, header->misc, header + 1, 0};

    if (header->type == PERF_RECORD_SAMPLE)
        return translate_sample(&in) ? record_in(buffer) : NULL;

    size_t around = sizeof(*header) + perf_trailer_size(&origin->attr);

    in.size = header->size > around ? header->size - around : 0;
    return translate(&in, header) ? record_in(buffer) : NULL;
}
