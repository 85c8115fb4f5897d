#include "session/recordings.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "session/state.h"

static void apply_record(struct record_sink *sink, const struct record *record)
{
    struct recording *recording = CONTAINER_OF(sink, struct recording, sink);

    replay_apply(recording->replay, recording->model, record);
}

static void keep_record(struct record_sink *sink, const struct record *record)
{
    text_add_bytes(&CONTAINER_OF(sink, struct recording, sink)->pending, record, record->size);
}

int recordings_open(struct recordings *recordings, const char *const *paths, size_t count,
                    struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct replay *replay = replay_open(paths[i], error);

        if (!replay)
            return error_result(error);
        *ARRAY_PUSH(recordings->items, recordings->count) =
            (struct recording){replay, .sink.accept = keep_record};
    }
    return 0;
}

int recordings_seek(struct recordings *recordings, const struct session_settings *settings,
                    struct time_range *range, struct error *error)
{
    if (!time_range_is_set(range) || recordings->count > 1)
        return 0;

    struct recorded_clock clock = replay_clock(recordings->items->replay);
    struct time_span span;

    range->start = clock.start;
    if (!clock.origin)
        return 0;
    if (time_range_resolve(range, clock.origin, clock.wall_offset, &span, error) < 0)
        return error_result(error);
    /* A checkpoint does not tell whom a target forked, or whether a switch has come. */
    if (settings->scope.system_wide && !settings->filter.switch_on && !settings->filter.switch_off)
        replay_seek(recordings->items->replay, span.first);
    return 0;
}

/* The next record of one recording among several; or NULL. Keeps the first failure in `result`. */
static struct record *peek(struct recording *recording, int *result, struct error *error)
{
    while (recording->position == recording->pending.length && !recording->has_ended) {
        struct error later;
        uint64_t now;

        recording->position = recording->pending.length = 0;

        int more =
            replay_read(recording->replay, &recording->sink, &now, *result < 0 ? &later : error);

        recording->has_ended = more <= 0;
        *result = *result ?: MIN(more, 0);
    }
    if (recording->position == recording->pending.length)
        return NULL;
    return (void *)(recording->pending.data + recording->position);
}

int recordings_require_memory(struct recordings *all, const char *option, struct error *error)
{
    for (struct recording *each = all->items; each < all->items + all->count; each++) {
        const struct record *record = peek(each, &all->early_result, &all->early_error);

        if (record && record->type == RECORD_SESSION && record->flags & SESSION_LACKS_MEMORY)
            return error_set(
                error, EINVAL,
                "%s needs what the calls' arguments point to, and %s lacks that; make it "
                "with 'trace record', and --backend bpf or ptrace",
                option, replay_name(each->replay));
    }
    return 0;
}

static uint64_t shifted(const struct recording *recording, uint64_t time)
{
    return time ? time + (uint64_t)recording->shift : 0;
}

/* Puts each recording on the clock of the one that began first, and gives that one's session. */
static int align_clocks(struct recordings *all, struct record_session *first, struct error *error)
{
    uint16_t flags = SESSION_HOLDS_ENTERS;
    int result = 0;

    for (struct recording *each = all->items; each < all->items + all->count; each++) {
        const struct record *record = peek(each, &result, error);
        const struct record_session *session = RECORD_AS(session, record);

        if (!record || record->type != RECORD_SESSION)
            continue;
        if (!session->wall_offset)
            return error_set(error, EINVAL,
                             "%s holds no wall-clock time, so it cannot be merged with another "
                             "recording; read it alone",
                             replay_name(each->replay));
        each->shift = session->wall_offset;
        if (first->wall_offset && strcmp(first->host, session->host) != 0)
            flags |= SESSION_AMONG_HOSTS;
        if (!first->wall_offset ||
            shifted(each, record->time) < first->header.time + (uint64_t)first->wall_offset)
            *first = *session;
    }
    first->header.flags = flags;
    for (size_t i = 0; i < all->count; i++)
        all->items[i].shift =
            (int64_t)((uint64_t)all->items[i].shift - (uint64_t)first->wall_offset);
    return result;
}

static void apply_shifted(struct recording *recording, struct record *record,
                          const struct record_session *first)
{
    record->time = shifted(recording, record->time);
    if (record->type == RECORD_EXIT) {
        struct record_exit *exit = (void *)record;

        exit->entry_time = shifted(recording, exit->entry_time);
    } else if (record->type == RECORD_SESSION) {
        ((struct record_session *)(void *)record)->wall_offset = first->wall_offset;
        record->time = first->header.time;
        record->flags |= first->header.flags;
    }
    recording->position += record->size;
    replay_apply(recording->replay, recording->model, record);
}

static int merge(struct recordings *all, struct session *session, struct error *error)
{
    struct record_session first = {0};
    int result = align_clocks(all, &first, error);

    if (result < 0)
        return result;
    for (;;) {
        struct recording *next = NULL;

        for (struct recording *each = all->items; each < all->items + all->count; each++) {
            const struct record *record = peek(each, &result, error);

            if (!record)
                continue;
            if (record->type != RECORD_SESSION)
                each->latest = MAX(each->latest, shifted(each, record->time));
            if (!next || each->latest < next->latest)
                next = each;
        }
        if (!next)
            return result;
        apply_shifted(next, peek(next, &result, error), &first);
        if (next->position < next->pending.length)
            continue;
        /* What is open at a recording's end must not seem to last until the end of all. */
        if (!peek(next, &result, error))
            model_end(next->model);
        if (!session_tick(session, next->latest))
            return result;
    }
}

/* What recordings_require_memory() has read ahead. */
static void apply_pending(struct recording *only)
{
    for (const struct record *record; only->position < only->pending.length;
         only->position += record->size) {
        record = (const void *)(only->pending.data + only->position);
        apply_record(&only->sink, record);
    }
    only->sink.accept = apply_record;
}

int recordings_run(struct recordings *recordings, struct session *session, struct error *error)
{
    struct recording *only = recordings->items;
    int result = !only->has_ended;

    if (recordings->count > 1)
        result = merge(recordings, session, error);
    else
        apply_pending(only);
    while (recordings->count == 1 && result > 0) {
        uint64_t now = 0;

        result = replay_read(only->replay, &only->sink, &now, error);
        if (now && !session_tick(session, now))
            break;
    }
    for (size_t i = 0; i < recordings->count; i++) {
        uint64_t *lost = &session->dispatch.tally.lost;
        uint64_t damaged = replay_report(recordings->items[i].replay);

        *lost -= MIN(*lost, damaged);
    }
    if (recordings->early_result < 0)
        *error = recordings->early_error;
    return recordings->early_result ?: MIN(result, 0);
}

void recordings_free(struct recordings *recordings)
{
    for (size_t i = 0; i < recordings->count; i++) {
        replay_free(recordings->items[i].replay);
        text_free(&recordings->items[i].pending);
    }
    free(recordings->items);
}
