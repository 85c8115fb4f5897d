#include "store/coder.h"

#include "base/alloc.h"
#include "record/chunks.h"
#include "store/layout.h"

#define INLINE inline __attribute__((always_inline))

/* All of these but LOOKUP_SLOTS are part of the file format. */
enum {
    MAX_PRIORS = 1024,
    MAX_BODY_WORDS = 63,
    CHUNK_PLACES = 8,
    TASK_SLOTS = 256,
    DATA_SLOT_BITS = 12,
    LOOKUP_SLOTS = 4096,

    TASK_WORDS = (sizeof(struct record) - offsetof(struct record, pid)) / 8,
    HAS_CHUNKS = 1 << 16,
    /* Places in a prior's words. */
    FIRST_ARGUMENT = 1 + (offsetof(struct record_enter, args) - sizeof(struct record)) / 8,
    ENTRY_TIME = 1 + (offsetof(struct record_exit, entry_time) - sizeof(struct record)) / 8,
};

enum chunk_coding {
    NEW_TAG = 1, /* kind, phase, status and argument */
    NEW_ADDRESS = 2,
    ADDRESS_IS_ARGUMENT = 4,
    NEW_LENGTH = 8,
    KNOWN_DATA = 16,
    MORE_CHUNKS = 32,
};

/* The latest record of one type, and of one syscall or event. */
struct prior_record {
    uint64_t key;
    uint16_t type, word_count;
    struct chunk chunks[CHUNK_PLACES];
    uint64_t words[1 + MAX_BODY_WORDS]; /* the flags, and then the fixed part after the header */
};

struct task_slot {
    uint64_t words[TASK_WORDS];
    uint64_t entry_time;
    const struct prior_record *enter; /* or NULL */
};

/* A place in STREAM_DATA. */
struct data_slot {
    uint32_t offset, length;
};

struct coder {
    uint64_t time;
    struct task_slot *task;
    uint32_t prior_count;
    uint16_t lookup[LOOKUP_SLOTS]; /* for the encoder: a prior's index plus 1; or 0 */
    struct task_slot tasks[TASK_SLOTS];
    struct data_slot data[1 << DATA_SLOT_BITS];
    struct prior_record priors[MAX_PRIORS];
};

struct coder *coder_new(void)
{
    struct coder *coder = xmalloc(sizeof(*coder));

    coder_reset(coder);
    return coder;
}

void coder_reset(struct coder *coder)
{
    memset(coder, 0, offsetof(struct coder, priors));
    coder->task = coder->tasks;
}

void coder_free(struct coder *coder)
{
    free(coder);
}

static struct prior_record *add_prior(struct coder *coder, uint16_t type, size_t body_words)
{
    struct prior_record *prior = &coder->priors[coder->prior_count++];

    *prior = (struct prior_record){.type = type, .word_count = (uint16_t)(1 + body_words)};
    return prior;
}

static inline struct data_slot *find_data(struct coder *coder, const struct prior_record *prior,
                                          size_t place, const struct chunk *chunk)
{
    uint32_t key =
        chunk->kind == CHUNK_DESCRIPTOR
            ? (uint32_t)coder->task->words[0] << 12 ^ (uint32_t)chunk->address
            : chunk->length << 13 ^ (uint32_t)(prior - coder->priors) << 3 ^ (uint32_t)place;

    return &coder->data[key * UINT32_C(0x9e3779b1) >> (32 - DATA_SLOT_BITS)];
}

/* The argument of the task's latest call that leads to a chunk; or NULL. */
static inline const uint64_t *argument_of(const struct coder *coder, const struct chunk *chunk)
{
    const struct prior_record *enter = coder->task->enter;

    return enter && chunk->argument < SYSCALL_ARGS ? &enter->words[FIRST_ARGUMENT + chunk->argument]
                                                   : NULL;
}

static inline void note_entry(struct coder *coder, const struct prior_record *prior)
{
    coder->task->enter = prior;
    coder->task->entry_time = coder->time;
}

static inline uint8_t *put_number(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (uint8_t)(number | 0x80);
    *out = (uint8_t)number;
    return out + 1;
}

