#include "perfdata/raw_syscalls.h"

#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/map.h"
#include "capture/perf/format.h"
#include "record/chunks.h"
#include "syscalls/table.h"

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
    uint32_t type_id;
    struct event_format *format;
    const struct event_field *number, *field;
};

struct open_call {
    bool is_open;
    int32_t number;
    uint8_t unnamed_paths; /* bits as in struct syscall */
    uint64_t time;
    uint64_t args[SYSCALL_ARGS];
};

struct raw_syscalls {
    struct relay relay;
    enum abi abi;
    struct role_event events[ROLE_COUNT];
    struct map calls; /* by tid */
    struct text record;
};

static void take_type(struct raw_syscalls *self, const struct record *record)
{
    const struct chunk *text = record_find_chunk(record, CHUNK_FORMAT);
    char *name = record_copy_text(record, CHUNK_NAME);

    for (enum role role = 0; role < ROLE_COUNT && text; role++) {
        struct role_event *event = &self->events[role];

        if (event->format || !starts_with(name, roles[role].prefix))
            continue;
        event->format = event_format_parse(chunk_data(text), text->length);
        if (!event->format)
            continue;
        event->type_id = RECORD_AS(event_type, record)->id;
        event->number = event_format_field(event->format, "id");
        event->field = event_format_field(event->format, roles[role].field);
    }
    free(name);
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

static void take_enter(struct raw_syscalls *self, const struct record *record,
                       const struct chunk *raw)
{
    const struct role_event *event = &self->events[ROLE_ENTER];
    struct record_enter *enter = begin(self, RECORD_ENTER, record);
    struct open_call *call = call_of(self, record->tid);
    size_t length = 0;
    const uint8_t *args = event_field_bytes(event->field, chunk_data(raw), raw->length, &length);

    enter->abi = self->abi;
    enter->number = (int32_t)event_field_number(event->number, chunk_data(raw), raw->length);
    for (size_t i = 0; args && i < MIN(length / event->field->element_size, SYSCALL_ARGS); i++)
        enter->args[i] = event_field_element(event->field, args + i * event->field->element_size);

    const struct syscall *syscall = syscall_find(self->abi, enter->number);

    *call = (struct open_call){true, enter->number, syscall ? syscall->path_arguments : 0,
                               .time = record->time};
    memcpy(call->args, enter->args, sizeof(call->args));
    /* A call's kernel frames are the same every time. */
    FOR_EACH_CHUNK(chunk, record)
        if (chunk->kind != CHUNK_RAW && chunk->kind != CHUNK_KERNEL_CALLCHAIN)
            record_add_chunk(&self->record, *chunk, chunk_data(chunk));
    send(self);
}

static void take_exit(struct raw_syscalls *self, const struct record *record,
                      const struct chunk *raw)
{
    const struct role_event *event = &self->events[ROLE_EXIT];
    struct open_call *call = call_of(self, record->tid);
    int32_t number = (int32_t)event_field_number(event->number, chunk_data(raw), raw->length);
    int64_t result = (int64_t)event_field_number(event->field, chunk_data(raw), raw->length);
    const struct syscall *entered = syscall_find(self->abi, call->number);
    /* A sigreturn leaves with no number, and an exec with that of execve. */
    bool is_paired = call->is_open && (number == call->number || number < 0 ||
                                       (entered && entered->traits & SYSCALL_EXECUTES));

    if (!is_paired) {
        if (number < 0 || (result == 0 && syscall_forks(syscall_find(self->abi, number))))
            return;
        /* Its arguments are unknown. Only after an exec does nobody expect them. */
        if (result != 0 || number != syscall_number(self->abi, "execve"))
            return self->relay.next->accept(self->relay.next, record);

        struct record_enter *enter = begin(self, RECORD_ENTER, record);

        enter->header.flags = ENTER_UNSEEN;
        enter->abi = self->abi;
        enter->number = call->number = number;
        call->time = record->time;
        send(self);
    }

    struct record_exit *exit = begin(self, RECORD_EXIT, record);

    exit->abi = self->abi;
    exit->number = call->number;
    exit->result = result;
    exit->entry_time = call->time;
    call->is_open = false;
    send(self);
}

static void take_path(struct raw_syscalls *self, const struct record *record,
                      const struct chunk *raw)
{
    struct open_call *call = call_of(self, record->tid);
    size_t length;
    const uint8_t *path =
        event_field_bytes(self->events[ROLE_PATH].field, chunk_data(raw), raw->length, &length);
    unsigned argument = (unsigned)__builtin_ctz(call->unnamed_paths | 1U << SYSCALL_ARGS);

    if (!path || !call->is_open || argument == SYSCALL_ARGS)
        return;
    call->unnamed_paths &= (uint8_t) ~(1U << argument);
    begin(self, RECORD_CALL_DATA, record);
    record_add_chunk(&self->record,
                     (struct chunk){.kind = CHUNK_STRING,
                                    .argument = (uint8_t)argument,
                                    .length = (uint32_t)strnlen((const char *)path, length),
                                    .address = call->args[argument]},
                     path);
    send(self);
}

static bool take_event(struct raw_syscalls *self, const struct record *record)
{
    static void (*const takers[])(struct raw_syscalls *, const struct record *,
                                  const struct chunk *) = {take_enter, take_exit, take_path};
    const struct chunk *raw = record_find_chunk(record, CHUNK_RAW);

    /* With only one half of the pair, they stay events. */
    if (!raw || !self->events[ROLE_ENTER].field || !self->events[ROLE_EXIT].field)
        return false;
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        if (self->events[role].field &&
            self->events[role].type_id == RECORD_AS(event, record)->type_id) {
            takers[role](self, record, raw);
            return true;
        }
    }
    return false;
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
        free(map_remove(&self->calls, record->tid));
    self->relay.next->accept(self->relay.next, record);
}

static void free_stage(struct stage *stage)
{
    struct raw_syscalls *self = CONTAINER_OF(stage, struct raw_syscalls, relay.stage);

    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (self->events[role].format)
            event_format_free(self->events[role].format);
    map_free(&self->calls, free);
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
