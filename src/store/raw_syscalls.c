#include "store/raw_syscalls.h"

#include <stdlib.h>

#include "abi/table.h"
#include "base/affix.h"
#include "base/alloc.h"
#include "base/map.h"
#include "record/chunks.h"
#include "source/perf/syscalls/paths.h"
#include "tracefs/event_format.h"

enum role {
    ROLE_ENTER,
    ROLE_EXIT,
    ROLE_PATH,
    ROLE_COUNT,
};

static const struct {
    const char *prefix, *field;
} roles[] = {
    [ROLE_ENTER] = {"raw_syscalls:sys_enter", "args"},
    [ROLE_EXIT] = {"raw_syscalls:sys_exit", "ret"},
    [ROLE_PATH] = {"probe:vfs_getname", "pathname"},
};

struct role_event {
    enum role role;
    struct event_format *format;
    const struct event_field *number, *field;
};

struct open_call {
    bool is_open;
    struct record_enter enter;
    struct call_paths paths;
};

struct raw_syscalls {
    struct relay relay;
    enum abi abi;
    struct map events; /* by type id; a probe on an inlined function is several */
    bool has_role[ROLE_COUNT];
    struct map calls; /* by tid */
    struct text record;
};

static void free_event(void *memory)
{
    struct role_event *event = memory;

    if (event)
        event_format_free(event->format);
    free(event);
}

