/* --keep: holds the latest of a trace in memory, and decides when that becomes a file. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/parse.h"
#include "store/window.h"
#include "store/writers.h"

#define SHORTEST_SEGMENT (100 * NS_PER_MS)
/* Between two files. It doubles for as long as matches keep coming. */
#define SHORTEST_PAUSE NS_PER_SECOND
#define LONGEST_PAUSE (64 * NS_PER_SECOND)
/* After a match, so that a burst of them ends in the same file. */
#define LINGER (100 * NS_PER_MS)
/* A call that matched while it was blocked gets this long to return in the same file. */
#define WAIT_FOR_RETURN NS_PER_SECOND

enum {
    SEGMENTS = 8,
    BLOCKS_PER_SEGMENT = 4,
    LARGEST_BLOCK = 256 << 10,
    DEFAULT_KEEP_BYTES = 256 << 20,
    DEFAULT_MAX_FILES = 16,
    NOISY_PERCENT = 50,
};

struct flight_recorder {
    struct recording_writer public;
    const struct recording_options *options;
    struct recording_totals *totals;
    size_t limit;
    struct block_maker maker;
    struct window window;
    bool is_crowded; /* the limit on memory, and not on time, dropped the latest segment */
    bool has_said_too_small, has_said_limit;

    /* What is owed. */
    uint64_t matches;
    char cause[96];
    bool is_settled;
    uint64_t matched_at, due, requested_at;
    uint64_t pause, paused_until;

    struct snapshot snapshot; /* its path is NULL unless one is being written */
    uint64_t snapshot_matches;
    struct text snapshot_story, crowding;
    uint32_t last_number;
    struct id_list numbers; /* of the files that were there when last looked for */
    uint64_t left_out;
};

static struct flight_recorder *recorder_of(struct recording_writer *writer)
{
    return CONTAINER_OF(writer, struct flight_recorder, public);
}

/* A file reaches back from its first match, so a wait makes it longer. */
static uint64_t within_window(const struct flight_recorder *self, uint64_t wait)
{
    return self->options->keep_time ? MIN(wait, self->options->keep_time / 2) : wait;
}

static double seconds_held(const struct flight_recorder *self)
{
    uint64_t start = STAILQ_FIRST(&self->window.segments)->start;

    return (double)(self->maker.now - MIN(start, self->maker.now)) / NS_PER_SECOND;
}

static void describe_crowding(struct flight_recorder *self, const char *path)
{
    unsigned percent;
    struct process_share busiest = window_busiest(&self->window, &percent);
    bool is_noisy = percent >= NOISY_PERCENT && self->window.has_several_processes;

    self->crowding.length = 0;
    if (!self->is_crowded || (!is_noisy && !self->options->keep_time))
        return;
    text_printf(&self->crowding, "%s holds only the last %.3f s, since memory was full", path,
                seconds_held(self));
    if (is_noisy)
        text_printf(&self->crowding,
                    ": %s/%u made %u%% of it, and pushed the other processes out; leave that one "
                    "out with --filter-pids or -e, or",
                    busiest.comm, busiest.pid, percent);
    text_add(&self->crowding,
             is_noisy ? " give --keep a larger size" : "; give --keep a larger size");
}

/* Takes over `path`. */
static void start_snapshot(struct flight_recorder *self, char *path, bool spares_disk)
{
    self->snapshot =
        (struct snapshot){path, .end_time = self->maker.now, .spares_disk = spares_disk};
    block_maker_flush(&self->maker);
    window_fill(&self->window, &self->snapshot);
    describe_crowding(self, path);
    snapshot_start(&self->snapshot);
}

static void end_snapshot(struct flight_recorder *self)
{
    struct snapshot *snapshot = &self->snapshot;

    if (!snapshot->path)
        return;
    snapshot_wait(snapshot);
    if (snapshot->failure.code) {
        notice("%s; tracing goes on", snapshot->failure.message);
        self->left_out += self->snapshot_matches;
        self->last_number--;
    } else {
        id_list_add(&self->numbers, self->last_number);
        if (!self->options->quiet)
            notice("wrote %.3f MB to %s (%s)", (double)snapshot->totals.bytes / (1 << 20),
                   snapshot->path, text_string(&self->snapshot_story));
        if (self->crowding.length)
            notice("%s", text_string(&self->crowding));
    }
    snapshot_free(snapshot);
}