static inline uint8_t *put_difference(uint8_t *out, uint64_t difference)
{
    return put_number(out, difference << 1 ^ -(difference >> 63));
}

static inline uint64_t word_at(const void *words, size_t index)
{
    uint64_t word;

    memcpy(&word, (const char *)words + index * sizeof(word), sizeof(word));
    return word;
}

static inline uint8_t *put_word(uint8_t *out, uint8_t *mask, size_t index, uint64_t *known,
                                uint64_t word)
{
    if (word == known[index])
        return out;
    *mask |= (uint8_t)(1 << index % 8);
    out = put_difference(out, word - known[index]);
    known[index] = word;
    return out;
}

static NOINLINE uint8_t *put_task(struct coder *coder, uint8_t *out, const struct record *record)
{
    uint8_t *mask = out + 1;

    out[0] = (uint8_t)record->tid;
    coder->task = &coder->tasks[out[0]];
    *mask = 0;
    out += 2;
    for (size_t i = 0; i < TASK_WORDS; i++)
        out = put_word(out, mask, i, coder->task->words,
                       word_at((const char *)record + offsetof(struct record, pid), i));
    return out;
}

static INLINE uint8_t *put_body(const struct coder *coder, uint8_t *out, struct prior_record *prior,
                                const struct record *record, uint16_t type, size_t fixed_size)
{
    size_t count = 1 + (fixed_size - sizeof(*record)) / 8;
    uint8_t *mask_at = out++, mask = 0;

    out = put_word(out, &mask, 0, prior->words,
                   record->flags | (record->size > fixed_size ? HAS_CHUNKS : 0U));
#pragma GCC unroll 8
    for (size_t i = 1; i < count; i++) {
        uint64_t word = word_at(record + 1, i - 1);

        if (type == RECORD_EXIT && i == ENTRY_TIME)
            word -= coder->task->entry_time;
        if (i % 8 == 0) {
            *mask_at = mask;
            mask_at = out++;
            mask = 0;
        }
        out = put_word(out, &mask, i, prior->words, word);
    }
    *mask_at = mask;
    return out;
}

static NOINLINE uint8_t *put_chunks(struct coder *coder, uint8_t *out, struct prior_record *prior,
                                    const struct record *record, struct text *data)
{
    uint8_t *coding_at = out;
    size_t place = 0;

    text_reserve(data, record->size);
    FOR_EACH_CHUNK(chunk, record) {
        struct chunk *known = &prior->chunks[place];
        struct data_slot *slot = find_data(coder, prior, place, chunk);
        const uint64_t *argument = argument_of(coder, chunk);
        uint8_t coding = MORE_CHUNKS;

        coding_at = out++;
        if (memcmp(chunk, known, sizeof(uint32_t)) != 0) {
            coding |= NEW_TAG;
            out = mempcpy(out, chunk, sizeof(uint32_t));
        }
        if (argument && *argument == chunk->address) {
            coding |= ADDRESS_IS_ARGUMENT;
        } else if (chunk->address != known->address) {
            coding |= NEW_ADDRESS;
            out = put_difference(out, chunk->address - known->address);
        }
        if (slot->length == chunk->length &&
            memcmp(data->data + slot->offset, chunk_data(chunk), chunk->length) == 0) {
            coding |= KNOWN_DATA;
        } else {
            *slot = (struct data_slot){(uint32_t)data->length, chunk->length};
            text_add_bytes(data, chunk_data(chunk), chunk->length);
        }
        if (chunk->kind == CHUNK_DESCRIPTOR ? !(coding & KNOWN_DATA)
                                            : chunk->length != known->length) {
            coding |= NEW_LENGTH;
            out = put_number(out, chunk->length);
        }
        *coding_at = coding;
        *known = *chunk;
        place += place < CHUNK_PLACES - 1;
    }
    *coding_at &= (uint8_t)~MORE_CHUNKS;
    return out;
}

