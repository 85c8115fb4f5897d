/* What the recorder writes is what a replay gives, wherever the file ends. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/chunks.h"
#include "record/frames.h"
#include "store/compact_file.h"
#include "store/replay.h"
#include "store/writer.h"
#include "support/unit.h"

struct collector {
    struct record_sink sink;
    struct text records;
};

static void collect(struct record_sink *sink, const struct record *record)
{
    text_add_bytes(&CONTAINER_OF(sink, struct collector, sink)->records, record, record->size);
}

static uint32_t below(unsigned *seed, uint32_t limit)
{
    return (uint32_t)rand_r(seed) % limit;
}

static void add_bytes(struct text *record, unsigned *seed, enum chunk_kind kind, uint32_t length)
{
    struct text bytes = {0};

    while (bytes.length < length)
        text_add_char(&bytes, (char)below(seed, 256));
    record_add_chunk(record, (struct chunk){.kind = (uint8_t)kind, .length = length}, bytes.data);
    text_free(&bytes);
}

/* Few addresses with several names each, so that frames both repeat and displace each other. */
static void add_frames(struct text *record, unsigned *seed, enum chunk_kind kind, uint32_t count)
{
    static const char *const names[] = {"main", "mian", "", "a_much_longer_name"};
    struct text frames = {0};

    while (count--)
        frame_pack(&frames, &(struct frame){.address = below(seed, 20),
                                            .symbol = names[below(seed, ARRAY_SIZE(names))]});
    record_add_chunk(record,
                     (struct chunk){.kind = (uint8_t)kind,
                                    .status = CHUNK_CUT,
                                    .length = (uint32_t)frames.length,
                                    .address = 5},
                     frames.data);
    text_free(&frames);
}

static void make_record(struct text *buffer, unsigned *seed, uint32_t longest)
{
    static const enum record_type types[] = {RECORD_ENTER,    RECORD_EXIT, RECORD_EVENT,
                                             RECORD_TASK,     RECORD_LOST, RECORD_MAPPING,
                                             RECORD_CALL_DATA};
    struct record *record = record_begin(buffer, types[below(seed, ARRAY_SIZE(types))]);

    record->time = 1 + below(seed, 1000);
    record->tid = below(seed, 4);
    record_set_comm(record, below(seed, 2) ? "one" : "other");
    if (record->type == RECORD_EVENT)
        add_bytes(buffer, seed, CHUNK_RAW, below(seed, longest));
    if (below(seed, 2))
        add_bytes(buffer, seed, below(seed, 2) ? CHUNK_MEMORY : CHUNK_NAME, below(seed, longest));
    if (below(seed, 2))
        add_frames(buffer, seed, CHUNK_FRAMES, below(seed, 6));
    if (below(seed, 2))
        add_frames(buffer, seed, CHUNK_SYMBOL, below(seed, 2));
}

/* Gives the records that it wrote. */
static struct text write_file(const char *path, unsigned seed, unsigned count, uint32_t longest)
{
    struct recording_options options = {.path = path, .queue_bytes = 1 << 20, .has_calls = true};
    struct perf_event_attr attributes = {.type = PERF_TYPE_TRACEPOINT};
    struct recording_totals totals;
    struct text written = {0};
    struct text buffer = {0};
    struct error error;
    struct recording_writer *recorder = recording_writer_new(&options, &totals, &(int){0}, &error);

    for (unsigned i = 0; i < count; i++) {
        if (i >= 2)
            make_record(&buffer, &seed, longest);
        else
            record_begin(&buffer, i == 0 ? RECORD_SESSION : RECORD_EVENT_TYPE);
        if (i == 1)
            record_add_chunk(&buffer,
                             (struct chunk){.kind = CHUNK_ATTRIBUTES, .length = sizeof(attributes)},
                             &attributes);
        recorder->write(recorder, record_in(&buffer), NULL);
        text_add_bytes(&written, buffer.data, buffer.length);
    }
    assert_int_equal(recorder->finish(recorder, &error), 0);
    recorder->free(recorder);
    text_free(&buffer);
    return written;
}