/* A file that the user has taken away makes room for another. */
static bool has_room_for_file(struct flight_recorder *self)
{
    uint64_t most = self->options->max_files ?: DEFAULT_MAX_FILES;
    size_t kept = 0;

    if (self->numbers.count < most)
        return true;
    for (size_t i = 0; i < self->numbers.count; i++) {
        AUTO_FREE char *path = xasprintf("%s.%u", self->options->path, self->numbers.ids[i]);

        if (access(path, F_OK) == 0)
            self->numbers.ids[kept++] = self->numbers.ids[i];
    }
    self->numbers.count = kept;
    if (kept == most && (!self->has_said_limit || self->requested_at))
        notice("--max-files is %" PRIu64 ", so no further file is written until one of those is "
               "moved or removed",
               most);
    self->has_said_limit = kept == most;
    return kept < most;
}

static void write_what_is_owed(struct flight_recorder *self)
{
    struct window_segment *segment;
    uint64_t matches = self->matches;
    bool has_room = has_room_for_file(self);

    self->matches = self->requested_at = 0;
    STAILQ_FOREACH(segment, &self->window.segments, link)
    segment->matches = 0;
    if (matches)
        self->paused_until = self->maker.now + within_window(self, self->pause);
    if (!has_room) {
        self->left_out += matches;
        return;
    }
    self->snapshot_matches = matches;
    self->snapshot_story.length = 0;
    text_printf(&self->snapshot_story, "the last %.3f s, after %s", seconds_held(self),
                matches ? self->cause : "SIGUSR2");
    if (matches > 1)
        text_printf(&self->snapshot_story, " and %" PRIu64 " more", matches - 1);
    start_snapshot(self, xasprintf("%s.%u", self->options->path, ++self->last_number), true);
}

/* With `cannot_wait`, a match or what led to it is about to leave the window. */
static void write_if_due(struct flight_recorder *self, bool cannot_wait)
{
    uint64_t now = self->maker.now;
    bool is_owed = self->matches && now >= self->paused_until &&
                   (cannot_wait || (self->is_settled && now >= self->due));

    if (self->snapshot.is_done)
        end_snapshot(self);
    if (!self->snapshot.path && (is_owed || (self->requested_at && now >= self->requested_at)))
        write_what_is_owed(self);
}

static void drop_what_is_old(struct flight_recorder *self)
{
    struct window *window = &self->window;
    uint64_t keep_time = self->options->keep_time;

    while (window->count > 1) {
        struct window_segment *oldest = STAILQ_FIRST(&window->segments);
        bool is_old = keep_time && STAILQ_NEXT(oldest, link)->start + keep_time <=
                                       (self->matches ? self->matched_at : self->maker.now);

        /* Room for the segment that is being filled is made beforehand. */
        if (!is_old &&
            (window->count == 2 ||
             window->bytes - window->latest->record_bytes + self->limit / SEGMENTS <= self->limit))
            return;
        if (!is_old)
            write_if_due(self, self->is_settled || oldest->matches);
        self->is_crowded = !is_old;
        self->matches -= oldest->matches;
        self->left_out += oldest->matches;
        window_drop_oldest(window);
    }
}

static void take_block(struct block_maker *maker, struct coded_block *block)
{
    struct flight_recorder *self = CONTAINER_OF(maker, struct flight_recorder, maker);

    window_add(&self->window, block);
    self->public.wants_checkpoint |= self->window.latest->record_bytes + maker->block_size >
                                     MAX(self->limit / SEGMENTS, maker->checkpoint_size);
}

static void write_record(struct recording_writer *writer, const struct record *record,
                         struct task *task)
{
    struct flight_recorder *self = recorder_of(writer);

    if (task && record->time)
        window_count(&self->window, task);
    else if (!self->window.latest->start)
        self->window.latest->start = record->time;
    block_maker_add(&self->maker, record);
}

static void checkpoint(struct recording_writer *writer, const struct stream *stream,
                       const struct operation_marks *open)
{
    struct flight_recorder *self = recorder_of(writer);

    block_maker_flush(&self->maker);
    window_begin_segment(&self->window, self->maker.now);
    block_maker_checkpoint(&self->maker, stream, open);
    drop_what_is_old(self);
    writer->wants_checkpoint = false;
    if (self->maker.checkpoint_size <= self->limit / 4 || self->has_said_too_small)
        return;
    notice(
        "describing the tasks alone takes %zu KiB, so weft keeps up to four times that, which is "
        "more than --keep allows; give it a larger size",
        self->maker.checkpoint_size >> 10);
    self->has_said_too_small = true;
}

