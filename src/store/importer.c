#include "store/importer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "model/sorter.h"
#include "store/byte_order.h"
#include "store/cursor.h"

#define AUX_TYPE UINT32_C(0x40000000) /* added to an event's id for the type of its AUX records */

enum {
    LARGEST_ROUND = 128 << 20, /* keeps memory flat for a file that marks no rounds */
    LARGEST_TRACING_DATA = 256 << 20,
    LOST_TO_A_FILTER = 1 << 15,
};

static void define(struct importer *importer, const struct catalog_event *event, bool as_aux)
{
    struct perf_origin origin = event->origin;
    char *name = (as_aux ? catalog_pmu_name : catalog_event_name)(importer->catalog, event);

    if (as_aux) {
        origin.kind = EVENT_AUX;
        origin.type_id += AUX_TYPE;
    }
    importer->out->accept(importer->out,
                          perf_describe(&importer->definition, &origin, name, event->format_text));
    free(name);
}

/* Sends the session and new event types as late as it can: in a pipe, formats follow events. */
static void introduce(struct importer *importer)
{
    if (!importer->has_session) {
        struct record_session *session = record_begin(&importer->definition, RECORD_SESSION);
        struct record header = session->header;

        *session = importer->catalog->session;
        session->header = header;
        session->header.time = importer->first_time;
        session->header.flags = SESSION_LACKS_MEMORY;
        importer->out->accept(importer->out, &session->header);
        importer->has_session = true;
    }
    while (importer->defined_events < importer->catalog->count)
        define(importer, importer->catalog->events[importer->defined_events++], false);
}

static void deliver(struct importer *importer, const struct record *record)
{
    if (UNLIKELY(importer->defined_events < importer->catalog->count))
        introduce(importer);
    if (UNLIKELY(record->type == RECORD_AUX)) {
        struct catalog_event *event =
            importer->catalog->events[RECORD_AS(aux, record)->type_id - AUX_TYPE - 1];

        if (!event->aux_is_defined)
            define(importer, event, true);
        event->aux_is_defined = true;
    }
    importer->out->accept(importer->out, record);
}

static void pass_on(struct record_sink *sink, const struct record *record)
{
    struct importer *importer = CONTAINER_OF(sink, struct importer, sorted);

    if (!importer->has_deferred)
        return deliver(importer, record);
    deferred_callchains_add(&importer->deferred, record);
    while ((record = deferred_callchains_next(&importer->deferred, false)))
        deliver(importer, record);
}

void importer_start(struct importer *importer)
{
    importer->sorted.accept = pass_on;
    importer->sorter = sorter_new();
}

static void release(struct importer *importer, uint64_t last)
{
    sorter_release(importer->sorter, last + 1, &importer->sorted);
    importer->complete =
        importer->has_session ? deferred_callchains_done_until(&importer->deferred, last + 1) : 0;
}

/* perf drains each ring once a round, so only records of this round can be later than the last. */
static void end_round(struct importer *importer)
{
    if (importer->last_of_round)
        release(importer, importer->last_of_round);
    importer->last_of_round = importer->last_time;
    importer->held_bytes = 0;
}

static void add_build_id(struct importer *importer)
{
    const struct record *record = record_in(&importer->record);
    const struct chunk *name = record_find_chunk(record, CHUNK_NAME);
    const struct build_id_entry *entry =
        catalog_build_id(importer->catalog, chunk_data(name), name->length);

    if (entry && !record_find_chunk(record, CHUNK_BUILD_ID))
        record_add_chunk(&importer->record,
                         (struct chunk){.kind = CHUNK_BUILD_ID, .length = entry->size},
                         entry->bytes);
}

/* perf ends a file with each event's total loss, without a time; the LOST records had said it. */
static bool is_new_loss(struct importer *importer, const struct perf_event_header *header,
                        struct record *record)
{
    bool is_total = header->type == PERF_RECORD_LOST_SAMPLES && !record->time;

    if (is_total)
        record->time = importer->last_time;
    importer->has_loss |= header->type == PERF_RECORD_LOST;
    return !(is_total && importer->has_loss) && !(header->misc & LOST_TO_A_FILTER) &&
           RECORD_AS(lost, record)->count;
}

/* A LOST record ends a gap that began after its ring's last record, and that may hold mappings. */
static void follow_ring(struct importer *importer, const struct perf_event_header *header,
                        const struct record *record)
{
    uint64_t *latest = &importer->ring_times[record->cpu % ARRAY_SIZE(importer->ring_times)];

    if (header->type == PERF_RECORD_LOST && record->time > NS_PER_MS) {
        struct record_mappings_lost lost = {*record, record->time};

        lost.header.type = RECORD_MAPPINGS_LOST;
        lost.header.size = sizeof(lost);
        /* The kernel stamps it a little later than the record that follows it. */
        lost.header.time = MIN(*latest ?: UINT64_MAX, record->time - NS_PER_MS);
        sorter_add(importer->sorter, &lost.header);
    }
    *latest = record->time;
}

