#include "record/chunks.h"

#include "base/alloc.h"

const uint16_t record_fixed_size[RECORD_TYPE_END] = {
    [RECORD_SESSION] = sizeof(struct record_session),
    [RECORD_ENTER] = sizeof(struct record_enter),
    [RECORD_EXIT] = sizeof(struct record_exit),
    [RECORD_CALL_DATA] = sizeof(struct record),
    [RECORD_SIGNAL] = sizeof(struct record_signal),
    [RECORD_TASK] = sizeof(struct record_task),
    [RECORD_MAPPING] = sizeof(struct record_mapping),
    [RECORD_EVENT_TYPE] = sizeof(struct record_event_type),
    [RECORD_EVENT] = sizeof(struct record_event),
    [RECORD_AUX] = sizeof(struct record_aux),
    [RECORD_TOTALS] = sizeof(struct record_totals),
    [RECORD_LOST] = sizeof(struct record_lost),
    [RECORD_CGROUP] = sizeof(struct record),
    [RECORD_PASSTHROUGH] = sizeof(struct record),
    [RECORD_MAPPINGS_LOST] = sizeof(struct record_mappings_lost),
    [RECORD_GAP] = sizeof(struct record_gap),
    [RECORD_SIDE_STACK] = sizeof(struct record_side_stack),
};

char *record_copy_text(const struct record *record, enum chunk_kind kind)
{
    const struct chunk *chunk = record_find_chunk(record, kind);

    return chunk ? xstrndup(chunk_data(chunk), chunk->length) : xstrdup("");
}

#define IS_TERMINATED(array) (!(array)[sizeof(array) - 1] || memchr(array, '\0', sizeof(array)))

static bool fixed_part_is_valid(const struct record *record)
{
    switch (record->type) {
    case RECORD_SESSION:
        return IS_TERMINATED(RECORD_AS(session, record)->host) &&
               IS_TERMINATED(RECORD_AS(session, record)->kernel) &&
               IS_TERMINATED(RECORD_AS(session, record)->machine);
    case RECORD_ENTER:
        return RECORD_AS(enter, record)->abi <= ABI_OTHER;
    case RECORD_EXIT:
        return RECORD_AS(exit, record)->abi <= ABI_OTHER;
    case RECORD_SIGNAL:
        return RECORD_AS(signal, record)->abi <= ABI_OTHER;
    case RECORD_GAP:
        return RECORD_AS(gap, record)->start <= record->time;
    case RECORD_TOTALS:
        return RECORD_AS(totals, record)->abi <= ABI_OTHER;
    default:
        return true;
    }
}

bool record_is_valid(const void *bytes, size_t size)
{
    const struct record *record = bytes;

    if (size < sizeof(*record) || size > RECORD_MAX_SIZE || size % 8 || record->size != size ||
        record->type == 0 || record->type >= RECORD_TYPE_END ||
        size < record_fixed_size[record->type] || !IS_TERMINATED(record->comm))
        return false;
    FOR_EACH_CHUNK(chunk, record) {
        size_t left = size - (size_t)((const char *)chunk - (const char *)record);

        if (left < sizeof(*chunk) || chunk->length > left - sizeof(*chunk))
            return false;
    }
    return fixed_part_is_valid(record);
}

void *record_begin(struct text *buffer, enum record_type type)
{
    buffer->length = 0;
    text_add_repeated(buffer, 0, record_fixed_size[type]);

    struct record *record = record_in(buffer);

    record->size = record_fixed_size[type];
    record->type = (uint16_t)type;
    record->uid = UID_UNKNOWN;
    record->cpu = CPU_UNKNOWN;
    return record;
}

void record_add_chunk(struct text *buffer, struct chunk header, const void *data)
{
    text_add_bytes(buffer, &header, sizeof(header));
    text_add_bytes(buffer, data, header.length);
    text_add_repeated(buffer, 0, ALIGN8(header.length) - header.length);
    record_in(buffer)->size = (uint32_t)buffer->length;
}

void record_add_text(struct text *buffer, enum chunk_kind kind, const char *string)
{
    struct chunk header = {.kind = (uint8_t)kind, .length = (uint32_t)strlen(string)};

    record_add_chunk(buffer, header, string);
}

void record_set_comm(struct record *record, const char *comm)
{
    memset(record->comm, 0, COMM_SIZE);
    memcpy(record->comm, comm, strnlen(comm, COMM_SIZE - 1));
}
