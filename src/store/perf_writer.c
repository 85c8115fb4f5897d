/* Writes version 1: a perf.data file that holds each record for weft, and again for perf. */
#include "store/writers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/writer.h"
#include "record/chunks.h"
#include "store/carrier.h"
#include "store/perf_view.h"

enum {
    ROUND_BYTES = 4 << 20, /* perf holds two rounds in memory */
};

struct perf_writer {
    struct recording_writer public;
    struct recording_totals *totals;
    const char *name;
    int fd; /* the writer has a copy */
    struct writer *writer;
    struct text *out;
    struct file_header header;
    struct perf_view view;
    struct carrier_state carriers;
    uint64_t round_start, now;
    bool has_started;
    struct error failure; /* of opening the file */
};

static struct perf_writer *recorder_of(struct recording_writer *writer)
{
    return CONTAINER_OF(writer, struct perf_writer, public);
}

static int open_file(struct perf_writer *recorder, struct error *error)
{
    int fd = recording_file_open(recorder->view.options->path, &recorder->view.is_pipe, error);

    if (fd < 0)
        return fd;
    recorder->fd = fd;
    fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (fd < 0)
        return error_set(error, errno, "cannot write to %s: %s", recorder->name, strerror(errno));
    recorder->writer = writer_new(fd, recorder->name, recorder->view.options->queue_bytes);
    recorder->out = writer_text(recorder->writer);
    return 0;
}

/* Returns whether there is a file to write to. */
static bool start(struct perf_writer *recorder)
{
    if (recorder->has_started)
        return recorder->writer;
    recorder->has_started = true;
    if (!recorder->writer && open_file(recorder, &recorder->failure) < 0)
        return false;

    uint64_t size = recorder->view.is_pipe ? PIPE_HEADER_SIZE : sizeof(struct file_header);

    recorder->header = (struct file_header){.magic = FILE_MAGIC, .size = size, .data.offset = size};
    recorder->totals->bytes = recorder->round_start = size;
    text_add_bytes(recorder->out, &recorder->header, size);
    writer_flush(recorder->writer);
    return true;
}

static void count(struct recording_totals *totals, const struct record *record)
{
    totals->calls += record->type == RECORD_ENTER;
    totals->events += record->type == RECORD_EVENT || record->type == RECORD_AUX;
}

static void end_round(struct perf_writer *recorder)
{
    if (recorder->round_start == recorder->totals->bytes)
        return;
    file_record_end(recorder->out, file_record_begin(recorder->out, FILE_RECORD_ROUND, 0));
    recorder->totals->bytes += sizeof(struct perf_event_header);
    recorder->round_start = recorder->totals->bytes;
}

static void write_record(struct recording_writer *writer, const struct record *record,
                         struct task *task)
{
    struct perf_writer *recorder = recorder_of(writer);
    struct recording_totals *totals = recorder->totals;

    if (!start(recorder))
        return;

    struct text *out = recorder->out;
    uint64_t file_offset = totals->bytes - out->length;
    size_t raw_offset = perf_view_put(&recorder->view, record, task, out, file_offset);

    if (record->type == RECORD_AUX && RECORD_AS(aux, record)->notice == AUX_DATA) {
        totals->aux_bytes += RECORD_AS(aux, record)->size;
    } else if (record->type != RECORD_PASSTHROUGH) {
        carrier_pack(&recorder->carriers, record, raw_offset, out);
        count(totals, record);
    }
    totals->bytes = file_offset + out->length;
    if (totals->bytes - recorder->round_start >= ROUND_BYTES)
        end_round(recorder);
    writer_commit(recorder->writer);
}

static bool flush(struct recording_writer *writer, uint64_t now)
{
    struct perf_writer *recorder = recorder_of(writer);

    if (!start(recorder))
        return false;
    recorder->now = now;
    end_round(recorder);
    return writer_flush(recorder->writer);
}

static int finish(struct recording_writer *writer, struct error *error)
{
    struct perf_writer *recorder = recorder_of(writer);
    struct file_header *header = &recorder->header;

    if (!start(recorder)) {
        *error = recorder->failure;
        return error_result(error);
    }

    struct text *out = recorder->out;
    uint64_t file_offset = recorder->totals->bytes - out->length;

    if (recorder->view.is_pipe)
        perf_view_announce(&recorder->view, out);
    carrier_pack_end(recorder->now, out);
    header->data.size = file_offset + out->length - header->data.offset;
    if (!recorder->view.is_pipe)
        perf_view_put_trailer(&recorder->view, out, header);
    recorder->totals->bytes = file_offset + out->length;

    int result = writer_close(recorder->writer, error);

    recorder->writer = NULL;
    if (result < 0 && !recorder->view.is_pipe)
        error_append(error, "; weft can still read what was written before");
    /* The header is written last, so that it never promises what the file does not hold. */
    if (result == 0 && !recorder->view.is_pipe &&
        pwrite(recorder->fd, header, sizeof(*header), 0) != sizeof(*header))
        return error_set(error, errno, "cannot complete the header of %s: %s", recorder->name,
                         strerror(errno));
    return result;
}

static void free_writer(struct recording_writer *writer)
{
    struct perf_writer *recorder = recorder_of(writer);

    if (recorder->writer)
        writer_close(recorder->writer, IGNORED_ERROR);
    if (recorder->fd >= 0)
        close(recorder->fd);
    perf_view_free(&recorder->view);
    carrier_state_free(&recorder->carriers);
    free(recorder);
}

struct recording_writer *perf_writer_new(const struct recording_options *options,
                                         struct recording_totals *totals, int *fd,
                                         struct error *error)
{
    struct perf_writer *recorder = xcalloc(1, sizeof(*recorder));

    *recorder = (struct perf_writer){
        .public = {write_record, flush, finish, .free = free_writer},
        .totals = totals,
        .name = recording_name(options->path),
        .fd = -1,
        .view = {.options = options, .maker.calls_have_stacks = options->calls_have_stacks},
    };
    /* An earlier recording stays in place until tracing starts, so a wrong -e destroys none. */
    if (!file_output_can_wait(options->path) && open_file(recorder, error) < 0) {
        free_writer(&recorder->public);
        return NULL;
    }
    *fd = recorder->fd;
    return &recorder->public;
}
