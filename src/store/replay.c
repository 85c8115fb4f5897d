#include "store/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "store/as_tracepoint.h"
#include "store/carrier.h"
#include "store/compact_reader.h"
#include "store/decompress.h"
#include "store/file_header.h"
#include "store/importer.h"
#include "store/progress.h"
#include "store/raw_syscalls.h"

enum {
    PROGRESS_STEP = 4096, /* records */
};

/* One file. `perf record --threads` writes a directory of them. */
struct part {
    struct input input;
    struct decompressor decompressor;
    uint64_t time;
    bool has_ended;
};

struct replay {
    struct part *parts;
    size_t part_count;
    struct catalog catalog;
    struct progress progress;
    bool is_wefts, as_tracepoints, has_started, has_failed;
    struct carrier_state carriers;
    struct compact_reader *compact; /* or NULL */
    struct record_sink from_compact, *out;
    struct tracepoint_maker maker;
    uint64_t now;
    struct importer importer;
    struct raw_syscalls calls;
    uint64_t records, unknown_records;
};

static struct input *add_part(struct replay *replay, int fd, const char *name)
{
    struct input *input = &ARRAY_PUSH(replay->parts, replay->part_count)->input;

    input_init(input, fd, name);
    return input;
}

static void add_numbered_parts(struct replay *replay, const char *dir)
{
    for (int fd = 0; fd >= 0;) {
        char *path = xasprintf("%s/data.%zu", dir, replay->part_count - 1);

        fd = file_open_regular(AT_FDCWD, path);
        if (fd < 0 && fd != -ENOENT)
            notice("cannot read %s: %s; its events and those of later parts are missing", path,
                   fd == -EINVAL ? "not a regular file" : strerror(-fd));
        if (fd >= 0)
            add_part(replay, fd, path)->swapped = replay->parts[0].input.swapped;
        free(path);
    }
}

/* A compact recording whose first bytes are damaged is known by its end. */
static bool start_despite_damage(struct replay *replay, struct input *input)
{
    const uint64_t *words = input_peek(input, PIPE_HEADER_SIZE + SMALLEST_CARRIER);

    if (!words || (words[0] == FILE_MAGIC && words[1] == PIPE_HEADER_SIZE &&
                   is_carrier((const void *)(words + 2))))
        return false;

    struct compact_reader *reader = compact_reader_new(input);

    if (compact_reader_finds_end(reader))
        replay->compact = reader;
    else
        compact_reader_free(reader);
    return replay->is_wefts = replay->compact;
}

static int read_start(struct replay *replay, struct error *error)
{
    struct input *input = &replay->parts[0].input;
    struct file_header header = {0};

    if (start_despite_damage(replay, input))
        return 0;
    if (file_header_read(input, &header, error) < 0)
        return error_result(error);
    replay->is_wefts = file_is_wefts(input, &header);
    if (!replay->is_wefts && header.size != PIPE_HEADER_SIZE) {
        if (!input->is_seekable && input_make_seekable(input, error) < 0)
            return error_result(error);

        int result = catalog_read(&replay->catalog, input, &header, error);

        if (input->failure)
            return error_set(error, input->failure, "cannot read %s: %s", input->name,
                             strerror(input->failure));
        if (result < 0)
            return result;
    }
    input_take(input, header.data.offset, NULL);

    const void *first = replay->is_wefts ? input_peek(input, SMALLEST_CARRIER) : NULL;

    if (first && header.size == PIPE_HEADER_SIZE && carrier_is_compact_mark(first)) {
        input_take(input, SMALLEST_CARRIER, NULL);
        replay->compact = compact_reader_new(input);
    }
    return 0;
}

static int open_file(struct replay *replay, const char *path, struct error *error)
{
    bool is_standard_input = strcmp(path, "-") == 0;
    int fd = is_standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                               : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return error_set(error, errno, "cannot read %s: %s; %s", path, strerror(errno),
                         errno == EACCES
                             ? "only its owner may read a recording"
                             : "name a recording with -i, or make one with 'weft record'");
    add_part(replay, fd, is_standard_input ? "standard input" : path);
    if (isatty(fd))
        return error_set(error, ENOTTY, "%s is a terminal; name a recording with -i",
                         replay->parts[0].input.name);
    return read_start(replay, error);
}

