#include "session/match_context.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "session/held_items.h"

/* Bounds the searches while thousands of calls stay blocked one after the other. */
#define LEAST_PAUSE (10 * NS_PER_MS)
/* Any other mark is the address of an operation that may yet match while it is blocked. */
#define HAS_MATCHED ((uintptr_t)1)

struct match_context {
    struct view view;
    struct view *inner;
    struct recording_writer *writer; /* or NULL */
    struct item_matcher *matcher;
    const struct session_settings *settings;
    uint64_t matches_left;
    uint32_t last_death; /* a pid */

    struct operation_marks marks;
    uint64_t patience, next_search;
    const struct stream *streams[UINT8_MAX + 1]; /* by the top byte of an operation's id */

    struct held_items before;
    uint64_t lines_before;
    uint64_t crowded_at; /* the time of the latest line that there was no room for; or 0 */
    uint64_t short_groups;
    uint32_t group;
    bool has_skipped; /* a line, since the last that was passed on */

    bool is_after; /* a match, and closely enough */
    uint64_t lines_after, after_until;
};

static struct match_context *context_of(struct view *view)
{
    return CONTAINER_OF(view, struct match_context, view);
}

/* A loss may hide a match, so it always shows, and belongs to no group. */
static bool is_line(const struct item *item)
{
    return item->kind != ITEM_CONTEXT && item->kind != ITEM_LOST && item_makes_line(item);
}

static void show(struct match_context *self, struct item *item)
{
    if (is_line(item)) {
        item->opens_group = self->group && self->has_skipped;
        self->group += !self->group || self->has_skipped;
        item->group = self->group;
        self->has_skipped = false;
    }
    self->inner->accept(self->inner, item);
}

/* The view still learns of what is no line, and that a task has ended. */
static void skip(struct match_context *self, struct item *item)
{
    bool was_line = is_line(item);

    self->has_skipped |= was_line;
    item->is_hidden |= was_line;
    if (!was_line || item->kind == ITEM_TASK)
        self->inner->accept(self->inner, item);
}

/* Skips what is held, up to the first line of the last `count` that is from `time` or later. */
static void skip_held(struct match_context *self, uint64_t count, uint64_t time)
{
    for (struct item *item; (item = held_items_first(&self->before));) {
        if (is_line(item)) {
            bool is_wanted = self->lines_before <= count && item->time >= time;

            if (is_wanted && held_items_size(&self->before) <= self->settings->queue_bytes)
                return;
            self->crowded_at = is_wanted ? item->time : 0;
            self->lines_before--;
        }
        skip(self, item);
        held_items_drop_first(&self->before);
    }
}

static uint64_t earliest_before(const struct match_context *self, uint64_t time)
{
    uint64_t reach = self->settings->context.before.time;

    return reach ? time - MIN(time, reach) : 0;
}

static uint64_t most_before(const struct match_context *self)
{
    const struct context_reach *reach = &self->settings->context.before;

    return reach->time ? UINT64_MAX : reach->lines;
}

/* A time counts back from a match's entry, which may be this long ago when it is known. */
static void skip_stale(struct match_context *self, uint64_t now)
{
    uint64_t delay = MAX(self->patience, BLOCKED_AFTER) + LEAST_PAUSE;

    skip_held(self, most_before(self), earliest_before(self, now - MIN(now, delay)));
}

static void show_held(struct match_context *self, const struct item *match)
{
    uint64_t earliest =
        earliest_before(self, match->operation ? match->operation->entry_time : match->time);

    skip_held(self, most_before(self), earliest);
    self->short_groups += self->crowded_at && self->crowded_at >= earliest;
    self->crowded_at = self->lines_before = 0;
    for (struct item *item; (item = held_items_first(&self->before));) {
        show(self, item);
        held_items_drop_first(&self->before);
    }
}

static void end_if_past(struct match_context *self, uint64_t now)
{
    if (!self->is_after || self->lines_after || now <= self->after_until)
        return;
    self->is_after = false;
    if (self->writer)
        self->writer->trigger(self->writer, TRIGGER_SETTLED, NULL);
}

/* A call that matched while it was blocked is not new when it returns. */
static NOINLINE void take_match(struct match_context *self, const struct item *item, bool is_new)
{
    const struct context_reach *after = &self->settings->context.after;
    struct item match = *item;

    self->matches_left -= is_new;
    match.is_match = true;
    if (self->writer && is_new)
        self->writer->trigger(self->writer, TRIGGER_MATCH, item);
    if (!self->writer) {
        show_held(self, item);
        show(self, &match);
    } else if (item->kind != ITEM_ENTERED) {
        self->inner->accept(self->inner, item);
    }
    /* A file must not wait for the end of a storm. */
    if (self->writer && self->is_after)
        return;
    self->is_after = true;
    self->lines_after = after->lines;
    self->after_until = after->time ? item->time + after->time : 0;
    end_if_past(self, item->time);
}

static void take_other(struct match_context *self, const struct item *item)
{
    if (self->writer) {
        self->inner->accept(self->inner, item);
    } else if (self->is_after || (!is_line(item) && !held_items_size(&self->before))) {
        show(self, &(struct item[]){*item}[0]);
    } else {
        held_items_add(&self->before, item);
        self->lines_before += is_line(item);
        skip_stale(self, item->time);
    }
    if (UNLIKELY(self->lines_after) && is_line(item)) {
        self->lines_after--;
        end_if_past(self, item->time);
    }
}

