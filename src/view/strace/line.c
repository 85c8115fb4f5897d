/* How a line begins and ends. */
#include "view/strace/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "record/chunks.h"
#include "record/frames.h"

enum {
    ID_WIDTH = 5,
    FILE_BATCH = 64 * 1024,
};

void strace_close_line(struct strace_output *output, const char *ending)
{
    if (!output->open_call)
        return;
    text_add(output->text, ending);
    text_add_char(output->text, '\n');
    output->open_call = 0;
}

static bool is_one_of_several(const struct strace_log *log, const struct item *item, uint64_t time)
{
    return (log->task_count > 1 || item->stream->tasks.alive > 1) && time >= log->several_since;
}

static void add_id(struct strace_log *log, const struct item *item, uint64_t time)
{
    enum strace_prefix prefix = log->options.prefix;
    struct text *text = log->output->text;
    bool bracketed = prefix != PREFIX_COLUMN;

    if (prefix == PREFIX_NONE ||
        (prefix == PREFIX_IF_SEVERAL && !is_one_of_several(log, item, time)))
        return;
    if (bracketed)
        text_add(text, "[pid ");

    size_t start = text->length;

    text_add_padded(text, item->record->tid, bracketed ? ID_WIDTH : 0, ' ');
    if (log->options.style.comms && *item->comm) {
        text_add_char(text, '<');
        strace_add_bracketed(&log->printer, item->comm, strlen(item->comm));
        text_add_char(text, '>');
    } else if (text->length - start < ID_WIDTH) {
        text_add_repeated(text, ' ', ID_WIDTH - (text->length - start));
    }
    if (bracketed)
        text_add_char(text, ']');
    text_add_char(text, ' ');
}

static void add_context(struct strace_log *log, const struct record *record)
{
    struct strace_printer finder = {.inspected = {record}};
    const struct chunk *seen = strace_find_inspection(&finder, INSPECT_TASK_CONTEXT, 0, 1);
    struct strace_task *task = log->task;

    if (seen) {
        free(task->context);
        task->context = xstrndup(chunk_data(seen), seen->length);
    }
    if (task->context) {
        strace_add_context(&log->printer, task->context, strlen(task->context));
        strace_add(&log->printer, " ");
    }
}

static void add_times(struct strace_log *log, const struct item *item, uint64_t time)
{
    const struct strace_options *options = &log->options;
    struct text *text = log->output->text;
    uint64_t wall = time + (uint64_t)item->stream->session.wall_offset;

    if (options->clock == STRACE_CLOCK_DAY)
        format_time_of_day(text, &log->clock, wall, options->clock_digits);
    else if (options->clock)
        format_seconds(text, options->clock == STRACE_CLOCK_UNIX ? wall : time, 0,
                       options->clock_digits);
    if (options->clock)
        text_add(text, options->relative_times ? " (+" : " ");
    if (!options->relative_times)
        return;
    format_seconds(text, log->latest ? time - MIN(log->latest, time) : 0, 6,
                   options->relative_digits);
    text_add(text, options->clock ? ") " : " ");
    log->latest = MAX(log->latest, time);
}

static void add_ip(struct strace_log *log, const struct record *record)
{
    const struct chunk *ip = record_find_chunk(record, CHUNK_IP);
    size_t size = log->task->abi == ABI_I386 ? 4 : 8;
    struct text *text = log->output->text;

    text_add_char(text, '[');
    if (!ip)
        text_add_repeated(text, '?', size * 2);
    while (ip && size--)
        text_add_hex_bytes(text, &(uint8_t){(uint8_t)(ip->address >> size * 8)}, 1);
    text_add(text, "] ");
}

void strace_begin_line(struct strace_log *log, const struct item *item, uint64_t time,
                       const struct record *record)
{
    struct text *text = log->output->text;

    strace_close_line(log->output, " <unfinished ...>");
    log->output->line_start = text->length;
    add_id(log, item, time);
    if (UNLIKELY(log->options.style.contexts))
        add_context(log, item->record);
    add_times(log, item, time);
    if (UNLIKELY(log->options.cpus || stream_is_among_hosts(item->stream)))
        format_place(text, item->stream, record, log->options.cpus);
    if (log->options.numbers) {
        text_add_char(text, '[');
        text_add_padded(text, (uint32_t)log->task->number, 4, ' ');
        text_add(text, "] ");
    }
    if (log->options.ips)
        add_ip(log, record);
}

void strace_end_line(struct strace_log *log)
{
    if (log->output == &log->shared)
        writer_commit(log->writer);
    else if (log->output->text->length >= FILE_BATCH)
        strace_flush_task(log, log->task);
}

void strace_remark(struct strace_log *log, const char *format, ...)
{
    char remark[128];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(remark, sizeof(remark), format, arguments);
    va_end(arguments);
    if (writer_fd(log->writer) != STDERR_FILENO) {
        fprintf(stderr, "strace: %s\n", remark);
        return;
    }
    strace_close_line(&log->shared, " <unfinished ...>");
    text_printf(log->shared.text, "strace: %s\n", remark);
}

static void add_frame(struct text *text, const struct frame *frame)
{
    bool in_kernel = frame->flags & FRAME_KERNEL;
    const char *dso = *frame->dso || !in_kernel ? frame->dso : "kernel";
    bool brackets = in_kernel && *dso != '[';

    text_add(text, brackets ? " > [" : " > ");
    escape_plain(text, dso, strlen(dso));
    text_add(text, brackets ? "](" : "(");
    if (*frame->symbol) {
        escape_plain(text, frame->symbol, strlen(frame->symbol));
        text_add(text, frame->symbol_offset ? "+" : "+0x");
        text_add_hex(text, frame->symbol_offset);
    }
    text_add(text, ") [");
    text_add_hex(text, in_kernel || !*dso ? frame->address : frame->file_offset);
    text_add(text, frame->flags & FRAME_INLINED ? "] (inlined)" : "]");
    if (*frame->file) {
        text_add_char(text, ' ');
        escape_plain(text, frame->file, strlen(frame->file));
        text_add_char(text, ':');
        text_add_unsigned(text, frame->line);
    }
    text_add_char(text, '\n');
}

void strace_print_frames(struct text *text, const struct chunk *frames)
{
    struct frame frame;

    if (!frames)
        return;
    /* strace has no inlined frames, so they show only beside source lines. */
    for (size_t position = 0; frame_next(frames, &position, &frame);)
        if (!(frame.flags & FRAME_INLINED) || *frame.file)
            add_frame(text, &frame);
    if (frames->status == CHUNK_CUT)
        text_add(text, " > ... (stack cut)\n");
}
