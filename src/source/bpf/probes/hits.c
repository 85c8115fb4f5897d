/* Turns what the programs send into records. */
#include "abi/table.h"
#include "state.h"

static void *begin(struct bpf_probes *probes, enum record_type type,
                   const struct perf_event_spec *output, const struct perf_sample *sample,
                   const struct probe_hit *hit)
{
    struct record *record =
        perf_begin_record(&probes->reader->record, type, &output->origin, sample);

    record->time = hit->time + (uint64_t)probes->clock_offset;
    return record;
}

static struct probe_fields *add_fields(struct text *buffer, const struct perf_sample *sample,
                                       const struct probe_hit *hit)
{
    size_t start = buffer->length + sizeof(struct chunk);

    record_add_chunk(
        buffer,
        (struct chunk){.kind = CHUNK_RAW, .length = sample->raw_size - (uint32_t)sizeof(*hit)},
        sample->raw + sizeof(*hit));

    struct probe_fields *fields = (void *)(buffer->data + start);

    fields->flags = hit->flags;
    fields->kernel_tid = hit->kernel_tid;
    return fields;
}

static void ask_for_symbol(struct text *buffer, uint64_t address)
{
    record_add_chunk(buffer, (struct chunk){.kind = CHUNK_SYMBOL, .address = address}, NULL);
}

/* Thousands of formats would be slow to parse, and most probes never fire. */
static const struct event_format *format_of(struct perf_event_spec *spec)
{
    if (!spec->origin.format)
        spec->origin.format = event_format_parse(spec->format_text, strlen(spec->format_text));
    return spec->origin.format;
}

static void make_event(struct bpf_probes *probes, const struct perf_event_spec *output,
                       const struct perf_sample *sample, const struct probe_hit *hit)
{
    struct perf_event_spec *spec = probes->places[hit->plan].spec;
    const struct event_format *format = format_of(spec);
    struct text *buffer = &probes->reader->record;
    struct record_event *event = begin(probes, RECORD_EVENT, output, sample, hit);

    event->header.flags = spec->type_flags & PROBE_IN_KERNEL ? EVENT_IN_KERNEL : 0;
    event->type_id = spec->origin.type_id;
    event->ip = sample->ip;
    event->period = 1;
    add_fields(buffer, sample, hit);
    for (size_t i = 0; format && i < format->field_count; i++)
        if (format->fields[i].meaning == MEANS_CODE)
            ask_for_symbol(buffer,
                           event_field_number(&format->fields[i], sample->raw + sizeof(*hit),
                                              sample->raw_size - sizeof(*hit)));
    if (spec->origin.names_ip)
        ask_for_symbol(buffer, sample->ip);
}

/* 0 unless the call failed. A program's negative number need not be an errno. */
static int64_t failure_of(const struct served_place *place, const uint8_t *fields)
{
    const struct planned_event *event = &place->event;
    const struct event_field field = {.element_size = (uint8_t)event->result_size,
                                      .is_signed = event->result_is_signed};
    int64_t result =
        event->result_size ? (int64_t)event_field_element(&field, fields + event->result_at) : 0;

    if (place->spec->type_flags & PROBE_IN_KERNEL)
        return -syscall_error(result);
    return result < 0 ? MAX(result, -LARGEST_ERRNO) : 0;
}

