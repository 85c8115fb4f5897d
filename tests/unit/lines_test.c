/* Made-up streams, through the model, as each of the three formats prints them. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "format/perf/columns.h"
#include "model/model.h"
#include "record/chunks.h"
#include "support/unit.h"
#include "view/strace.h"

#define START (1000 * NS_PER_SECOND)
#define BUFFER 0x5000
#define THREAD 70 /* of process 7 */

enum {
    READ = 0,
    CLOSE = 3,
    PAUSE = 34,
    EXECVE = 59,
    RESTART_SYSCALL = 219,
    EXIT_GROUP = 231,
};

/* Times are in microseconds from the start. */
struct story {
    struct model *model;
    struct view gate, *view;
    struct writer *writer;
    int fd;
    struct text record;
};

/* As a session does, this keeps context from a view that does not take it. */
static void pass_item(struct view *gate, const struct item *item)
{
    struct view *view = CONTAINER_OF(gate, struct story, gate)->view;

    if (item->kind != ITEM_CONTEXT || view->takes_context)
        view->accept(view, item);
}

static const struct line_options usual = {.decode = {.string_limit = 32, .array_limit = 32},
                                          .show_comm = true};

static void *begin(struct story *story, enum record_type type, uint64_t time, uint32_t tid)
{
    struct record *record = record_begin(&story->record, type);

    record->time = START + time * NS_PER_US;
    record->tid = tid;
    record->pid = tid == THREAD ? 7 : tid;
    record_set_comm(record, tid == 13 ? "\033\377" : "cat");
    return record;
}

static void send_record(struct story *story)
{
    model_apply(story->model, record_in(&story->record));
}

static void enter(struct story *story, uint64_t time, uint32_t tid, int32_t number)
{
    struct record_enter *record = begin(story, RECORD_ENTER, time, tid);

    record->number = number;
    if (number == READ || number == CLOSE)
        memcpy(record->args, (uint64_t[]){3, BUFFER, 9}, 3 * sizeof(uint64_t));
    send_record(story);
}

static void leave(struct story *story, uint64_t entry, uint64_t time, uint32_t tid, int32_t number,
                  int64_t result)
{
    struct record_exit *record = begin(story, RECORD_EXIT, time, tid);

    record->number = number;
    record->result = result;
    record->entry_time = START + entry * NS_PER_US;
    if (number == READ)
        record_add_chunk(&story->record,
                         (struct chunk){CHUNK_MEMORY, PHASE_EXIT, CHUNK_COMPLETE, 1, 3, BUFFER},
                         "hi\n");
    send_record(story);
}

static void change(struct story *story, uint64_t time, uint32_t tid, enum task_change how,
                   int32_t status, uint32_t other)
{
    struct record_task *record = begin(story, RECORD_TASK, time, tid);

    record->change = how;
    record->status = status;
    record->other_pid = record->other_tid = other;
    send_record(story);
}

static void expect(void (*tell)(struct story *), const struct line_format *format,
                   const struct line_options *options, const char *expected)
{
    struct story story = {.fd = memfd_create("lines", MFD_CLOEXEC)};
    struct record_session *session = begin(&story, RECORD_SESSION, 0, 0);
    struct error error;
    char printed[4096] = {0};

    story.writer = writer_new(dup(story.fd), "lines", WRITER_DEFAULT_QUEUE);

    struct decoders decoders = {0};
    struct view *view =
        format->open(&(struct view_context){story.writer, options, .decoders = &decoders});

    story.view = view;
    story.gate = (struct view){view->wants, .accept = pass_item};
    story.model = model_new(&story.gate, 0, NULL);
    session->wall_offset = 2600 * NS_PER_SECOND;
    memcpy(session->machine, "x86_64", sizeof("x86_64"));
    send_record(&story);
    tell(&story);
    model_end(story.model);
    if (view->finish)
        assert_int_equal(view->finish(view, model_stream(story.model), &error), 0);
    model_free(story.model);
    view->free(view);
    decoders_free(&decoders);
    assert_int_equal(writer_close(story.writer, &error), 0);
    assert_true(pread(story.fd, printed, sizeof(printed) - 1, 0) >= 0);
    assert_string_equal(printed, expected);
    close(story.fd);
    text_free(&story.record);
}

