/* The columns that start a line of the default format, and its colours. */
#pragma once

#include "format/options.h"
#include "format/words.h"

#define PLAIN "\033[m"
#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define RED "\033[31m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"

/* A column as it was last formatted: most lines share their task and millisecond with the last. */
struct cached_column {
    uint64_t key;
    size_t length; /* 0 if there is none */
    char text[32];
};

/* Set `text` and `options`, and zero the rest. */
struct columns {
    struct text *text;
    struct line_options options;
    struct day_clock clock;
    struct cached_column last_time, last_task;
    char last_comm[COMM_SIZE];
};

static inline void columns_paint(struct columns *columns, const char *color)
{
    if (UNLIKELY(columns->options.color))
        text_add(columns->text, color);
}

/* "     1.250 ", "( 0.004 ms): " and "cat/4711 ". */
void columns_add_time(struct columns *self, const struct stream *stream, uint64_t time);
void columns_add_duration(struct columns *self, uint64_t duration);
void columns_add_task(struct columns *self, const struct item *item);
