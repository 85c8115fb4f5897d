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

static void recover(struct text *record, const struct record_enter *enter,
                    const struct exec_remains *remains)
{
    uint8_t path = (uint8_t)__builtin_ctz(syscall_find(enter->abi, enter->number)->path_arguments);
    struct record *header = record_begin(record, RECORD_CALL_DATA);
    struct strings strings;

    *header = remains->header;
    header->size = sizeof(*header);
    header->flags = 0;
    FOR_EACH_CHUNK(chunk, &enter->header)
        if (chunk->kind == CHUNK_STRING && chunk->argument == path &&
            chunk->status == CHUNK_FAULTED)
            add_string(record, path, chunk->address, given_path(remains));
    for (size_t area = 0; area < ARRAY_SIZE(remains->areas); area++) {
        split_area(&remains->areas[area].chunk, &strings);
        if (area == 0 && remains->header.flags & DATA_OF_SCRIPT)
            skip_interpreters(&strings, remains->path_text);
        recover_strings(record, enter, (uint8_t)(path + 1 + area), &strings);
    }
}

const struct record *exec_inputs_recover(struct text *buffer, struct model *model,
                                         const struct record *record)
{
    if (record->type == RECORD_CALL_DATA && record->flags & DATA_OF_RETRY)
        return read_untouched_inputs(record, buffer);
    if (record->type != RECORD_CALL_DATA || !(record->flags & DATA_OF_EXEC))
        return record;

    const struct operation *call = model_task(model, record)->syscall;

    if (!call || !operation_has_role(call, ROLE_EXECUTES))
        return NULL;
    recover(buffer, call->enter, (const struct exec_remains *)record);
    return record_in(buffer);
}
