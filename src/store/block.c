#include "store/block.h"

#include <lzma.h>

#include "base/alloc.h"

enum {
    /* Records repeat so well that their own size must end a block too. */
    RECORD_BYTES_PER_CODED = 24,
};

uint32_t block_header_crc(const struct block_header *header)
{
    const size_t start = offsetof(struct block_header, stored_crc);

    return lzma_crc32((const uint8_t *)header + start, sizeof(*header) - start, 0);
}

void block_release(struct coded_block *block)
{
    if (atomic_fetch_sub(&block->references, 1) == 1)
        free(block);
}

static inline size_t coded_size(const struct block_maker *maker)
{
    return maker->streams[STREAM_TIMES].length + maker->streams[STREAM_FIELDS].length +
           maker->streams[STREAM_DATA].length;
}

void block_maker_flush(struct block_maker *maker)
{
    if (!maker->record_bytes)
        return;

    size_t size = coded_size(maker);
    struct coded_block *block = xmalloc(sizeof(*block) + size);
    char *end = block->streams;

    *block = (struct coded_block){1, (uint32_t)size, maker->calls, maker->events, maker->header};
    for (size_t i = 0; i < CODED_STREAMS; i++) {
        struct text *stream = &maker->streams[i];

        block->header.stream_sizes[i] = (uint32_t)stream->length;
        if (stream->length)
            end = mempcpy(end, stream->data, stream->length);
        stream->length = 0;
    }
    maker->record_bytes = maker->calls = maker->events = 0;
    if (maker->header.kind != BLOCK_RECORDS) {
        maker->header.kind = BLOCK_MORE_CHECKPOINT;
        maker->checkpoint_size += size;
    }
    maker->take(maker, block);
}

static COLD void begin_block(struct block_maker *maker, const struct record *first)
{
    if (maker->coder)
        coder_reset(maker->coder);
    else
        maker->coder = coder_new();
    maker->header.time = maker->now ?: first->time;
}

static NOINLINE void note_description(struct block_maker *maker, const struct record *record)
{
    maker->has_new_types = true;
    if (record->type != RECORD_SESSION)
        return;
    if (!maker->header.wall_offset)
        maker->header.wall_offset = RECORD_AS(session, record)->wall_offset;
    if (record->flags & SESSION_HOLDS_ENTERS)
        maker->header.origin = record->time;
}

void block_maker_add(struct block_maker *maker, const struct record *record)
{
    if (UNLIKELY(!maker->record_bytes))
        begin_block(maker, record);
    if (UNLIKELY(record->type == RECORD_SESSION || record->type == RECORD_EVENT_TYPE))
        note_description(maker, record);
    maker->now = MAX(maker->now, record->time);
    maker->calls += record->type == RECORD_ENTER && maker->header.kind == BLOCK_RECORDS;
    maker->events += is_counted_event(record);
    maker->record_bytes += record->size;
    if (UNLIKELY(!coder_encode(maker->coder, record, maker->streams) ||
                 coded_size(maker) >= maker->block_size ||
                 maker->record_bytes >= RECORD_BYTES_PER_CODED * maker->block_size))
        block_maker_flush(maker);
}

static void add_from_checkpoint(struct record_sink *sink, const struct record *record)
{
    block_maker_add(CONTAINER_OF(sink, struct block_maker, sink), record);
}

void block_maker_checkpoint(struct block_maker *maker, const struct stream *stream,
                            const struct operation_marks *open)
{
    block_maker_flush(maker);
    maker->header.kind = BLOCK_CHECKPOINT;
    maker->checkpoint_size = 0;
    maker->sink.accept = add_from_checkpoint;
    model_checkpoint(stream, open, &maker->sink);
    block_maker_flush(maker);
    maker->header.kind = BLOCK_RECORDS;
    maker->has_new_types = false;
}

void block_maker_free(struct block_maker *maker)
{
    coder_free(maker->coder);
    for (size_t i = 0; i < CODED_STREAMS; i++)
        text_free(&maker->streams[i]);
}
