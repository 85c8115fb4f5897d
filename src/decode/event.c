#include "decode/event.h"

#include <stdio.h>
#include <stdlib.h>

#include "abi/table.h"
#include "base/affix.h"
#include "base/alloc.h"
#include "base/map.h"
#include "decode/call.h"
#include "decode/event_parts.h"
#include "model/functions.h"
#include "record/chunks.h"
#include "tracefs/print.h"

/* What is worked out once for each event type. */
struct compiled_type {
    struct event_format *format; /* or NULL */
    const struct field_plan *plan;
    const struct event_field *syscall_number; /* of a syscalls:sys_enter_* event; or NULL */
};

struct event_decoder {
    struct map types;
    struct arena plans, values;
    struct text name, printed, enter;
    struct call_decoder *calls;
    struct decoded_event event;
    struct decoded_call function;
};

struct event_decoder *event_decoder_new(void)
{
    return xcalloc(1, sizeof(struct event_decoder));
}

static void free_type(void *memory)
{
    AUTO_FREE struct compiled_type *type = memory;

    event_format_free(type->format);
}

void event_decoder_free(struct event_decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->calls)
        call_decoder_free(decoder->calls);
    map_free(&decoder->types, free_type);
    arena_free(&decoder->plans);
    arena_free(&decoder->values);
    text_free(&decoder->name);
    text_free(&decoder->printed);
    text_free(&decoder->enter);
    free(decoder);
}

static struct compiled_type *compile(struct event_decoder *decoder, const struct event_type *source)
{
    struct compiled_type *type = map_get(&decoder->types, source->id);

    if (type)
        return type;

    const struct chunk *text = record_find_chunk(source->definition, CHUNK_FORMAT);

    type = xcalloc(1, sizeof(*type));
    map_put(&decoder->types, source->id, type);
    if (!text || !(type->format = event_format_parse(chunk_data(text), text->length)))
        return type;
    type->plan = field_plan_new(&decoder->plans, type->format);
    if (starts_with(type->format->name, "sys_enter_"))
        type->syscall_number = event_format_field(type->format, "__syscall_nr");
    return type;
}

static struct event_bytes bytes_of(struct event_decoder *decoder, const struct record *record)
{
    const struct chunk *raw = record_find_chunk(record, CHUNK_RAW);

    return (struct event_bytes){&decoder->values, record, raw ? chunk_data(raw) : NULL,
                                raw ? raw->length : 0};
}

/* Newer kernels copy a path into the event, as the field __NAME_val. */
static void add_copied_path(struct text *enter, const struct event_format *format,
                            const struct event_field *pointer, const struct event_bytes *event)
{
    char name[64];
    size_t length;

    snprintf(name, sizeof(name), "__%s_val", pointer->name);

    const struct event_field *copy = event_format_field(format, name);
    const uint8_t *bytes = copy ? event_field_bytes(copy, event->raw, event->size, &length) : NULL;

    if (bytes && length > 1)
        record_add_chunk(
            enter,
            (struct chunk){.kind = CHUNK_STRING,
                           .length = (uint32_t)strnlen((const char *)bytes, length),
                           .address = event_field_number(pointer, event->raw, event->size)},
            bytes);
}

/* The entry of a described syscall is decoded as the call itself is. False for any other. */
static bool decode_as_call(struct event_decoder *decoder, const struct compiled_type *type,
                           const struct item *item, const struct event_bytes *event)
{
    const struct event_field *arguments = type->syscall_number + 1;
    size_t count = (size_t)(type->format->fields + type->format->field_count - arguments);
    struct record_enter *enter = record_begin(&decoder->enter, RECORD_ENTER);

    enter->abi = abi_of_machine(item->stream->session.machine);
    enter->number = (int32_t)event_field_number(type->syscall_number, event->raw, event->size);

    struct operation call = {.syscall = syscall_find(enter->abi, enter->number)};
    struct item entered = {.kind = ITEM_ENTERED, .stream = item->stream, .operation = &call};

    if (!call.syscall)
        return false;
    count = MIN(count, SYSCALL_ARGS);
    for (size_t i = 0; i < count; i++)
        enter->args[i] = event_field_number(&arguments[i], event->raw, event->size);
    for (size_t i = 0; i < count; i++)
        if (call.syscall->path_arguments >> i & 1)
            add_copied_path(&decoder->enter, type->format, &arguments[i], event);
    if (!decoder->calls)
        decoder->calls = call_decoder_new(&(struct decode_options){.no_deref = true});
    entered.record = record_in(&decoder->enter);
    call.enter = RECORD_AS(enter, entered.record);
    decoder->event.fields = decode_call(decoder->calls, &entered)->arguments;
    return true;
}

