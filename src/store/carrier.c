#include "store/carrier.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "record/chunks.h"
#include "record/frames.h"

#define CARRIER_MAGIC "weft"
#define FRAME_FOLLOWS UINT32_C(0x80000000)

enum {
    CARRIER_CONTINUES = 1,
    CARRIER_END = 2,
    FRAME_SLOT_BITS = 14,
    FRAME_SLOTS = 1 << FRAME_SLOT_BITS,
};

/* Chunk kinds that exist only in a file. */
enum {
    STORED_RAW = 0xf0,
    STORED_FRAMES,
    STORED_SYMBOL,
};

struct carrier {
    struct perf_event_header header;
    char magic[4];
    uint8_t version;
    uint8_t flags;
    uint16_t fixed_size; /* of the record, so that a later release may lengthen it */
};

void carrier_state_free(struct carrier_state *state)
{
    for (size_t i = 0; state->frames && i < FRAME_SLOTS; i++)
        text_free(&state->frames[i]);
    free(state->frames);
    text_free(&state->stored);
    text_free(&state->record);
    text_free(&state->sample);
}

static struct text *frame_slot(struct carrier_state *state, uint32_t slot)
{
    if (!state->frames)
        state->frames = xcalloc(FRAME_SLOTS, sizeof(*state->frames));
    return &state->frames[slot];
}

/* The size of the frame at the start of `left` bytes, or 0. */
static size_t frame_size(const char *bytes, size_t left, struct packed_frame *frame)
{
    if (left < sizeof(*frame))
        return 0;
    memcpy(frame, bytes, sizeof(*frame));
    return frame->size >= sizeof(*frame) && frame->size <= left ? frame->size : 0;
}

/* Completes the chunk whose header was added at `start`. */
static void close_chunk(struct text *record, size_t start, uint8_t kind)
{
    struct chunk *chunk = (void *)(record->data + start);

    chunk->kind = kind;
    chunk->length = (uint32_t)(record->length - start - sizeof(*chunk));
    put_padding(record, start);
}

static void store_frames(struct carrier_state *state, const struct chunk *chunk)
{
    struct text *stored = &state->stored;
    size_t start = stored->length;
    const char *next = chunk_data(chunk);
    const char *end = next + chunk->length;
    struct packed_frame frame;

    text_add_bytes(stored, chunk, sizeof(*chunk));
    for (size_t size; (size = frame_size(next, (size_t)(end - next), &frame)); next += size) {
        uint64_t hash = (frame.address + frame.line + size) * UINT64_C(0x9e3779b97f4a7c15);
        uint32_t slot = (uint32_t)(hash >> (64 - FRAME_SLOT_BITS));
        struct text *known = frame_slot(state, slot);

        if (known->length == size && memcmp(known->data, next, size) == 0) {
            put_u32(stored, slot);
            continue;
        }
        known->length = 0;
        text_add_bytes(known, next, size);
        put_u32(stored, slot | FRAME_FOLLOWS);
        text_add_bytes(stored, next, size);
    }
    close_chunk(stored, start, chunk->kind == CHUNK_FRAMES ? STORED_FRAMES : STORED_SYMBOL);
}

static const struct record *store(struct carrier_state *state, const struct record *record,
                                  size_t raw_offset)
{
    struct text *stored = &state->stored;

    if (record->size == record_fixed_size[record->type])
        return record;

    bool resolved = record_find_chunk(record, CHUNK_FRAMES);

    stored->length = 0;
    text_add_bytes(stored, record, record_fixed_size[record->type]);
    FOR_EACH_CHUNK(chunk, record) {
        bool is_callchain =
            chunk->kind == CHUNK_KERNEL_CALLCHAIN || chunk->kind == CHUNK_USER_CALLCHAIN;

        if (chunk->kind == CHUNK_FRAMES || chunk->kind == CHUNK_SYMBOL) {
            store_frames(state, chunk);
        } else if (chunk->kind == CHUNK_RAW && raw_offset) {
            struct chunk reference = {.kind = STORED_RAW, .status = chunk->status};

            reference.address = (uint64_t)raw_offset << 32 | chunk->length;
            text_add_bytes(stored, &reference, sizeof(reference));
            raw_offset = 0;
        } else if (!is_callchain || !resolved) {
            text_add_bytes(stored, chunk, sizeof(*chunk) + chunk->length);
            put_padding(stored, 0);
        }
    }
    record_in(stored)->size = (uint32_t)stored->length;
    return record_in(stored);
}

