#include "format/perf.h"

#include "base/escape.h"
#include "model/functions.h"

static bool is_probe(const struct decoded_event *event)
{
    const char *first = event->fields ? event->fields->name : NULL;

    return first && (strcmp(first, "__probe_ip") == 0 || strcmp(first, "__probe_func") == 0);
}

void perf_add_event(struct text *text, struct event_decoder *decoder, const struct item *item,
                    const struct line_options *options)
{
    struct perf_style style = {.show_zeros = options->show_zeros,
                               .show_prefix = options->show_prefix};
    const struct decoded_event *event = decode_event(decoder, item);

    if (item_is_fault(item)) {
        perf_add_fault(text, event->name, event->fields, item->record->flags & EVENT_IN_KERNEL);
        return;
    }
    if (options->color)
        text_add(text, "\033[35m");
    escape_plain(text, event->name, strlen(event->name));
    text_add(text, options->color ? "\033[m(" : "(");

    const char *printed = options->print_formats ? decode_event_text(decoder, item) : NULL;

    /* Each of a probe's arguments was asked for by name. */
    style.show_zeros |= is_probe(event);
    if (printed)
        escape_plain(text, printed, strlen(printed));
    else if (item->kind == ITEM_AUX) /* An offset of zero tells as much as any other. */
        perf_add_members(text, event->fields, style);
    else
        perf_add_fields(text, event->fields, PERF_ALL, style);
    text_add_char(text, ')');
    if (item->kind == ITEM_EVENT && item->record->flags & EVENT_CHANGED_BEFORE)
        text_add(text, " (before the call)");
    if (item->kind == ITEM_EVENT && item->record->flags & EVENT_CHANGE_OVERLAPS)
        text_add(text, " (or by another thread)");
}