static const struct value *decode_bytes(const struct event_bytes *event, const char *name,
                                        uint16_t flags)
{
    struct value *value = value_new(event->arena, VALUE_STRING, 0);

    value->name = name;
    value->flags = flags;
    value->bytes = event->raw ?: (const uint8_t *)"";
    value->count = (uint32_t)event->size;
    return value;
}

static const struct value *decode_sample(const struct event_bytes *bytes, bool is_fault)
{
    const struct record_event *event = RECORD_AS(event, bytes->record);
    struct value *first = NULL;
    struct value **tail = &first;

    value_link(&tail, "ip", event_address_value(bytes, event->ip));
    if (is_fault || event->address)
        value_link(&tail, "address", event_address_value(bytes, event->address));
    if (!is_fault)
        value_link(&tail, "period", value_new(bytes->arena, VALUE_UNSIGNED, event->period))->size =
            sizeof(event->period);
    return first;
}

static void decode_tracepoint(struct event_decoder *decoder, const struct item *item,
                              const struct event_bytes *event)
{
    const struct compiled_type *type = compile(decoder, item->event_type);

    if (!type->plan)
        decoder->event.fields = decode_bytes(event, "raw", VALUE_BINARY);
    else if (item->record->flags & EVENT_CHANGES)
        decoder->event.fields = changes_decode(type->plan, event);
    else if (!type->syscall_number || !decode_as_call(decoder, type, item, event))
        decoder->event.fields = field_plan_run(type->plan, event);
}

const struct decoded_event *decode_event(struct event_decoder *decoder, const struct item *item)
{
    const struct event_type *type = item->event_type;
    const struct event_bytes event = bytes_of(decoder, item->record);

    arena_reset(&decoder->values);
    decoder->event.name = type->name;
    if (item->kind == ITEM_AUX) {
        const struct record_aux *aux = RECORD_AS(aux, item->record);

        decoder->name.length = 0;
        text_add_bytes(&decoder->name, type->name, strcspn(type->name, "/"));
        text_add_char(&decoder->name, ':');
        text_add(&decoder->name, aux_notice_name(aux->notice));
        decoder->event.name = text_string(&decoder->name);
        decoder->event.fields = aux_decode(&decoder->values, aux, type->name);
    } else if (type->kind == EVENT_TRACEPOINT) {
        decode_tracepoint(decoder, item, &event);
    } else if (type->kind == EVENT_MARKER) {
        decoder->event.fields = decode_bytes(&event, "text", 0);
    } else if (type->kind == EVENT_MAJOR_FAULT || type->kind == EVENT_MINOR_FAULT) {
        decoder->event.name = type->kind == EVENT_MAJOR_FAULT ? "majfault" : "minfault";
        decoder->event.fields = decode_sample(&event, true);
    } else {
        decoder->event.fields = decode_sample(&event, false);
    }
    return &decoder->event;
}

const struct decoded_call *decode_function(struct event_decoder *decoder, const struct item *item)
{
    const struct operation *call = item->operation;
    const struct compiled_type *type = compile(decoder, call->function);

    arena_reset(&decoder->values);
    decoder->function = (struct decoded_call){call->function->name, .error = function_errno(call)};
    if (type->plan)
        function_decode(type->format, type->plan, call, &decoder->values, &decoder->function);
    return &decoder->function;
}

const char *decode_event_text(struct event_decoder *decoder, const struct item *item)
{
    if (item->kind != ITEM_EVENT || item->event_type->kind != EVENT_TRACEPOINT ||
        item->record->flags & EVENT_CHANGES)
        return NULL;

    const struct event_format *format = compile(decoder, item->event_type)->format;

    decoder->printed.length = 0;
    return format && event_format_print(format, item->record, &decoder->printed)
               ? text_string(&decoder->printed)
               : NULL;
}
