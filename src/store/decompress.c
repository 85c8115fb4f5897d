#include "store/decompress.h"

#include "store/byte_order.h"
#include "store/cursor.h"

enum {
    STEP = 128 * 1024,
};

void decompressor_feed(struct decompressor *decompressor, const struct perf_event_header *header,
                       bool swapped)
{
    struct cursor cursor = {(const char *)(header + 1), header->size - sizeof(*header), swapped, 0};
    uint64_t size = header->type == FILE_RECORD_COMPRESSED_PADDED ? take_u64(&cursor) : cursor.left;

    if (!decompressor->stream)
        decompressor->stream = ZSTD_createDStream();
    decompressor->compressed = (ZSTD_inBuffer){cursor.next, MIN(size, cursor.left), 0};
    decompressor->may_hold_more = decompressor->stream != NULL;
}

static size_t decompress_more(struct decompressor *decompressor)
{
    struct text *plain = &decompressor->plain;

    text_reserve(plain, STEP);
    plain->length -= decompressor->position;
    memmove(plain->data, plain->data + decompressor->position, plain->length);
    decompressor->position = 0;

    ZSTD_outBuffer out = {plain->data + plain->length, STEP, 0};
    size_t result = ZSTD_decompressStream(decompressor->stream, &out, &decompressor->compressed);

    plain->length += out.pos;
    decompressor->may_hold_more =
        out.pos == STEP || decompressor->compressed.pos < decompressor->compressed.size;
    return result;
}

int decompressor_next(struct decompressor *decompressor, const struct input *input,
                      struct perf_event_header **header, struct error *error)
{
    for (;;) {
        size_t left = decompressor->plain.length - decompressor->position;
        struct perf_event_header start = {.size = sizeof(start)};

        if (left >= sizeof(start)) {
            memcpy(&start, decompressor->plain.data + decompressor->position, sizeof(start));
            if (input->swapped)
                swap_record_header(&start);
        }
        if (start.size < sizeof(start))
            return input_damaged(input, input->record_offset,
                                 "a compressed record is shorter than its header", error);
        if (start.size <= left) {
            decompressor->record.length = 0;
            text_add_bytes(&decompressor->record, decompressor->plain.data + decompressor->position,
                           start.size);
            decompressor->position += start.size;
            *header = memcpy(decompressor->record.data, &start, sizeof(start));
            return 1;
        }
        if (!decompressor->may_hold_more)
            return 0;
        if (ZSTD_isError(decompress_more(decompressor)))
            return input_damaged(input, input->record_offset, "zstd cannot decompress it", error);
    }
}

void decompressor_free(struct decompressor *decompressor)
{
    ZSTD_freeDStream(decompressor->stream);
    text_free(&decompressor->plain);
    text_free(&decompressor->record);
}
