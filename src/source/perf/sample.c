#include "source/perf/sample.h"

#include <string.h>

#include "base/util.h"
#include "record/record.h"

#define TRAILER_FIELDS                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define FIELDS_BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)

/* These constants are newer than some of the headers that weft is built with. */
enum {
    BRANCH_COUNTERS = 1 << 19,
};

/* Once the bytes have run out, every read gives zero or NULL. */
struct words {
    const uint64_t *next;
    uint64_t left;
    bool ran_out;
};

static inline const uint64_t *take_words(struct words *words, uint64_t count)
{
    if (UNLIKELY(count > words->left)) {
        *words = (struct words){.ran_out = true};
        return NULL;
    }

    const uint64_t *first = words->next;

    if (count) {
        words->next += count;
        words->left -= count;
    }
    return first;
}

static inline uint64_t take_word(struct words *words)
{
    const uint64_t *word = take_words(words, 1);

    return word ? *word : 0;
}

static inline void take_halves(struct words *words, uint32_t *first, uint32_t *second)
{
    uint64_t word = take_word(words);
    uint32_t halves[2];

    memcpy(halves, &word, sizeof(word));
    *first = halves[0];
    *second = halves[1];
}

static uint64_t bit_count(uint64_t bits)
{
    return (uint64_t)__builtin_popcountll(bits);
}

/* A count that is safe to multiply, and still too large if it was. */
static uint64_t take_count(struct words *words)
{
    uint64_t count = take_word(words);

    return MIN(count, UINT32_MAX);
}

static void skip_counter_values(struct words *words, uint64_t format)
{
    uint64_t times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    uint64_t each = 1 + bit_count(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
    uint64_t count = format & PERF_FORMAT_GROUP ? take_count(words) : 1;

    take_words(words, bit_count(times) + count * each);
}

static void skip_branches(struct words *words, uint64_t type)
{
    uint64_t count = take_count(words);

    take_words(words,
               count * (type & BRANCH_COUNTERS ? 4 : 3) + !!(type & PERF_SAMPLE_BRANCH_HW_INDEX));
}

static void take_raw(struct words *words, struct perf_sample *sample)
{
    if (words->left)
        memcpy(&sample->raw_size, words->next, sizeof(uint32_t));

    const void *start = take_words(words, ALIGN8(sizeof(uint32_t) + sample->raw_size) / 8);

    sample->raw = start ? (const uint8_t *)start + sizeof(uint32_t) : NULL;
}

static void take_stack(struct words *words, struct perf_sample *sample)
{
    uint64_t room = take_count(words);

    if (!room)
        return;
    sample->stack = (const void *)take_words(words, ALIGN8(room) / 8);

    uint64_t used = take_word(words);

    sample->stack_size = MIN(used, room);
    sample->stack_is_cut = used >= room;
}

static void take_late_fields(const struct perf_event_attr *attr, struct words *words,
                             struct perf_sample *sample)
{
    const uint64_t type = attr->sample_type;

    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(words, attr->branch_sample_type);
    if (type & PERF_SAMPLE_REGS_USER && (sample->register_abi = (uint32_t)take_word(words)))
        sample->registers = take_words(words, bit_count(attr->sample_regs_user));
    if (type & PERF_SAMPLE_STACK_USER)
        take_stack(words, sample);
    if (!(type & (PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_CGROUP)))
        return;
    take_words(words, !!(type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)) +
                          bit_count(type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION)));
    if (type & PERF_SAMPLE_REGS_INTR && take_word(words)) {
        if (attr->sample_regs_intr == PERF_LINK_REGISTER)
            sample->link_register = take_word(words);
        else
            take_words(words, bit_count(attr->sample_regs_intr));
    }
    if (!(type & PERF_SAMPLE_CGROUP))
        return;
    take_words(words, !!(type & PERF_SAMPLE_PHYS_ADDR));
    sample->cgroup = take_word(words);
}

static inline void take_identity(uint64_t type, struct words *words, struct perf_sample *sample)
{
    uint32_t unused;

    if (type & PERF_SAMPLE_TID)
        take_halves(words, &sample->pid, &sample->tid);
    if (type & PERF_SAMPLE_TIME)
        sample->time = take_word(words);
    if (type & PERF_SAMPLE_ADDR)
        sample->address = take_word(words);
    if (type & PERF_SAMPLE_ID)
        sample->id = take_word(words);
    if (type & PERF_SAMPLE_STREAM_ID)
        take_word(words);
    if (type & PERF_SAMPLE_CPU)
        take_halves(words, &sample->cpu, &unused);
}

static bool parse_sample(const struct perf_event_attr *attr, struct words *words,
                         struct perf_sample *sample)
{
    const uint64_t type = attr->sample_type;

    if (type & PERF_SAMPLE_IDENTIFIER)
        sample->id = take_word(words);
    if (type & PERF_SAMPLE_IP)
        sample->ip = take_word(words);
    take_identity(type, words, sample);
    if (type & PERF_SAMPLE_PERIOD)
        sample->period = take_word(words);
    else if (!attr->freq)
        sample->period = attr->sample_period;
    if (type & PERF_SAMPLE_READ)
        skip_counter_values(words, attr->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        sample->callchain_length = (uint32_t)take_count(words);
        sample->callchain = take_words(words, sample->callchain_length);
    }
    if (type & PERF_SAMPLE_RAW)
        take_raw(words, sample);
    take_late_fields(attr, words, sample);
    return !words->ran_out;
}

uint32_t perf_trailer_size(const struct perf_event_attr *attr)
{
    return attr->sample_id_all ? (uint32_t)bit_count(attr->sample_type & TRAILER_FIELDS) * 8 : 0;
}

static struct words words_of(const struct perf_event_header *header)
{
    return (struct words){(const void *)(header + 1), header->size < 8 ? 0 : header->size / 8U - 1,
                          false};
}

bool perf_sample_parse(const struct perf_event_attr *attr, const struct perf_event_header *header,
                       struct perf_sample *sample)
{
    struct words words = words_of(header);

    *sample = (struct perf_sample){.cpu = CPU_UNKNOWN};
    if (header->type == PERF_RECORD_SAMPLE)
        return parse_sample(attr, &words, sample);
    if (!attr->sample_id_all)
        return true;
    take_words(&words, words.left - perf_trailer_size(attr) / 8);
    take_identity(attr->sample_type & TRAILER_FIELDS, &words, sample);
    if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
        sample->id = take_word(&words);
    return !words.ran_out;
}

uint64_t perf_record_id(const struct perf_event_attr *attr, const struct perf_event_header *header)
{
    const uint64_t type = attr->sample_type;
    bool has_identifier = type & PERF_SAMPLE_IDENTIFIER;
    struct words words = words_of(header);

    if (!has_identifier && !(type & PERF_SAMPLE_ID))
        return 0;
    if (header->type == PERF_RECORD_SAMPLE) {
        take_words(&words, has_identifier ? 0 : bit_count(type & FIELDS_BEFORE_ID));
        return take_word(&words);
    }
    if (!attr->sample_id_all)
        return 0;

    uint64_t after = has_identifier ? 0 : type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);

    take_words(&words, words.left - 1 - bit_count(after));
    return take_word(&words);
}
