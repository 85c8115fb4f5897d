/* What the recorder writes is what a replay gives, wherever the file ends. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/chunks.h"
#include "record/frames.h"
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
        recording_write(recorder, record_in(&buffer), NULL);
        text_add_bytes(&written, buffer.data, buffer.length);
    }
    assert_int_equal(recording_finish(recorder, &error), 0);
    recording_writer_free(recorder);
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

int main(void)
{
    char path[] = "/tmp/weft-recording-XXXXXX";
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(records_come_back_unchanged, path),
        cmocka_unit_test_prestate(a_file_opens_wherever_it_ends, path),
    };

    close(mkstemp(path));

    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    unlink(path);
    return failures;
}