static void put_carrier(struct text *out, uint8_t flags, uint16_t fixed_size, const void *bytes,
                        size_t length)
{
    size_t used = sizeof(struct carrier) + length;
    struct carrier carrier = {
        .header = {.type = FILE_RECORD_EVENT_TYPE, .size = (uint16_t)MAX(used, SMALLEST_CARRIER)},
        .version = CARRIER_VERSION,
        .flags = flags,
        .fixed_size = fixed_size,
    };

    memcpy(carrier.magic, CARRIER_MAGIC, sizeof(carrier.magic));
    text_add_bytes(out, &carrier, sizeof(carrier));
    text_add_bytes(out, bytes, length);
    if (used < SMALLEST_CARRIER)
        text_add_repeated(out, 0, SMALLEST_CARRIER - used);
}

void carrier_pack(struct carrier_state *state, const struct record *record, size_t raw_offset,
                  struct text *out)
{
    const struct record *stored = store(state, record, raw_offset);

    for (size_t done = 0; done < stored->size;) {
        size_t length = MIN(stored->size - done, LARGEST_PERF_RECORD - sizeof(struct carrier));

        put_carrier(out, done + length < stored->size ? CARRIER_CONTINUES : 0,
                    record_fixed_size[record->type], (const char *)stored + done, length);
        done += length;
    }
}

void carrier_pack_end(uint64_t time, struct text *out)
{
    struct record end = {.size = sizeof(end), .time = time};

    put_carrier(out, CARRIER_END, sizeof(end), &end, sizeof(end));
}

void carrier_pack_compact_mark(struct text *out)
{
    size_t start = out->length;

    put_carrier(out, 0, 0, NULL, 0);
    out->data[start + offsetof(struct carrier, version)] = COMPACT_VERSION;
}

bool carrier_is_compact_mark(const struct perf_event_header *header)
{
    return is_carrier(header) && ((const struct carrier *)header)->version == COMPACT_VERSION;
}

bool is_carrier(const struct perf_event_header *header)
{
    const struct carrier *carrier = (const void *)header;

    return header->type == FILE_RECORD_EVENT_TYPE && header->size >= SMALLEST_CARRIER &&
           memcmp(carrier->magic, CARRIER_MAGIC, sizeof(carrier->magic)) == 0;
}

static bool restore_frames(struct carrier_state *state, const struct chunk *chunk)
{
    struct text *record = &state->record;
    size_t start = record->length;
    const char *next = chunk_data(chunk);
    const char *end = next + chunk->length;

    text_add_bytes(record, chunk, sizeof(*chunk));
    while (end - next >= (ptrdiff_t)sizeof(uint32_t)) {
        struct packed_frame frame;
        uint32_t slot;

        memcpy(&slot, next, sizeof(slot));
        next += sizeof(slot);
        if ((slot & ~FRAME_FOLLOWS) >= FRAME_SLOTS)
            return false;

        struct text *known = frame_slot(state, slot & ~FRAME_FOLLOWS);

        if (slot & FRAME_FOLLOWS) {
            known->length = 0;
            text_add_bytes(known, next, frame_size(next, (size_t)(end - next), &frame));
            next += known->length;
        }
        if (known->length == 0 || record->length > RECORD_MAX_SIZE)
            return false;
        text_add_bytes(record, known->data, known->length);
    }
    close_chunk(record, start, chunk->kind == STORED_FRAMES ? CHUNK_FRAMES : CHUNK_SYMBOL);
    return next == end;
}