/* Which records share a prior is the encoder's choice alone. */
static inline uint64_t prior_key(const struct record *record, uint16_t type)
{
    bool has_subtype =
        type == RECORD_ENTER || type == RECORD_EXIT || type == RECORD_EVENT || type == RECORD_TASK;

    return (has_subtype ? (uint64_t)(uint32_t)word_at(record + 1, 0) << 16 : 0) | type;
}

static inline uint16_t *look_up(struct coder *coder, uint64_t key)
{
    size_t slot = key * UINT64_C(0x9e3779b97f4a7c15) >> 32;

    for (;; slot++) {
        uint16_t *found = &coder->lookup[slot % LOOKUP_SLOTS];

        if (!*found || coder->priors[*found - 1].key == key)
            return found;
    }
}

static INLINE void encode(struct coder *coder, const struct record *record, struct text *streams,
                          uint16_t type, size_t fixed_size)
{
    struct text *times = &streams[STREAM_TIMES], *fields = &streams[STREAM_FIELDS];
    uint8_t *out = (uint8_t *)text_reserve(times, 10);

    times->length += (size_t)(put_difference(out, record->time - coder->time) - out);
    coder->time = record->time;

    uint64_t key = prior_key(record, type);
    uint16_t *found = look_up(coder, key);
    bool is_new = !*found;
    bool changes_task =
        memcmp(coder->task->words, (const char *)record + offsetof(struct record, pid),
               sizeof(coder->task->words)) != 0;

    if (UNLIKELY(is_new))
        *found = (uint16_t)(coder->prior_count + 1);

    struct prior_record *prior = &coder->priors[*found - 1];

    out = put_number((uint8_t *)text_reserve(fields, 2 * (size_t)record->size),
                     (uint64_t)(*found - 1) << 1 | changes_task);
    if (UNLIKELY(is_new)) {
        add_prior(coder, type, (fixed_size - sizeof(*record)) / 8)->key = key;
        out = put_number(put_number(out, type), prior->word_count - 1U);
    }
    if (changes_task)
        out = put_task(coder, out, record);
    out = put_body(coder, out, prior, record, type, fixed_size);
    if (type == RECORD_ENTER)
        note_entry(coder, prior);
    if (record->size > fixed_size)
        out = put_chunks(coder, out, prior, record, &streams[STREAM_DATA]);
    fields->length = (size_t)((char *)out - fields->data);
}

/* Most records are of the first two types, which so get code of their own. */
bool coder_encode(struct coder *coder, const struct record *record,
                  struct text streams[CODED_STREAMS])
{
    if (record->type == RECORD_ENTER)
        encode(coder, record, streams, RECORD_ENTER, sizeof(struct record_enter));
    else if (record->type == RECORD_EXIT)
        encode(coder, record, streams, RECORD_EXIT, sizeof(struct record_exit));
    else
        encode(coder, record, streams, record->type, record_fixed_size[record->type]);
    return coder->prior_count < MAX_PRIORS;
}

static inline uint8_t take_byte(struct coded_input *input, enum coded_stream stream)
{
    if (UNLIKELY(input->next[stream] == input->end[stream])) {
        input->failed = true;
        return 0;
    }
    return *input->next[stream]++;
}

static inline uint64_t take_number(struct coded_input *input, enum coded_stream stream)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = take_byte(input, stream);

        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    input->failed = true;
    return 0;
}

static inline uint64_t take_difference(struct coded_input *input, enum coded_stream stream)
{
    uint64_t number = take_number(input, stream);

    return number >> 1 ^ -(number & 1);
}

static inline void take_words(struct coded_input *input, uint64_t *words, size_t count)
{
    for (size_t first = 0; first < count; first += 8) {
        for (unsigned mask = take_byte(input, STREAM_FIELDS); mask; mask &= mask - 1) {
            size_t index = first + (size_t)__builtin_ctz(mask);

            if (index < count)
                words[index] += take_difference(input, STREAM_FIELDS);
            else
                input->failed = true;
        }
    }
}

static bool take_chunks(struct coder *coder, struct coded_input *input, struct prior_record *prior,
                        struct text *record)
{
    uint8_t coding = MORE_CHUNKS;

