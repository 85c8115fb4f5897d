#include "store/compact_file.h"

#include <errno.h>
#include <lzma.h>

#include "base/alloc.h"
#include "base/file.h"
#include "store/carrier.h"

enum {
    COMPRESSION_LEVEL = 1,
};

static void write_stored(struct compact_file *file)
{
    if (!file->failure)
        file->failure = -file_write_all(file->fd, file->stored.data, file->stored.length);
    file->totals.bytes += file->stored.length;
    file->stored.length = 0;
}

void compact_file_start(struct compact_file *file)
{
    put_u64(&file->stored, FILE_MAGIC);
    put_u64(&file->stored, PIPE_HEADER_SIZE);
    carrier_pack_compact_mark(&file->stored);
    write_stored(file);
}

/* `stored` holds room for the header, and then the block's data. */
static void write_block(struct compact_file *file, struct block_header header)
{
    memcpy(header.magic, BLOCK_MAGIC, sizeof(header.magic));
    header.count_before = file->totals.calls + file->totals.events;
    header.stored_size = (uint32_t)(file->stored.length - sizeof(header));
    header.stored_crc =
        lzma_crc32((const uint8_t *)file->stored.data + sizeof(header), header.stored_size, 0);
    header.header_crc = block_header_crc(&header);
    memcpy(file->stored.data, &header, sizeof(header));
    file->latest = header;
    write_stored(file);
}

/* A full index drops every other entry, so that it never grows with the file. */
static void add_to_index(struct compact_file *file, uint64_t time)
{
    if (file->checkpoints++ % (UINT64_C(1) << file->index_shift))
        return;
    if (!file->index)
        file->index = xcalloc(MAX_INDEX_ENTRIES, sizeof(*file->index));
    if (file->index_count == MAX_INDEX_ENTRIES) {
        file->index_count /= 2;
        file->index_shift++;
        for (size_t i = 0; i < file->index_count; i++)
            file->index[i] = file->index[2 * i];
    }
    file->index[file->index_count++] = (struct index_entry){time, file->totals.bytes};
}

void compact_file_add(struct compact_file *file, const struct coded_block *block)
{
    const char *stream = block->streams;

    if (!file->compressor && !(file->compressor = ZSTD_createCCtx()))
        file->failure = ENOMEM;
    if (file->failure)
        return;
    if (block->header.kind == BLOCK_CHECKPOINT)
        add_to_index(file, block->header.time);
    text_add_repeated(&file->stored, 0, sizeof(block->header));
    for (size_t i = 0; i < CODED_STREAMS; stream += block->header.stream_sizes[i++]) {
        size_t room = ZSTD_compressBound(block->header.stream_sizes[i]);
        size_t size = ZSTD_compressCCtx(file->compressor, text_reserve(&file->stored, room), room,
                                        stream, block->header.stream_sizes[i], COMPRESSION_LEVEL);

        if (ZSTD_isError(size))
            file->failure = ENOMEM;
        else
            file->stored.length += size;
    }
    write_block(file, block->header);
    file->totals.calls += block->calls;
    file->totals.events += block->events;
}

void compact_file_end(struct compact_file *file, uint64_t now)
{
    text_add_repeated(&file->stored, 0, sizeof(struct block_header));
    text_add_bytes(&file->stored, file->index, file->index_count * sizeof(*file->index));
    put_u64(&file->stored, file->totals.bytes);
    write_block(file, (struct block_header){.kind = BLOCK_END,
                                            .time = now,
                                            .origin = file->latest.origin,
                                            .wall_offset = file->latest.wall_offset});
}

void compact_file_free(struct compact_file *file)
{
    ZSTD_freeCCtx(file->compressor);
    text_free(&file->stored);
    free(file->index);
}
