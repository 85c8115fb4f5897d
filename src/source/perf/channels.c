/* Sizes and maps a reader's rings. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "source/perf/reader_parts.h"

enum {
    SIDEBAND_RING = 512 << 10,
    EVENT_RING = 8 << 20,
    STACK_RING = 32 << 20,
    ALL_RINGS = 256 << 20,
    NOTICE_RING = 256 << 10,
    AUX_AREA = 4 << 20,
    MIN_DEFAULT_RING = 16 << 10,
};

static uint64_t largest_stack_copy(const struct perf_reader *reader)
{
    uint64_t largest = 0;

    for (size_t i = 0; i < reader->events.count; i++)
        largest = MAX(largest, reader->events.specs[i]->origin.attr.sample_stack_user);
    return largest;
}

static uint64_t default_ring_size(const struct perf_reader *reader)
{
    uint64_t size = largest_stack_copy(reader) ? STACK_RING : EVENT_RING;

    if (reader->events.count == 1)
        return SIDEBAND_RING;
    while (size > SIDEBAND_RING && size * reader->handles.cpus.count > ALL_RINGS)
        size /= 2;
    return size;
}

void reader_unmap_channel(struct perf_channel *channel)
{
    perf_ring_unmap(&channel->ring);
    if (channel->anchor >= 0)
        close(channel->anchor);
    channel->anchor = -1;
}

/* The ring belongs to an event on weft itself, since a target's would end with the target. */
static int map_shared(const struct perf_reader *reader, struct perf_channel *channel, uint64_t size)
{
    struct perf_event_attr attr = reader_idle_attr(reader);

    attr.disabled = attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)MIN(size / 4, 1U << 20);
    channel->anchor = perf_open(&attr, 0, (int)channel->cpu, 0);
    return channel->anchor < 0 ? channel->anchor
                               : perf_ring_map(&channel->ring, channel->anchor, size);
}

/* Only an event of the same PMU can hold an AUX area. */
static int map_aux(const struct perf_reader *reader, struct perf_channel *channel, uint64_t size)
{
    for (size_t i = 0; i < reader->handles.count; i++) {
        if (!channel_has(channel, &reader->handles.items[i]))
            continue;

        uint64_t notices = MIN(reader->source.stats.ring_bytes, NOTICE_RING);
        int result = perf_ring_map(&channel->ring, reader->handles.items[i].fd, notices);

        return result ?: perf_ring_map_aux(&channel->ring, size, reader->config->snapshot);
    }
    return 0;
}

static int map_all(struct perf_reader *reader, uint64_t aux_size)
{
    int result = 0;

    for (size_t i = 0; i < reader->channel_count && result == 0; i++) {
        struct perf_channel *channel = &reader->channels[i];

        result = channel->aux ? map_aux(reader, channel, aux_size)
                              : map_shared(reader, channel, reader->source.stats.ring_bytes);
    }
    for (size_t i = 0; i < reader->channel_count && result < 0; i++)
        reader_unmap_channel(&reader->channels[i]);
    return result;
}

static int refuse_memory(const struct perf_reader *reader, uint64_t aux_size, int code,
                         struct error *error)
{
    if (code == EMFILE)
        return perf_explain_refusal("a ring", &reader->sideband->origin.attr, code, error);
    error_format(error, code == EPERM ? ENOMEM : code, "cannot map a ring of %" PRIu64 " KiB",
                 reader->source.stats.ring_bytes >> 10);
    if (aux_size)
        error_append(error, " and an AUX area of %" PRIu64 " KiB", aux_size >> 10);
    error_append(error, " for each CPU: %s; ask for less with -m%s", strerror(code),
                 code == EPERM ? ", or raise 'ulimit -l' or kernel.perf_event_mlock_kb" : "");
    return error_result(error);
}