    for (size_t place = 0; coding & MORE_CHUNKS; place += place < CHUNK_PLACES - 1) {
        struct chunk *chunk = &prior->chunks[place];

        coding = take_byte(input, STREAM_FIELDS);
        for (size_t i = 0; coding & NEW_TAG && i < sizeof(uint32_t); i++)
            ((uint8_t *)chunk)[i] = take_byte(input, STREAM_FIELDS);
        if (coding & ADDRESS_IS_ARGUMENT && argument_of(coder, chunk))
            chunk->address = *argument_of(coder, chunk);
        if (coding & NEW_ADDRESS)
            chunk->address += take_difference(input, STREAM_FIELDS);
        if (coding & NEW_LENGTH)
            chunk->length = (uint32_t)take_number(input, STREAM_FIELDS);

        struct data_slot *slot = find_data(coder, prior, place, chunk);

        if (!(coding & KNOWN_DATA)) {
            if (chunk->length > (size_t)(input->end[STREAM_DATA] - input->next[STREAM_DATA]))
                return false;
            *slot = (struct data_slot){(uint32_t)(input->next[STREAM_DATA] - input->data),
                                       chunk->length};
            input->next[STREAM_DATA] += chunk->length;
        }
        chunk->length = slot->length;
        if (input->failed || record->length + chunk->length > RECORD_MAX_SIZE)
            return false;

        size_t start = record->length;

        text_add_bytes(record, chunk, sizeof(*chunk));
        text_add_bytes(record, input->data + slot->offset, chunk->length);
        put_padding(record, start);
    }
    return true;
}

static struct prior_record *take_prior(struct coder *coder, struct coded_input *input,
                                       uint64_t index)
{
    if (index < coder->prior_count)
        return &coder->priors[index];

    uint64_t type = take_number(input, STREAM_FIELDS), words = take_number(input, STREAM_FIELDS);

    if (index > coder->prior_count || index >= MAX_PRIORS || !type || type > UINT16_MAX ||
        words > MAX_BODY_WORDS)
        return NULL;
    return add_prior(coder, (uint16_t)type, words);
}

static bool take_record(struct coder *coder, struct coded_input *input, struct text *out)
{
    uint64_t opening = take_number(input, STREAM_FIELDS);
    struct prior_record *prior = take_prior(coder, input, opening >> 1);

    if (!prior)
        return false;
    coder->time += take_difference(input, STREAM_TIMES);
    if (opening & 1) {
        coder->task = &coder->tasks[take_byte(input, STREAM_FIELDS)];
        take_words(input, coder->task->words, TASK_WORDS);
    }
    take_words(input, prior->words, prior->word_count);

    /* A prior's words are zero past its count, which serves for fields that the writer lacked. */
    bool is_known = prior->type < RECORD_TYPE_END;
    size_t fixed_size = is_known ? record_fixed_size[prior->type] : sizeof(struct record);

    out->length = 0;

    struct record *record = (void *)text_reserve(out, fixed_size);

    out->length = fixed_size;
    record->type = prior->type;
    record->flags = (uint16_t)prior->words[0];
    record->time = coder->time;
    memcpy((char *)record + offsetof(struct record, pid), coder->task->words,
           sizeof(coder->task->words));
    memcpy(record + 1, prior->words + 1, fixed_size - sizeof(*record));
    if (prior->type == RECORD_EXIT)
        ((struct record_exit *)(void *)record)->entry_time += coder->task->entry_time;
    if (prior->type == RECORD_ENTER)
        note_entry(coder, prior);
    if (prior->words[0] & HAS_CHUNKS && !take_chunks(coder, input, prior, out))
        return false;
    record_in(out)->size = (uint32_t)out->length;
    return !is_known || record_is_valid(out->data, out->length);
}

bool coder_decode(struct coder *coder, struct coded_input *input, struct text *record)
{
    if (input->failed || input->next[STREAM_FIELDS] == input->end[STREAM_FIELDS])
        return false;
    if (!take_record(coder, input, record))
        input->failed = true;
    return !input->failed;
}