static bool end_round(struct recording_writer *writer, uint64_t now)
{
    struct flight_recorder *self = recorder_of(writer);
    const struct window_segment *latest = self->window.latest;
    uint64_t keep_time = self->options->keep_time;
    bool is_idle = !latest->record_bytes && !self->maker.record_bytes;

    self->maker.now = MAX(self->maker.now, now);
    writer->wants_checkpoint |=
        keep_time && self->maker.now - latest->start >=
                         MAX(keep_time / (is_idle ? 2 : SEGMENTS), SHORTEST_SEGMENT);
    write_if_due(self, false);
    drop_what_is_old(self);
    return true;
}

static void note_match(struct flight_recorder *self, const struct item *cause)
{
    const struct operation *call = cause->operation;

    self->window.latest->matches++;
    if (self->matches++)
        return;
    self->is_settled = false;
    self->matched_at = cause->time;
    self->pause =
        self->maker.now < self->paused_until ? MIN(2 * self->pause, LONGEST_PAUSE) : SHORTEST_PAUSE;
    self->due =
        cause->time + within_window(self, cause->kind == ITEM_ENTERED ? WAIT_FOR_RETURN : LINGER);
    snprintf(self->cause, sizeof(self->cause), "%.50s %s %s/%u",
             cause->event_type       ? cause->event_type->name
             : call && call->syscall ? call->syscall->name
             : call                  ? "a call"
                                     : "the death",
             cause->kind == ITEM_TASK ? "of" : "in", cause->comm, cause->record->tid);
}

static void trigger(struct recording_writer *writer, enum trigger_kind kind,
                    const struct item *cause)
{
    struct flight_recorder *self = recorder_of(writer);

    if (kind == TRIGGER_MATCH)
        note_match(self, cause);
    else if (kind == TRIGGER_SETTLED)
        self->is_settled = true;
    else if (!self->requested_at)
        self->requested_at = clock_now();
}

static int finish(struct recording_writer *writer, struct error *error)
{
    struct flight_recorder *self = recorder_of(writer);

    end_snapshot(self);
    if (self->matches || self->requested_at)
        write_what_is_owed(self);
    end_snapshot(self);
    if (self->left_out)
        notice("left out %" PRIu64 " match%s, which no numbered file holds", self->left_out,
               self->left_out == 1 ? "" : "es");
    start_snapshot(self, xstrdup(self->options->path), false);
    snapshot_wait(&self->snapshot);
    *self->totals = self->snapshot.totals;
    if (self->snapshot.failure.code) {
        *error = self->snapshot.failure;
        return error_result(error);
    }
    if (self->crowding.length)
        notice("%s", text_string(&self->crowding));
    return 0;
}

static void free_recorder(struct recording_writer *writer)
{
    AUTO_FREE struct flight_recorder *self = recorder_of(writer);

    snapshot_free(&self->snapshot);
    window_free(&self->window);
    block_maker_free(&self->maker);
    id_list_free(&self->numbers);
    text_free(&self->snapshot_story);
    text_free(&self->crowding);
}

struct recording_writer *flight_recorder_new(const struct recording_options *options,
                                             struct recording_totals *totals, struct error *error)
{
    if (!*options->path || !file_output_can_wait(options->path))
        return error_null(error, EINVAL,
                          "--keep writes FILE, FILE.1 and so on, so -o must name a plain file in a "
                          "folder that you may write to; not '%s'",
                          options->path);

    struct flight_recorder *self = xmalloc(sizeof(*self));
    size_t limit = options->keep_bytes ?: DEFAULT_KEEP_BYTES;

    *self = (struct flight_recorder){
        .public = {write_record, end_round, finish, free_recorder, false, checkpoint, trigger},
        .options = options,
        .totals = totals,
        .limit = limit,
        .maker = {take_block,
                  .block_size = MIN(limit / SEGMENTS / BLOCKS_PER_SEGMENT, LARGEST_BLOCK)},
    };
    window_init(&self->window);
    return &self->public;
}
