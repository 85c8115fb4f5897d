#include "session/tally.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "record/chunks.h"

struct tally_stage {
    struct relay relay;
    struct tally *tally;
    struct selection *selection;
    bool is_replay;
};

static void note_call(struct tally *tally, uint32_t abi, int32_t number)
{
    tally->called.has[abi][MIN((uint32_t)number, (uint32_t)SYSCALL_NUMBERS)] = true;
}

static void note_enter(struct tally *tally, const struct record_enter *enter)
{
    if (UNLIKELY(is_multiplexer(enter->abi, enter->number)))
        tally->called.has_subcall[subcall_of(enter)] = true;
    else
        note_call(tally, enter->abi, enter->number);
}

static void note_type(struct tally *tally, const struct record_event_type *type)
{
    if (map_get(&tally->events, type->id))
        return;

    struct tallied_event *event = xcalloc(1, sizeof(*event));

    event->type = (struct event_type){
        .id = type->id,
        .kind = type->kind,
        .name = record_copy_text(&type->header, CHUNK_NAME),
        .definition = xmemdup(type, type->header.size),
    };
    map_put(&tally->events, type->id, event);
}

static void note_event(struct tally *tally, uint32_t type_id)
{
    struct tallied_event *event = map_get(&tally->events, type_id);

    if (event)
        event->has_occurred = true;
}

static void count_record(struct stage *stage, const struct record *record)
{
    struct tally_stage *self = CONTAINER_OF(stage, struct tally_stage, relay.stage);
    struct tally *tally = self->tally;

    switch (record->type) {
    case RECORD_ENTER:
        note_enter(tally, RECORD_AS(enter, record));
        break;
    case RECORD_TOTALS:
        note_call(tally, RECORD_AS(totals, record)->abi, RECORD_AS(totals, record)->number);
        break;
    case RECORD_EVENT_TYPE:
        aux_totals_add(&tally->aux, record);
        if (self->is_replay)
            note_type(tally, RECORD_AS(event_type, record));
        break;
    case RECORD_EVENT:
        if (self->is_replay)
            note_event(tally, RECORD_AS(event, record)->type_id);
        break;
    case RECORD_AUX:
        aux_totals_add(&tally->aux, record);
        note_event(tally, RECORD_AS(aux, record)->type_id);
        break;
    case RECORD_LOST:
        tally->lost += RECORD_AS(lost, record)->count;
        break;
    case RECORD_SESSION:
        selection_resolve_machine(self->selection, RECORD_AS(session, record)->machine);
        break;
    default:
        break;
    }
    self->relay.next->accept(self->relay.next, record);
}

static bool tick(struct stage *stage, uint64_t now)
{
    bool goes_on = relay_tick(stage, now);

    CONTAINER_OF(stage, struct tally_stage, relay.stage)->tally->was_stopped |= !goes_on;
    return goes_on;
}

struct stage *tally_stage_new(struct tally *tally, struct selection *selection, bool is_replay,
                              struct stage *next)
{
    struct tally_stage *self = xcalloc(1, sizeof(*self));

    *self = (struct tally_stage){
        {{count_record, tick, relay_finish, relay_free}, next}, tally, selection, is_replay};
    return &self->relay.stage;
}

static void free_event(void *memory)
{
    struct tallied_event *event = memory;

    free((char *)event->type.name);
    free((void *)event->type.definition);
    free(event);
}

void tally_free(struct tally *tally)
{
    map_free(&tally->events, free_event);
}
