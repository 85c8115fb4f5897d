#include "record/frames.h"

#include "record/chunks.h"

enum {
    LONGEST_NAME = 8192
};

bool frame_next(const struct chunk *chunk, size_t *position, struct frame *frame)
{
    const char *start = (const char *)chunk_data(chunk) + *position;
    struct packed_frame packed;
    const char *names[3];

    if (chunk->length - *position < sizeof(packed))
        return false;
    memcpy(&packed, start, sizeof(packed));
    if (packed.size < sizeof(packed) || packed.size > chunk->length - *position)
        return false;

    const char *cursor = start + sizeof(packed);

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        names[i] = cursor;
        cursor = memchr(cursor, '\0', (size_t)(start + packed.size - cursor));
        if (!cursor)
            return false;
        cursor++;
    }
    *frame = (struct frame){
        .address = packed.address,
        .symbol_offset = packed.symbol_offset,
        .dso_address = packed.dso_address,
        .file_offset = packed.file_offset,
        .symbol = names[0],
        .dso = names[1],
        .file = names[2],
        .line = packed.line,
        .flags = packed.flags,
    };
    *position += packed.size;
    return true;
}

void frame_pack(struct text *frames, const struct frame *frame)
{
    const char *names[] = {frame->symbol, frame->dso, frame->file};
    size_t start = frames->length;

    text_add_repeated(frames, 0, sizeof(struct packed_frame));
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (names[i])
            text_add_bytes(frames, names[i], strnlen(names[i], LONGEST_NAME));
        text_add_char(frames, '\0');
    }

    size_t size = frames->length - start;
    struct packed_frame packed = {
        .size = (uint16_t)ALIGN8(size),
        .flags = frame->flags,
        .line = frame->line,
        .address = frame->address,
        .symbol_offset = frame->symbol_offset,
        .dso_address = frame->dso_address,
        .file_offset = frame->file_offset,
    };

    text_add_repeated(frames, 0, packed.size - size);
    memcpy(frames->data + start, &packed, sizeof(packed));
}
