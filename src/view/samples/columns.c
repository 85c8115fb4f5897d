#include "view/samples/columns.h"

#include "base/escape.h"
#include "format/perf.h"
#include "record/frames.h"

void add_bare_hex(struct text *out, uint64_t number, size_t width)
{
    size_t digits = (size_t)(67 - __builtin_clzll(number | 1)) / 4;
    size_t length = MAX(digits, width);
    char *start = text_reserve(out, length);
    char *next = start + length;

    for (; digits; digits--, number >>= 4)
        *--next = "0123456789abcdef"[number & 15];
    while (next > start)
        *--next = ' ';
    out->length += length;
}

bool find_symbol(const struct record *record, uint64_t address, struct frame *frame)
{
    FOR_EACH_CHUNK(chunk, record)
        if (chunk->kind == CHUNK_SYMBOL && chunk->address == address)
            return frame_next(chunk, &(size_t){0}, frame);
    return false;
}

struct frame frame_of_ip(const struct record *event)
{
    uint64_t ip = RECORD_AS(event, event)->ip;
    const struct chunk *frames = record_find_chunk(event, CHUNK_FRAMES);
    struct frame frame;

    if (find_symbol(event, ip, &frame) || (frames && frame_next(frames, &(size_t){0}, &frame)))
        return frame;
    return (struct frame){.address = ip,
                          .symbol = "",
                          .dso = "",
                          .file = "",
                          .flags = event->flags & EVENT_IN_KERNEL ? FRAME_KERNEL : 0};
}

void add_task_name(struct text *out, const struct item *item)
{
    char name[COMM_SIZE];

    item_name_as_perf(item, name);
    escape_plain(out, name, strlen(name));
}

void add_dso(struct text *out, const struct frame *frame, bool whole_path)
{
    const char *slash = whole_path ? NULL : strrchr(frame->dso, '/');
    const char *name = slash ? slash + 1 : frame->dso;
    bool is_module = frame->flags & FRAME_KERNEL && *name != '[' && *name != '/';

    if (!*name)
        return text_add(out, frame->flags & FRAME_KERNEL ? "[kernel.kallsyms]" : "[unknown]");
    text_add_bytes(out, "[", is_module);
    escape_plain(out, name, strlen(name));
    text_add_bytes(out, "]", is_module);
}

const char *trace_text_add(struct trace_text *state, const struct item *item, struct text *out)
{
    if (item->kind == ITEM_EVENT && item->event_type->kind != EVENT_TRACEPOINT)
        return item->event_type->name;
    if (!state->decoder)
        state->decoder = event_decoder_new();

    const char *text = decode_event_text(state->decoder, item);

    if (text) {
        escape_plain(out, text, strlen(text));
        return item->event_type->name;
    }

    const struct decoded_event *decoded = decode_event(state->decoder, item);

    perf_add_members(out, decoded->fields, (struct perf_style){.show_zeros = true});
    return decoded->name;
}

void trace_text_free(struct trace_text *state)
{
    event_decoder_free(state->decoder);
}