/* Checks that the replay is a beginning of what was written, and gives its length. */
static size_t replayed_length(const char *path, const struct text *written)
{
    struct collector collector = {.sink = {.accept = collect}};
    struct error error;
    struct replay *replay = replay_open(path, &error);

    assert_non_null(replay);
    for (int more = 1; more;)
        assert_in_range(more = replay_read(replay, &collector.sink, &(uint64_t){0}, &error), 0, 1);
    replay_free(replay);

    size_t length = collector.records.length;

    assert_true(length <= written->length);
    assert_true(!length || memcmp(collector.records.data, written->data, length) == 0);
    text_free(&collector.records);
    return length;
}

static void records_come_back_unchanged(void **state)
{
    for (unsigned seed = 1; seed <= 4; seed++) {
        struct text written =
            write_file(*state, seed, seed < 3 ? 2000 : 30, seed < 3 ? 99 : 200000);

        assert_int_equal(replayed_length(*state, &written), written.length);
        text_free(&written);
        assert_int_equal(truncate(*state, 0), 0);
    }
}

/* With the header as a kill leaves it, and then also with the zeros that a crash can leave. */
static void a_file_opens_wherever_it_ends(void **state)
{
    const uint64_t unfinished[] = {0, 0, 0, 104, 0};
    struct text written = write_file(*state, 9, 12, 40);
    int fd = open(*state, O_RDWR | O_CLOEXEC);
    uint64_t data[2];
    size_t lengths = 0;

    assert_int_equal(pread(fd, data, sizeof(data), 40), sizeof(data));
    assert_int_equal(pwrite(fd, unfinished, sizeof(unfinished), 16), sizeof(unfinished));
    assert_int_equal(replayed_length(*state, &written), written.length);
    for (size_t end = data[0] + data[1], last = written.length; end >= data[0]; end -= 11) {
        assert_int_equal(ftruncate(fd, (off_t)end), 0);

        size_t length = replayed_length(*state, &written);

        assert_true(length <= last);
        lengths += length < last;
        last = length;
        assert_int_equal(ftruncate(fd, (off_t)end + 4096), 0);
        replayed_length(*state, &written);
    }
    assert_int_equal(lengths, 12);
    close(fd);
    text_free(&written);
}

/* Few values, so that they repeat, and among them the extremes. */
static uint64_t any_word(unsigned *seed)
{
    static const uint64_t words[] = {0, 1, 3, UINT64_MAX, INT64_MAX, UINT64_C(1) << 63, 0x7ffc1000};

    return below(seed, 4) ? words[below(seed, ARRAY_SIZE(words))]
                          : (uint64_t)rand_r(seed) << 33 ^ (uint64_t)rand_r(seed);
}

/* Of any type, with any chunks, whether or not they mean anything. */
static void make_any_record(struct text *buffer, unsigned *seed, uint32_t longest)
{
    SCOPED(text_free) struct text data = {0};

    do {
        struct record *record = record_begin(buffer, 2 + below(seed, RECORD_TYPE_END - 2));

        for (size_t at = offsetof(struct record, time); at < record->size; at += 8)
            memcpy(buffer->data + at, &(uint64_t){any_word(seed)}, 8);
        record->flags = (uint16_t)any_word(seed);
    } while (!record_is_valid(buffer->data, buffer->length));
    for (uint32_t left = below(seed, 3) ? below(seed, 3) : below(seed, 12); left; left--) {
        struct chunk chunk = {below(seed, 3) ? (uint8_t)below(seed, 256) : CHUNK_DESCRIPTOR,
                              (uint8_t)any_word(seed),
                              (uint8_t)any_word(seed),
                              (uint8_t)any_word(seed),
                              below(seed, 2) ? below(seed, 3) : below(seed, longest),
                              any_word(seed)};

        data.length = 0;
        text_add_repeated(&data, (char)below(seed, 2), chunk.length + 1);
        data.data[below(seed, chunk.length + 1)] = (char)below(seed, 2);
        record_add_chunk(buffer, chunk, data.data);
    }
}

struct compact_sample {
    struct block_maker maker;
    struct compact_file file;
    struct text records;
    /* For each block but the last: where it ends in the file, and in `records`. */
    size_t file_ends[64], record_ends[64], blocks;
};

static void store_block(struct block_maker *maker, struct coded_block *block)
{
    struct compact_sample *sample = CONTAINER_OF(maker, struct compact_sample, maker);

    compact_file_add(&sample->file, block);
    block_release(block);
    sample->file_ends[sample->blocks % 64] = sample->file.totals.bytes;
    sample->record_ends[sample->blocks++ % 64] = sample->records.length;
}

