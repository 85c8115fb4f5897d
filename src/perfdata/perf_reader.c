#include "perfdata/perf_reader.h"

#include <stdlib.h>

#include "order/sorter.h"
#include "perfdata/byte_order.h"
#include "perfdata/cursor.h"

#define AUX_TYPE UINT32_C(0x40000000) /* added to an event's id for the type of its AUX records */

enum {
    LARGEST_ROUND = 128 << 20, /* keeps memory flat for a file that marks no rounds */
    LARGEST_TRACING_DATA = 256 << 20,
    LOST_TO_A_FILTER = 1 << 15,
};

static void define(struct perf_reader *reader, const struct catalog_event *event, bool as_aux)
{
    struct perf_origin origin = event->origin;
    char *name = (as_aux ? catalog_pmu_name : catalog_event_name)(reader->catalog, event);

    if (as_aux) {
        origin.kind = EVENT_AUX;
        origin.type_id += AUX_TYPE;
    }
    reader->out->accept(reader->out,
                        perf_describe(&reader->definition, &origin, name, event->format_text));
    free(name);
}

/* As late as can be: in a pipe, names and formats follow their events. */
static void introduce(struct perf_reader *reader)
{
    if (!reader->has_session) {
        struct record_session *session = record_begin(&reader->definition, RECORD_SESSION);
        struct record header = session->header;

        *session = reader->catalog->session;
        session->header = header;
        session->header.time = reader->first_time;
        reader->out->accept(reader->out, &session->header);
        reader->has_session = true;
    }
    while (reader->defined_events < reader->catalog->count)
        define(reader, reader->catalog->events[reader->defined_events++], false);
}

static void pass_on(struct stage *stage, const struct record *record)
{
    struct perf_reader *reader = CONTAINER_OF(stage, struct perf_reader, sorted);

    if (UNLIKELY(reader->defined_events < reader->catalog->count))
        introduce(reader);
    if (UNLIKELY(record->type == RECORD_AUX)) {
        struct catalog_event *event =
            reader->catalog->events[RECORD_AS(aux, record)->type_id - AUX_TYPE - 1];

        if (!event->aux_is_defined)
            define(reader, event, true);
        event->aux_is_defined = true;
    }
    reader->out->accept(reader->out, record);
}

static bool pass_on_tick(struct stage *stage, uint64_t now)
{
    struct perf_reader *reader = CONTAINER_OF(stage, struct perf_reader, sorted);

    return !reader->has_session || reader->out->tick(reader->out, now);
}

static void keep_reader(UNUSED struct stage *stage)
{
}

void perf_reader_start(struct perf_reader *reader)
{
    reader->sorted = (struct stage){.accept = pass_on, .tick = pass_on_tick, .free = keep_reader};
    reader->sorter = sorter_new(&reader->sorted);
}

/* perf drains each ring once a round, so only records of this round can be later than the last. */
static void end_round(struct perf_reader *reader)
{
    if (reader->last_of_round && !reader->sorter->tick(reader->sorter, reader->last_of_round + 1))
        reader->is_stopped = true;
    reader->last_of_round = reader->last_time;
    reader->held_bytes = 0;
}

static void add_build_id(struct perf_reader *reader)
{
    const struct record *record = record_in(&reader->record);
    const struct chunk *name = record_find_chunk(record, CHUNK_NAME);
    const struct build_id_entry *entry =
        catalog_build_id(reader->catalog, chunk_data(name), name->length);

    if (entry && !record_find_chunk(record, CHUNK_BUILD_ID))
        record_add_chunk(&reader->record,
                         (struct chunk){.kind = CHUNK_BUILD_ID, .length = entry->size},
                         entry->bytes);
}

/* perf ends a file with each event's total loss, without a time; the LOST records had said it. */
static bool is_new_loss(struct perf_reader *reader, const struct perf_event_header *header,
                        struct record *record)
{
    bool is_total = header->type == PERF_RECORD_LOST_SAMPLES && !record->time;

    if (is_total)
        record->time = reader->last_time;
    reader->has_loss |= header->type == PERF_RECORD_LOST;
    return !(is_total && reader->has_loss) && !(header->misc & LOST_TO_A_FILTER) &&
           RECORD_AS(lost, record)->count;
}