static void tell_of_two_tasks(struct story *story)
{
    enter(story, 0, 7, READ);
    enter(story, 10, 8, CLOSE);
    leave(story, 10, 22, 8, CLOSE, -9);
    leave(story, 0, 386500, 7, READ, 3);
    ((struct record_lost *)begin(story, RECORD_LOST, 386600, 0))->count = 42;
    send_record(story);
    enter(story, 386700, 7, READ);
    enter(story, 386800, 8, EXIT_GROUP);
    change(story, 386900, 7, TASK_EXITED, SIGSEGV | 0x80, 0);
    change(story, 387000, 8, TASK_EXITED, 0, 0);
    enter(story, 387100, 9, PAUSE);
}

static void interleaved_calls(void **state UNUSED)
{
    expect(tell_of_two_tasks, &perf_line_format, &usual,
           "     0.000 (         ): cat/7 read(fd: 3, count: 9) ...\n"
           "     0.010 ( 0.012 ms): cat/8 close(fd: 3) = -1 EBADF (Bad file descriptor)\n"
           "   386.500 (386.500 ms): cat/7  ... [continued]: read(fd: 3, buf: \"hi\\n\") = 3\n"
           "   386.600 LOST 42 events!\n"
           "   386.700 (         ): cat/7 read(fd: 3, buf: 0x5000, count: 9) = ?\n"
           "   386.800 (         ): cat/8 exit_group() = ?\n"
           "   386.900 cat/7 +++ killed by SIGSEGV (core dumped) +++\n"
           "   387.000 cat/8 +++ exited with 0 +++\n"
           "   387.100 (         ): cat/9 pause() ...\n");
    expect(tell_of_two_tasks, &strace_line_format, &usual,
           "7     read(3 <unfinished ...>\n"
           "8     close(3)                          = -1 EBADF (Bad file descriptor)\n"
           "7     <... read resumed>, \"hi\\n\", 9)    = 3\n"
           "--- LOST 42 events! ---\n"
           "7     read(3 <unfinished ...>)          = ?\n"
           "8     exit_group(0)                     = ?\n"
           "7     +++ killed by SIGSEGV (core dumped) +++\n"
           "8     +++ exited with 0 +++\n"
           "9     pause( <detached ...>\n");
}

#define HEADER                                                                              \
    "{\"type\":\"header\",\"version\":1,\"host\":\"\",\"kernel\":\"\",\"arch\":\"x86_64\"," \
    "\"wall_clock\":\"1970-01-01T01:00:00.000000000Z\"}\n"

static void tell_of_a_slow_call(struct story *story)
{
    enter(story, 0, 13, READ);
    if (story->view->tick)
        story->view->tick(story->view, START + NS_PER_SECOND);
    leave(story, 0, 2000000, 13, READ, 3);
}

static void blocked_call(void **state UNUSED)
{
    struct line_options options = usual;

    expect(tell_of_a_slow_call, &perf_line_format, &options,
           "     0.000 (         ): \\33\\377/13 read(fd: 3, count: 9) ...\n"
           "  2000.000 (2000.000 ms): \\33\\377/13  ... [continued]: read(fd: 3, buf: \"hi\\n\") = "
           "3\n");
    expect(tell_of_a_slow_call, &json_line_format, &options,
           HEADER "{\"type\":\"syscall\",\"ts\":0,\"dur\":2000000000,\"pid\":13,\"tid\":13,"
                  "\"comm\":\"\\u001b\\ufffd\",\"comm_hex\":\"1bff\",\"name\":\"read\","
                  "\"abi\":\"x86_64\",\"args\":{\"fd\":{\"fd\":3},\"buf\":\"hi\\n\",\"count\":9},"
                  "\"ret\":3}\n");
    /* The line stays open while the call blocks, and is aligned as if it had not. */
    expect(tell_of_a_slow_call, &strace_line_format, &options,
           "13    read(3, \"hi\\n\", 9)                = 3\n");
    options.show_comm = false;
    options.absolute_time = true;
    expect(tell_of_a_slow_call, &perf_line_format, &options,
           "1000000.000 (         ): 13 read(fd: 3, count: 9) ...\n"
           "1002000.000 (2000.000 ms): 13  ... [continued]: read(fd: 3, buf: \"hi\\n\") = 3\n");
    options.wall_clock = true;
    setenv("TZ", "UTC", 1);
    expect(tell_of_a_slow_call, &perf_line_format, &options,
           "01:00:00.000000 (         ): 13 read(fd: 3, count: 9) ...\n"
           "01:00:02.000000 (2000.000 ms): 13  ... [continued]: read(fd: 3, buf: \"hi\\n\") = 3\n");
}

