/* Keeps AUX areas drained, and takes snapshots of them. */
#include <sys/ioctl.h>

#include "base/clock.h"
#include "source/perf/reader_parts.h"

enum {
    WRAP_EVIDENCE = 4096,
};

static void control_events(const struct perf_reader *reader, const struct perf_channel *channel,
                           unsigned long request)
{
    for (size_t i = 0; i < reader->handles.count; i++)
        if (channel_has(channel, &reader->handles.items[i]))
            ioctl(reader->handles.items[i].fd, request, 0);
}

static void begin(struct perf_reader *reader, const struct perf_channel *channel,
                  enum aux_notice notice, uint64_t offset, uint64_t size)
{
    struct record_aux *aux = record_begin(&reader->record, RECORD_AUX);

    aux->header.time = clock_now();
    aux->header.cpu = channel->cpu;
    aux->type_id = channel->aux->origin.type_id;
    aux->notice = notice;
    aux->offset = offset;
    aux->size = size;
    aux->buffer_size = channel->ring.aux_size;
}

/*
 * perf's CoreSight decoder drops an AUX record whose data is not all in one piece. The head moves
 * by whole AUX records, so all that is new goes as one record, even past RECORD_MAX_SIZE.
 */
static void send_data(struct perf_reader *reader, const struct perf_channel *channel,
                      uint64_t offset, uint64_t size, struct record_sink *out)
{
    struct chunk chunk = {.kind = CHUNK_RAW, .length = (uint32_t)size};
    struct text *record = &reader->record;

    if (!size || !reader->config->wants.recording)
        return;
    begin(reader, channel, AUX_DATA, offset, size);
    text_add_bytes(record, &chunk, sizeof(chunk));
    perf_ring_copy_aux(&channel->ring, offset, size, record);
    text_add_repeated(record, 0, ALIGN8(size) - size);
    record_in(record)->size = (uint32_t)record->length;
    out->accept(out, record_in(record));
}

static uint64_t read_head(const struct perf_channel *channel)
{
    return __atomic_load_n(&channel->ring.control->aux_head, __ATOMIC_ACQUIRE);
}

void reader_drain_aux(struct perf_reader *reader, struct perf_channel *channel,
                      struct record_sink *out)
{
    uint64_t head = read_head(channel);
    uint64_t size = MIN(head - channel->aux_position, channel->ring.aux_size);

    if (!reader->config->snapshot) {
        send_data(reader, channel, head - size, size, out);
        __atomic_store_n(&channel->ring.control->aux_tail, head, __ATOMIC_RELEASE);
        /* The kernel also stops an event that finds the area full, and does not say so. */
        if (read_head(channel) - channel->aux_position >= channel->ring.aux_size / 2)
            channel->aux_restarts = AUX_RESTART_ROUNDS;
        channel->aux_position = head;
    }
    /* The kernel stops the event a moment after it reports truncation, so restart it twice. */
    if (channel->aux_restarts && reader->is_running) {
        channel->aux_restarts--;
        control_events(reader, channel, PERF_EVENT_IOC_ENABLE);
    }
}

/* Some PMUs give their head as a place in the area. The area's end is zero until it wraps. */
static bool has_wrapped(const struct perf_ring *ring)
{
    for (uint64_t i = ring->aux_size - WRAP_EVIDENCE; i < ring->aux_size; i++)
        if (ring->aux[i])
            return true;
    return false;
}

void reader_snapshot_aux(struct perf_reader *reader, struct perf_channel *channel,
                         struct record_sink *out)
{
    const uint64_t area = channel->ring.aux_size;

    control_events(reader, channel, PERF_EVENT_IOC_DISABLE);

    uint64_t head = read_head(channel);

    if (head < channel->aux_position ||
        (head + WRAP_EVIDENCE <= area && has_wrapped(&channel->ring)))
        head += (channel->aux_position / area + 2) * area;

    uint64_t size = MIN(head - channel->aux_position, area);

    if (size) {
        send_data(reader, channel, head - size, size, out);
        begin(reader, channel, AUX_SNAPSHOT, head - size, size);
        out->accept(out, record_in(&reader->record));
    }
    channel->aux_position = head;
    if (reader->is_running)
        control_events(reader, channel, PERF_EVENT_IOC_ENABLE);
}
