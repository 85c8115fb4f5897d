#include "store/raw_syscalls.h"

#include <stdlib.h>

#include "abi/table.h"
#include "base/affix.h"
#include "base/alloc.h"
#include "base/map.h"
#include "record/chunks.h"
#include "source/perf/syscalls/paths.h"
#include "tracefs/event_format.h"

enum call_part {
    PART_ENTER,
    PART_EXIT,
    PART_PATH,
    PART_COUNT,
};

static const struct {
    const char *prefix, *field;
} parts[] = {
    [PART_ENTER] = {"raw_syscalls:sys_enter", "args"},
    [PART_EXIT] = {"raw_syscalls:sys_exit", "ret"},
    [PART_PATH] = {"probe:vfs_getname", "pathname"},
};

struct part_event {
    enum call_part part;
    struct event_format *format;
    const struct event_field *number, *field;
};

static void free_event(void *memory)
{
    struct part_event *event = memory;

    if (event)
        event_format_free(event->format);
    free(event);
}

static void take_type(struct raw_syscalls *self, const struct record *record)
{
    const struct chunk *text = record_find_chunk(record, CHUNK_FORMAT);
    char *name = record_copy_text(record, CHUNK_NAME);
    struct part_event event = {0};

    while (event.part < PART_COUNT && !starts_with(name, parts[event.part].prefix))
        event.part++;
    free(name);
    if (event.part == PART_COUNT || !text ||
        !(event.format = event_format_parse(chunk_data(text), text->length)))
        return;
    event.number = event_format_field(event.format, "id");
    event.field = event_format_field(event.format, parts[event.part].field);
    if (!event.field)
        return event_format_free(event.format);
    self->parts |= 1U << event.part;
    free_event(
        map_put(&self->events, RECORD_AS(event_type, record)->id, xmemdup(&event, sizeof(event))));
}

static void *begin(struct raw_syscalls *self, enum record_type type, const struct record *event)
{
    struct record *record = record_begin(&self->record, type);

    *record = *event;
    record->size = record_fixed_size[type];
    record->type = (uint16_t)type;
    record->flags = 0;
    return record;
}

/* Each of these three returns false if the record is to stay an event. */

static bool take_enter(struct raw_syscalls *self, struct model *model,
                       const struct part_event *event, const struct record *record,
                       const struct chunk *raw)
{
    struct record_enter *enter = begin(self, RECORD_ENTER, record);
    size_t length = 0;
    const uint8_t *args = event_field_bytes(event->field, chunk_data(raw), raw->length, &length);

    enter->abi = abi_of_machine(model_stream(model)->session.machine);
    enter->number = (int32_t)event_field_number(event->number, chunk_data(raw), raw->length);
    for (size_t i = 0; args && i < MIN(length / event->field->element_size, SYSCALL_ARGS); i++)
        enter->args[i] = event_field_element(event->field, args + i * event->field->element_size);
    call_paths_reset(call_paths_of(model_task(model, record)));

    /* A call's kernel frames are the same every time. */
    FOR_EACH_CHUNK(chunk, record)
        if (chunk->kind != CHUNK_RAW && chunk->kind != CHUNK_KERNEL_CALLCHAIN)
            record_add_chunk(&self->record, *chunk, chunk_data(chunk));
    model_apply(model, record_in(&self->record));
    return true;
}

static bool take_exit(struct raw_syscalls *self, struct model *model,
                      const struct part_event *event, const struct record *record,
                      const struct chunk *raw)
{
    struct record_exit exit = *(struct record_exit *)begin(self, RECORD_EXIT, record);

    exit.abi = abi_of_machine(model_stream(model)->session.machine);
    exit.number = (int32_t)event_field_number(event->number, chunk_data(raw), raw->length);
    exit.result = (int64_t)event_field_number(event->field, chunk_data(raw), raw->length);
    if (!model_pair_exit(model, &exit, NULL)) {
        const struct syscall *syscall = syscall_find(exit.abi, exit.number);

        if (exit.number < 0 || (exit.result == 0 && syscall_has_role(syscall, ROLE_FORKS)))
            return true;
        /* The call's arguments are unknown, which is expected only after an exec. */
        if (exit.result != 0 || !syscall_has_role(syscall, ROLE_EXECUTES))
            return false;

        struct record_enter *enter = begin(self, RECORD_ENTER, record);

        enter->header.flags = ENTER_UNSEEN;
        enter->abi = exit.abi;
        enter->number = exit.number;
        model_apply(model, &enter->header);
        exit.entry_time = record->time;
    }
    model_apply(model, &exit.header);
    return true;
}

static bool take_path(struct raw_syscalls *self, struct model *model,
                      const struct part_event *event, const struct record *record,
                      const struct chunk *raw)
{
    struct task *task = model_task(model, record);
    const struct operation *call = task_syscall(task);
    size_t length;
    const char *bytes =
        (const char *)event_field_bytes(event->field, chunk_data(raw), raw->length, &length);

    if (!bytes || !call || call->losses != model_losses(model))
        return true;
    if (call_paths_need_order(call->enter))
        return false;
    begin(self, RECORD_CALL_DATA, record);
    if (call_paths_add(call_paths_of(task), PATHS_IN_UNKNOWN_ORDER, call->enter,
                       &(struct chunk){.length = (uint32_t)strnlen(bytes, length)}, bytes,
                       &self->record))
        model_apply(model, record_in(&self->record));
    return true;
}

static bool take_event(struct raw_syscalls *self, struct model *model, const struct record *record)
{
    const struct part_event *event = map_get(&self->events, RECORD_AS(event, record)->type_id);
    const struct chunk *raw = record_find_chunk(record, CHUNK_RAW);

    /* In a file with only sys_enter or only sys_exit, the samples stay events. */
    if (!event || !raw || ~self->parts & (1U << PART_ENTER | 1U << PART_EXIT))
        return false;
    if (event->part == PART_PATH)
        return take_path(self, model, event, record, raw);
    return (event->part == PART_ENTER ? take_enter : take_exit)(self, model, event, record, raw);
}

bool raw_syscalls_take(struct raw_syscalls *self, struct model *model, const struct record *record)
{
    if (record->type == RECORD_EVENT_TYPE)
        take_type(self, record);
    return record->type == RECORD_EVENT && take_event(self, model, record);
}

void raw_syscalls_free(struct raw_syscalls *self)
{
    map_free(&self->events, free_event);
    text_free(&self->record);
}
