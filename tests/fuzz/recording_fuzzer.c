/* Any bytes as a recording, replayed both as calls and for script and report. */
#include <fcntl.h>
#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "session/session.h"
#include "store/carrier.h"
#include "store/compact_file.h"
#include "support/traceevent_leaks.h"
#include "view/samples/report.h"
#include "view/samples/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Two copies of the file are merged, with --changes. A part of it is shown as the lines around each
 * failure. */
static void replay_file(const char *path, bool as_tracepoints, size_t copies, bool is_part)
{
    struct session_settings settings = {.filter.only_samples = as_tracepoints,
                                        .names_ips = true,
                                        .symbols.symfs = "/nonexistent",
                                        .queue_bytes = 1 << 20};
    struct line_options lines = {.decode.string_limit = 32};
    struct error error;

    if (is_part) {
        settings.filter.range.from = (struct time_bound){TIME_AS_SHOWN, 100 * NS_PER_US};
        settings.filter.failures_only = true;
        settings.context.before = settings.context.after = (struct context_reach){2, 0, true};
    }
    settings.probes.changes = settings.probes.calls = copies > 1;
    while (settings.input_count < copies)
        *ARRAY_PUSH(settings.inputs, settings.input_count) = path;

    struct session *session = session_new(&settings);

    if (session_open(session, &error) == 0) {
        struct writer *output =
            session_adopt_output(session, open("/dev/null", O_WRONLY | O_CLOEXEC), "nothing");
        struct view_context context = session_view_context(session, output, &lines);

        if (as_tracepoints) {
            session_add_view(session,
                             script_view_new(output, &(struct script_options){.max_frames = 100}));
            session_add_view(session,
                             report_view_new(output, &(struct report_options){.show_children = true,
                                                                              .max_frames = 100}));
        } else {
            session_add_view(session, perf_line_format.open(&context));
        }
        session_run(session, &error);
    }
    session_close(session, NULL);
    session_settings_free(&settings);
}

/*
 * No mutation gets past zstd and a checksum. So after "BLOCKS", the input is the blocks of a small
 * recording as they are before those: a kind, the sizes of the streams (16 bits each), the streams.
 */
static void write_as_blocks(int fd, const uint8_t *next, const uint8_t *end)
{
    struct compact_file file = {.fd = fd};
    uint16_t head[1 + CODED_STREAMS];

    compact_file_start(&file);
    while ((size_t)(end - next) >= sizeof(head)) {
        AUTO_FREE struct coded_block *block = xcalloc(1, sizeof(*block) + (size_t)(end - next));

        memcpy(head, next, sizeof(head));
        next += sizeof(head);
        block->header = (struct block_header){.kind = head[0], .time = 1, .origin = 1};
        for (size_t i = 0; i < CODED_STREAMS; i++)
            block->size += block->header.stream_sizes[i] =
                (uint32_t)MIN(head[1 + i], (size_t)(end - next) - block->size);
        memcpy(block->streams, next, block->size);
        next += block->size;
        compact_file_add(&file, block);
    }
    compact_file_end(&file, 0);
    compact_file_free(&file);
}

/* Lets a change to a header, an index or a zstd frame be read. */
static void mend_checksums(uint8_t *data, size_t size)
{
    struct block_header header;

    for (size_t at = PIPE_HEADER_SIZE + SMALLEST_CARRIER;
         at + sizeof(header) <= size && memcmp(data + at, BLOCK_MAGIC, sizeof(header.magic)) == 0;
         at += sizeof(header) + header.stored_size) {
        memcpy(&header, data + at, sizeof(header));
        header.stored_crc = lzma_crc32(data + at + sizeof(header),
                                       MIN(header.stored_size, size - at - sizeof(header)), 0);
        header.header_crc = block_header_crc(&header);
        memcpy(data + at, &header, sizeof(header));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char mark[] = "BLOCKS";
    AUTO_FREE uint8_t *copy = xmemdup(data, size);
    int fd = memfd_create("recording", MFD_CLOEXEC);
    char path[32];

    mend_checksums(copy, size);
    if (size >= strlen(mark) && memcmp(data, mark, strlen(mark)) == 0)
        write_as_blocks(fd, data + strlen(mark), data + size);
    else if (file_write_all(fd, copy, size) < 0)
        abort();
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    replay_file(path, false, 1 + size / 8 % 2, size / 16 % 2);
    replay_file(path, true, 1, false);
    close(fd);
    return 0;
}
