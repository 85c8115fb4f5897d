/*
 * Lines of text in perf trace's order: time, duration, task, and then the call or event. A format
 * of this family only says how a call and its duration look.
 */
#pragma once

#include "format/perf.h"
#include "format/perf/columns.h"
#include "view/registry.h"

struct text_style {
    /* With the space after it. `duration` is NULL where there is none. */
    void (*add_duration)(struct columns *columns, const uint64_t *duration);
    /* What stands between a call's parentheses. */
    void (*add_arguments)(struct text *text, const struct value *first, enum perf_part part,
                          struct perf_style style);
    /* What follows "-1 ". */
    void (*add_error)(struct text *text, int number);
    const char *continued; /* before the second part of a call */
    bool whole_arguments;  /* those of a new program are not cut at the string limit */
};

/* The whole line of one item, for a view that is no line format. */
void text_line_add(struct text *text, const struct item *item, const struct line_options *options,
                   struct decoders *decoders, const struct text_style *style);
/* The same in the default format. */
void perf_line_add(struct text *text, const struct item *item, const struct line_options *options,
                   struct decoders *decoders);

/* `style` outlives the view. */
struct view *text_lines_new(const struct view_context *context, const struct text_style *style);
