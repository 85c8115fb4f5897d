#include "capture/marker/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "capture/marker/clock.h"
#include "capture/marker/line.h"
#include "record/chunks.h"

#define MARK "tracing_mark_write"
#define MEASURE_INTERVAL (100 * NS_PER_MS)

enum {
    READ_SIZE = 16 << 10,
    ROUND_BYTES = 256 << 10,
    LONGEST_MARKER = 64 << 10,
};

struct cpu_state {
    uint32_t number;
    uint64_t last_stamp;
    uint64_t written; /* by the kernel's count, before this round's lines were read */
    uint64_t seen;    /* or reported as lost */
};

struct ftrace_buffer {
    struct tracing_folder folder;
    int fd;
    struct cpu_state *cpus;
    size_t cpu_count;
    struct ftrace_clock clock;
    uint64_t measured, last_time, stop_time;
    char *enabled_events;
    struct text input, message, record;
    struct record header; /* of `message`; its type is 0 while there is none */
};

static int check_options(const struct tracing_folder *folder, struct error *error)
{
    static const char *const needed[] = {
        "context-info", "nolatency-format",  "noraw",           "nohex", "nobin",
        "nofields",     "noprintk-msg-only", "nopause-on-trace"};

    for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
        bool is_off = strncmp(needed[i], "no", 2) == 0;
        char *value = file_read(NULL, "%s/options/%s", folder->path, needed[i] + (is_off ? 2 : 0));
        bool is_wrong = value && (*value == '0') != is_off;

        free(value);
        if (is_wrong)
            return error_set(error, EINVAL,
                             "--marker cannot read ftrace's buffer as it is set up, and changes "
                             "none of its settings; write '%s' to tracefs's trace_options",
                             needed[i]);
    }

    char *is_on = file_read(NULL, "%s/tracing_on", folder->path);

    if (is_on && *is_on == '0')
        notice("ftrace is turned off, so there are no markers until 1 is written to tracing_on");
    free(is_on);
    return 0;
}

struct ftrace_buffer *ftrace_buffer_open(const struct id_list *cpus, struct error *error)
{
    struct tracing_folder folder;

    if (tracing_folder_open(&folder, error) < 0)
        return NULL;

    struct ftrace_buffer *buffer = xcalloc(1, sizeof(*buffer));

    *buffer = (struct ftrace_buffer){.folder = folder, .fd = -1, .stop_time = UINT64_MAX};
    for (size_t i = 0; i < cpus->count; i++)
        ARRAY_PUSH(buffer->cpus, buffer->cpu_count)->number = cpus->ids[i];
    if (check_options(&folder, error) == 0) {
        buffer->fd = openat(folder.fd, "trace", O_RDONLY | O_CLOEXEC);
        if (buffer->fd >= 0)
            return buffer;
        error_format(error, errno, "cannot read ftrace's buffer for --marker: %s; run as root",
                     strerror(errno));
    }
    ftrace_buffer_free(buffer);
    return NULL;
}

void ftrace_buffer_free(struct ftrace_buffer *buffer)
{
    if (!buffer)
        return;
    if (buffer->fd >= 0)
        close(buffer->fd);
    tracing_folder_close(&buffer->folder);
    text_free(&buffer->input);
    text_free(&buffer->message);
    text_free(&buffer->record);
    free(buffer->enabled_events);
    free(buffer->cpus);
    free(buffer);
}

static void send_message(struct ftrace_buffer *buffer, struct stage *out)
{
    if (!buffer->header.type)
        return;

    struct record_event *event = record_begin(&buffer->record, RECORD_EVENT);

    event->header = buffer->header;
    event->type_id = MARKER_TYPE_ID;
    record_add_chunk(&buffer->record,
                     (struct chunk){.kind = CHUNK_RAW, .length = (uint32_t)buffer->message.length},
                     buffer->message.data);
    out->accept(out, record_in(&buffer->record));
    buffer->header.type = 0;
}

/*
 * The text of a marker, or of a trace_printk with its function's name; or NULL. The buffer also
 * holds the events that others have turned on, which start with their own names.
 */
static const char *message_of(const struct ftrace_buffer *buffer, const char *body)
{
    const char *colon = strstr(body, ": ");
    size_t length = strcspn(body, "(<:");

    if (colon && strncmp(body, MARK, strlen(MARK)) == 0)
        return colon + 2;
    if (body + length != colon)
        return NULL;

    char *name = xasprintf(":%.*s\n", (int)length, body);
    bool is_event = buffer->enabled_events && strstr(buffer->enabled_events, name) &&
                    strcmp(name, ":bpf_trace_printk\n") != 0;

    free(name);
    return is_event ? NULL : body;
}

static struct cpu_state *cpu_numbered(const struct ftrace_buffer *buffer, uint32_t number)
{
    for (size_t i = 0; i < buffer->cpu_count; i++)
        if (buffer->cpus[i].number == number)
            return &buffer->cpus[i];
    return NULL;
}

static void begin_message(struct ftrace_buffer *buffer, const struct ftrace_line *line,
                          uint64_t time)
{
    const char *message = time <= buffer->stop_time ? message_of(buffer, line->body) : NULL;

    buffer->last_time = time;
    if (!message)
        return;
    buffer->header = (struct record){
        .type = RECORD_EVENT,
        .flags = line->in_interrupt ? MARKER_IN_INTERRUPT : 0,
        .time = time,
        .tid = line->tid,
        .cpu = line->cpu,
        .uid = UID_UNKNOWN,
    };
    if (!line->tid)
        record_set_comm(&buffer->header, "swapper");
    buffer->message.length = 0;
    text_add(&buffer->message, message);
}