struct replay *replay_open(const char *path, struct error *error)
{
    struct replay *replay = xcalloc(1, sizeof(*replay));
    struct stat status;
    bool is_dir = strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    char *file = is_dir ? xasprintf("%s/data", path) : xstrdup(path);
    int result = open_file(replay, file, error);

    free(file);
    if (result < 0) {
        replay_free(replay);
        return NULL;
    }
    if (is_dir)
        add_numbered_parts(replay, path);
    return replay;
}

void replay_as_tracepoints(struct replay *replay, bool names_ips)
{
    replay->as_tracepoints = true;
    replay->catalog.names_ips = names_ips;
    for (size_t i = 0; i < replay->catalog.count; i++)
        replay->catalog.events[i]->origin.names_ip = names_ips;
}

bool replay_is_compact(const struct replay *replay)
{
    return replay->compact;
}

struct recorded_clock replay_clock(struct replay *replay)
{
    return replay->compact ? compact_reader_clock(replay->compact) : (struct recorded_clock){0};
}

void replay_seek(struct replay *replay, uint64_t time)
{
    if (replay->compact)
        compact_reader_seek(replay->compact, time);
}

void replay_watch_output(struct replay *replay, struct writer *output)
{
    progress_watch_output(&replay->progress, output);
}

static COLD void show_progress(struct replay *replay)
{
    uint64_t done = 0, total = 0;

    for (size_t i = 0; i < replay->part_count; i++) {
        done += replay->parts[i].input.offset;
        total += replay->parts[i].input.size;
    }
    progress_update(&replay->progress, done, total);
}

static inline int next_record(struct replay *replay, struct part *part,
                              struct perf_event_header **header, struct error *error)
{
    if (UNLIKELY(++replay->records % PROGRESS_STEP == 0))
        show_progress(replay);
    for (;;) {
        int result = 0;

        if (part->decompressor.stream)
            result = decompressor_next(&part->decompressor, &part->input, header, error);
        if (result != 0)
            return result;
        result = input_next_record(&part->input, header, error);
        if (result <= 0 || ((*header)->type != FILE_RECORD_COMPRESSED &&
                            (*header)->type != FILE_RECORD_COMPRESSED_PADDED))
            return result;
        decompressor_feed(&part->decompressor, *header, part->input.swapped);
    }
}

static void pass_on(struct replay *replay, const struct record *record, struct record_sink *out)
{
    if (!replay->as_tracepoints)
        return out->accept(out, record);

    struct made_tracepoint made = as_tracepoint(&replay->maker, record);

    if (made.type)
        out->accept(out, made.type);
    if (made.event)
        out->accept(out, made.event);
    else if (!made.type && record->type != RECORD_ENTER && record->type != RECORD_EXIT)
        out->accept(out, record);
}

static int explain_carrier_failure(const struct input *input, struct error *error)
{
    if (error->code == ENOTSUP)
        return error_set(error, ENOTSUP, "cannot read %s: %s", input->name, error->message);
    return input_damaged(input, input->record_offset, error->message, error);
}

static int read_wefts(struct replay *replay, struct record_sink *out, uint64_t *now,
                      struct error *error)
{
    struct input *input = &replay->parts[0].input;
    struct perf_event_header *header;
    int result;

    while ((result = next_record(replay, replay->parts, &header, error)) > 0) {
        const struct record *record;
        int carried = carrier_unpack(&replay->carriers, header, &record, error);

        if (carried == CARRIED_RECORD || carried == CARRIED_END)
            replay->now = MAX(replay->now, record->time);
        if (carried == CARRIED_RECORD) {
            pass_on(replay, record, out);
        } else if (carried < 0) {
            return explain_carrier_failure(input, error);
        } else if (carried == CARRIED_END || header->type == FILE_RECORD_ROUND) {
            *now = replay->now;
            return carried != CARRIED_END;
        } else if (header->type == PERF_RECORD_SAMPLE) {
            continue;
        } else if (carried == CARRIED_UNKNOWN || !file_record_is_known(header->type)) {
            replay->unknown_records++;
        } else if (input_skip_payload(input, header, error) < 0) {
            return error_result(error);
        }
    }
    input->is_cut = true;
    return result;
}

