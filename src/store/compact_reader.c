#include "store/compact_reader.h"

#include <inttypes.h>
#include <lzma.h>
#include <zstd.h>

#include "base/alloc.h"
#include "store/block.h"

enum {
    ROUND_RECORDS = 4096,
};

/* How much of a checkpoint the model needs. */
enum checkpoint_need {
    NEEDS_NONE,
    NEEDS_DESCRIPTIONS, /* after damage: all but the session and the open operations */
    NEEDS_ALL,
};

struct compact_reader {
    struct input *input;
    struct coder *coder;
    ZSTD_DCtx *decompressor;
    struct text stored, plain, record;

    struct block_header header; /* the latest that was sound */
    uint64_t block_offset;
    struct coded_input streams;
    size_t record_bytes;          /* that the block has given */
    enum checkpoint_need applies; /* to the checkpoint at hand */
    bool has_session, needs_repair, has_ended;

    uint64_t now;
    uint64_t count; /* as a header's `count_before` */
    bool is_in_damage;
    uint64_t damaged_places, first_damage, missing;
};

static bool is_sound(const struct compact_reader *reader, const struct block_header *header)
{
    uint64_t coded = 0;

    if (memcmp(header->magic, BLOCK_MAGIC, sizeof(header->magic)) != 0)
        return false;
    for (size_t i = 0; i < CODED_STREAMS; i++)
        coded += header->stream_sizes[i];
    /* Captured bytes may hold a block of another recording, which has another clock. */
    return header->header_crc == block_header_crc(header) && coded <= MAX_CODED_BYTES &&
           header->stored_size <= MAX_STORED_BYTES &&
           (!reader->header.wall_offset || header->wall_offset == reader->header.wall_offset);
}

static void note_damage(struct compact_reader *reader, uint64_t offset)
{
    if (!reader->is_in_damage && !reader->damaged_places++)
        reader->first_damage = offset;
    reader->is_in_damage = reader->needs_repair = true;
    reader->streams = (struct coded_input){0};
}

/* Takes the next sound header, and the stored bytes after it. False at the end of the file. */
static bool take_block(struct compact_reader *reader)
{
    struct input *input = reader->input;
    struct block_header header;

    for (const void *bytes; (bytes = input_peek(input, sizeof(header)));) {
        memcpy(&header, bytes, sizeof(header));
        if (!is_sound(reader, &header)) {
            note_damage(reader, input->offset);
            input_take(input, 1, NULL);
            continue;
        }
        reader->block_offset = input->offset;
        reader->stored.length = 0;
        if (!input_take(input, sizeof(header), NULL) ||
            !input_take(input, header.stored_size, &reader->stored))
            break;
        reader->header = header;
        if (lzma_crc32((uint8_t *)reader->stored.data, header.stored_size, 0) == header.stored_crc)
            return true;
        note_damage(reader, reader->block_offset);
    }
    return false;
}

static bool decompress_block(struct compact_reader *reader)
{
    const uint32_t *sizes = reader->header.stream_sizes;
    size_t size = (size_t)sizes[STREAM_TIMES] + sizes[STREAM_FIELDS] + sizes[STREAM_DATA];
    uint8_t *plain = (uint8_t *)text_reserve(&reader->plain, size);

    if (!reader->decompressor ||
        ZSTD_decompressDCtx(reader->decompressor, plain, size, reader->stored.data,
                            reader->stored.length) != size)
        return false;
    for (size_t i = 0; i < CODED_STREAMS; i++) {
        reader->streams.next[i] = plain;
        reader->streams.end[i] = plain += sizes[i];
    }
    reader->streams.data = reader->streams.next[STREAM_DATA];
    reader->record_bytes = 0;
    coder_reset(reader->coder);
    return true;
}

/* Says how much lay between the last record that was read and the block at hand. */
static void pass_loss(struct compact_reader *reader, struct record_sink *out)
{
    struct record_lost lost = {
        {sizeof(lost), RECORD_LOST, .time = reader->now, .cpu = CPU_UNKNOWN, .uid = UID_UNKNOWN},
        reader->header.count_before - reader->count};

    reader->is_in_damage = false;
    if (reader->header.count_before <= reader->count)
        return;
    reader->count = reader->header.count_before;
    reader->missing += lost.count;
    if (reader->has_session)
        out->accept(out, &lost.header);
}

/* Opens the next block that has records to pass on. False at the end. */
static bool next_block(struct compact_reader *reader, struct record_sink *out)
{
    const struct block_header *header = &reader->header;

    while (take_block(reader)) {
        if (header->kind == BLOCK_CHECKPOINT) {
            reader->applies = !reader->has_session   ? NEEDS_ALL
                              : reader->needs_repair ? NEEDS_DESCRIPTIONS
                                                     : NEEDS_NONE;
            reader->needs_repair = false;
        } else if (header->kind != BLOCK_MORE_CHECKPOINT) {
            reader->applies = NEEDS_NONE;
        }

        /* Nothing can be read before a session, which only a checkpoint repeats. */
        bool has_context = reader->has_session || !reader->damaged_places;

        if (has_context || header->kind == BLOCK_END)
            pass_loss(reader, out);
        if (header->kind == BLOCK_END) {
            reader->now = MAX(reader->now, header->time);
            reader->has_ended = true;
            return false;
        }
        if (header->kind == BLOCK_RECORDS ? !has_context : !reader->applies)
            continue;
        if (decompress_block(reader))
            return true;
        note_damage(reader, reader->block_offset);
    }
    reader->input->is_cut = true;
    return false;
}

