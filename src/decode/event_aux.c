/* AUX notices as typed values. */
#include "decode/event_parts.h"

#include "base/affix.h"

#define FLAG(name, value)                                                 \
    {                                                                     \
        "PERF_AUX_FLAG_" name, value, sizeof("PERF_AUX_FLAG_") - 1, false \
    }

enum {
    OVERWRITE = 2,
    FORMAT_SHIFT = 8,
    FORMAT_BITS = 0xff << FORMAT_SHIFT,
};

static const struct constant common_flags[] = {FLAG("TRUNCATED", 1), FLAG("OVERWRITE", OVERWRITE),
                                               FLAG("PARTIAL", 4), FLAG("COLLISION", 8)};
static const struct constant coresight_raw = FLAG("CORESIGHT_FORMAT_RAW", 1 << FORMAT_SHIFT);

const char *aux_notice_name(uint32_t notice)
{
    switch (notice) {
    case AUX_STARTED:
        return "itrace_start";
    case AUX_HARDWARE_ID:
        return "hw_id";
    case AUX_SNAPSHOT:
        return "snapshot";
    default:
        return "aux";
    }
}

static struct value *append_number(struct arena *arena, struct value ***tail, const char *name,
                                   enum value_kind kind, uint64_t number)
{
    struct value *value = value_link(tail, name, value_new(arena, kind, number));

    value->size = sizeof(number);
    return value;
}

static void append_flags(struct arena *arena, struct value ***tail, uint64_t bits, const char *pmu)
{
    const struct constant **names =
        arena_alloc(arena, (ARRAY_SIZE(common_flags) + 1) * sizeof(*names));
    struct value *flags = append_number(arena, tail, "flags", VALUE_CONSTANTS, bits);

    flags->flags = VALUE_IS_FLAGS;
    flags->constants = names;
    for (size_t i = 0; i < ARRAY_SIZE(common_flags); i++) {
        if (bits & common_flags[i].value)
            names[flags->count++] = &common_flags[i];
        bits &= ~common_flags[i].value;
    }
    flags->unnamed = bits & ~(uint64_t)FORMAT_BITS;
    if ((bits & FORMAT_BITS) == coresight_raw.value && starts_with(pmu, "cs_etm"))
        names[flags->count++] = &coresight_raw;
    else if (bits & FORMAT_BITS)
        append_number(arena, tail, "format", VALUE_HEX, (bits & FORMAT_BITS) >> FORMAT_SHIFT);
}

const struct value *aux_decode(struct arena *arena, const struct record_aux *aux, const char *pmu)
{
    struct value *first = NULL;
    struct value **tail = &first;

    if (aux->notice == AUX_STARTED) {
        append_number(arena, &tail, "pid", VALUE_UNSIGNED, aux->header.pid);
        append_number(arena, &tail, "tid", VALUE_UNSIGNED, aux->header.tid);
        return first;
    }
    if (aux->notice == AUX_HARDWARE_ID) {
        append_number(arena, &tail, "hw_id", VALUE_HEX, aux->offset);
        return first;
    }

    /* In overwrite mode the kernel gives the end of the data as its offset. */
    uint64_t head = aux->aux_flags & OVERWRITE ? aux->offset : aux->offset + aux->size;

    append_number(arena, &tail, "offset", VALUE_HEX, aux->offset);
    append_number(arena, &tail, "size", VALUE_HEX, aux->size);
    append_number(arena, &tail, "head", VALUE_HEX, head);
    if (aux->notice == AUX_SNAPSHOT)
        append_number(arena, &tail, "cpu", VALUE_UNSIGNED, aux->header.cpu);
    else
        append_flags(arena, &tail, aux->aux_flags, pmu);
    if (aux->buffer_size && aux->size > head % aux->buffer_size)
        append_number(arena, &tail, "wrapped", VALUE_UNSIGNED, 1);
    return first;
}
