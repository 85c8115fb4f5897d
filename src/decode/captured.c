/* Finding captured memory and descriptors, by address and phase. */
#include "base/alloc.h"
#include "decode/descriptor.h"
#include "decode/walk.h"
#include "record/chunks.h"

enum {
    EFFORT_OF_A_BYTE = 4 /* that was captured, so that a big call is not cut short */
};

/* The captured bytes from some address on. */
struct captured_bytes {
    const uint8_t *bytes; /* NULL if there is no chunk */
    size_t length;
    enum chunk_status status;
};

static COLD void grow_chunks(struct type_walk *walk)
{
    walk->chunk_capacity = 2 * walk->chunk_capacity + 16;
    walk->chunks = xrealloc(walk->chunks, walk->chunk_capacity, sizeof(*walk->chunks));
}

void walk_add_chunks(struct type_walk *walk, const struct record *record)
{
    walk->effort += (int64_t)record->size * EFFORT_OF_A_BYTE;
    FOR_EACH_CHUNK(chunk, record) {
        if (chunk->kind > CHUNK_DESCRIPTOR) {
            walk->families = chunk->kind == CHUNK_NETLINK_FAMILIES ? chunk : walk->families;
            continue;
        }
        if (walk->chunk_count == walk->chunk_capacity)
            grow_chunks(walk);
        walk->chunks[walk->chunk_count++] = chunk;
    }
}

static bool suffices(struct captured_bytes span, enum chunk_kind kind, uint64_t wanted)
{
    if (kind == CHUNK_STRING)
        return span.status == CHUNK_COMPLETE || (span.status == CHUNK_CUT && span.length >= wanted);
    return span.length >= wanted;
}

/* The first chunk that suffices, or else the one that has most. */
static struct captured_bytes find_span(struct type_walk *walk, enum chunk_kind kind,
                                       uint64_t address, uint64_t wanted)
{
    struct captured_bytes best = {0};
    size_t index = walk->next_chunk;

    for (size_t left = walk->chunk_count; left && walk->effort-- > 0; left--, index++) {
        if (index >= walk->chunk_count)
            index = 0;

        const struct chunk *chunk = walk->chunks[index];
        uint64_t offset = address - chunk->address;

        if (chunk->kind != kind || chunk->phase != walk->public.phase ||
            (offset && (kind == CHUNK_STRING || offset >= chunk->length)))
            continue;

        struct captured_bytes span = {(const uint8_t *)chunk_data(chunk) + offset,
                                      chunk->length - offset, chunk->status};

        if (suffices(span, kind, wanted)) {
            walk->next_chunk = index;
            return span;
        }
        if (!best.bytes || span.length > best.length ||
            (span.length == best.length && span.status == CHUNK_FAULTED))
            best = span;
    }
    return best;
}

/* A long buffer comes in several chunks. Doubling keeps the copying linear. */
static NOINLINE struct captured_bytes join_spans(struct type_walk *walk, enum chunk_kind kind,
                                                 uint64_t address, uint64_t wanted,
                                                 struct captured_bytes whole)
{
    uint8_t *joined = NULL;
    size_t capacity = 0;

    while (whole.length && whole.status != CHUNK_FAULTED && !suffices(whole, kind, wanted)) {
        struct captured_bytes next =
            find_span(walk, kind, address + whole.length, wanted - whole.length);

        if (!next.bytes)
            break;
        whole.status = next.status;
        if (!next.length)
            break;
        if (!joined || whole.length + next.length > capacity) {
            capacity = 2 * (whole.length + next.length);
            walk->effort -= (int64_t)capacity / 16;
            joined = memcpy(arena_alloc(&walk->public.arena, capacity), whole.bytes, whole.length);
        }
        memcpy(joined + whole.length, next.bytes, next.length);
        whole.bytes = joined;
        whole.length += next.length;
    }
    return whole;
}

static struct captured_bytes look_up(struct type_walk *walk, enum chunk_kind kind, uint64_t address,
                                     uint64_t wanted)
{
    struct captured_bytes span = find_span(walk, kind, address, wanted);

    return suffices(span, kind, wanted) ? span : join_spans(walk, kind, address, wanted, span);
}

bool walk_fetch(struct type_walk *walk, struct value_bytes *place, uint64_t wanted, uint64_t least)
{
    if (!place->bytes) {
        struct captured_bytes span = {.bytes = (const uint8_t *)""};

        if (wanted)
            span = look_up(walk, CHUNK_MEMORY, place->address, wanted);
        place->bytes = span.bytes;
        place->length = span.length;
        place->unread = span.status == CHUNK_FAULTED ? UINT32_MAX : 0;
    }
    if (UNLIKELY(place->unread))
        place->unread = (uint32_t)MIN(place->unread, wanted - MIN(place->length, wanted));
    place->length = MIN(place->length, wanted);
    place->is_missing = !place->bytes || place->length < least;
    return !place->is_missing;
}

bool walk_fetch_string(struct type_walk *walk, struct value_bytes *place, size_t limit,
                       bool *is_cut)
{
    struct captured_bytes span = {.bytes = (const uint8_t *)"", .status = CHUNK_CUT};

    if (!place->bytes)
        span = look_up(walk, CHUNK_STRING, place->address, limit);
    place->bytes = span.bytes;
    place->length = MIN(span.length, limit);
    place->unread = span.status == CHUNK_FAULTED && span.length <= limit;
    place->is_missing = !span.bytes || place->unread;
    *is_cut = span.status != CHUNK_COMPLETE || span.length > limit;
    return !place->is_missing;
}

static const struct decoded_descriptor *unpack_descriptor(struct type_walk *walk,
                                                          const struct chunk *chunk)
{
    struct decoded_descriptor *descriptor = arena_alloc(&walk->public.arena, sizeof(*descriptor));

    return descriptor_unpack(chunk_data(chunk), chunk->length, descriptor) ? descriptor : NULL;
}

const struct decoded_descriptor *walk_find_descriptor(struct type_walk *walk, int64_t fd)
{
    size_t index = walk->next_chunk;

    for (size_t left = walk->chunk_count; left && walk->effort-- > 0; left--, index++) {
        if (index >= walk->chunk_count)
            index = 0;

        const struct chunk *chunk = walk->chunks[index];

        if (chunk->kind == CHUNK_DESCRIPTOR && chunk->address == (uint64_t)fd &&
            chunk->phase == walk->public.phase) {
            walk->next_chunk = index;
            return unpack_descriptor(walk, chunk);
        }
    }
    return NULL;
}