static void pass_record(struct compact_reader *reader, const struct record *record,
                        struct record_sink *out)
{
    if (reader->header.kind == BLOCK_RECORDS)
        reader->count += record->type == RECORD_ENTER || is_counted_event(record);
    else if (reader->applies == NEEDS_DESCRIPTIONS &&
             (record->type == RECORD_SESSION || record->type == RECORD_ENTER))
        return;
    reader->has_session |= record->type == RECORD_SESSION;
    reader->now = MAX(reader->now, record->time);
    out->accept(out, record);
}

int compact_reader_read(struct compact_reader *reader, struct record_sink *out, uint64_t *now,
                        struct error *error)
{
    struct input *input = reader->input;
    size_t passed = 0;

    while (passed < ROUND_RECORDS) {
        if (coder_decode(reader->coder, &reader->streams, &reader->record)) {
            reader->record_bytes += reader->record.length;
            if (reader->record_bytes > MAX_RECORD_BYTES)
                note_damage(reader, reader->block_offset);
            else
                pass_record(reader, record_in(&reader->record), out);
            passed++;
        } else if (reader->streams.failed) {
            note_damage(reader, reader->block_offset);
        } else if (passed || !next_block(reader, out)) {
            break; /* A round ends with its block, since a pipe may not have the next yet. */
        }
    }
    *now = reader->now;
    if (input->failure)
        return error_set(error, input->failure, "cannot read %s at offset %#" PRIx64 ": %s",
                         input->name, input->offset, strerror(input->failure));
    return passed > 0;
}

uint64_t compact_reader_report(const struct compact_reader *reader)
{
    const char *name = reader->input->name;
    uint64_t places = reader->damaged_places;

    if (places)
        notice("%s is damaged in %" PRIu64 " place%s, from offset %#" PRIx64
               "; weft skipped %" PRIu64 " calls and events there%s",
               name, places, places == 1 ? "" : "s", reader->first_damage, reader->missing,
               reader->is_in_damage ? ", and all from the last place on" : ", and read the rest");
    if (reader->input->is_cut && !reader->is_in_damage)
        notice("%s was cut short, as by a kill, a crash or a full disk; it was read up to its last "
               "whole block",
               name);
    if (reader->has_ended && reader->input->offset < reader->input->size)
        notice("%s goes on after its end at offset %#" PRIx64 ", and weft did not read that; give "
               "each recording an -i of its own",
               name, reader->input->offset);
    return reader->missing;
}

static bool read_header_at(struct compact_reader *reader, uint64_t offset,
                           struct block_header *header)
{
    if (!input_read_section(reader->input, (struct file_section){offset, sizeof(*header)},
                            &reader->stored))
        return false;
    memcpy(header, reader->stored.data, sizeof(*header));
    return is_sound(reader, header);
}

struct recorded_clock compact_reader_clock(struct compact_reader *reader)
{
    const void *first = input_peek(reader->input, sizeof(struct block_header));
    struct block_header header;

    if (!first || !is_sound(reader, memcpy(&header, first, sizeof(header))))
        return (struct recorded_clock){0};

    struct recorded_clock clock = {header.time, header.origin, header.wall_offset};

    for (uint64_t offset = reader->input->offset;
         !clock.origin && read_header_at(reader, offset, &header);
         offset += sizeof(header) + header.stored_size)
        clock.origin = header.origin;
    return clock;
}

/* Leaves the index in `stored`. */
bool compact_reader_finds_end(struct compact_reader *reader)
{
    struct input *input = reader->input;
    struct text *bytes = &reader->stored;
    struct block_header header;
    uint64_t end;

    if (!input_read_section(input, (struct file_section){input->size - sizeof(end), sizeof(end)},
                            bytes))
        return false;
    memcpy(&end, bytes->data, sizeof(end));
    return read_header_at(reader, end, &header) && header.kind == BLOCK_END &&
           input_read_section(
               input, (struct file_section){end + sizeof(header), header.stored_size}, bytes) &&
           lzma_crc32((uint8_t *)bytes->data, bytes->length, 0) == header.stored_crc;
}

/* The offset of the last checkpoint before `time` that the index has; or 0. */
static uint64_t look_up(struct compact_reader *reader, uint64_t time)
{
    const struct text *bytes = &reader->stored;
    uint64_t found = 0;

    if (!compact_reader_finds_end(reader))
        return 0;

    const struct index_entry *index = (const void *)bytes->data;

    for (size_t i = 0; i < bytes->length / sizeof(*index) && index[i].time < time; i++)
        found = index[i].offset;
    return found;
}

/* The headers lead on from where the index ends, and stand in for it in a file that was cut. */
void compact_reader_seek(struct compact_reader *reader, uint64_t time)
{
    struct input *input = reader->input;
    struct block_header header;
    uint64_t found = 0;

    for (uint64_t offset = look_up(reader, time) ?: input->offset;
         read_header_at(reader, offset, &header) && header.time < time;
         offset += sizeof(header) + header.stored_size) {
        if (header.kind == BLOCK_CHECKPOINT) {
            found = offset;
            reader->count = header.count_before;
        }
    }
    if (found)
        input_seek(input, found);
}

struct compact_reader *compact_reader_new(struct input *input)
{
    struct compact_reader *reader = xmalloc(sizeof(*reader));

    *reader = (struct compact_reader){input, coder_new(), .decompressor = ZSTD_createDCtx()};
    return reader;
}

void compact_reader_free(struct compact_reader *reader)
{
    if (!reader)
        return;
    coder_free(reader->coder);
    ZSTD_freeDCtx(reader->decompressor);
    text_free(&reader->stored);
    text_free(&reader->plain);
    text_free(&reader->record);
    free(reader);
}
