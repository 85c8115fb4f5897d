/* A seeded stream prints the same bytes with any number of threads. */
#include <dirent.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "model/model.h"
#include "support/unit.h"
#include "view/registry.h"

enum {
    STEPS = 30000,
    TASKS = 40,
    BUFFER = 0x5000,
    READ = 0,
    HUGE_READ = 2 << 20, /* fits in no batch */
};

struct run {
    struct model *model;
    struct view *view;
    struct writer *writer;
    struct text record;
    unsigned short seed[3];
    uint64_t now, entered[TASKS];
};

static uint32_t pick(struct run *run, uint32_t limit)
{
    return (uint32_t)nrand48(run->seed) % limit;
}

static void *begin(struct run *run, enum record_type type, uint32_t task)
{
    struct record *record = record_begin(&run->record, type);

    record->time = run->now += pick(run, 3000) ? pick(run, 5000) + 1 : BLOCKED_AFTER;
    record->pid = record->tid = 100 + task;
    record->cgroup = 1 + task % 2;
    snprintf(record->comm, COMM_SIZE, "task%u.%u", task, pick(run, 2));
    return record;
}

static void add_stack(struct run *run)
{
    struct text frames = {0};

    frame_pack(&frames,
               &(struct frame){pick(run, 1000), .symbol = "main", .dso = "/bin/cat", .file = ""});
    record_add_chunk(&run->record, (struct chunk){CHUNK_FRAMES, .length = (uint32_t)frames.length},
                     frames.data);
    text_free(&frames);
}

static void make_call(struct run *run, uint32_t task)
{
    if (!run->entered[task]) {
        struct record_enter *enter = begin(run, RECORD_ENTER, task);

        enter->number = READ;
        memcpy(enter->args, (uint64_t[]){pick(run, 100), BUFFER, 64}, 3 * sizeof(uint64_t));
        run->entered[task] = run->now;
        return;
    }

    struct record_exit *exit = begin(run, RECORD_EXIT, task);
    uint32_t length = pick(run, 4000) ? pick(run, 64) : HUGE_READ;
    char *bytes = memset(malloc(length + 1), (int)pick(run, 256), length);

    exit->result = pick(run, 8) ? (int64_t)length : -(int64_t)pick(run, 40);
    exit->entry_time = run->entered[task];
    run->entered[task] = 0;
    record_add_chunk(
        &run->record,
        (struct chunk){CHUNK_MEMORY, PHASE_EXIT, CHUNK_COMPLETE, 1, length, .address = BUFFER},
        bytes);
    free(bytes);
    if (!pick(run, 10))
        add_stack(run);
}

static void make_record(struct run *run, unsigned step)
{
    uint32_t task = pick(run, 4) ? 0 : pick(run, TASKS);

    if (step % (STEPS * 2 / 3) == 0) {
        begin(run, RECORD_SESSION, 0);
    } else if (step == 1) {
        ((struct record_event_type *)begin(run, RECORD_EVENT_TYPE, 0))->kind = EVENT_MARKER;
        record_add_text(&run->record, CHUNK_NAME, "marker");
    } else if (step < 4) {
        begin(run, RECORD_CGROUP, step);
        record_add_text(&run->record, CHUNK_NAME, step % 2 ? "/odd" : "/even/one");
    } else if (!pick(run, 10)) {
        begin(run, RECORD_EVENT, task);
        record_add_text(&run->record, CHUNK_RAW, &"some words"[pick(run, 10)]);
    } else if (!pick(run, 200)) {
        ((struct record_lost *)begin(run, RECORD_LOST, 0))->count = step;
    } else if (!pick(run, 200)) {
        ((struct record_signal *)begin(run, RECORD_SIGNAL, task))->signal = (int)pick(run, 32);
    } else if (!pick(run, 200)) {
        ((struct record_task *)begin(run, RECORD_TASK, task))->change = TASK_EXITED;
    } else {
        make_call(run, task);
    }
}

static size_t count_threads(void)
{
    DIR *folder = opendir("/proc/self/task");
    size_t count = 0;

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    if (folder)
        closedir(folder);
    return count;
}

/* Gives the most threads that there were. */
static size_t print(const struct line_format *format, struct view_context context, struct text *out)
{
    static const struct line_options options = {.decode = {.string_limit = 32}, .show_comm = true};
    int fd = memfd_create("lines", MFD_CLOEXEC);
    struct run run = {.writer = writer_new(dup(fd), "lines", 64 << 10), .now = NS_PER_SECOND};
    struct decoders decoders = {0};
    struct error error;
    size_t threads = 0;

    context.output = run.writer;
    context.lines = &options;
    context.decoders = &decoders;
    run.view = format->open(&context);
    run.model = model_new(run.view, 0, NULL);
    for (unsigned step = 0; step < STEPS; step++) {
        make_record(&run, step);
        model_apply(run.model, record_in(&run.record));
        if (!pick(&run, 500))
            text_add(writer_text(run.writer), "a line of another view\n");
        if (step % 2500 == 0 || !pick(&run, 2000)) {
            size_t count = count_threads();

            threads = MAX(threads, count);
            run.view->tick(run.view, run.now);
            assert_true(writer_flush(run.writer));
        }
    }
    model_end(run.model);
    assert_int_equal(run.view->finish(run.view, model_stream(run.model), &error), 0);
    model_free(run.model);
    run.view->free(run.view);
    decoders_free(&decoders);
    text_free(&run.record);
    assert_int_equal(writer_close(run.writer, &error), 0);

    size_t length = (size_t)lseek(fd, 0, SEEK_END);

    assert_int_equal(pread(fd, text_reserve(out, length), length, 0), length);
    out->length = length;
    close(fd);
    return threads;
}

static void threads_change_no_byte(void **state UNUSED)
{
    const struct line_format *formats[] = {&perf_line_format, &short_line_format,
                                           &json_line_format};
    const struct view_context contexts[] = {
        {.spare_cpus = 1}, {.spare_cpus = 255}, {.spare_cpus = 3, .is_live = true}};

    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        struct text alone = {0};
        size_t fewest = print(formats[i], (struct view_context){0}, &alone);

        assert_true(alone.length > (size_t)STEPS * 20);
        for (size_t k = 0; k < ARRAY_SIZE(contexts); k++) {
            struct text shared = {0};
            size_t threads = print(formats[i], contexts[k], &shared);

            assert_true(threads > fewest || contexts[k].is_live);
            assert_int_equal(shared.length, alone.length);
            assert_true(memcmp(shared.data, alone.data, alone.length) == 0);
            text_free(&shared);
        }
        text_free(&alone);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(threads_change_no_byte)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