static void begin_compact(struct compact_sample *sample, const char *path, size_t block_size)
{
    *sample = (struct compact_sample){{store_block, .block_size = block_size},
                                      .file.fd = open(path, O_RDWR | O_TRUNC | O_CLOEXEC)};
    compact_file_start(&sample->file);
    record_begin(&sample->records, RECORD_SESSION);
    block_maker_add(&sample->maker, record_in(&sample->records));
}

static void write_compact(struct compact_sample *sample, const char *path, unsigned seed,
                          unsigned count, uint32_t longest, size_t block_size)
{
    SCOPED(text_free) struct text buffer = {0};

    begin_compact(sample, path, block_size);
    while (count--) {
        if (count % 3)
            make_any_record(&buffer, &seed, longest);
        else
            ((struct record_event *)record_begin(&buffer, RECORD_EVENT))->type_id = count;
        text_add_bytes(&sample->records, buffer.data, buffer.length);
        block_maker_add(&sample->maker, record_in(&buffer));
    }
    block_maker_flush(&sample->maker);
    compact_file_end(&sample->file, 0);
}

static void free_compact(struct compact_sample *sample)
{
    close(sample->file.fd);
    compact_file_free(&sample->file);
    block_maker_free(&sample->maker);
    text_free(&sample->records);
}

static void the_small_form_carries_any_record(void **state)
{
    /* The first has more events than one block can tell apart. */
    static const struct {
        unsigned records, longest_chunk, block_size;
    } rounds[] = {{3600, 40, 16 << 20}, {200, 40, 256}, {1000, 40, 4096}, {12, 1 << 18, 16}};

    for (unsigned i = 0; i < ARRAY_SIZE(rounds); i++) {
        struct compact_sample sample;

        write_compact(&sample, *state, 1 + i, rounds[i].records, rounds[i].longest_chunk,
                      rounds[i].block_size);
        assert_true(sample.blocks > 1);
        assert_int_equal(replayed_length(*state, &sample.records), sample.records.length);
        free_compact(&sample);
    }
}

static void a_small_file_opens_up_to_its_last_whole_block(void **state)
{
    struct compact_sample sample;

    write_compact(&sample, *state, 7, 12, 20, 60);
    assert_in_range(sample.blocks, 3, 64);
    for (size_t end = sample.file.totals.bytes, whole = sample.blocks; whole; end -= 13) {
        while (whole && sample.file_ends[whole - 1] > end)
            whole--;
        assert_int_equal(ftruncate(sample.file.fd, (off_t)end), 0);
        assert_int_equal(replayed_length(*state, &sample.records),
                         whole ? sample.record_ends[whole - 1] : 0);
    }
    free_compact(&sample);
}

/* A few bytes can stand for a chunk of a megabyte, any number of times. */
static void a_block_cannot_expand_without_end(void **state)
{
    SCOPED(text_free) struct text buffer = {0};
    struct compact_sample sample;
    unsigned seed = 1;

    begin_compact(&sample, *state, 1 << 30);
    record_begin(&buffer, RECORD_CALL_DATA);
    add_bytes(&buffer, &seed, CHUNK_MEMORY, 1 << 20);
    for (int i = 0; i < 60; i++) {
        text_add_bytes(&sample.records, buffer.data, buffer.length);
        block_maker_add(&sample.maker, record_in(&buffer));
    }
    block_maker_flush(&sample.maker);
    assert_in_range(replayed_length(*state, &sample.records), MAX_RECORD_BYTES - buffer.length,
                    MAX_RECORD_BYTES);
    free_compact(&sample);
}

int main(void)
{
    char path[] = "/tmp/weft-recording-XXXXXX";
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(records_come_back_unchanged, path),
        cmocka_unit_test_prestate(a_file_opens_wherever_it_ends, path),
        cmocka_unit_test_prestate(the_small_form_carries_any_record, path),
        cmocka_unit_test_prestate(a_small_file_opens_up_to_its_last_whole_block, path),
        cmocka_unit_test_prestate(a_block_cannot_expand_without_end, path),
    };

    close(mkstemp(path));

    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    unlink(path);
    return failures;
}
