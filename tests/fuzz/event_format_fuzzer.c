/* An input is a format's text, a NUL, and an event's bytes. Both can come from a file. */
#include <stdlib.h>

#include "base/alloc.h"
#include "format/perf.h"
#include "source/perf/translate.h"
#include "tracefs/tracepoints.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
const char *__lsan_default_suppressions(void);

/* It leaks a token when it gives up on a format. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libtraceevent";
}

static void decode(const char *text, const uint8_t *raw, size_t size)
{
    struct text definition = {0}, record = {0}, line = {0};
    struct stream stream = {.session.machine = "x86_64"};
    struct event_decoder *decoder = event_decoder_new();
    struct event_type type = {.kind = EVENT_TRACEPOINT, .name = "fuzz:event"};

    type.definition = perf_describe(&definition, &(struct perf_origin){0}, type.name, text);
    record_begin(&record, RECORD_EVENT);
    record_add_chunk(&record, (struct chunk){.kind = CHUNK_RAW, .length = (uint32_t)size}, raw);

    struct item item = {
        .kind = ITEM_EVENT, .record = record_in(&record), .stream = &stream, .event_type = &type};

    perf_add_event(&line, decoder, &item, &(struct line_options){0});
    decode_event_text(decoder, &item);
    event_decoder_free(decoder);
    text_free(&definition);
    text_free(&record);
    text_free(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    size_t start = MIN(strlen(text) + 1, size);
    uint8_t *raw = xmemdup(data + start, size - start);
    struct event_format *format = event_format_parse(text, strlen(text));
    struct error error;

    if (format) {
        char *filter = xstrndup((const char *)raw, size - start);

        decode(text, raw, size - start);
        free(tracepoint_filter_prepare(format, "fuzz:event", filter, &error));
        event_format_swap(format, raw, size - start);
        free(filter);
    }
    event_format_free(format);
    free(raw);
    free(text);
    return 0;
}
