#include "source/perf/aux_totals.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/error.h"
#include "record/chunks.h"

enum {
    MAX_PMUS = 256,
};

struct aux_total {
    uint32_t type_id;
    char *name;
    uint64_t bytes, notices, truncations, snapshots, snapshot_bytes;
};

static void count_notice(struct aux_total *total, const struct record_aux *aux)
{
    if (aux->notice == AUX_HANDED_OVER) {
        total->bytes += aux->size;
        total->notices++;
        total->truncations += !!(aux->aux_flags & PERF_AUX_FLAG_TRUNCATED);
    } else if (aux->notice == AUX_SNAPSHOT) {
        total->snapshot_bytes += aux->size;
        total->snapshots++;
    }
}

void aux_totals_add(struct aux_totals *totals, const struct record *record)
{
    if (record->type == RECORD_EVENT_TYPE && RECORD_AS(event_type, record)->kind == EVENT_AUX &&
        totals->count < MAX_PMUS)
        *ARRAY_PUSH(totals->pmus, totals->count) = (struct aux_total){
            .type_id = RECORD_AS(event_type, record)->id,
            .name = record_copy_text(record, CHUNK_NAME),
        };
    for (size_t i = 0; record->type == RECORD_AUX && i < totals->count; i++)
        if (totals->pmus[i].type_id == RECORD_AS(aux, record)->type_id)
            count_notice(&totals->pmus[i], RECORD_AS(aux, record));
}

void aux_totals_report(struct aux_totals *totals)
{
    for (size_t i = 0; i < totals->count; i++) {
        const struct aux_total *total = &totals->pmus[i];
        SCOPED(text_free) struct text line = {0};

        text_printf(&line,
                    "%s: %" PRIu64 " bytes in %" PRIu64 " AUX notice%s, %" PRIu64 " truncated",
                    total->name, total->bytes, total->notices, total->notices == 1 ? "" : "s",
                    total->truncations);
        if (total->snapshots)
            text_printf(&line, "; %" PRIu64 " bytes in %" PRIu64 " snapshot%s",
                        total->snapshot_bytes, total->snapshots, total->snapshots == 1 ? "" : "s");
        notice("%s", text_string(&line));
        free(total->name);
    }
    free(totals->pmus);
    *totals = (struct aux_totals){0};
}
