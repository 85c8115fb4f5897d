#include "format/json.h"

#include <sys/stat.h>

#include "abi/table.h"
#include "base/escape.h"
#include "format/words.h"
#include "record/chunks.h"
#include "record/frames.h"
#include "record/request.h"

static void begin_element(struct text *text)
{
    if (text->data[text->length - 1] != '[')
        text_add_char(text, ',');
}

static void add_name(struct text *text, const char *key, const char *name)
{
    if (*name) {
        json_add_key(text, key);
        json_add_string(text, name);
    }
}

static void add_frame(struct text *text, const struct frame *frame)
{
    text_add(text, "{\"addr\":");
    json_add_address(text, frame->address);
    add_name(text, "symbol", frame->symbol);
    if (*frame->symbol) {
        json_add_key(text, "offset");
        json_add_unsigned(text, frame->symbol_offset);
    }
    add_name(text, "dso", frame->dso);
    if (*frame->dso && !(frame->flags & FRAME_KERNEL)) {
        json_add_key(text, "dso_addr");
        json_add_address(text, frame->dso_address);
    }
    add_name(text, "file", frame->file);
    if (*frame->file) {
        json_add_key(text, "line");
        text_add_unsigned(text, frame->line);
    }
    if (frame->flags & FRAME_INLINED)
        text_add(text, ",\"inlined\":true");
    if (frame->flags & FRAME_KERNEL)
        text_add(text, ",\"kernel\":true");
    text_add_char(text, '}');
}

void json_add_frames(struct text *text, const char *key, const struct chunk *frames)
{
    struct frame frame;

    if (!frames)
        return;
    json_add_key(text, key);
    text_add_char(text, '[');
    for (size_t position = 0; frame_next(frames, &position, &frame);) {
        begin_element(text);
        add_frame(text, &frame);
    }
    text_add_char(text, ']');
    if (frames->status == CHUNK_CUT)
        text_printf(text, ",\"%s_truncated\":true", key);
}

void json_add_stack(struct text *text, const struct chunk *frames)
{
    if (frames)
        json_add_frames(text, "stack", frames);
}

void json_add_joins(struct text *text, const struct join *first)
{
    if (!first)
        return;
    text_add(text, ",\"ns_tasks\":{");
    for (const struct join *join = first; join; join = join->next) {
        const struct join *earliest = first;

        while (earliest->id != join->id)
            earliest = earliest->next;
        if (earliest != join)
            continue;
        text_printf(text, "%s\"%d\":{\"pid\":%u,\"tid\":%u,\"comm\":", join == first ? "" : ",",
                    join->id, join->pid, join->tid);
        json_add_string(text, join->comm);
        text_add_char(text, '}');
    }
    text_add_char(text, '}');
}

void json_add_failure(struct text *text, int error)
{
    const char *name = errno_name(error);

    text_add(text, "-1,\"errno\":\"");
    if (name)
        text_add(text, name);
    else
        text_add_signed(text, error);
    text_add_char(text, '"');
}

static void add_address(struct text *text, const struct value *value)
{
    struct frame frame;
    size_t position = 0;

    if (value->symbol && frame_next(value->symbol, &position, &frame) &&
        (*frame.symbol || *frame.dso)) {
        add_frame(text, &frame);
    } else if (value->flags & VALUE_UNREADABLE) {
        text_add(text, "{\"addr\":");
        json_add_address(text, value->raw);
        text_add_char(text, '}');
    } else {
        json_add_address(text, value->raw);
    }
}

static void add_constants(struct text *text, const struct value *value)
{
    uint64_t unnamed = value->count ? value->unnamed : value->raw;

    if (!(value->flags & VALUE_IS_FLAGS) && value->count == 0) {
        json_add_signed(text, (int64_t)value->raw);
        return;
    }
    if (!(value->flags & VALUE_IS_FLAGS) && value->count == 1 && !unnamed) {
        json_add_string(text, value->constants[0]->name);
        return;
    }
    text_add_char(text, '[');
    for (uint32_t i = 0; i < value->count; i++) {
        begin_element(text);
        json_add_string(text, value->constants[i]->name);
    }
    if (unnamed) {
        begin_element(text);
        json_add_address(text, unnamed);
    }
    text_add_char(text, ']');
}

/* Adds to the object that the text ends with. */
static void add_unreadable(struct text *text, const struct value *value)
{
    if (!(value->flags & VALUE_UNREADABLE))
        return;
    text->length--;
    json_add_key(text, "unreadable");
    json_add_address(text, value->unnamed);
    text_add_char(text, '}');
}

static void add_string(struct text *text, const struct value *value)
{
    bool cut = value->flags & VALUE_CUT;

    if (value->flags & VALUE_BINARY || (cut && !utf8_is_valid(value->bytes, value->count))) {
        text_add(text, "{\"hex\":\"");
        text_add_hex_bytes(text, value->bytes, value->count);
        text_add(text, cut ? "\",\"truncated\":true}" : "\"}");
    } else if (cut) {
        text_add(text, "{\"value\":");
        json_add_text(text, value->bytes, value->count);
        text_add(text, ",\"truncated\":true}");
    } else {
        json_add_bytes(text, value->bytes, value->count);
    }
}