static void tell_of_a_thread_that_executes(struct story *story)
{
    enter(story, 0, 8, EXECVE);
    change(story, 10, 7, TASK_EXECUTED, 0, 8);
    leave(story, 0, 20, 7, EXECVE, 0);
}

static void tell_of_a_restart(struct story *story)
{
    enter(story, 0, 7, PAUSE);
    leave(story, 0, 10, 7, PAUSE, -516);

    struct record_signal *stop = begin(story, RECORD_SIGNAL, 20, 7);

    stop->signal = SIGSTOP;
    stop->header.flags = SIGNAL_STOPPED;
    send_record(story);
    enter(story, 30, 7, RESTART_SYSCALL);
    leave(story, 30, 40, 7, RESTART_SYSCALL, -600);
}

static void tell_of_a_leader_that_goes_first(struct story *story)
{
    change(story, 0, 7, TASK_RENAMED, 0, 0);
    change(story, 10, THREAD, TASK_FORKED, 0, 7);
    change(story, 20, 7, TASK_EXITED, 0, 0);
    change(story, 30, THREAD, TASK_EXITED, 5 << 8, 0);
}

static void rare_lines(void **state UNUSED)
{
    expect(tell_of_a_leader_that_goes_first, &strace_line_format, &usual,
           "70    +++ exited with 5 +++\n"
           "7     +++ exited with 5 +++\n");
    expect(tell_of_a_thread_that_executes, &strace_line_format, &usual,
           "8     execve(NULL, NULL, NULL <pid changed to 7 ...>\n"
           "7     +++ superseded by execve in pid 8 +++\n"
           "7     <... execve resumed>)             = 0\n");
    expect(tell_of_a_restart, &strace_line_format, &usual,
           "7     pause()                           = ? ERESTART_RESTARTBLOCK "
           "(Interrupted by signal)\n"
           "7     --- stopped by SIGSTOP ---\n"
           "7     restart_syscall(<... resuming interrupted pause ...>) = -1 (errno 600)\n");
}

static void tell_nothing(struct story *story UNUSED)
{
}

static void empty_trace(void **state UNUSED)
{
    expect(tell_nothing, &json_line_format, &usual, HEADER);
    expect(tell_nothing, &perf_line_format, &usual, "");
}

static struct view *new_summary(const struct view_context *context)
{
    return strace_summary_new(context->output, &(struct strace_table){.order = COLUMN_TOTAL});
}

static void summary(void **state UNUSED)
{
    expect(tell_of_two_tasks, &(struct line_format){.open = new_summary}, &usual,
           "% time     seconds  usecs/call     calls    errors syscall\n"
           "------ ----------- ----------- --------- --------- ----------------\n"
           "100.00    0.386500      386500         1           read\n"
           "  0.00    0.000012          12         1         1 close\n"
           "------ ----------- ----------- --------- --------- ----------------\n"
           "100.00    0.386512      193256         2         1 total\n");
}

/* The columns reuse their last text, so steps of every size are tried, back and forth. */
static void columns_agree_with_printf(void **state UNUSED)
{
    struct text text = {0};
    struct columns columns = {.text = &text, .options = usual};
    struct stream stream = {.origin = START};
    struct record record = {0};
    uint64_t elapsed = 0;
    unsigned seed = 5;

    for (int i = 0; i < 50000; i++) {
        uint64_t step = (uint64_t)rand_r(&seed) >> rand_r(&seed) % 31;
        uint64_t duration = i % 8 ? step : NS_PER_MS - step % 2000;
        char comm[COMM_SIZE] = "cat", expected[100];

        elapsed = i % 5 ? elapsed + step : elapsed - MIN(elapsed, step);
        record.tid = 7 + (rand_r(&seed) % 4 == 0);
        comm[2] = rand_r(&seed) % 4 ? 't' : '\0';
        text.length = 0;
        columns_add_time(&columns, &stream, START + elapsed);
        columns_add_duration(&columns, duration);
        columns_add_task(&columns, &(struct item){.record = &record, .comm = comm});

        unsigned long at = (elapsed + 500) / 1000, took = (duration + 500) / 1000;

        snprintf(expected, sizeof(expected), "%6lu.%03lu (%2lu.%03lu ms): %s/%u ", at / 1000,
                 at % 1000, took / 1000, took % 1000, comm, record.tid);
        assert_string_equal(text_string(&text), expected);
    }
    text_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interleaved_calls), cmocka_unit_test(blocked_call),
        cmocka_unit_test(rare_lines),        cmocka_unit_test(empty_trace),
        cmocka_unit_test(summary),           cmocka_unit_test(columns_agree_with_printf),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
