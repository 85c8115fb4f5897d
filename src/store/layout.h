/* The numbers and structs of perf.data that the kernel's headers do not have. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "base/text.h"

#define FILE_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */

enum {
    LARGEST_PERF_RECORD = 65528,
    FEATURE_COUNT = 256,
    PIPE_HEADER_SIZE = 16,
};

struct file_section {
    uint64_t offset, size;
};

/* A pipe has only `magic` and `size`. */
struct file_header {
    uint64_t magic;
    uint64_t size;
    uint64_t attribute_size; /* with the section of ids that follows each */
    struct file_section attributes, data, event_types;
    uint64_t features[FEATURE_COUNT / 64];
};

enum file_record_type {
    FILE_RECORD_HARDWARE_ID = 21,
    FILE_RECORD_CALLCHAIN_DEFERRED = 22,
    FILE_RECORD_LAST_OF_KERNEL = FILE_RECORD_CALLCHAIN_DEFERRED,
    FILE_RECORD_ATTRIBUTES = 64,
    FILE_RECORD_EVENT_TYPE = 65,
    FILE_RECORD_TRACING_DATA = 66,
    FILE_RECORD_BUILD_ID = 67,
    FILE_RECORD_ROUND = 68,
    FILE_RECORD_AUXTRACE_INFO = 70,
    FILE_RECORD_AUXTRACE = 71,
    FILE_RECORD_EVENT_UPDATE = 78,
    FILE_RECORD_TIME_CONVERSION = 79,
    FILE_RECORD_FEATURE = 80,
    FILE_RECORD_COMPRESSED = 81,
    FILE_RECORD_COMPRESSED_PADDED = 83,
    FILE_RECORD_LAST = 86,
    FILE_RECORD_SIMPLEPERF_TRACING_DATA = 32777,
};

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL = 4,
    FEATURE_VERSION = 5,
    FEATURE_MACHINE = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_PMU_NAMES = 16,
    FEATURE_AUXTRACE_INDEX = 18,
    FEATURE_CLOCK = 29,
};

enum {
    EVENT_UPDATE_NAME = 2,
};

/* Its `size` bytes of data follow, and are not counted in the header. */
struct auxtrace_record {
    struct perf_event_header header;
    uint64_t size, offset, reference;
    uint32_t index, tid, cpu, reserved;
};

static inline bool file_record_is_known(uint32_t type)
{
    return (type >= PERF_RECORD_MMAP && type <= FILE_RECORD_LAST_OF_KERNEL) ||
           (type >= FILE_RECORD_ATTRIBUTES && type <= FILE_RECORD_LAST) ||
           type == FILE_RECORD_SIMPLEPERF_TRACING_DATA;
}

static inline void put_u32(struct text *out, uint32_t number)
{
    text_add_bytes(out, &number, sizeof(number));
}

static inline void put_u64(struct text *out, uint64_t number)
{
    text_add_bytes(out, &number, sizeof(number));
}

/* Pads what was added since `start` to a multiple of 8. */
static inline void put_padding(struct text *out, size_t start)
{
    size_t length = out->length - start;

    memset(text_reserve(out, 8), 0, 8);
    out->length += ALIGN8(length) - length;
}

/* Starts a perf record, and gives the place for file_record_end(). */
static inline size_t file_record_begin(struct text *out, uint32_t type, uint16_t misc)
{
    struct perf_event_header header = {.type = type, .misc = misc};

    text_add_bytes(out, &header, sizeof(header));
    return out->length - sizeof(header);
}

static inline void file_record_end(struct text *out, size_t start)
{
    put_padding(out, start);

    uint16_t size = (uint16_t)(out->length - start);

    memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}