/* With no `out`, only counts. */
static void take_line(struct ftrace_buffer *buffer, const char *text, struct stage *out)
{
    struct ftrace_line line;
    struct cpu_state *cpu = ftrace_line_parse(text, &line) ? cpu_numbered(buffer, line.cpu) : NULL;
    uint64_t now = clock_now();
    uint64_t time = now;

    if (cpu && line.counts_time && buffer->clock.counts_time)
        time = line.stamp + (uint64_t)buffer->clock.offset;
    /* A stamp from the future is part of a marker's text that looks like an entry. */
    if (!cpu || (out && time > now + NS_PER_SECOND)) {
        if (strncmp(text, "CPU:", 4) == 0 || strncmp(text, "##### CPU", 9) == 0)
            send_message(buffer, out);
        if (buffer->header.type && buffer->message.length < LONGEST_MARKER)
            text_printf(&buffer->message, "\n%s", text);
        return;
    }
    send_message(buffer, out);
    /* The kernel starts over at the oldest entry when another reader consumes some. */
    if (line.stamp < cpu->last_stamp)
        return;
    cpu->last_stamp = line.stamp;
    cpu->seen++;
    if (out)
        begin_message(buffer, &line, time);
}

static void take_lines(struct ftrace_buffer *buffer, struct stage *out)
{
    struct text *input = &buffer->input;
    char *start = input->data;

    for (char *end; (end = memchr(start, '\n', (size_t)(input->data + input->length - start)));
         start = end + 1) {
        *end = '\0';
        take_line(buffer, start, out);
    }
    input->length -= (size_t)(start - input->data);
    memmove(input->data, start, input->length);
}

static size_t read_more(struct ftrace_buffer *buffer)
{
    ssize_t length = read(buffer->fd, text_reserve(&buffer->input, READ_SIZE), READ_SIZE);

    buffer->input.length += (size_t)MAX(length, 0);
    return (size_t)MAX(length, 0);
}

/* The clocks drift apart, and others may turn events on. */
static void refresh(struct ftrace_buffer *buffer)
{
    if (clock_now() - buffer->measured < MEASURE_INTERVAL)
        return;
    ftrace_clock_measure(&buffer->folder, buffer->cpus[0].number, &buffer->clock);
    free(buffer->enabled_events);
    buffer->enabled_events = file_read(NULL, "%s/set_event", buffer->folder.path);
    buffer->measured = clock_now();
}

void ftrace_buffer_skip(struct ftrace_buffer *buffer)
{
    uint64_t start = clock_now();

    refresh(buffer);
    /* A buffer that fills faster than it reads has no end: old stamps are dropped later on. */
    while (clock_now() - start < NS_PER_SECOND && read_more(buffer))
        take_lines(buffer, NULL);
    for (size_t i = 0; i < buffer->cpu_count; i++) {
        struct cpu_state *cpu = &buffer->cpus[i];

        cpu->seen = cpu->written = ftrace_entries_written(&buffer->folder, cpu->number);
        if (buffer->clock.counts_time)
            cpu->last_stamp = MAX(cpu->last_stamp, start - (uint64_t)buffer->clock.offset);
    }
}

static void count_written(struct ftrace_buffer *buffer)
{
    for (size_t i = 0; i < buffer->cpu_count; i++) {
        struct cpu_state *cpu = &buffer->cpus[i];
        uint64_t written = ftrace_entries_written(&buffer->folder, cpu->number);

        if (written < cpu->written) /* Somebody has cleared the buffer. */
            cpu->seen = cpu->last_stamp = 0;
        cpu->written = written;
    }
}

static void report_losses(struct ftrace_buffer *buffer, struct stage *out)
{
    for (size_t i = 0; i < buffer->cpu_count; i++) {
        struct cpu_state *cpu = &buffer->cpus[i];

        if (cpu->written <= cpu->seen)
            continue;

        struct record_lost *lost = record_begin(&buffer->record, RECORD_LOST);

        lost->header.time = buffer->last_time;
        lost->header.cpu = cpu->number;
        lost->count = cpu->written - cpu->seen;
        cpu->seen = cpu->written;
        out->accept(out, &lost->header);
    }
}

void ftrace_buffer_drain(struct ftrace_buffer *buffer, struct stage *out, uint64_t *complete)
{
    size_t total = read_more(buffer);

    if (!total)
        return;
    refresh(buffer);
    count_written(buffer);
    for (size_t length = total; length; total += length) {
        take_lines(buffer, out);
        if (buffer->last_time > buffer->stop_time)
            break;
        if (total >= ROUND_BYTES) {
            *complete = MIN(*complete - 1, buffer->last_time);
            return;
        }
        length = read_more(buffer);
    }
    send_message(buffer, out);
    if (buffer->last_time <= buffer->stop_time)
        report_losses(buffer, out);
}

void ftrace_buffer_stop(struct ftrace_buffer *buffer)
{
    buffer->stop_time = MIN(buffer->stop_time, clock_now());
}
