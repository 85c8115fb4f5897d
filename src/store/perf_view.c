#include "store/perf_view.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "record/chunks.h"
#include "record/frames.h"
#include "store/auxtrace_info.h"

enum {
    BUILD_ID_SIZE = 20,
    LONGEST_PATH = 4095,
    LONGEST_CALLCHAIN = 1024, /* of each half */
    LARGEST_RAW = 40 * 1024,
};

/* What perf has been told of a task. */
struct view_task {
    char comm[COMM_SIZE];
    bool ended;
};

static uint64_t time_of(const struct perf_view *view, const struct record *record)
{
    return record->time ? record->time - view->clock_offset : 0;
}

static void put_task_ids(struct text *out, const struct record *record)
{
    put_u32(out, record->pid);
    put_u32(out, record->tid);
}

/* Ends any record but a sample. The id 0 stands for the first event. */
static void end_with_sample_id(const struct perf_view *view, const struct record *record,
                               const struct view_event *event, struct text *out, size_t start)
{
    put_padding(out, start);
    put_task_ids(out, record);
    put_u64(out, time_of(view, record));
    put_u64(out, record->cpu);
    put_u64(out, event ? event->id : 0);
    file_record_end(out, start);
}

static struct view_task *told_of(struct perf_view *view, struct task *task)
{
    return attachment_get(&task->attachments, view, sizeof(struct view_task), NULL);
}

static void put_comm(struct perf_view *view, const struct record *record, struct task *task,
                     bool executed, struct text *out)
{
    if (!record->comm[0] || !task)
        return;

    struct view_task *told = told_of(view, task);

    if (strcmp(told->comm, record->comm) == 0 && !executed)
        return;
    memcpy(told->comm, record->comm, COMM_SIZE);

    size_t start =
        file_record_begin(out, PERF_RECORD_COMM, executed ? PERF_RECORD_MISC_COMM_EXEC : 0);

    put_task_ids(out, record);
    text_add_bytes(out, record->comm, strlen(record->comm) + 1);
    end_with_sample_id(view, record, NULL, out, start);
}

static void put_task(struct perf_view *view, const struct record_task *change, struct task *task,
                     struct text *out)
{
    const struct record *record = &change->header;
    struct view_task *told = told_of(view, task);
    bool forks = change->change == TASK_FORKED;
    bool ends = change->change == TASK_EXITED || change->change == TASK_GONE;

    /* One source may tell of an end, and another of its status. */
    if (forks || (ends && !told->ended)) {
        size_t start = file_record_begin(out, forks ? PERF_RECORD_FORK : PERF_RECORD_EXIT, 0);

        put_u32(out, record->pid);
        put_u32(out, change->other_pid);
        put_u32(out, record->tid);
        put_u32(out, change->other_tid);
        put_u64(out, time_of(view, record));
        end_with_sample_id(view, record, NULL, out, start);
        *told = (struct view_task){.ended = ends};
    }
    if (!ends)
        put_comm(view, record, task, change->change == TASK_EXECUTED, out);
}

static void put_mapping(const struct perf_view *view, const struct record_mapping *mapping,
                        struct text *out)
{
    const struct record *record = &mapping->header;
    const struct chunk *name = record_find_chunk(record, CHUNK_NAME);
    const struct chunk *build_id = record_find_chunk(record, CHUNK_BUILD_ID);
    bool in_kernel = record->flags & MAPPING_KERNEL;
    bool has_build_id = build_id && build_id->length && build_id->length <= BUILD_ID_SIZE;
    unsigned misc = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

    if (!name)
        return;
    if (!in_kernel && !(mapping->protection & PROT_EXEC))
        misc |= PERF_RECORD_MISC_MMAP_DATA;
    if (has_build_id)
        misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;

    size_t start = file_record_begin(out, PERF_RECORD_MMAP2, (uint16_t)misc);

    put_u32(out, in_kernel ? UINT32_MAX : record->pid);
    put_u32(out, in_kernel ? 0 : record->tid);
    put_u64(out, mapping->start);
    put_u64(out, mapping->length);
    put_u64(out, mapping->file_offset);
    if (has_build_id) {
        put_u32(out, build_id->length);
        text_add_bytes(out, chunk_data(build_id), build_id->length);
        text_add_repeated(out, 0, BUILD_ID_SIZE - build_id->length);
    } else {
        put_u32(out, mapping->device_major);
        put_u32(out, mapping->device_minor);
        put_u64(out, mapping->inode);
        put_u64(out, 0);
    }
    put_u32(out, mapping->protection);
    put_u32(out, mapping->map_flags);
    text_add_bytes(out, chunk_data(name), MIN(name->length, (uint32_t)LONGEST_PATH));
    text_add_char(out, '\0');
    end_with_sample_id(view, record, NULL, out, start);
}

