#include "store/byte_order.h"

#include <byteswap.h>

#include "source/perf/sample.h"

struct swapper {
    char *next, *end;
};

/* Swaps one number, and gives its value; 0 past the end. */
static uint64_t swap_number(struct swapper *swapper, size_t size)
{
    uint64_t number = 0;

    if ((size_t)(swapper->end - swapper->next) < size) {
        swapper->next = swapper->end;
        return 0;
    }
    memcpy(&number, swapper->next, size);
    number = bswap_64(number) >> (64 - 8 * size);
    memcpy(swapper->next, &number, size);
    swapper->next += size;
    return number;
}

/* `sizes` has a digit for each field. */
static void swap_fields(struct swapper *swapper, const char *sizes)
{
    for (; *sizes; sizes++)
        swap_number(swapper, (size_t)(*sizes - '0'));
}

static void swap_words(struct swapper *swapper, uint64_t count)
{
    for (; count && swapper->next < swapper->end; count--)
        swap_number(swapper, 8);
}

#define SWAPPER_OF(pointer) (&(struct swapper){(char *)(pointer), (char *)((pointer) + 1)})

void swap_record_header(struct perf_event_header *header)
{
    swap_fields(SWAPPER_OF(header), "422");
}

void swap_file_header(struct file_header *header)
{
    swap_words(SWAPPER_OF(header), sizeof(*header) / 8);
    /* The features are an array of longs, and the host's name is always among them. */
    if (!(header->features[0] >> FEATURE_HOST & 1))
        for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
            header->features[i] = header->features[i] << 32 | header->features[i] >> 32;
}

void swap_attributes(struct perf_event_attr *attributes)
{
    uint8_t *flags = (uint8_t *)(&attributes->read_format + 1);

    swap_fields(SWAPPER_OF(attributes), "448888"
                                        "11111111"
                                        "448888448422");
    /* Bit fields fill each byte from the other end. */
    for (size_t i = 0; i < 8; i++) {
        unsigned reversed = 0;

        for (unsigned bit = 0; bit < 8; bit++)
            reversed |= ((unsigned)flags[i] >> bit & 1U) << (7 - bit);
        flags[i] = (uint8_t)reversed;
    }
}

static void swap_counts(struct swapper *swapper, uint64_t format)
{
    uint64_t times = (uint64_t)__builtin_popcountll(
        format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    uint64_t each =
        1 + (uint64_t)__builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));

    swap_words(swapper, times + each * (format & PERF_FORMAT_GROUP ? swap_number(swapper, 8) : 1));
}

static void swap_sample(struct swapper *swapper, const struct perf_event_attr *attributes)
{
    uint64_t type = attributes->sample_type;
    const uint64_t after_tid =
        PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID;

    swap_words(swapper,
               (uint64_t)__builtin_popcountll(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)));
    swap_fields(swapper, type & PERF_SAMPLE_TID ? "44" : "");
    swap_words(swapper, (uint64_t)__builtin_popcountll(type & after_tid));
    swap_fields(swapper, type & PERF_SAMPLE_CPU ? "44" : "");
    swap_words(swapper, !!(type & PERF_SAMPLE_PERIOD));
    if (type & PERF_SAMPLE_READ)
        swap_counts(swapper, attributes->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        swap_words(swapper, swap_number(swapper, 8));
    if (type & PERF_SAMPLE_RAW) {
        uint64_t size = swap_number(swapper, 4);

        swapper->next += MIN(size, (uint64_t)(swapper->end - swapper->next));
    }
    swap_words(swapper, UINT64_MAX);
}

static const char *body_fields(const struct perf_event_header *header)
{
    switch (header->type) {
    case PERF_RECORD_MMAP:
        return "44888";
    case PERF_RECORD_MMAP2:
        if (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
            return "44888"
                   "111111111111111111111111"
                   "44";
        return "44888448844";
    case PERF_RECORD_COMM:
    case PERF_RECORD_ITRACE_START:
        return "44";
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return "44448";
    case PERF_RECORD_LOST:
        return "88";
    case PERF_RECORD_AUX:
        return "888";
    case PERF_RECORD_LOST_SAMPLES:
    case PERF_RECORD_CGROUP:
    case FILE_RECORD_HARDWARE_ID:
        return "8";
    default:
        return "";
    }
}

void swap_record_body(struct perf_event_header *header, const struct perf_event_attr *attributes)
{
    struct swapper body = {(char *)(header + 1), (char *)header + header->size};
    size_t trailer_size = perf_trailer_size(attributes);
    uint64_t type = attributes->sample_type;

    if (header->type == PERF_RECORD_SAMPLE)
        return swap_sample(&body, attributes);
    if (trailer_size > (size_t)(body.end - body.next))
        return;

    struct swapper trailer = {body.end - trailer_size, body.end};

    body.end = trailer.next;
    swap_fields(&body, body_fields(header));
    if (header->type == FILE_RECORD_CALLCHAIN_DEFERRED)
        swap_words(&body, UINT64_MAX);
    swap_fields(&trailer, type & PERF_SAMPLE_TID ? "44" : "");
    swap_words(&trailer, (uint64_t)__builtin_popcountll(
                             type & (PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    swap_fields(&trailer, type & PERF_SAMPLE_CPU ? "448" : "8");
}
