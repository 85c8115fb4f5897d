#include "source/ftrace/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "record/chunks.h"
#include "source/ftrace/clock.h"
#include "source/ftrace/line.h"

#define MARK "tracing_mark_write"
#define FAR_FUTURE (60 * NS_PER_SECOND)
#define MEASURE_INTERVAL (100 * NS_PER_MS)

enum {
    MAX_MARKER_LENGTH = 64 << 10,
};

struct cpu_buffer {
    uint32_t number;
    int stats_fd;
    FILE *lines;            /* opened on first use, which takes the kernel a grace period */
    uint64_t written, seen; /* entries; those reported as lost count as seen */
    uint64_t last_stamp, seen_with_last_stamp;
};

struct ftrace_buffer {
    struct tracefs_dir dir;
    struct cpu_buffer *cpus;
    size_t cpu_count;
    struct ftrace_clock clock;
    uint64_t measured, stop_time;
    char *enabled_events;
    struct text message, record;
    struct record header; /* of `message`; its type is 0 while there is none */
};

static int check_options(const struct tracefs_dir *dir, struct error *error)
{
    static const char *const needed[] = {
        "context-info", "nolatency-format",  "noraw",           "nohex", "nobin",
        "nofields",     "noprintk-msg-only", "nopause-on-trace"};

    for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
        bool is_off = starts_with(needed[i], "no");
        AUTO_FREE char *value =
            file_read(NULL, "%s/options/%s", dir->path, needed[i] + (is_off ? 2 : 0));
        bool is_wrong = value && (*value == '0') != is_off;

        if (is_wrong)
            return error_set(error, EINVAL,
                             "--marker cannot read ftrace's buffer as it is set up, and changes "
                             "none of its settings; write '%s' to tracefs's trace_options",
                             needed[i]);
    }

    AUTO_FREE char *is_on = file_read(NULL, "%s/tracing_on", dir->path);

    if (is_on && *is_on == '0')
        notice("ftrace is turned off, so there are no markers until 1 is written to tracing_on");
    return 0;
}

static int open_for_cpu(const struct ftrace_buffer *buffer, uint32_t cpu, const char *name)
{
    return openat(buffer->dir.fd, SHORT_PATH("per_cpu/cpu%u/%s", cpu, name), O_RDONLY | O_CLOEXEC);
}

struct ftrace_buffer *ftrace_buffer_open(const struct id_list *cpus, struct error *error)
{
    struct tracefs_dir dir;

    if (tracefs_dir_open(&dir, error) < 0)
        return NULL;

    struct ftrace_buffer *buffer = xcalloc(1, sizeof(*buffer));
    int result = check_options(&dir, error);

    *buffer = (struct ftrace_buffer){.dir = dir, .stop_time = UINT64_MAX};
    for (size_t i = 0; i < cpus->count && result == 0; i++) {
        int fd = open_for_cpu(buffer, cpus->ids[i], "stats");

        if (fd < 0) {
            error_format(error, errno, "cannot read ftrace's buffer for --marker: %s",
                         strerror(errno));
            result = error_advise_on_access(error);
        } else {
            *ARRAY_PUSH(buffer->cpus, buffer->cpu_count) =
                (struct cpu_buffer){.number = cpus->ids[i], .stats_fd = fd};
        }
    }
    if (result == 0)
        return buffer;
    ftrace_buffer_free(buffer);
    return NULL;
}

void ftrace_buffer_free(struct ftrace_buffer *buffer)
{
    if (!buffer)
        return;
    for (size_t i = 0; i < buffer->cpu_count; i++) {
        close(buffer->cpus[i].stats_fd);
        if (buffer->cpus[i].lines)
            fclose(buffer->cpus[i].lines);
    }
    tracefs_dir_close(&buffer->dir);
    text_free(&buffer->message);
    text_free(&buffer->record);
    free(buffer->enabled_events);
    free(buffer->cpus);
    free(buffer);
}

static void send_message(struct ftrace_buffer *buffer, struct record_sink *out)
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

    if (colon && starts_with(body, MARK))
        return colon + 2;
    if (body + length != colon)
        return NULL;

    AUTO_FREE char *name = xasprintf(":%.*s\n", (int)length, body);
    bool is_event = buffer->enabled_events && strstr(buffer->enabled_events, name) &&
                    strcmp(name, ":bpf_trace_printk\n") != 0;

    return is_event ? NULL : body;
}

static uint64_t time_of(const struct ftrace_buffer *buffer, uint64_t stamp)
{
    return buffer->clock.counts_time ? stamp + (uint64_t)buffer->clock.offset : clock_now();
}

