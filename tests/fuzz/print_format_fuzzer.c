/* Any text as a format file, applied to its own bytes as an event. The result must be plain text.
 */
#include <stdlib.h>

#include "record/chunks.h"
#include "support/traceevent_leaks.h"
#include "tracefs/print_format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct print_format *format = print_format_compile((const char *)data, size);
    struct text record = {0};
    struct text out = {0};

    if (!format)
        return 0;
    record_begin(&record, RECORD_EVENT);
    record_add_chunk(&record, (struct chunk){.kind = CHUNK_RAW, .length = (uint32_t)size}, data);
    print_format_add(format, record_in(&record), &out);
    for (size_t i = 0; i < out.length; i++)
        if ((unsigned char)out.data[i] < ' ')
            abort();
    print_format_free(format);
    text_free(&record);
    text_free(&out);
    return 0;
}
