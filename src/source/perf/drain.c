/* Reads one ring: which records belong to the scope, and how many were lost. */
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "source/perf/reader_parts.h"

enum {
    ROUND_BYTES = 1 << 20,
    RELEASE_BYTES = 16 << 10,
    LARGEST_RECORD = 64 << 10,
    IN_INTERRUPT = 0x08 | 0x10 | 0x40, /* common_flags: hard, soft and non-maskable */
};

/* How every tracepoint's fields start. */
struct common_fields {
    uint16_t type;
    uint8_t flags, preempt_count;
    uint32_t kernel_tid;
};

struct last_id {
    uint64_t id;
    uint32_t tid;
};

/* A task that has been reaped has no ids, but still switches away and frees its memory. */
static void recover_ids(const struct perf_reader *reader, struct perf_channel *channel,
                        uint32_t kernel_tid, struct perf_sample *sample)
{
    if (sample->tid != UINT32_MAX) {
        channel->previous_kernel_tid = kernel_tid;
        channel->previous_pid = sample->pid;
        channel->previous_tid = sample->tid;
    } else if (kernel_tid == channel->previous_kernel_tid) {
        sample->pid = channel->previous_pid;
        sample->tid = channel->previous_tid;
    } else if (reader->in_first_namespace) {
        sample->tid = kernel_tid;
        sample->pid = sample->pid == UINT32_MAX ? kernel_tid : sample->pid;
    }
}

static bool has_id(uint32_t tid)
{
    return tid && tid != UINT32_MAX;
}

/* Gives the name of a task that has no id, or "" if it has one; NULL if it is out of scope. */
static const char *admit(const struct perf_reader *reader, struct perf_channel *channel,
                         const struct perf_event_spec *spec, struct perf_sample *sample)
{
    struct common_fields common = {.kernel_tid = !reader->in_first_namespace || sample->tid};

    if (spec->origin.kind == EVENT_TRACEPOINT && sample->raw_size >= sizeof(common)) {
        memcpy(&common, sample->raw, sizeof(common));
        recover_ids(reader, channel, common.kernel_tid, sample);
    }
    if (common.kernel_tid == 0)
        return "swapper";
    if (!reader->scope.system_wide || common.flags & IN_INTERRUPT)
        return has_id(sample->tid) ? "" : "?";
    return has_id(sample->tid) && !id_list_has(&reader->scope.excluded, sample->pid) ? "" : NULL;
}

/* A task that has an event twice reports each hit under two ids, one right after the other. */
static bool is_repeat(struct perf_channel *channel, const struct perf_event_spec *spec,
                      const struct perf_sample *sample)
{
    struct last_id *last = map_get(&channel->last_ids, spec->origin.type_id);

    if (!last)
        map_put(&channel->last_ids, spec->origin.type_id, last = xcalloc(1, sizeof(*last)));
    if (last->tid == sample->tid && last->id != sample->id)
        return true;
    *last = (struct last_id){sample->id, sample->tid};
    return false;
}

static struct record *take_sample(struct perf_reader *reader, struct perf_channel *channel,
                                  const struct perf_event_spec *spec,
                                  const struct perf_event_header *header,
                                  struct perf_sample *sample)
{
    const char *name = admit(reader, channel, spec, sample);

    if (!name || (UNLIKELY(reader->handles.may_repeat) && is_repeat(channel, spec, sample)))
        return NULL;
    if (spec->tells_return_address)
        return perf_translate(&reader->record, &spec->origin, header, sample);
    if (spec == reader->uid_enter || spec == reader->uid_exit) {
        if (!sample_changes_uid(spec, sample))
            return NULL;
    } else if (!spec->selector) {
        struct record *made = reader->translate(reader, spec, sample);

        if (made && *name && spec->is_for_every_task)
            record_set_comm(made, name);
        return made;
    }

    struct record *record = perf_translate(&reader->record, &spec->origin, header, sample);

    if (*name)
        record_set_comm(record, name);
    return record;
}

static void read_loss_counters(const struct perf_reader *reader, struct perf_channel *channel)
{
    channel->lost.counted = channel->lost.sideband_counted = 0;
    for (size_t i = 0; i < reader->handles.count && reader->counts_losses; i++) {
        const struct perf_handle *handle = &reader->handles.items[i];
        struct {
            uint64_t count, lost;
        } values;

        if (!channel_has(channel, handle) ||
            read(handle->fd, &values, sizeof(values)) != sizeof(values))
            continue;
        channel->lost.counted += values.lost;
        channel->lost.sideband_counted += handle->spec == reader->sideband ? values.lost : 0;
    }
}

static void *begin_loss(struct perf_reader *reader, const struct perf_channel *channel,
                        enum record_type type)
{
    struct record *record = record_begin(&reader->record, type);

    record->time = MAX(channel->last_time, reader->start_time);
    record->cpu = channel->cpu;
    return record;
}

static void report_lost_mappings(struct perf_reader *reader, const struct perf_channel *channel,
                                 uint64_t until, struct record_sink *out)
{
    struct record_mappings_lost *lost = begin_loss(reader, channel, RECORD_MAPPINGS_LOST);

    lost->until = until;
    reader->lacks_mappings = true;
    out->accept(out, &lost->header);
}