static void hold(struct perf_reader *reader, const struct perf_event_header *header)
{
    struct record *record = record_in(&reader->record);

    if (record->time == UINT64_MAX)
        record->time = 0;
    if (record->type == RECORD_PASSTHROUGH ||
        (record->type == RECORD_LOST && !is_new_loss(reader, header, record)))
        return;
    if (record->type == RECORD_AUX)
        ((struct record_aux *)(void *)record)->type_id += AUX_TYPE;
    if (record->time) {
        reader->time = record->time;
        reader->last_time = MAX(reader->last_time, record->time);
        if (!reader->first_time || record->time < reader->first_time)
            reader->first_time = record->time;
    }
    if (record->type == RECORD_MAPPING)
        add_build_id(reader);
    reader->sorter->accept(reader->sorter, record_in(&reader->record));
    reader->held_bytes += reader->record.length;
    if (reader->held_bytes > LARGEST_ROUND)
        end_round(reader);
}

static const struct catalog_event *
writer_of(const struct catalog *catalog, const struct perf_event_header *header, bool swapped)
{
    if (catalog->count <= 1)
        return catalog->count ? catalog->events[0] : NULL;

    uint64_t id = perf_record_id(&catalog->events[0]->origin.attr, header);
    const struct catalog_event *event = map_get(&catalog->events_by_id, swapped ? bswap_64(id) : id);

    /* What perf makes up itself has the id 0. */
    return event || (id && header->type == PERF_RECORD_SAMPLE) ? event : catalog->events[0];
}

static int take_kernel_record(struct perf_reader *reader, struct input *input,
                              struct perf_event_header *header, struct error *error)
{
    const struct catalog_event *event = writer_of(reader->catalog, header, input->swapped);
    struct perf_sample sample;

    if (!event) {
        reader->orphans++;
        return 0;
    }

    const struct perf_origin *origin = &event->origin;

    if (input->swapped)
        swap_record_body(header, &origin->attr);

    bool is_whole = perf_sample_parse(&origin->attr, header, &sample);

    if (is_whole && input->swapped && sample.raw && origin->format)
        event_format_swap(origin->format, (uint8_t *)sample.raw, sample.raw_size);
    if (!is_whole || !perf_translate(&reader->record, origin, header, &sample))
        return input_damaged(input, input->record_offset, "a record is too short for its fields",
                             error);
    hold(reader, header);
    return 0;
}

static int take_tracing_data(struct perf_reader *reader, struct input *input, uint64_t size,
                             struct error *error)
{
    struct text bytes = {0};
    bool is_sound = size <= LARGEST_TRACING_DATA && (!input_take(input, size, &bytes) ||
                                                     catalog_take_tracing_data(reader->catalog, &bytes));

    text_free(&bytes);
    return is_sound ? 0
                    : input_damaged(input, input->record_offset,
                                    "its tracepoint formats are malformed", error);
}

int perf_reader_take(struct perf_reader *reader, struct input *input,
                     struct perf_event_header *header, struct error *error)
{
    if (UNLIKELY(!file_record_is_known(header->type))) {
        reader->unknown_records++;
        return 0;
    }
    if (header->type < FILE_RECORD_ATTRIBUTES)
        return take_kernel_record(reader, input, header, error);
    if (header->type == FILE_RECORD_TRACING_DATA)
        return take_tracing_data(reader, input, input_payload_size(input, header), error);
    if (header->type == FILE_RECORD_AUXTRACE)
        return input_skip_payload(input, header, error);
    if (header->type == FILE_RECORD_ROUND && !reader->ignores_rounds)
        end_round(reader);
    if (!catalog_take_record(reader->catalog, header, input->swapped))
        return input_damaged(input, input->record_offset, "an event's attributes are malformed",
                             error);
    return 0;
}

void perf_reader_end(struct perf_reader *reader)
{
    if (!reader->is_stopped) {
        introduce(reader);
        reader->sorter->tick(reader->sorter, reader->last_time + 1);
    }
    reader->sorter->free(reader->sorter);
    text_free(&reader->record);
    text_free(&reader->definition);
}