static void take_type(struct raw_syscalls *self, const struct record *record)
{
    const struct chunk *text = record_find_chunk(record, CHUNK_FORMAT);
    char *name = record_copy_text(record, CHUNK_NAME);
    struct role_event event = {0};

    while (event.role < ROLE_COUNT && !starts_with(name, roles[event.role].prefix))
        event.role++;
    free(name);
    if (event.role == ROLE_COUNT || !text ||
        !(event.format = event_format_parse(chunk_data(text), text->length)))
        return;
    event.number = event_format_field(event.format, "id");
    event.field = event_format_field(event.format, roles[event.role].field);
    if (!event.field)
        return event_format_free(event.format);
    self->has_role[event.role] = true;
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

static void send(struct raw_syscalls *self)
{
    self->relay.next->accept(self->relay.next, record_in(&self->record));
}

static struct open_call *call_of(struct raw_syscalls *self, uint32_t tid)
{
    struct open_call *call = map_get(&self->calls, tid);

    if (!call)
        map_put(&self->calls, tid, call = xcalloc(1, sizeof(*call)));
    return call;
}

static void free_call(void *memory)
{
    struct open_call *call = memory;

    if (call)
        text_free(&call->paths.first);
    free(call);
}

/* Each of these three returns false if the record is to stay an event. */

static bool take_enter(struct raw_syscalls *self, const struct role_event *event,
                       const struct record *record, const struct chunk *raw)
{
    struct record_enter *enter = begin(self, RECORD_ENTER, record);
    struct open_call *call = call_of(self, record->tid);
    size_t length = 0;
    const uint8_t *args = event_field_bytes(event->field, chunk_data(raw), raw->length, &length);

    enter->abi = self->abi;
    enter->number = (int32_t)event_field_number(event->number, chunk_data(raw), raw->length);
    for (size_t i = 0; args && i < MIN(length / event->field->element_size, SYSCALL_ARGS); i++)
        enter->args[i] = event_field_element(event->field, args + i * event->field->element_size);
    call->is_open = true;
    call->enter = *enter;
    call->paths.count = 0;
    call->paths.first.length = 0;

    /* A call's kernel frames are the same every time. */
    FOR_EACH_CHUNK(chunk, record)
        if (chunk->kind != CHUNK_RAW && chunk->kind != CHUNK_KERNEL_CALLCHAIN)
            record_add_chunk(&self->record, *chunk, chunk_data(chunk));
    send(self);
    return true;
}

static bool take_exit(struct raw_syscalls *self, const struct role_event *event,
                      const struct record *record, const struct chunk *raw)
{
    struct open_call *call = call_of(self, record->tid);
    int32_t number = (int32_t)event_field_number(event->number, chunk_data(raw), raw->length);
    int64_t result = (int64_t)event_field_number(event->field, chunk_data(raw), raw->length);
    const struct syscall *entered = syscall_find(self->abi, call->enter.number);
    /* A sigreturn leaves with no number, and an exec with that of execve. */
    bool is_paired = call->is_open && (number == call->enter.number || number < 0 ||
                                       syscall_has_role(entered, ROLE_EXECUTES));

    call->is_open = false;
    if (!is_paired) {
        if (number < 0 ||
            (result == 0 && syscall_has_role(syscall_find(self->abi, number), ROLE_FORKS)))
            return true;
        /* Its arguments are unknown. Only after an exec does nobody expect them. */
        if (result != 0 || number != syscall_exec_number(self->abi))
            return false;

        struct record_enter *enter = begin(self, RECORD_ENTER, record);

        enter->header.flags = ENTER_UNSEEN;
        enter->abi = self->abi;
        enter->number = number;
        call->enter = *enter;
        send(self);
    }

    struct record_exit *exit = begin(self, RECORD_EXIT, record);

    exit->abi = self->abi;
    exit->number = call->enter.number;
    exit->result = result;
    exit->entry_time = call->enter.header.time;
    send(self);
    return true;
}

static bool take_path(struct raw_syscalls *self, const struct role_event *event,
                      const struct record *record, const struct chunk *raw)
{
    struct open_call *call = call_of(self, record->tid);
    size_t length;
    const char *bytes =
        (const char *)event_field_bytes(event->field, chunk_data(raw), raw->length, &length);

    if (!bytes || !call->is_open)
        return true;
    if (call_paths_need_order(&call->enter))
        return false;
    begin(self, RECORD_CALL_DATA, record);
    if (call_paths_add(&call->paths, PATHS_IN_UNKNOWN_ORDER, &call->enter,
                       &(struct chunk){.length = (uint32_t)strnlen(bytes, length)}, bytes,
                       &self->record))
        send(self);
    return true;
}

static bool take_event(struct raw_syscalls *self, const struct record *record)
{
    const struct role_event *event = map_get(&self->events, RECORD_AS(event, record)->type_id);
    const struct chunk *raw = record_find_chunk(record, CHUNK_RAW);

    /* With only one half of the pair, they stay events. */
    if (!event || !raw || !self->has_role[ROLE_ENTER] || !self->has_role[ROLE_EXIT])
        return false;
    if (event->role == ROLE_PATH)
        return take_path(self, event, record, raw);
    return (event->role == ROLE_ENTER ? take_enter : take_exit)(self, event, record, raw);
}

static void accept_record(struct stage *stage, const struct record *record)
{
    struct raw_syscalls *self = CONTAINER_OF(stage, struct raw_syscalls, relay.stage);

    if (record->type == RECORD_EVENT && take_event(self, record))
        return;
    if (record->type == RECORD_SESSION)
        self->abi = abi_of_machine(RECORD_AS(session, record)->machine);
    if (record->type == RECORD_EVENT_TYPE)
        take_type(self, record);
    if (record->type == RECORD_TASK && RECORD_AS(task, record)->change == TASK_GONE)
        free_call(map_remove(&self->calls, record->tid));
    /* An exit with the same number may now be a later call's. */
    if (record->type == RECORD_LOST)
        map_free(&self->calls, free_call);
    self->relay.next->accept(self->relay.next, record);
}

static void free_stage(struct stage *stage)
{
    struct raw_syscalls *self = CONTAINER_OF(stage, struct raw_syscalls, relay.stage);

    map_free(&self->events, free_event);
    map_free(&self->calls, free_call);
    text_free(&self->record);
    free(self);
}

struct stage *raw_syscalls_new(struct stage *next)
{
    struct raw_syscalls *self = xcalloc(1, sizeof(*self));

    self->relay =
        (struct relay){{.accept = accept_record, .tick = relay_tick, .free = free_stage}, next};
    return &self->relay.stage;
}