static void begin_message(struct ftrace_buffer *buffer, const struct ftrace_line *line)
{
    const char *message = message_of(buffer, line->body);
    uint64_t time = time_of(buffer, line->stamp);

    if (!message || (buffer->clock.counts_time && time > buffer->stop_time))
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

/* `same_stamp` counts the entries of this pass that have the last stamp. */
static bool is_new(struct cpu_buffer *cpu, uint64_t stamp, uint64_t *same_stamp)
{
    if (stamp < cpu->last_stamp)
        return false;
    if (stamp > cpu->last_stamp)
        *same_stamp = cpu->seen_with_last_stamp = 0;
    if (++*same_stamp <= cpu->seen_with_last_stamp)
        return false;
    cpu->last_stamp = stamp;
    cpu->seen_with_last_stamp = *same_stamp;
    cpu->seen++;
    return true;
}

/*
 * Reads from the start each time, and only the entries that were there before: once the kernel's
 * iterator has reached the end, it gives wrong stamps to whatever is added.
 */
static void read_entries(struct ftrace_buffer *buffer, struct cpu_buffer *cpu,
                         const struct ftrace_stats *stats, struct record_sink *out)
{
    uint64_t left = stats->entries, same_stamp = 0;
    struct ftrace_line line;
    char *text = NULL;
    size_t capacity = 0;

    /* rewind() would reuse what stdio has buffered. */
    __fpurge(cpu->lines);
    clearerr(cpu->lines);
    lseek(fileno(cpu->lines), 0, SEEK_SET);
    while (getline(&text, &capacity, cpu->lines) > 0) {
        text[strcspn(text, "\n")] = '\0';
        /* A marker's own text can look like an entry, even one from the far future. */
        if (ftrace_line_parse(text, &line) && line.cpu == cpu->number &&
            line.stamp <= stats->now + FAR_FUTURE) {
            send_message(buffer, out);
            if (left-- == 0 || line.stamp > stats->now)
                break;
            if (is_new(cpu, line.stamp, &same_stamp))
                begin_message(buffer, &line);
        } else if (buffer->header.type && buffer->message.length < MAX_MARKER_LENGTH &&
                   !starts_with(text, "CPU:")) {
            text_printf(&buffer->message, "\n%s", text);
        }
    }
    send_message(buffer, out);
    free(text);
}

/* The clocks drift apart, and others may turn events on. */
static void refresh(struct ftrace_buffer *buffer)
{
    if (clock_now() - buffer->measured < MEASURE_INTERVAL)
        return;
    buffer->clock = ftrace_clock_measure(&buffer->dir, buffer->cpus[0].stats_fd);
    free(buffer->enabled_events);
    buffer->enabled_events = file_read(NULL, "%s/set_event", buffer->dir.path);
    buffer->measured = clock_now();
}

void ftrace_buffer_skip(struct ftrace_buffer *buffer, bool verbose)
{
    refresh(buffer);
    if (!buffer->clock.counts_time)
        notice(
            "ftrace's trace_clock does not count time, so markers are stamped when they are read");
    else if (verbose)
        notice("the times of markers are right to %.1f microseconds",
               0.5 + (double)buffer->clock.uncertainty / NS_PER_US);
    for (size_t i = 0; i < buffer->cpu_count; i++) {
        struct cpu_buffer *cpu = &buffer->cpus[i];
        struct ftrace_stats stats = ftrace_stats_read(cpu->stats_fd);

        cpu->seen = cpu->written = stats.written;
        cpu->last_stamp = stats.now - MIN(stats.now, 1);
    }
}

static void drain_cpu(struct ftrace_buffer *buffer, struct cpu_buffer *cpu, struct record_sink *out)
{
    struct ftrace_stats stats = ftrace_stats_read(cpu->stats_fd);

    if (stats.written < cpu->written) /* Somebody has cleared the buffer. */
        cpu->seen = cpu->last_stamp = 0;
    cpu->written = stats.written;
    if (stats.written <= cpu->seen)
        return;
    refresh(buffer);

    uint64_t gap = time_of(buffer, cpu->last_stamp ?: stats.now);

    if (!cpu->lines)
        cpu->lines = fdopen(open_for_cpu(buffer, cpu->number, "trace"), "r");
    if (cpu->lines)
        read_entries(buffer, cpu, &stats, out);
    if (stats.written <= cpu->seen)
        return;

    struct record_lost *lost = record_begin(&buffer->record, RECORD_LOST);

    lost->header.time = gap;
    lost->header.cpu = cpu->number;
    lost->count = stats.written - cpu->seen;
    cpu->seen = stats.written;
    out->accept(out, &lost->header);
}

void ftrace_buffer_drain(struct ftrace_buffer *buffer, struct record_sink *out)
{
    for (size_t i = 0; i < buffer->cpu_count; i++)
        drain_cpu(buffer, &buffer->cpus[i], out);
}

void ftrace_buffer_stop(struct ftrace_buffer *buffer)
{
    buffer->stop_time = MIN(buffer->stop_time, clock_now());
}
