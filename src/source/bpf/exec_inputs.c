#include "source/bpf/exec_inputs.h"

#include <stdlib.h>

#include "abi/table.h"
#include "base/alloc.h"
#include "base/map.h"
#include "record/chunks.h"
#include "source/bpf/shared.h"
#include "source/bpf/untouched.h"

enum {
    MAX_STRINGS = 256,
};

struct exec_inputs {
    struct relay relay;
    struct map enters; /* by tid: a copy of each exec's enter, until it returns */
    struct text record;
};

/* The old program's strings, where the new one still has them. */
struct strings {
    const char *texts[MAX_STRINGS];
    uint64_t addresses[MAX_STRINGS];
    size_t count;
    bool is_whole;
};

static void split_area(const struct chunk *area, struct strings *strings)
{
    const char *text = chunk_data(area);

    *strings = (struct strings){.is_whole = area->status == CHUNK_COMPLETE};
    for (size_t at = 0; at < area->length && area->status != CHUNK_FAULTED;) {
        size_t length = strnlen(text + at, area->length - at);

        if (at + length == area->length || strings->count == MAX_STRINGS) {
            strings->is_whole = false;
            return;
        }
        strings->texts[strings->count] = text + at;
        strings->addresses[strings->count++] = area->address + at;
        at += length + 1;
    }
}

/* Drops what the kernel put before a script's arguments. Its own argv[0] is gone for good. */
static void skip_interpreters(struct strings *argv, const char *path)
{
    size_t first = 1;

    while (first < argv->count && strcmp(argv->texts[first], path) != 0)
        first++;
    argv->count -= MIN(first, argv->count);
    memmove(argv->texts, argv->texts + first, argv->count * sizeof(argv->texts[0]));
    memmove(argv->addresses, argv->addresses + first, argv->count * sizeof(argv->addresses[0]));
    argv->texts[0] = NULL;
    argv->is_whole = false;
}

static void add_string(struct text *record, uint8_t argument, uint64_t address, const char *text)
{
    struct chunk chunk = {.kind = CHUNK_STRING,
                          .argument = argument,
                          .length = (uint32_t)strlen(text),
                          .address = address};

    record_add_chunk(record, chunk, text);
}

/* For an array that could not be read itself: one that points to the new copies. */
static void add_array(struct text *record, const struct record_enter *enter, uint8_t argument,
                      const struct strings *strings)
{
    struct text pointers = {0};
    size_t width = enter->abi == ABI_NATIVE ? sizeof(uint64_t) : sizeof(uint32_t);

    for (size_t i = 0; i < strings->count; i++) {
        add_string(record, argument, strings->addresses[i], strings->texts[i]);
        text_add_bytes(&pointers, &strings->addresses[i], width);
    }
    text_add_repeated(&pointers, 0, width);
    record_add_chunk(record,
                     (struct chunk){.kind = CHUNK_MEMORY,
                                    .argument = argument,
                                    .length = (uint32_t)pointers.length,
                                    .address = enter->args[argument]},
                     pointers.data);
    text_free(&pointers);
}

static void recover_strings(struct text *record, const struct record_enter *enter, uint8_t argument,
                            const struct strings *strings)
{
    size_t index = 0;

    FOR_EACH_CHUNK(chunk, &enter->header) {
        bool faulted = chunk->status == CHUNK_FAULTED;

        if (chunk->argument != argument)
            continue;
        if (chunk->kind == CHUNK_MEMORY && faulted && !chunk->length && strings->is_whole &&
            chunk->address == enter->args[argument])
            add_array(record, enter, argument, strings);
        if (chunk->kind == CHUNK_STRING && faulted && index < strings->count &&
            strings->texts[index])
            add_string(record, argument, chunk->address, strings->texts[index]);
        index += chunk->kind == CHUNK_STRING;
    }
}

/* The kernel names a path that is relative to a descriptor "/dev/fd/N/PATH". */
static const char *given_path(const struct exec_remains *remains)
{
    if (!(remains->header.flags & DATA_OF_FD_PATH))
        return remains->path_text;

    const char *slash = strchr(remains->path_text + strlen("/dev/fd/"), '/');

    return slash ? slash + 1 : "";
}

static void recover(struct exec_inputs *self, const struct record_enter *enter,
                    const struct exec_remains *remains)
{
    uint8_t path = (uint8_t)__builtin_ctz(syscall_find(enter->abi, enter->number)->path_arguments);
    struct record *header = record_begin(&self->record, RECORD_CALL_DATA);
    struct strings strings;

    *header = remains->header;
    header->size = sizeof(*header);
    header->flags = 0;
    FOR_EACH_CHUNK(chunk, &enter->header)
        if (chunk->kind == CHUNK_STRING && chunk->argument == path &&
            chunk->status == CHUNK_FAULTED)
            add_string(&self->record, path, chunk->address, given_path(remains));
    for (size_t area = 0; area < ARRAY_SIZE(remains->areas); area++) {
        split_area(&remains->areas[area].chunk, &strings);
        if (area == 0 && remains->header.flags & DATA_OF_SCRIPT)
            skip_interpreters(&strings, remains->path_text);
        recover_strings(&self->record, enter, (uint8_t)(path + 1 + area), &strings);
    }
    self->relay.next->accept(self->relay.next, record_in(&self->record));
}

static bool is_exec(const struct record_enter *enter)
{
    return syscall_has_role(syscall_find(enter->abi, enter->number), ROLE_EXECUTES);
}

static NOINLINE void follow_execs(struct exec_inputs *self, const struct record *record)
{
    if (record->type == RECORD_ENTER) {
        free(map_put(&self->enters, record->tid, xmemdup(record, record->size)));
    } else if (record->type == RECORD_CALL_DATA && record->flags & DATA_OF_EXEC) {
        const struct record_enter *enter = map_get(&self->enters, record->tid);

        if (enter)
            recover(self, enter, (const struct exec_remains *)record);
        return;
    } else if (record->type == RECORD_CALL_DATA && record->flags & DATA_OF_RETRY) {
        record = read_untouched_inputs(record, &self->record);
    } else if (record->type == RECORD_TASK) {
        const struct record_task *task = RECORD_AS(task, record);

        /* Another source may tell of the exec before its remains have come. */
        if (task->change == TASK_EXITED || task->change == TASK_GONE)
            free(map_remove(&self->enters, record->tid));
        else if (task->change == TASK_EXECUTED && task->other_tid != record->tid)
            free(map_remove(&self->enters, task->other_tid));
    }
    self->relay.next->accept(self->relay.next, record);
}

static void accept_record(struct stage *stage, const struct record *record)
{
    struct exec_inputs *self = CONTAINER_OF(stage, struct exec_inputs, relay.stage);

    if (record->type == RECORD_EXIT ||
        (record->type == RECORD_ENTER && !is_exec(RECORD_AS(enter, record))))
        self->relay.next->accept(self->relay.next, record);
    else
        follow_execs(self, record);
}

static void free_exec_inputs(struct stage *stage)
{
    struct exec_inputs *self = CONTAINER_OF(stage, struct exec_inputs, relay.stage);

    map_free(&self->enters, free);
    text_free(&self->record);
    relay_free(stage);
}

struct stage *exec_inputs_new(struct stage *next)
{
    struct exec_inputs *self = xcalloc(1, sizeof(*self));

    self->relay = (struct relay){{accept_record, relay_tick, relay_finish, free_exec_inputs}, next};
    return &self->relay.stage;
}
