#include "store/as_tracepoint.h"

#include "record/chunks.h"
#include "record/function.h"
#include "store/layout.h"

#define FIRST_TYPE_ID UINT32_C(0xffffff00)

enum {
    FIRST_FORMAT_ID = 0xfff0, /* far above those that a kernel hands out */
    LONGEST_MARKER = 32 * 1024,
};

enum made_kind {
    MADE_ENTER,
    MADE_EXIT,
    MADE_MARKER,
};

static const struct {
    const char *name, *fields, *print;
} formats[] = {
    [MADE_ENTER] = {"raw_syscalls:sys_enter",
                    "\tfield:long id;\toffset:8;\tsize:8;\tsigned:1;\n"
                    "\tfield:unsigned long args[6];\toffset:16;\tsize:48;\tsigned:0;\n",
                    "\"NR %ld (%lx, %lx, %lx, %lx, %lx, %lx)\", REC->id, REC->args[0], "
                    "REC->args[1], REC->args[2], REC->args[3], REC->args[4], REC->args[5]"},
    [MADE_EXIT] = {"raw_syscalls:sys_exit",
                   "\tfield:long id;\toffset:8;\tsize:8;\tsigned:1;\n"
                   "\tfield:long ret;\toffset:16;\tsize:8;\tsigned:1;\n",
                   "\"NR %ld = %ld\", REC->id, REC->ret"},
    [MADE_MARKER] = {"ftrace:marker",
                     "\tfield:__data_loc char[] text;\toffset:8;\tsize:4;\tsigned:1;\n",
                     "\"%s\", __get_str(text)"},
};

static const struct record *define(struct tracepoint_maker *maker, enum made_kind kind)
{
    struct record_event_type *type = record_begin(&maker->type, RECORD_EVENT_TYPE);
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_TRACEPOINT,
        .config = FIRST_FORMAT_ID + kind,
        .sample_period = 1,
        .exclude_kernel = 1, /* or perf warns that it has no kernel symbols */
        .sample_type = maker->calls_have_stacks && kind != MADE_MARKER ? PERF_SAMPLE_CALLCHAIN : 0,
    };
    SCOPED(text_free) struct text format = {0};

    type->id = FIRST_TYPE_ID + kind;
    type->kind = EVENT_TRACEPOINT;
    text_printf(&format,
                "name: %s\nID: %u\nformat:\n"
                "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
                "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
                "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
                "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n%s\nprint fmt: %s\n",
                strchr(formats[kind].name, ':') + 1, FIRST_FORMAT_ID + kind, formats[kind].fields,
                formats[kind].print);
    record_add_text(&maker->type, CHUNK_NAME, formats[kind].name);
    record_add_text(&maker->type, CHUNK_FORMAT, text_string(&format));
    record_add_chunk(&maker->type,
                     (struct chunk){.kind = CHUNK_ATTRIBUTES, .length = sizeof(attributes)},
                     &attributes);
    maker->defined |= 1U << kind;
    return record_in(&maker->type);
}

static void put_fields(struct text *raw, enum made_kind kind, const struct record *record)
{
    raw->length = 0;
    put_u32(raw, FIRST_FORMAT_ID + kind);
    put_u32(raw, record->tid);
    if (kind == MADE_ENTER) {
        put_u64(raw, (uint64_t)RECORD_AS(enter, record)->number);
        text_add_bytes(raw, RECORD_AS(enter, record)->args, SYSCALL_ARGS * sizeof(uint64_t));
    } else if (kind == MADE_EXIT) {
        put_u64(raw, (uint64_t)RECORD_AS(exit, record)->number);
        put_u64(raw, (uint64_t)RECORD_AS(exit, record)->result);
    } else {
        const struct chunk *text = record_find_chunk(record, CHUNK_RAW);
        uint32_t length = text ? MIN(text->length, (uint32_t)LONGEST_MARKER) : 0;

        put_u32(raw, (length + 1) << 16 | (uint32_t)(raw->length + sizeof(uint32_t)));
        if (text)
            text_add_bytes(raw, chunk_data(text), length);
        text_add_char(raw, '\0');
    }
}

static struct made_tracepoint make(struct tracepoint_maker *maker, enum made_kind kind,
                                   const struct record *record)
{
    struct record_event *event = record_begin(&maker->event, RECORD_EVENT);

    event->header = *record;
    event->header.type = RECORD_EVENT;
    event->header.flags = 0;
    event->type_id = FIRST_TYPE_ID + kind;
    event->period = 1;
    put_fields(&maker->raw, kind, record);
    record_add_chunk(&maker->event,
                     (struct chunk){.kind = CHUNK_RAW, .length = (uint32_t)maker->raw.length},
                     maker->raw.data);
    FOR_EACH_CHUNK(chunk, record)
        if (chunk->kind == CHUNK_FRAMES || chunk->kind == CHUNK_KERNEL_CALLCHAIN ||
            chunk->kind == CHUNK_USER_CALLCHAIN)
            record_add_chunk(&maker->event, *chunk, chunk_data(chunk));
    return (struct made_tracepoint){maker->defined & 1U << kind ? NULL : define(maker, kind),
                                    record_in(&maker->event)};
}

/* The entry of a function's call is its probe's event. */
static const struct record *make_entry(struct tracepoint_maker *maker,
                                       const struct record_enter *enter)
{
    struct record_event *event = record_begin(&maker->event, RECORD_EVENT);

    event->header = enter->header;
    event->header.size = sizeof(*event);
    event->header.type = RECORD_EVENT;
    event->header.flags = enter->header.flags & CALL_IN_KERNEL ? EVENT_IN_KERNEL : 0;
    event->type_id = (uint32_t)enter->number - FIRST_FUNCTION_NUMBER;
    event->ip = enter->args[CALL_IP];
    event->period = 1;
    FOR_EACH_CHUNK(chunk, &enter->header)
        record_add_chunk(&maker->event, *chunk, chunk_data(chunk));
    return record_in(&maker->event);
}

struct made_tracepoint as_tracepoint(struct tracepoint_maker *maker, const struct record *record)
{
    if (UNLIKELY(record_is_of_function(record)))
        return (struct made_tracepoint){.event = record->type == RECORD_ENTER
                                                     ? make_entry(maker, RECORD_AS(enter, record))
                                                     : NULL};
    if (record->type == RECORD_ENTER && !(record->flags & (ENTER_UNSEEN | RECORD_KEYED)))
        return make(maker, MADE_ENTER, record);
    if (record->type == RECORD_EXIT && !(record->flags & (EXIT_NO_RESULT | RECORD_KEYED)))
        return make(maker, MADE_EXIT, record);
    if (record->type == RECORD_EVENT) {
        if (maker->has_marker && RECORD_AS(event, record)->type_id == maker->marker_id)
            return make(maker, MADE_MARKER, record);
        return (struct made_tracepoint){.event = record};
    }
    if (record->type == RECORD_EVENT_TYPE) {
        if (RECORD_AS(event_type, record)->kind != EVENT_MARKER)
            return (struct made_tracepoint){.type = record};
        maker->has_marker = true;
        maker->marker_id = RECORD_AS(event_type, record)->id;
        return (struct made_tracepoint){.type = define(maker, MADE_MARKER)};
    }
    return (struct made_tracepoint){0};
}

const struct record *define_call_tracepoint(struct tracepoint_maker *maker, enum record_type type)
{
    return define(maker, type == RECORD_ENTER ? MADE_ENTER : MADE_EXIT);
}

void tracepoint_maker_free(struct tracepoint_maker *maker)
{
    text_free(&maker->type);
    text_free(&maker->event);
    text_free(&maker->raw);
}