static int by_entry(const void *left, const void *right)
{
    const struct operation *a = *(struct operation *const *)left;
    const struct operation *b = *(struct operation *const *)right;

    if (a->entry_time != b->entry_time)
        return a->entry_time < b->entry_time ? -1 : 1;
    return a->id < b->id ? -1 : 1;
}

static void judge_blocked(struct match_context *self, const struct operation *operation,
                          uint64_t now)
{
    struct item item = {
        .kind = ITEM_ENTERED,
        .time = now,
        .record = &operation->enter->header,
        .comm = operation->task->comm,
        .stream = self->streams[operation->id >> 56],
        .task = operation->task,
        .operation = operation,
        .event_type = operation->function,
    };

    operation_marks_take(&self->marks, operation->id);
    if (!self->matches_left || !matcher_matches(self->matcher, &item))
        return;
    operation_marks_set(&self->marks, operation->id, HAS_MATCHED);
    take_match(self, &item, true);
}

static NOINLINE void search_blocked(struct match_context *self, uint64_t now)
{
    AUTO_FREE const struct operation **due = NULL;
    size_t count = 0, position = 0;
    uint64_t next = now + self->patience;

    for (const struct operation *operation = (void *)(self->marks.latest ?: HAS_MATCHED); operation;
         operation = map_next(&self->marks.others, &position)) {
        if ((uintptr_t)operation == HAS_MATCHED)
            continue;
        if (operation->entry_time + self->patience <= now)
            *ARRAY_PUSH(due, count) = operation;
        else
            next = MIN(next, operation->entry_time + self->patience);
    }
    self->next_search = MAX(next, now + LEAST_PAUSE);
    if (count)
        qsort(due, count, sizeof(*due), by_entry);
    for (size_t i = 0; i < count; i++)
        judge_blocked(self, due[i], now);
}

static inline void pass_time(struct match_context *self, uint64_t now)
{
    if (UNLIKELY(now >= self->next_search))
        search_blocked(self, now);
    if (UNLIKELY(self->is_after))
        end_if_past(self, now);
}

static void take_entry(struct match_context *self, const struct item *item)
{
    if (self->patience) {
        self->streams[(uint8_t)item->stream->index] = item->stream;
        operation_marks_set(&self->marks, item->operation->id, (uintptr_t)item->operation);
    }
    if (self->writer)
        self->inner->accept(self->inner, item);
}

static void take_item(struct view *view, const struct item *item)
{
    struct match_context *self = context_of(view);

    pass_time(self, item->time);
    if (item->kind == ITEM_ENTERED)
        return take_entry(self, item);
    if (item->kind == ITEM_FINISHED && self->patience &&
        operation_marks_take(&self->marks, item->operation->id) == HAS_MATCHED)
        return take_match(self, item, false);

    /* Each thread of a process that is killed has a line. */
    bool is_same_death = UNLIKELY(item->kind == ITEM_TASK) && item->record->pid == self->last_death;

    if (!(self->matches_left || is_same_death) || !matcher_matches(self->matcher, item))
        return take_other(self, item);
    if (item->kind == ITEM_TASK)
        self->last_death = item->record->pid;
    take_match(self, item, !is_same_death);
}

static bool tick(struct view *view, uint64_t now)
{
    struct match_context *self = context_of(view);

    pass_time(self, now);
    skip_stale(self, now);
    return (!self->inner->tick || self->inner->tick(self->inner, now)) &&
           (self->matches_left || self->is_after);
}

static int finish(struct view *view, const struct stream *stream, struct error *error)
{
    struct match_context *self = context_of(view);

    skip_held(self, 0, 0);

    int result = self->inner->finish ? self->inner->finish(self->inner, stream, error) : 0;

    if (self->short_groups)
        notice("%" PRIu64 " match%s less before it than -B asks for, since that did not fit in "
               "%" PRIu64 " KiB; raise --queue-size",
               self->short_groups, self->short_groups == 1 ? " has" : "es each have",
               self->settings->queue_bytes >> 10);
    return result ?: matcher_finish(self->matcher, error);
}

static void free_view(struct view *view)
{
    context_of(view)->inner->free(context_of(view)->inner);
}

struct view *match_context_wrap(struct match_context *self, struct view *inner)
{
    self->inner = inner;
    self->view = *inner;
    self->view.accept = take_item;
    self->view.tick = tick;
    self->view.finish = finish;
    self->view.free = free_view;
    self->view.wants.totals_suffice = self->view.wants.bare_polls = false;
    matcher_add_wants(self->matcher, &self->view.wants);
    return &self->view;
}

void match_context_trigger(struct match_context *self, struct recording_writer *writer)
{
    self->writer = writer;
}

void match_context_request(struct match_context *self)
{
    if (self->writer)
        self->writer->trigger(self->writer, TRIGGER_REQUEST, NULL);
}

struct match_context *match_context_new(struct item_matcher *matcher,
                                        const struct session_settings *settings)
{
    struct match_context *self = xcalloc(1, sizeof(*self));

    self->matcher = matcher;
    self->settings = settings;
    self->matches_left = settings->filter.max_events ?: UINT64_MAX;
    self->patience = matcher_patience(matcher);
    self->next_search = self->patience ? 0 : UINT64_MAX;
    return self;
}

void match_context_free(struct match_context *self)
{
    matcher_free(self->matcher);
    operation_marks_free(&self->marks);
    text_free(&self->before.bytes);
    free(self);
}
