/* An input is the layout of an attr and then one perf record. Any result is a valid record. */
#include <assert.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "source/ftrace/line.h"
#include "source/perf/translate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct layout {
    uint32_t sample_type, registers, branches;
    uint8_t read_format, abi, has_trailer, type;
};

static void parse_as_ftrace_line(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct ftrace_line line;

    if (ftrace_line_parse(text, &line))
        assert(line.body > text && line.body <= text + strlen(text));
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct layout layout;

    parse_as_ftrace_line(data, size);
    if (size < sizeof(layout) + sizeof(struct perf_event_header) || size > UINT16_MAX)
        return 0;
    memcpy(&layout, data, sizeof(layout));

    struct perf_origin origin = {
        .attr = {.sample_type = layout.sample_type,
                 .sample_regs_user = layout.registers,
                 .sample_regs_intr = layout.registers,
                 .branch_sample_type = layout.branches,
                 .read_format = layout.read_format,
                 .sample_id_all = layout.has_trailer & 1},
        .abi = layout.abi % (ABI_OTHER + 1),
        .stack_depth = layout.has_trailer,
    };
    struct perf_event_header *header = xmemdup(data + sizeof(layout), size - sizeof(layout));
    struct perf_sample sample;
    struct text buffer = {0};

    header->type = layout.type;
    header->size = (uint16_t)(size - sizeof(layout));
    perf_record_id(&origin.attr, header);
    if (perf_sample_parse(&origin.attr, header, &sample) &&
        perf_translate(&buffer, &origin, header, &sample))
        assert(record_is_valid(buffer.data, buffer.length));
    text_free(&buffer);
    free(header);
    return 0;
}
