/*
 * A user return probe replaces its function's return address, which no perf sample can recover.
 * So a hidden probe on the entry reports the address first, and later stacks are given it. A call
 * of --calls reports its own.
 */
#include <inttypes.h>

#include "abi/table.h"
#include "base/alloc.h"
#include "model/model.h"
#include "record/chunks.h"
#include "record/frames.h"
#include "record/function.h"
#include "source/perf/reader_parts.h"
#include "tracefs/probe/installed.h"

#define STACK_POINTER "sp"
#define RETURN_ADDRESS "address"

enum {
    MAX_PENDING = 64, /* the kernel's own limit */
    SMALLEST_PAGE = 4096,
};

/* An attachment of a task. It may still have calls that have returned. */
struct pending_returns {
    uint64_t losses; /* of the model, as of the latest entry */
    size_t count;
    struct replaced_return items[MAX_PENDING]; /* the last `count`, innermost first */
};

static void watch_entry(struct perf_event_list *events, const struct probe_definition *probe)
{
    AUTO_FREE char *text = xasprintf(
        "uprobe:%s:p:return_address %s:%#" PRIx64 " " STACK_POINTER "=%%sp " RETURN_ADDRESS "=%s",
        probe->path, probe->path, probe->offset, ABI_NATIVE == ABI_AARCH64 ? "%x30" : "+0(%sp)");
    SCOPED(selection_free) struct selection selection = {0};
    size_t first = events->count;
    struct error error;

    selection_add(&selection, SELECT_PROBE, text);
    if (perf_event_list_select(events, &selection, &error) < 0)
        notice("stacks may end at the return probe %s: %s", probe->event, error.message);
    for (size_t i = first; i < events->count; i++) {
        free(events->specs[i]->probe_event);
        events->specs[i]->probe_event = NULL;
        events->specs[i]->selector = NULL;
        events->specs[i]->tells_return_address = true;
    }
}

static struct pending_returns *pending_of(struct perf_reader *reader, struct model *model,
                                          const struct record *record)
{
    struct pending_returns *pending = attachment_get(&model_task(model, record)->attachments,
                                                     &reader->with_returns, sizeof(*pending), NULL);

    /* After a lost entry, an earlier call from the same depth would stand in for it. */
    if (pending->losses != model_losses(model))
        *pending = (struct pending_returns){.losses = model_losses(model)};
    return pending;
}

static struct replaced_return entry_in(const struct event_format *format, const struct chunk *raw)
{
    return (struct replaced_return){
        event_field_number(event_format_field(format, STACK_POINTER), chunk_data(raw), raw->length),
        event_field_number(event_format_field(format, RETURN_ADDRESS), chunk_data(raw),
                           raw->length)};
}

static void take_entry(struct pending_returns *pending, struct replaced_return entry)
{
    /* After a tail call, the address is already a probe's, and the one before it still counts. */
    uint64_t ended_below = entry.stack_pointer + (entry.address % SMALLEST_PAGE != 0);

    while (pending->count &&
           pending->items[MAX_PENDING - pending->count].stack_pointer < ended_below)
        pending->count--;
    if (pending->count < MAX_PENDING)
        pending->items[MAX_PENDING - ++pending->count] = entry;
}

static const struct record *refine(struct source *source, struct model *model,
                                   const struct record *record)
{
    struct perf_reader *reader = CONTAINER_OF(source, struct perf_reader, source);
    size_t index = record->type == RECORD_EVENT ? RECORD_AS(event, record)->type_id - 1 : SIZE_MAX;

    if (index < reader->events.count && reader->events.specs[index]->tells_return_address) {
        const struct chunk *raw = record_find_chunk(record, CHUNK_RAW);

        if (raw && record->tid)
            take_entry(pending_of(reader, model, record),
                       entry_in(reader->events.specs[index]->origin.format, raw));
        return NULL;
    }
    if (record->type == RECORD_ENTER && record_is_of_function(record) && record->tid) {
        const uint64_t *args = RECORD_AS(enter, record)->args;

        if (args[CALL_STACK_POINTER])
            take_entry(
                pending_of(reader, model, record),
                (struct replaced_return){args[CALL_STACK_POINTER], args[CALL_RETURN_ADDRESS]});
    }
    record = perf_reader_refine(source, model, record);
    if (!record || !record->tid || !record_find_chunk(record, CHUNK_USER_STACK) ||
        record_find_chunk(record, CHUNK_RETURN_ADDRESSES))
        return record;

    const struct pending_returns *pending = pending_of(reader, model, record);

    if (!pending->count)
        return record;
    record_copy(&reader->with_returns, record);
    record_add_chunk(&reader->with_returns,
                     (struct chunk){.kind = CHUNK_RETURN_ADDRESSES,
                                    .status = CHUNK_CUT,
                                    .length = (uint32_t)(pending->count * sizeof(*pending->items))},
                     pending->items + MAX_PENDING - pending->count);
    return record_in(&reader->with_returns);
}

bool reader_follows_return_addresses(const struct perf_reader *reader)
{
    const struct source_config *config = reader->config;

    /* With -C, some entries would go unseen. */
    return (config->min_gap || selection_wants_stacks(config->selection)) &&
           !config->scope->cpus.count;
}

void reader_watch_return_addresses(struct perf_reader *reader)
{
    SCOPED(probe_definitions_free) struct probe_definitions installed = {0};
    SCOPED(tracefs_dir_close) struct tracefs_dir dir = {.fd = -1};
    size_t count = reader->events.count;
    bool has_calls = false;

    if (!reader_follows_return_addresses(reader))
        return;
    for (size_t i = 0; i < count; i++) {
        const char *name = reader->events.specs[i]->probe_event;

        has_calls |= reader->events.specs[i]->is_made_by_bpf;
        if (name && dir.fd < 0 && tracefs_dir_open(&dir, IGNORED_ERROR) == 0)
            installed_probes_read(&dir, &installed, IGNORED_ERROR);

        const struct probe_definition *probe =
            name ? probe_definitions_named(&installed, name) : NULL;

        if (probe && probe->path && probe->is_return)
            watch_entry(&reader->events, probe);
    }
    if (reader->events.count > count || has_calls)
        reader->source.refine = refine;
}
