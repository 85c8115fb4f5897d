/* The default format: perf trace's lines. */
#include "view/text_lines.h"

static void add_duration(struct columns *columns, const uint64_t *duration)
{
    if (duration)
        columns_add_duration(columns, *duration);
    else
        text_add(columns->text, "(         ): ");
}

static const struct text_style style = {add_duration, perf_add_fields, format_errno,
                                        .continued = " ... [continued]: "};

void perf_line_add(struct text *text, const struct item *item, const struct line_options *options,
                   struct decoders *decoders)
{
    text_line_add(text, item, options, decoders, &style);
}

static struct view *open_lines(const struct view_context *context)
{
    return text_lines_new(context, &style);
}

const struct line_format perf_line_format = {.open = open_lines};