static void take_compact(struct record_sink *sink, const struct record *record)
{
    struct replay *replay = CONTAINER_OF(sink, struct replay, from_compact);

    if (record->type < RECORD_TYPE_END)
        pass_on(replay, record, replay->out);
    else
        replay->unknown_records++;
}

static int read_compact(struct replay *replay, struct record_sink *out, uint64_t *now,
                        struct error *error)
{
    replay->from_compact.accept = take_compact;
    replay->out = out;
    show_progress(replay);
    return compact_reader_read(replay->compact, &replay->from_compact, now, error);
}

/* The part that is furthest behind; NULL once all have ended. */
static struct part *next_part(const struct replay *replay)
{
    struct part *chosen = NULL;

    for (struct part *part = replay->parts; part < replay->parts + replay->part_count; part++)
        if (!part->has_ended && (!chosen || part->time < chosen->time))
            chosen = part;
    return chosen;
}

static int read_perfs(struct replay *replay, struct record_sink *out, uint64_t *now,
                      struct error *error)
{
    struct importer *importer = &replay->importer;
    struct part *part = NULL;
    int result = 0;

    if (!importer->sorter) {
        *importer =
            (struct importer){&replay->catalog, out, .ignores_rounds = replay->part_count > 1};
        importer_start(importer);
    }
    importer->complete = 0;
    while (result >= 0 && !importer->complete && (part = next_part(replay))) {
        struct perf_event_header *header;

        result = next_record(replay, part, &header, error);
        part->has_ended = result == 0;
        if (result > 0)
            result = importer_take(importer, &part->input, header, error);
        part->time = importer->time;
    }
    if (result < 0 || !part) {
        progress_end(&replay->progress);
        importer_end(importer);
    }
    *now = importer->complete;
    return result < 0 ? result : part != NULL;
}

int replay_read(struct replay *replay, struct record_sink *out, uint64_t *now, struct error *error)
{
    if (!replay->has_started)
        progress_start(&replay->progress);
    replay->has_started = true;

    int result = (replay->compact    ? read_compact
                  : replay->is_wefts ? read_wefts
                                     : read_perfs)(replay, out, now, error);

    replay->has_failed = result < 0;
    return result;
}

void replay_apply(struct replay *replay, struct model *model, const struct record *record)
{
    if (replay->is_wefts || replay->as_tracepoints ||
        !raw_syscalls_take(&replay->calls, model, record))
        model_apply(model, record);
}

const char *replay_name(const struct replay *replay)
{
    return replay->parts[0].input.name;
}

uint64_t replay_report(struct replay *replay)
{
    progress_end(&replay->progress);
    if (replay->importer.orphans)
        notice("skipped %" PRIu64 " records of events that %s does not describe",
               replay->importer.orphans, replay_name(replay));
    replay->unknown_records += replay->importer.unknown_records;
    if (replay->unknown_records)
        notice("skipped %" PRIu64 " record%s of unknown types in %s", replay->unknown_records,
               replay->unknown_records == 1 ? "" : "s", replay->parts[0].input.name);
    if (replay->compact)
        return compact_reader_report(replay->compact);
    for (size_t i = 0; i < replay->part_count && !replay->has_failed; i++)
        if (replay->parts[i].input.is_cut)
            notice("%s was cut short, as by a kill, a crash or a full disk; it was read up to its "
                   "last whole record, which ends at offset %#" PRIx64,
                   replay->parts[i].input.name, replay->parts[i].input.offset);
    return 0;
}

void replay_free(struct replay *replay)
{
    for (size_t i = 0; i < replay->part_count; i++) {
        input_free(&replay->parts[i].input);
        decompressor_free(&replay->parts[i].decompressor);
    }
    free(replay->parts);
    compact_reader_free(replay->compact);
    importer_free(&replay->importer);
    raw_syscalls_free(&replay->calls);
    carrier_state_free(&replay->carriers);
    tracepoint_maker_free(&replay->maker);
    catalog_free(&replay->catalog);
    free(replay);
}
