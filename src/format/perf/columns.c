#include "format/perf/columns.h"

#include "base/escape.h"

static inline void put_fraction(char *place, uint32_t microseconds)
{
    uint32_t tens = microseconds / 10, hundreds = microseconds / 100;

    place[0] = (char)('0' + hundreds);
    place[1] = (char)('0' + tens - 10 * hundreds);
    place[2] = (char)('0' + microseconds - 10 * tens);
}

static inline uint64_t round_to_microseconds(uint64_t nanoseconds)
{
    return (nanoseconds + NS_PER_US / 2) / NS_PER_US;
}

static void add_milliseconds(struct text *text, uint64_t microseconds, size_t width)
{
    text_add_padded(text, microseconds / 1000, width, ' ');
    text_add(text, ".000");
    put_fraction(text->data + text->length - 3, (uint32_t)(microseconds % 1000));
}

static inline char *add_again(struct text *text, const struct cached_column *cached)
{
    char *start = text_reserve(text, sizeof(cached->text));

    text->length += cached->length;
    return memcpy(start, cached->text, sizeof(cached->text));
}

/* Keeps what was added from `start` on, if that fits. */
static void keep(struct cached_column *cached, uint64_t key, const struct text *text, size_t start)
{
    cached->key = key;
    cached->length = text->length - start <= sizeof(cached->text) ? text->length - start : 0;
    memcpy(cached->text, text->data + start, cached->length);
}

static NOINLINE void format_time(struct columns *self, const struct stream *stream, uint64_t time,
                                 uint64_t microseconds)
{
    size_t start = self->text->length;

    if (self->options.wall_clock && !stream->session.wall_offset) {
        notice("this recording holds no wall-clock time; showing milliseconds instead");
        self->options.wall_clock = false;
    }
    columns_paint(self, FAINT);
    if (self->options.wall_clock)
        format_time_of_day(self->text, &self->clock, time + (uint64_t)stream->session.wall_offset,
                           6);
    else
        add_milliseconds(self->text, microseconds, 6);
    columns_paint(self, PLAIN);
    text_add_char(self->text, ' ');
    if (!self->options.wall_clock && !self->options.color)
        keep(&self->last_time, microseconds - microseconds % 1000, self->text, start);
}

void columns_add_time(struct columns *self, const struct stream *stream, uint64_t time)
{
    const struct cached_column *last = &self->last_time;
    uint64_t origin = self->options.absolute_time ? 0 : stream->origin;
    uint64_t microseconds = round_to_microseconds(time - MIN(origin, time));
    uint64_t fraction = microseconds - last->key;

    if (last->length && fraction < 1000) {
        char *end = add_again(self->text, last) + last->length;

        put_fraction(end - strlen("000 "), (uint32_t)fraction);
    } else {
        format_time(self, stream, time, microseconds);
    }
}

static NOINLINE void format_duration(struct columns *self, uint64_t duration)
{
    text_add_char(self->text, '(');
    columns_paint(self, duration >= NS_PER_MS ? YELLOW : FAINT);
    add_milliseconds(self->text, round_to_microseconds(duration), 2);
    text_add(self->text, " ms");
    columns_paint(self, PLAIN);
    text_add(self->text, "): ");
}

void columns_add_duration(struct columns *self, uint64_t duration)
{
    struct text *text = self->text;

    if (duration < NS_PER_MS - NS_PER_US && !self->options.color) {
        text_add(text, "( 0.000 ms): ");
        put_fraction(text->data + text->length - strlen("000 ms): "),
                     (uint32_t)round_to_microseconds(duration));
    } else {
        format_duration(self, duration);
    }
}

static NOINLINE void format_task(struct columns *self, const struct item *item)
{
    size_t start = self->text->length;

    columns_paint(self, CYAN);
    if (self->options.show_comm) {
        if (*item->comm) {
            escape_plain(self->text, item->comm, strlen(item->comm));
        } else {
            text_add_char(self->text, ':');
            text_add_signed(self->text, (int32_t)item->record->tid);
        }
        text_add_char(self->text, '/');
    }
    text_add_signed(self->text, (int32_t)item->record->tid);
    columns_paint(self, PLAIN);
    text_add_char(self->text, ' ');
    keep(&self->last_task, item->record->tid, self->text, start);
    memcpy(self->last_comm, item->comm, COMM_SIZE);
}

void columns_add_task(struct columns *self, const struct item *item)
{
    if (self->last_task.length && self->last_task.key == item->record->tid &&
        memcmp(self->last_comm, item->comm, COMM_SIZE) == 0)
        add_again(self->text, &self->last_task);
    else
        format_task(self, item);
}