static void make_call(struct bpf_probes *probes, const struct perf_event_spec *output,
                      const struct perf_sample *sample, const struct probe_hit *hit)
{
    const struct served_place *place = &probes->places[hit->plan];
    int32_t number = FIRST_FUNCTION_NUMBER + (int32_t)place->spec->origin.type_id;
    uint64_t other_time = hit->other_time + (uint64_t)probes->clock_offset;
    struct text *buffer = &probes->reader->record;

    if (hit->phase == HIT_ENTRY) {
        struct record_enter *enter = begin(probes, RECORD_ENTER, output, sample, hit);

        enter->header.flags = (hit->flags ? CALL_IN_INTERRUPT : 0) |
                              (place->spec->type_flags & PROBE_IN_KERNEL ? CALL_IN_KERNEL : 0);
        enter->number = number;
        enter->abi = ABI_OTHER;
        enter->args[CALL_IP] = sample->ip;
        enter->args[CALL_TIME] = enter->header.time;
        enter->args[CALLER_TIME] = other_time;
        enter->args[CALL_STACK_POINTER] = hit->stack_pointer;
        enter->args[CALL_RETURN_ADDRESS] = probes->plans.plans[hit->plan].popped == sizeof(uint32_t)
                                               ? (uint32_t)hit->return_address
                                               : hit->return_address;
    } else {
        struct record_exit *exit = begin(probes, RECORD_EXIT, output, sample, hit);

        exit->number = number;
        exit->abi = ABI_OTHER;
        exit->result = failure_of(place, sample->raw + sizeof(*hit));
        exit->entry_time = other_time;
    }
    record_in(buffer)->flags |= RECORD_KEYED;
    record_add_chunk(
        buffer,
        (struct chunk){CHUNK_OPERATION, .argument = OPERATION_FUNCTION, .address = hit->key}, NULL);
    add_fields(buffer, sample, hit);
    if (hit->phase == HIT_ENTRY && place->spec->origin.names_ip)
        ask_for_symbol(buffer, sample->ip);
}

static bool has_cpu(const uint64_t *mask, uint32_t cpu)
{
    return cpu < CPU_MASK_WORDS * 64 && mask[cpu / 64] >> cpu % 64 & 1;
}

/* "0-3,8" */
static void add_cpu_list(struct text *text, const uint64_t *mask, const struct id_list *present)
{
    size_t start = text->length;

    for (size_t i = 0; i < present->count; i++) {
        uint32_t first = present->ids[i], last = first;

        if (!has_cpu(mask, first))
            continue;
        for (; i + 1 < present->count && present->ids[i + 1] == last + 1 && has_cpu(mask, last + 1);
             i++)
            last++;
        text_printf(text, "%s%u", text->length > start ? "," : "", first);
        if (last > first)
            text_printf(text, "-%u", last);
    }
}

static void make_scheduling(struct bpf_probes *probes, const struct perf_event_spec *output,
                            const struct perf_sample *sample, const struct probe_hit *hit)
{
    struct record_event *event = begin(probes, RECORD_EVENT, output, sample, hit);
    SCOPED(text_free) struct text raw = {0};
    struct scheduling_fields fields;
    uint32_t start = offsetof(struct scheduling_fields, cpus) + sizeof(uint32_t);

    event->header.flags = EVENT_IN_KERNEL;
    event->type_id = probes->scheduling->origin.type_id;
    event->ip = sample->ip;
    event->period = 1;
    memcpy(&fields, sample->raw + sizeof(*hit), sizeof(fields));
    fields.type = SCHEDULING_FORMAT_ID;
    fields.kernel_tid = hit->kernel_tid;
    text_add_bytes(&raw, &fields, start);
    add_cpu_list(&raw, fields.cpus, &probes->reader->handles.cpus);
    text_add_char(&raw, '\0');
    memcpy(raw.data + start - sizeof(uint32_t),
           &(uint32_t){((uint32_t)raw.length - start) << 16 | start}, sizeof(uint32_t));
    record_add_chunk(&probes->reader->record,
                     (struct chunk){.kind = CHUNK_RAW, .length = (uint32_t)raw.length}, raw.data);
}

struct record *bpf_probes_translate(struct bpf_probes *probes, const struct perf_event_spec *spec,
                                    const struct perf_sample *sample)
{
    struct probe_hit hit;

    memcpy(&hit, sample->raw, sizeof(hit));
    if (hit.plan == HIT_OF_SCHEDULER)
        make_scheduling(probes, spec, sample, &hit);
    else if (probes->places[hit.plan].spec->is_refused)
        return NULL;
    else
        (probes->plans.plans[hit.plan].is_call ? make_call : make_event)(probes, spec, sample,
                                                                         &hit);
    perf_add_stack(&probes->reader->record, &spec->origin, sample);
    return record_in(&probes->reader->record);
}