/* Sizes that the user did not choose shrink to what may be locked in memory. */
static int map_what_fits(struct perf_reader *reader, bool has_aux, struct error *error)
{
    const struct source_config *config = reader->config;
    uint64_t page = (uint64_t)getpagesize();
    uint64_t least = MAX(MAX(page, MIN_DEFAULT_RING), 4 * largest_stack_copy(reader));
    uint64_t *size = &reader->source.stats.ring_bytes;
    uint64_t aux_size = has_aux ? config->aux_bytes ?: AUX_AREA : 0;
    int result;

    *size = MAX(config->ring_bytes ?: default_ring_size(reader), page);
    if (reader->events.count == 1)
        *size = SIDEBAND_RING;
    if (config->wants.recording && aux_size > UINT32_MAX)
        return error_set(error, EINVAL,
                         "a recording takes an AUX area of at most 2 GiB; ask for less with -m");
    if (*size <= largest_stack_copy(reader))
        return error_set(error, EINVAL, "a ring of %" PRIu64 " KiB cannot hold one stack; raise -m",
                         *size >> 10);
    while ((result = map_all(reader, aux_size)) == -EPERM || result == -ENOMEM) {
        bool ring_shrinks =
            (!config->ring_bytes || reader->events.count == 1) && *size / 2 >= least;
        bool aux_shrinks = !config->aux_bytes && aux_size / 2 >= least;

        if (aux_shrinks && (aux_size > *size || !ring_shrinks))
            aux_size /= 2;
        else if (ring_shrinks)
            *size /= 2;
        else
            break;
    }
    for (size_t i = 0; i < reader->events.count; i++)
        if (reader->events.specs[i]->origin.kind == EVENT_AUX)
            reader->events.specs[i]->origin.aux_size = aux_size;
    return result < 0 ? refuse_memory(reader, aux_size, -result, error) : 0;
}

static int connect_channel(struct perf_reader *reader, const struct perf_channel *channel,
                           struct error *error)
{
    for (size_t i = 0; i < reader->handles.count; i++) {
        struct perf_handle *handle = &reader->handles.items[i];
        uint64_t id;

        if (!channel_has(channel, handle))
            continue;
        if (ioctl(handle->fd, PERF_EVENT_IOC_ID, &id) < 0 ||
            (handle->fd != channel->ring.fd && perf_handle_set_ring(handle, channel->ring.fd) < 0))
            return error_set(error, errno, "cannot direct %s to its ring: %s", handle->spec->name,
                             strerror(errno));
        map_put(&reader->specs_by_id, id, (void *)handle->spec);
    }
    if (channel->ring.control)
        epoll_ctl(reader->source.wake_fd, EPOLL_CTL_ADD, channel->ring.fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return 0;
}

static void add_channels(struct perf_reader *reader, const struct perf_event_spec *aux)
{
    for (size_t i = 0; i < reader->handles.cpus.count; i++) {
        uint32_t cpu = reader->handles.cpus.ids[i];

        *ARRAY_PUSH(reader->channels, reader->channel_count) = (struct perf_channel){
            .cpu = cpu, .generation = perf_cpu_generation(cpu), .aux = aux, .anchor = -1};
    }
}

int reader_map_channels(struct perf_reader *reader, struct error *error)
{
    add_channels(reader, NULL);
    for (size_t i = 0; i < reader->events.count; i++)
        if (reader->events.specs[i]->origin.kind == EVENT_AUX)
            add_channels(reader, reader->events.specs[i]);
    if (map_what_fits(reader, reader->channel_count > reader->handles.cpus.count, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < reader->channel_count; i++)
        if (connect_channel(reader, &reader->channels[i], error) < 0)
            return error_result(error);
    return 0;
}

int reader_revive_cpu(struct perf_reader *reader, uint32_t cpu, struct error *error)
{
    if (perf_handles_reopen_cpu(&reader->handles, &reader->events, &reader->scope, cpu, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < reader->channel_count; i++) {
        struct perf_channel *channel = &reader->channels[i];

        if (channel->cpu != cpu)
            continue;
        channel->lost = (struct perf_losses){0};
        channel->aux_position = 0;
        if (channel->aux) {
            reader_unmap_channel(channel);

            int result = map_aux(reader, channel, channel->aux->origin.aux_size);

            if (result < 0)
                return refuse_memory(reader, channel->aux->origin.aux_size, -result, error);
        }
        if (connect_channel(reader, channel, error) < 0)
            return error_result(error);
    }
    perf_handles_enable(&reader->handles);
    return 0;
}
