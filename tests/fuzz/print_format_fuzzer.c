/* Any text as a format file, applied to its own bytes as an event. */
#include "record/chunks.h"
#include "support/traceevent_leaks.h"
#include "tracefs/print.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct event_format *format = event_format_parse((const char *)data, size);
    struct text record = {0};
    struct text out = {0};

    if (!format)
        return 0;
    record_begin(&record, RECORD_EVENT);
    record_add_chunk(&record, (struct chunk){.kind = CHUNK_RAW, .length = (uint32_t)size}, data);
    event_format_print(format, record_in(&record), &out);
    event_format_free(format);
    text_free(&record);
    text_free(&out);
    return 0;
}
