#include "session/tally.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "record/chunks.h"

static void note_event(struct tally *tally, const struct event_type *type)
{
    if (map_get(&tally->events, type->id))
        return;

    struct event_type copy = {type->id, type->kind, xstrdup(type->name),
                              xmemdup(type->definition, type->definition->size)};

    map_put(&tally->events, type->id, xmemdup(&copy, sizeof(copy)));
}

void tally_add(struct tally *tally, const struct item *item)
{
    const struct record *record = item->record;

    tally->has_functions |= item->event_type && item->operation;
    if (item->event_type)
        note_event(tally, item->event_type);
    if (record->type == RECORD_EVENT_TYPE || record->type == RECORD_AUX) {
        aux_totals_add(&tally->aux, record);
    } else if (record->type == RECORD_TOTALS) {
        const struct record_totals *totals = RECORD_AS(totals, record);

        tally->called.has[totals->abi][call_column(totals->number)] = true;
    } else if (record->type == RECORD_GAP) {
        tally->least_gap = MAX(tally->least_gap, RECORD_AS(gap, record)->least);
    } else if (record->type == RECORD_LOST) {
        tally->lost += RECORD_AS(lost, record)->count;
    } else if (record->type == RECORD_SESSION) {
        tally->may_lack_requests |= !(record->flags & SESSION_HAS_REQUESTS);
        selection_resolve_machine(tally->selection, RECORD_AS(session, record)->machine);
    }
}

static void free_event(void *memory)
{
    AUTO_FREE struct event_type *type = memory;

    free((char *)type->name);
    free((void *)type->definition);
}

void tally_free(struct tally *tally)
{
    map_free(&tally->events, free_event);
}