static bool restore_chunk(struct carrier_state *state, const struct chunk *chunk)
{
    if (chunk->kind == STORED_FRAMES || chunk->kind == STORED_SYMBOL)
        return restore_frames(state, chunk);
    if (chunk->kind != STORED_RAW) {
        text_add_bytes(&state->record, chunk, sizeof(*chunk) + ALIGN8((size_t)chunk->length));
        return true;
    }

    struct chunk raw = {.kind = CHUNK_RAW, .status = chunk->status};
    uint64_t offset = chunk->address >> 32;

    raw.length = (uint32_t)chunk->address;
    if (offset == 0 || offset + raw.length > state->sample.length)
        return false;
    record_add_chunk(&state->record, raw, state->sample.data + offset);
    return true;
}

/* Most records are stored as they are, and need no copy. */
static bool is_stored_whole(const struct record *stored, size_t fixed_size)
{
    if (fixed_size != record_fixed_size[stored->type] || !record_is_valid(stored, stored->size))
        return false;
    FOR_EACH_CHUNK(chunk, stored)
        if (chunk->kind >= STORED_RAW)
            return false;
    return true;
}

static NOINLINE bool restore(struct carrier_state *state, const struct record *stored,
                             size_t fixed_size)
{
    size_t wanted_size = record_fixed_size[stored->type];
    struct text *record = &state->record;

    record->length = 0;
    text_add_bytes(record, stored, MIN(fixed_size, wanted_size));
    if (record->length < wanted_size)
        text_add_repeated(record, 0, wanted_size - record->length);
    for (size_t position = fixed_size; position < stored->size;) {
        const struct chunk *chunk = (const void *)((const char *)stored + position);
        size_t left = stored->size - position;

        if (left < sizeof(*chunk) || chunk->length > left - sizeof(*chunk) ||
            record->length > RECORD_MAX_SIZE || !restore_chunk(state, chunk))
            return false;
        position += sizeof(*chunk) + ALIGN8((size_t)chunk->length);
    }
    record_in(record)->size = (uint32_t)record->length;
    return record_is_valid(record->data, record->length);
}

int carrier_unpack(struct carrier_state *state, const struct perf_event_header *header,
                   const struct record **record, struct error *error)
{
    if (header->type == PERF_RECORD_SAMPLE) {
        state->sample.length = 0;
        text_add_bytes(&state->sample, header, header->size);
    }
    if (header->type != FILE_RECORD_EVENT_TYPE)
        return CARRIED_NOTHING;
    if (!is_carrier(header))
        return error_set(error, EBADMSG, "a record of weft's lacks its mark");

    const struct carrier *carrier = (const void *)header;
    const struct record *stored = (const void *)(carrier + 1);
    size_t length = header->size - sizeof(*carrier);

    if (carrier->version == COMPACT_VERSION)
        return error_set(error, EBADMSG, "a record of weft's has the wrong version");
    if (carrier->version > COMPACT_VERSION)
        return error_set(error, ENOTSUP,
                         "it has version %u of the recording format, and this weft reads up to "
                         "version %u; use a later weft",
                         carrier->version, COMPACT_VERSION);
    if (state->stored.length || (carrier->flags & CARRIER_CONTINUES)) {
        text_add_bytes(&state->stored, stored, length);
        stored = record_in(&state->stored);
        length = state->stored.length;
        if ((carrier->flags & CARRIER_CONTINUES) && length <= 2 * (size_t)RECORD_MAX_SIZE)
            return CARRIED_NOTHING;
        state->stored.length = 0;
    }
    if (stored->size > length || (stored->size | carrier->fixed_size) % 8 ||
        carrier->fixed_size < sizeof(*stored) || carrier->fixed_size > stored->size)
        return error_set(error, EBADMSG, "a record of weft's has the wrong size");
    *record = stored;
    if (carrier->flags & CARRIER_END)
        return CARRIED_END;
    if (stored->type >= RECORD_TYPE_END)
        return CARRIED_UNKNOWN;
    if (is_stored_whole(stored, carrier->fixed_size))
        return CARRIED_RECORD;
    if (stored->type == 0 || !restore(state, stored, carrier->fixed_size))
        return error_set(error, EBADMSG, "a record of weft's is malformed");
    *record = record_in(&state->record);
    return CARRIED_RECORD;
}