/* Reports a gap that ended at `until`, and brought the ring's losses to `total`. */
static void report_losses(struct perf_reader *reader, struct perf_channel *channel, uint64_t total,
                          uint64_t until, struct record_sink *out)
{
    struct perf_losses *losses = &channel->lost;

    if (total <= losses->reported)
        return;
    if (total > losses->counted)
        read_loss_counters(reader, channel);

    /* The counters may include later gaps, so each gap gets its share of the sideband's losses. */
    bool is_counted = total <= losses->counted;
    uint64_t count = total - losses->reported;
    uint64_t pending = is_counted ? losses->sideband_counted - losses->sideband_reported : 0;
    uint64_t sideband = pending ? count * pending / (losses->counted - losses->reported) : 0;

    losses->reported = total;
    losses->sideband_reported += sideband;
    if (reader->parts && !channel->aux && (pending || !is_counted))
        report_lost_mappings(reader, channel, until, out);
    /* The perf backend pairs calls by the changes of tasks, so there every gap must show. */
    if (reader->before_exec)
        sideband = 0;
    if (count == sideband || reader->events.count == 1)
        return;

    struct record_lost *lost = begin_loss(reader, channel, RECORD_LOST);

    lost->count = count - sideband;
    reader->source.stats.lost += lost->count;
    out->accept(out, &lost->header);
}

/* The kernel announces a loss only before its next record, which may never come. */
static void count_losses(struct perf_reader *reader, struct perf_channel *channel,
                         struct record_sink *out)
{
    read_loss_counters(reader, channel);
    /* If the ring holds more records, the gap comes after them, and the kernel reports it. */
    if (perf_ring_refresh(&channel->ring))
        return;
    /* Without counters, a ring that was nearly full is the only sign. */
    if (!reader->counts_losses && reader->parts && channel->may_have_lost &&
        channel->ring.size > (uint64_t)2 * LARGEST_RECORD)
        report_lost_mappings(reader, channel, clock_now(), out);
    channel->may_have_lost = false;
    report_losses(reader, channel, channel->lost.counted, clock_now(), out);
}

static struct record *take_news(struct perf_reader *reader, struct perf_channel *channel,
                                const struct perf_event_spec *spec,
                                const struct perf_event_header *header,
                                const struct perf_sample *sample, struct record_sink *out)
{
    struct record *record = perf_translate(&reader->record, &spec->origin, header, sample);

    switch (record ? record->type : 0) {
    case RECORD_LOST:
        if (header->type == PERF_RECORD_LOST_SAMPLES)
            return record;
        channel->lost.announced += RECORD_AS(lost, record)->count;
        report_losses(reader, channel, channel->lost.announced, record->time, out);
        return NULL;
    case RECORD_AUX:
        if (RECORD_AS(aux, record)->aux_flags & PERF_AUX_FLAG_TRUNCATED)
            channel->aux_restarts = AUX_RESTART_ROUNDS;
        return record;
    case RECORD_PASSTHROUGH:
        return reader->config->wants.recording ? record : NULL;
    case RECORD_TASK:
        /* A task's ids never change, but all else about it may have by now. */
        if (record->tid && RECORD_AS(task, record)->change == TASK_FORKED &&
            seed_identity_parts(&reader->config->wants))
            proc_add_ids_since(&reader->record, record->time);
        return record_in(&reader->record)->tid ? record_in(&reader->record) : NULL;
    case RECORD_MAPPING:
        return record->tid ? record : NULL;
    default:
        return record;
    }
}

static void take(struct perf_reader *reader, struct perf_channel *channel,
                 const struct perf_event_header *header, struct record_sink *out)
{
    const struct perf_event_spec *spec =
        map_get(&reader->specs_by_id, perf_record_id(&reader->sideband->origin.attr, header));
    struct perf_sample sample;

    if (UNLIKELY(!spec || !perf_sample_parse(&spec->origin.attr, header, &sample)))
        return;

    struct record *record = header->type == PERF_RECORD_SAMPLE
                                ? take_sample(reader, channel, spec, header, &sample)
                                : take_news(reader, channel, spec, header, &sample, out);

    channel->last_time = sample.time + (uint64_t)reader->clock_offset;
    if (record) {
        reader->source.stats.records++;
        out->accept(out, record);
    }
}

bool reader_drain_channel(struct perf_reader *reader, struct perf_channel *channel,
                          struct record_sink *out)
{
    struct perf_ring *ring = &channel->ring;
    uint64_t waiting = perf_ring_refresh(ring);
    uint64_t start = ring->tail;
    uint64_t released = start;

    reader->source.stats.ring_peak = MAX(reader->source.stats.ring_peak, waiting);
    for (const struct perf_event_header *header;
         ring->tail - start < ROUND_BYTES && (header = perf_ring_next(ring));) {
        take(reader, channel, header, out);
        if (ring->tail - released < MIN(RELEASE_BYTES, ring->size / 8) && ring->tail != ring->head)
            continue;
        perf_ring_release(ring);

        uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED);

        channel->may_have_lost |= head - released + LARGEST_RECORD >= ring->size;
        released = ring->tail;
    }
    if (ring->tail != ring->head)
        return false;
    if (channel->may_have_lost || !reader->is_running)
        count_losses(reader, channel, out);
    /* Counting may have found more records, and a gap before them that is not yet reported. */
    return ring->tail == ring->head;
}