static void add_descriptor(struct text *text, const struct value *value)
{
    struct text name;
    bool is_fixed = UNLIKELY(value->flags & VALUE_OF_RING);
    bool has_number = !is_fixed || value->raw != UNKNOWN_DESCRIPTOR;

    text_add_char(text, '{');
    if (has_number) {
        text_add(text, is_fixed ? "\"fixed\":" : "\"fd\":");
        json_add_signed(text, (int64_t)value->raw - (is_fixed ? FIRST_FIXED_FILE : 0));
    }
    if (value->constants) {
        add_name(text, "name", value->constants[0]->name);
    } else if (value->descriptor) {
        text_add(text, has_number ? ",\"name\":\"" : "\"name\":\"");

        size_t start = text->length;

        format_descriptor(text, value->descriptor);
        if (text_take_unless_plain(text, start, &name)) {
            text->length--;
            json_add_bytes(text, name.data, name.length);
            text_free(&name);
        } else {
            text_add_char(text, '"');
        }
    }
    text_add_char(text, '}');
}

static void add_mode(struct text *text, uint64_t mode)
{
    const char *type = file_type_name(mode);

    text_add(text, "[\"");
    if (type) {
        text_add(text, type);
        text_add(text, "\",\"");
        mode &= ~(uint64_t)S_IFMT;
    }
    text_add_octal(text, mode);
    text_add(text, "\"]");
}

static void add_signal(struct text *text, int number)
{
    const char *name = signal_name(number);

    if (name)
        json_add_string(text, name);
    else
        text_add_signed(text, number);
}

static void add_signal_set(struct text *text, uint64_t set)
{
    text_add_char(text, '[');
    for (; set; set &= set - 1) {
        begin_element(text);
        add_signal(text, __builtin_ctzll(set) + 1);
    }
    text_add_char(text, ']');
}

static void add_array(struct text *text, const struct value *array)
{
    text_add(text, array->flags & VALUE_CUT ? "{\"value\":[" : "[");
    FOR_EACH_VALUE(element, array->children) {
        begin_element(text);
        json_add_value(text, element);
    }
    text_add(text, array->flags & VALUE_CUT ? "],\"truncated\":true}" : "]");
}

void json_add_fields(struct text *text, const struct value *first)
{
    unsigned index = 0;

    text_add_char(text, '{');
    FOR_EACH_VALUE(field, first) {
        if (index)
            text_add_char(text, ',');
        if (field->name) {
            json_add_string(text, field->name);
        } else {
            text_add(text, "\"arg");
            text_add_unsigned(text, index);
            text_add_char(text, '"');
        }
        text_add_char(text, ':');
        json_add_value(text, field);
        index++;
    }
    text_add_char(text, '}');
}

/* JSON has no numbers for infinity and NaN. */
static void add_float(struct text *text, const struct value *value)
{
    SCOPED(text_free) struct text digits = {0};

    if (format_float(&digits, value))
        text_add(text, text_string(&digits));
    else
        json_add_string(text, text_string(&digits));
}

void json_add_value(struct text *text, const struct value *value)
{
    switch (value->kind) {
    case VALUE_SIGNED:
        json_add_signed(text, (int64_t)value->raw);
        break;
    case VALUE_ADDRESS:
        add_address(text, value);
        break;
    case VALUE_CONSTANTS:
        add_constants(text, value);
        break;
    case VALUE_STRING:
    case VALUE_PATH:
        add_string(text, value);
        add_unreadable(text, value);
        break;
    case VALUE_DESCRIPTOR:
        add_descriptor(text, value);
        break;
    case VALUE_MODE:
        add_mode(text, value->raw);
        break;
    case VALUE_DEVICE:
        text_add(text, "{\"major\":");
        text_add_unsigned(text, value->raw >> 32);
        text_add(text, ",\"minor\":");
        text_add_unsigned(text, (uint32_t)value->raw);
        text_add_char(text, '}');
        break;
    case VALUE_FLOAT:
        add_float(text, value);
        break;
    case VALUE_SIGNAL:
        add_signal(text, (int)value->raw);
        break;
    case VALUE_SIGNAL_SET:
        add_signal_set(text, value->raw);
        break;
    case VALUE_IP_ADDRESS:
        text_add_char(text, '"');
        format_ip_address(text, value->bytes, value->count);
        text_add_char(text, '"');
        break;
    case VALUE_STRUCT:
        json_add_fields(text, value->children);
        add_unreadable(text, value);
        break;
    case VALUE_ARRAY:
        add_array(text, value);
        add_unreadable(text, value);
        break;
    case VALUE_CHANGE:
        text_add(text, "{\"before\":");
        json_add_value(text, value->children);
        text_add(text, ",\"after\":");
        json_add_value(text, value->children->next);
        text_add_char(text, '}');
        break;
    default:
        json_add_unsigned(text, value->raw);
    }
}

void json_add_function_result(struct text *text, const struct decoded_call *call)
{
    if (call->error) {
        json_add_key(text, "ret");
        text_add_signed(text, -call->error);
        if (errno_name(call->error))
            text_printf(text, ",\"errno\":\"%s\"", errno_name(call->error));
    } else if (call->result) {
        json_add_key(text, "ret");
        json_add_value(text, call->result);
    }
}
