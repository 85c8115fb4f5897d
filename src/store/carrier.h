/*
 * Carriers: the perf records in which a recording keeps weft's own records. They have a type that
 * every perf passes over. docs/recording-format.md describes them, and every release must go on
 * reading every version.
 */
#pragma once

#include "base/error.h"
#include "record/record.h"
#include "store/layout.h"

enum {
    CARRIER_VERSION = 1,
    COMPACT_VERSION = 2,
    SMALLEST_CARRIER = 80, /* the size that perf expects of this type */
};

/* What the two ends of a recording both remember. Zeroed is new. */
struct carrier_state {
    struct text *frames; /* by slot */
    struct text stored;  /* the record in its stored form */
    struct text record;
    struct text sample; /* the latest perf sample that was read */
};

void carrier_state_free(struct carrier_state *state);

/* `raw_offset` is the place of the record's CHUNK_RAW in the latest sample in the file; or 0. */
void carrier_pack(struct carrier_state *state, const struct record *record, size_t raw_offset,
                  struct text *out);
/* Marks a recording as whole. */
void carrier_pack_end(uint64_t time, struct text *out);
/* The only carrier of a compact recording. It makes an older weft name both versions. */
void carrier_pack_compact_mark(struct text *out);

bool carrier_is_compact_mark(const struct perf_event_header *header);
bool is_carrier(const struct perf_event_header *header);

enum carried {
    CARRIED_NOTHING, /* not a carrier, or not the last one of its record */
    CARRIED_RECORD,
    CARRIED_UNKNOWN,
    CARRIED_END, /* as a record with only a time */
};

/*
 * Takes each perf record in turn. Returns an enum carried, with `*record` valid until the next
 * call; or -EBADMSG for damage, and -ENOTSUP for a later version.
 */
int carrier_unpack(struct carrier_state *state, const struct perf_event_header *header,
                   const struct record **record, struct error *error);