/* A recording keeps only the frames of a stack, so its callchain is made again from those. */
static void put_frames_as_callchain(const struct chunk *frames, struct text *out)
{
    size_t start = out->length, position = 0;
    uint64_t count = 0, context = 0;
    struct frame frame;

    put_u64(out, count);
    while (count < 2 * (uint64_t)LONGEST_CALLCHAIN && frame_next(frames, &position, &frame)) {
        uint64_t half = frame.flags & FRAME_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;

        if (frame.flags & (FRAME_INLINED | FRAME_INTERPRETED))
            continue;
        if (half != context)
            put_u64(out, half);
        put_u64(out, frame.address);
        count += 1U + (half != context);
        context = half;
    }
    memcpy(out->data + start, &count, sizeof(count));
}

static void put_callchain(const struct record *record, struct text *out)
{
    const struct chunk *halves[] = {record_find_chunk(record, CHUNK_KERNEL_CALLCHAIN),
                                    record_find_chunk(record, CHUNK_USER_CALLCHAIN)};
    const uint64_t contexts[] = {PERF_CONTEXT_KERNEL, PERF_CONTEXT_USER};
    size_t counts[2];

    if (!halves[0] && !halves[1] && record_find_chunk(record, CHUNK_FRAMES))
        return put_frames_as_callchain(record_find_chunk(record, CHUNK_FRAMES), out);
    for (size_t i = 0; i < 2; i++)
        counts[i] = halves[i] ? MIN(halves[i]->length / 8, (uint32_t)LONGEST_CALLCHAIN) : 0;
    put_u64(out, counts[0] + !!counts[0] + counts[1] + !!counts[1]);
    for (size_t i = 0; i < 2; i++) {
        if (!counts[i])
            continue;
        put_u64(out, contexts[i]);
        text_add_bytes(out, chunk_data(halves[i]), counts[i] * 8);
    }
}

static size_t put_sample(struct perf_view *view, const struct record *record, struct task *task,
                         struct text *out)
{
    const struct record_event *event = RECORD_AS(event, record);
    const struct view_event *type = map_get(&view->events_by_type, event->type_id);
    const struct chunk *raw = record_find_chunk(record, CHUNK_RAW);
    size_t raw_offset = 0;

    if (!type)
        return 0;
    put_comm(view, record, task, false, out);

    uint16_t misc =
        record->flags & EVENT_IN_KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    size_t start = file_record_begin(out, PERF_RECORD_SAMPLE, misc);

    put_u64(out, type->id);
    put_u64(out, event->ip);
    put_task_ids(out, record);
    put_u64(out, time_of(view, record));
    if (type->attributes.sample_type & PERF_SAMPLE_ADDR)
        put_u64(out, event->address);
    put_u64(out, record->cpu);
    put_u64(out, event->period ? event->period : 1);
    if (type->attributes.sample_type & PERF_SAMPLE_CALLCHAIN)
        put_callchain(record, out);
    if (type->attributes.sample_type & PERF_SAMPLE_RAW) {
        uint32_t length = raw ? MIN(raw->length, (uint32_t)LARGEST_RAW) : 0;

        put_u32(out, ALIGN8(length + 4) - 4);
        if (raw && length == raw->length)
            raw_offset = out->length - start;
        if (raw)
            text_add_bytes(out, chunk_data(raw), length);
    }
    file_record_end(out, start);
    return raw_offset;
}

static void put_aux_data(struct perf_view *view, const struct record_aux *aux, struct text *out,
                         uint64_t file_offset)
{
    const struct chunk *data = record_find_chunk(&aux->header, CHUNK_RAW);

    if (!data)
        return;

    struct auxtrace_record record = {
        .header = {.type = FILE_RECORD_AUXTRACE, .size = sizeof(record)},
        .size = ALIGN8(data->length),
        .offset = aux->offset,
        .reference = auxtrace_reference(),
        .index = aux->header.cpu,
        .tid = UINT32_MAX,
        .cpu = aux->header.cpu,
    };

    put_u64(&view->aux_index, file_offset + out->length);
    put_u64(&view->aux_index, sizeof(record));
    text_add_bytes(out, &record, sizeof(record));
    text_add_bytes(out, chunk_data(data), data->length);
    text_add_repeated(out, 0, record.size - data->length);
}

static void put_aux_notice(const struct perf_view *view, const struct record_aux *aux,
                           struct text *out)
{
    size_t start;

