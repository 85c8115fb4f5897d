#include "model/sink.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "record/chunks.h"

const struct chunk *item_frames(const struct item *item)
{
    const struct chunk *frames = record_find_chunk(item->record, CHUNK_FRAMES);

    if (!frames && item->call && item->record != &item->call->enter->header)
        return record_find_chunk(&item->call->enter->header, CHUNK_FRAMES);
    return frames;
}

static struct sink *next_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct sink_relay, sink)->next;
}

static void pass_item(struct sink *sink, const struct item *item)
{
    next_of(sink)->accept(next_of(sink), item);
}

static bool pass_tick(struct sink *sink, uint64_t now)
{
    return next_of(sink)->tick(next_of(sink), now);
}

static int pass_finish(struct sink *sink, const struct stream *stream, struct error *error)
{
    return next_of(sink)->finish(next_of(sink), stream, error);
}

void sink_relay_free(struct sink *sink)
{
    next_of(sink)->free(next_of(sink));
    free(sink);
}

void sink_relay_init(struct sink_relay *relay, struct sink *next)
{
    relay->sink = (struct sink){next->wants, pass_item, pass_tick, pass_finish, sink_relay_free};
    relay->next = next;
}

struct pair {
    struct sink_relay first;
    struct sink *second;
};

static struct sink *second_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct pair, first.sink)->second;
}

static void both_accept(struct sink *sink, const struct item *item)
{
    pass_item(sink, item);
    second_of(sink)->accept(second_of(sink), item);
}

static bool both_tick(struct sink *sink, uint64_t now)
{
    bool first_goes_on = pass_tick(sink, now);

    return second_of(sink)->tick(second_of(sink), now) && first_goes_on;
}

static int both_finish(struct sink *sink, const struct stream *stream, struct error *error)
{
    struct error later;
    int first = pass_finish(sink, stream, error);
    int second = second_of(sink)->finish(second_of(sink), stream, first < 0 ? &later : error);

    return first < 0 ? first : second;
}

static void both_free(struct sink *sink)
{
    second_of(sink)->free(second_of(sink));
    sink_relay_free(sink);
}

static struct capture_wants join_wants(const struct capture_wants *a, const struct capture_wants *b)
{
    return (struct capture_wants){
        .paths = a->paths || b->paths,
        .memory = a->memory || b->memory,
        .descriptors = a->descriptors || b->descriptors,
        .bare_results =
            (a->bare_results || !a->descriptors) && (b->bare_results || !b->descriptors),
        .working_directory = a->working_directory || b->working_directory,
        .file_identities = a->file_identities || b->file_identities,
        .verbose = a->verbose || b->verbose,
        .context = a->context || b->context,
        .ip = a->ip || b->ip,
        .signals = a->signals || b->signals,
        .ignored_signals = a->ignored_signals || b->ignored_signals,
        .totals_suffice = a->totals_suffice && b->totals_suffice,
        .recording = a->recording || b->recording,
        .string_limit = MAX(a->string_limit, b->string_limit),
        .array_limit = MAX(a->array_limit, b->array_limit),
    };
}

struct sink *sink_both(struct sink *first, struct sink *second)
{
    if (!first || !second)
        return first ? first : second;

    struct pair *pair = xcalloc(1, sizeof(*pair));

    pair->first.sink = (struct sink){join_wants(&first->wants, &second->wants), both_accept,
                                     both_tick, both_finish, both_free};
    pair->first.next = first;
    pair->second = second;
    return &pair->first.sink;
}