static void hold(struct importer *importer, const struct perf_event_header *header)
{
    struct record *record = record_in(&importer->record);

    if (record->time == UINT64_MAX)
        record->time = 0;
    if ((record->type == RECORD_PASSTHROUGH && header->type != FILE_RECORD_CALLCHAIN_DEFERRED) ||
        (record->type == RECORD_LOST && !is_new_loss(importer, header, record)))
        return;
    if (record->type == RECORD_AUX)
        ((struct record_aux *)(void *)record)->type_id += AUX_TYPE;
    if (record->time) {
        importer->time = record->time;
        importer->last_time = MAX(importer->last_time, record->time);
        if (!importer->first_time || record->time < importer->first_time)
            importer->first_time = record->time;
    }
    if (record->type == RECORD_MAPPING)
        add_build_id(importer);
    sorter_add(importer->sorter, record_in(&importer->record));
    importer->held_bytes += importer->record.length;
    follow_ring(importer, header, record);
    if (importer->held_bytes > LARGEST_ROUND)
        end_round(importer);
}

static const struct catalog_event *writer_of(const struct catalog *catalog,
                                             const struct perf_event_header *header, bool swapped)
{
    if (catalog->count <= 1)
        return catalog->count ? catalog->events[0] : NULL;

    uint64_t id = perf_record_id(&catalog->events[0]->origin.attr, header);
    const struct catalog_event *event =
        map_get(&catalog->events_by_id, swapped ? bswap_64(id) : id);

    /* Records that perf synthesizes have the id 0. */
    return event || (id && header->type == PERF_RECORD_SAMPLE) ? event : catalog->events[0];
}

static int take_kernel_record(struct importer *importer, struct input *input,
                              struct perf_event_header *header, struct error *error)
{
    const struct catalog_event *event = writer_of(importer->catalog, header, input->swapped);
    struct perf_sample sample;

    if (!event) {
        importer->orphans++;
        return 0;
    }

    const struct perf_origin *origin = &event->origin;

    if (input->swapped)
        swap_record_body(header, &origin->attr);

    bool is_whole = perf_sample_parse(&origin->attr, header, &sample);
    uint64_t cookie = is_whole ? sample_take_cookie(&sample) : 0;

    if (is_whole && input->swapped && sample.raw && origin->format)
        event_format_swap(origin->format, (uint8_t *)sample.raw, sample.raw_size);
    if (!is_whole || !perf_translate(&importer->record, origin, header, &sample))
        return input_damaged(input, input->record_offset, "a record is too short for its fields",
                             error);
    if (cookie)
        record_add_cookie(&importer->record, cookie);
    importer->has_deferred |= cookie || header->type == FILE_RECORD_CALLCHAIN_DEFERRED;
    hold(importer, header);
    return 0;
}

/* perf puts the formats after the record, and simpleperf inside it. */
static int take_tracing_data(struct importer *importer, struct input *input,
                             const struct perf_event_header *header, struct error *error)
{
    const size_t start = sizeof(*header) + sizeof(uint32_t);
    uint64_t size = input_payload_size(input, header);
    struct text bytes = {0};

    if (!size && header->size > start)
        text_add_bytes(&bytes, (const char *)header + start, header->size - start);

    bool is_sound =
        size <= LARGEST_TRACING_DATA &&
        (!input_take(input, size, &bytes) || catalog_take_tracing_data(importer->catalog, &bytes));

    text_free(&bytes);
    return is_sound ? 0
                    : input_damaged(input, input->record_offset,
                                    "its tracepoint formats are malformed", error);
}

int importer_take(struct importer *importer, struct input *input, struct perf_event_header *header,
                  struct error *error)
{
    if (UNLIKELY(!file_record_is_known(header->type))) {
        importer->unknown_records++;
        return 0;
    }
    if (header->type < FILE_RECORD_ATTRIBUTES)
        return take_kernel_record(importer, input, header, error);
    if (header->type == FILE_RECORD_TRACING_DATA ||
        header->type == FILE_RECORD_SIMPLEPERF_TRACING_DATA)
        return take_tracing_data(importer, input, header, error);
    if (header->type == FILE_RECORD_AUXTRACE)
        return input_skip_payload(input, header, error);
    if (header->type == FILE_RECORD_ROUND && !importer->ignores_rounds)
        end_round(importer);
    if (!catalog_take_record(importer->catalog, header, input->swapped))
        return input_damaged(input, input->record_offset, "an event's attributes are malformed",
                             error);
    return 0;
}

void importer_end(struct importer *importer)
{
    introduce(importer);
    release(importer, importer->last_time);
    for (const struct record *record;
         (record = deferred_callchains_next(&importer->deferred, true));)
        deliver(importer, record);
    importer->complete = importer->last_time + 1;
    if (importer->deferred.missing)
        notice("the user frames of %" PRIu64 " sample%s are missing: perf deferred them, and they "
               "are not in the file, or come more than 128 MiB later",
               importer->deferred.missing, importer->deferred.missing == 1 ? "" : "s");
}

void importer_free(struct importer *importer)
{
    if (importer->sorter)
        sorter_free(importer->sorter);
    deferred_callchains_free(&importer->deferred);
    text_free(&importer->record);
    text_free(&importer->definition);
}