    if (aux->notice == AUX_STARTED) {
        start = file_record_begin(out, PERF_RECORD_ITRACE_START, 0);
        put_task_ids(out, &aux->header);
    } else if (aux->notice == AUX_HARDWARE_ID) {
        start = file_record_begin(out, FILE_RECORD_HARDWARE_ID, 0);
        put_u64(out, aux->offset);
    } else {
        start = file_record_begin(out, PERF_RECORD_AUX, 0);
        put_u64(out, aux->offset);
        put_u64(out, aux->size);
        put_u64(out, aux->aux_flags);
    }
    end_with_sample_id(view, &aux->header, map_get(&view->events_by_type, aux->type_id), out,
                       start);
}

static void put_loss(const struct perf_view *view, const struct record *record, struct text *out)
{
    size_t start = file_record_begin(out, PERF_RECORD_LOST, 0);

    put_u64(out, 1);
    put_u64(out, RECORD_AS(lost, record)->count);
    end_with_sample_id(view, record, NULL, out, start);
}

/* The record's sample_id must be replaced, so only records of a known length can pass. */
static void put_passthrough(const struct perf_view *view, const struct record *record,
                            struct text *out)
{
    const struct chunk *raw = record_find_chunk(record, CHUNK_RAW);
    const struct perf_event_header *header = raw ? chunk_data(raw) : NULL;

    if (!header || raw->length < sizeof(*header) + 8)
        return;

    const char *body = (const char *)(header + 1);
    size_t left = raw->length - sizeof(*header);
    size_t length = header->type == PERF_RECORD_SWITCH_CPU_WIDE ? 8 : 0;

    if (header->type == PERF_RECORD_KSYMBOL && left > 16)
        length = MIN(16 + strnlen(body + 16, left - 16) + 1, left);
    else if (header->type != PERF_RECORD_SWITCH && header->type != PERF_RECORD_SWITCH_CPU_WIDE)
        return;

    size_t start = file_record_begin(out, header->type, header->misc);

    text_add_bytes(out, body, length);
    end_with_sample_id(view, record, view->aux_event, out, start);
}

static void describe_aux(struct perf_view *view, struct text *out)
{
    const char *name = view->aux_event->name;
    AUTO_FREE char *pmu = xstrndup(name, strcspn(name, "/"));

    auxtrace_info_put(out,
                      &(struct aux_setup){pmu, &view->aux_event->attributes,
                                          view->options->snapshot, view->options->system_wide});
    view->aux_is_described = true;
}

static void take_session(struct perf_view *view, const struct record *record)
{
    if (view->session.header.size)
        return;
    view->session = *RECORD_AS(session, record);
    if (view->options->has_calls) {
        perf_view_define(view, define_call_tracepoint(&view->maker, RECORD_ENTER));
        perf_view_define(view, define_call_tracepoint(&view->maker, RECORD_EXIT));
    }
}

size_t perf_view_put(struct perf_view *view, const struct record *record, struct task *task,
                     struct text *out, uint64_t file_offset)
{
    struct made_tracepoint made = as_tracepoint(&view->maker, record);

    if (made.type)
        perf_view_define(view, made.type);
    if (record->type == RECORD_SESSION)
        take_session(view, record);
    if (record->type == RECORD_SESSION || record->type == RECORD_EVENT_TYPE)
        return 0;
    /* perf takes formats from a pipe only once, and more types may come before the start. */
    if (view->is_pipe && !view->announced && !record->time && !made.event)
        out = &view->early;
    else if (view->is_pipe)
        perf_view_announce(view, out);
    if (view->aux_event && !view->aux_is_described)
        describe_aux(view, out);
    if (made.event) {
        size_t raw_offset = put_sample(view, made.event, task, out);

        return made.event == record ? raw_offset : 0;
    }
    if (record->type == RECORD_TASK && task)
        put_task(view, RECORD_AS(task, record), task, out);
    else if (record->type == RECORD_MAPPING)
        put_mapping(view, RECORD_AS(mapping, record), out);
    else if (record->type == RECORD_AUX && RECORD_AS(aux, record)->notice == AUX_DATA)
        put_aux_data(view, RECORD_AS(aux, record), out, file_offset);
    else if (record->type == RECORD_AUX && RECORD_AS(aux, record)->notice != AUX_SNAPSHOT)
        put_aux_notice(view, RECORD_AS(aux, record), out);
    else if (record->type == RECORD_LOST)
        put_loss(view, record, out);
    else if (record->type == RECORD_PASSTHROUGH)
        put_passthrough(view, record, out);
    return 0;
}

void perf_view_free(struct perf_view *view)
{
    for (size_t i = 0; i < view->event_count; i++) {
        free(view->events[i]->name);
        free(view->events[i]->format);
        free(view->events[i]);
    }
    free(view->events);
    map_free(&view->events_by_type, NULL);
    tracepoint_maker_free(&view->maker);
    text_free(&view->aux_index);
    text_free(&view->early);
}
