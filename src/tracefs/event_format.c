#include "tracefs/event_format.h"

#include <ctype.h>
#include <event-parse.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "record/function.h"
#include "tracefs/field_names.h"
#include "tracefs/print/tree.h"

#define PRINT_MARK "\nprint fmt:"

enum {
    MAX_FIELDS = 512,
};

static bool is_number_size(uint64_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

/* libtraceevent knows the size of only some types of element. */
static uint8_t element_size_of(const struct tep_format_field *source, bool is_indirect)
{
    static const struct {
        const char *word;
        uint8_t size;
    } sizes[] = {{"*", 8},    {"64", 8},    {"32", 4},      {"16", 2},
                 {"long", 8}, {"short", 2}, {"cpumask", 8}, {"int", 4}};

    if (!is_indirect && source->arraylen && source->size > 0) {
        unsigned size = (unsigned)source->size / source->arraylen;

        return is_number_size(size) ? (uint8_t)size : 1;
    }

    size_t type_length = strcspn(source->type, "[");

    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
        if (memmem(source->type, type_length, sizes[i].word, strlen(sizes[i].word)))
            return sizes[i].size;
    return 1;
}

static bool has_type(const struct event_field *field, const char *type)
{
    return strcmp(field->type + (starts_with(field->type, "const ") ? 6 : 0), type) == 0;
}

static enum field_meaning meaning_by_type(const struct event_field *field)
{
    if (field->shape != FIELD_NUMBER) {
        bool is_text = field->element_size == 1 && strstr(field->type, "char") &&
                       !strstr(field->type, "unsigned");

        return is_text ? MEANS_TEXT : strstr(field->type, "cpumask") ? MEANS_HEX : MEANS_NUMBER;
    }
    if (strcmp(field->name, "__probe_ip") == 0 || strcmp(field->name, "__probe_func") == 0 ||
        strcmp(field->name, "__probe_ret_ip") == 0 || strcmp(field->name, "call_site") == 0)
        return MEANS_CODE;
    if (strchr(field->type, '*'))
        return MEANS_POINTER;
    if (*field->type == 'x' && isdigit((unsigned char)field->type[1]))
        return MEANS_HEX;
    if (has_type(field, "dev_t"))
        return MEANS_DEVICE;
    return has_type(field, "umode_t") ? MEANS_MODE : MEANS_NUMBER;
}

static void add_field(struct event_format *format, const struct tep_format_field *source)
{
    if (!source->name || !source->type || source->offset < 0 || source->offset > UINT16_MAX ||
        source->size < 0 || source->size > UINT16_MAX || format->field_count == MAX_FIELDS)
        return;

    bool is_relative = starts_with(source->type, "__rel_loc");
    bool is_indirect = is_relative || starts_with(source->type, "__data_loc");
    struct event_field *field = ARRAY_PUSH(format->fields, format->field_count);

    field->name = arena_copy(&format->memory, source->name, strlen(source->name));
    field->type = arena_copy(&format->memory, source->type, strlen(source->type));
    field->offset = (uint32_t)source->offset;
    field->size = (uint32_t)source->size;
    field->is_signed = source->flags & TEP_FIELD_IS_SIGNED;
    field->is_common = starts_with(field->name, "common_");
    if (is_indirect && field->size >= sizeof(uint32_t))
        field->shape = is_relative ? FIELD_RELATIVE : FIELD_DYNAMIC;
    else if (source->flags & TEP_FIELD_IS_ARRAY || !is_number_size(field->size))
        field->shape = FIELD_ARRAY;
    if (field->shape == FIELD_NUMBER)
        field->element_size = (uint8_t)field->size;
    else if (is_indirect || source->flags & TEP_FIELD_IS_ARRAY)
        field->element_size = element_size_of(source, is_indirect);
    else
        field->element_size = 1;
    field->meaning = (uint8_t)meaning_by_type(field);
}

/* libtraceevent is not written for damaged input, so it sees only what the kernel could write. */
static bool is_plain_layout(const char *text, size_t length)
{
    int depth = 0;

    for (size_t i = 0; i < length; i++) {
        if (text[i] == '[' || text[i] == '(')
            depth++;
        else if (text[i] == ']' || text[i] == ')')
            depth--;
        else if (!isalnum((unsigned char)text[i]) && !strchr("_:;*.+-/<>, \t\n", text[i]))
            return false;
        if (depth < 0 || (depth && (text[i] == ';' || text[i] == '\n')))
            return false;
    }
    return depth == 0;
}

static struct event_format *parse_layout(const char *text, size_t length)
{
    /* libtraceevent's tokenizer keeps its state in globals. */
    static pthread_mutex_t tokenizer = PTHREAD_MUTEX_INITIALIZER;
    struct tep_handle *parser = is_plain_layout(text, length) ? tep_alloc() : NULL;

    if (!parser)
        return NULL;

    AUTO_FREE char *layout = xasprintf("%.*s" PRINT_MARK " \"\"\n", (int)length, text);
    struct event_format *format = NULL;
    struct tep_event *event = NULL;

    pthread_mutex_lock(&tokenizer);
    tep_set_loglevel(TEP_LOG_NONE);
    tep_set_long_size(parser, sizeof(long));
    if (tep_parse_format(parser, &event, layout, strlen(layout), "weft") == 0 && event) {
        format = xcalloc(1, sizeof(*format));
        format->name = arena_copy(&format->memory, event->name, strlen(event->name));
        format->id = (uint32_t)event->id;
        for (const struct tep_format_field *field = event->format.common_fields; field;
             field = field->next)
            add_field(format, field);
        for (const struct tep_format_field *field = event->format.fields; field;
             field = field->next)
            add_field(format, field);
    }
    tep_free(parser);
    pthread_mutex_unlock(&tokenizer);
    return format;
}

static void number_probe_fields(struct event_format *format)
{
    uint32_t bit = event_format_field(format, ABSENT_FIELD) != NULL;

    for (struct event_field *field = format->fields;
         bit && field < format->fields + format->field_count; field++) {
        if (field->offset < sizeof(struct probe_fields))
            continue;
        field->bit = bit;
        bit <<= 1;
    }
}

struct event_format *event_format_parse(const char *text, size_t length)
{
    if (length > EVENT_FORMAT_LIMIT)
        return NULL;

    AUTO_FREE char *copy = xstrndup(text, length);
    const char *names = strstr(copy, FIELD_NAMES_MARK) ?: copy + strlen(copy);
    const char *print = memmem(copy, (size_t)(names - copy), PRINT_MARK, strlen(PRINT_MARK));
    struct event_format *format = parse_layout(copy, (size_t)((print ?: names) - copy));

    if (format && print) {
        print += strlen(PRINT_MARK);
        print_format_parse(format, print, (size_t)(names - print));
        print_hints_apply(format);
    }
    if (format) {
        field_names_apply(format, names);
        number_probe_fields(format);
    }
    for (size_t i = 0; format && i < format->field_count; i++)
        format->has_code |= format->fields[i].meaning == MEANS_CODE;
    return format;
}

void event_format_free(struct event_format *format)
{
    if (!format)
        return;
    arena_free(&format->memory);
    free(format->fields);
    free(format);
}

const struct event_field *event_format_field(const struct event_format *format, const char *name)
{
    for (size_t i = 0; i < format->field_count; i++)
        if (strcmp(format->fields[i].name, name) == 0)
            return &format->fields[i];
    return NULL;
}

static bool is_in_mask(const struct event_field *field, const uint8_t *raw, size_t size,
                       size_t mask_offset)
{
    uint32_t mask = 0;

    if (field->bit && raw && size >= sizeof(struct probe_fields))
        memcpy(&mask, raw + mask_offset, sizeof(mask));
    return mask & field->bit;
}

bool event_field_is_unreadable(const struct event_field *field, const uint8_t *raw, size_t size)
{
    return is_in_mask(field, raw, size, offsetof(struct probe_fields, unreadable));
}

const uint8_t *event_field_bytes(const struct event_field *field, const uint8_t *raw, size_t size,
                                 size_t *length)
{
    size_t offset = field->offset;

    if (!raw || offset + field->size > size ||
        (field->bit && is_in_mask(field, raw, size, offsetof(struct probe_fields, absent))))
        return NULL;
    *length = field->size ?: size - offset;
    if (field->shape == FIELD_DYNAMIC || field->shape == FIELD_RELATIVE) {
        uint32_t place;

        memcpy(&place, raw + offset, sizeof(place));
        offset =
            (place & UINT16_MAX) + (field->shape == FIELD_RELATIVE ? offset + sizeof(place) : 0);
        *length = place >> 16;
    }
    return offset + *length <= size ? raw + offset : NULL;
}

uint64_t event_field_element(const struct event_field *field, const uint8_t *bytes)
{
    union {
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
    } number = {0};

    if (UNLIKELY(field->value_bits) && field->is_signed) {
        memcpy(&number, bytes, field->element_size);
        return (uint64_t)((int64_t)(number.u64 << (64 - field->value_bits)) >>
                          (64 - field->value_bits));
    }
    switch (field->element_size) {
    case 1:
        return field->is_signed ? (uint64_t)(int8_t)*bytes : *bytes;
    case 2:
        memcpy(&number, bytes, 2);
        return field->is_signed ? (uint64_t)(int16_t)number.u16 : number.u16;
    case 4:
        memcpy(&number, bytes, 4);
        return field->is_signed ? (uint64_t)(int32_t)number.u32 : number.u32;
    default:
        memcpy(&number, bytes, 8);
        return number.u64;
    }
}

uint64_t event_field_number(const struct event_field *field, const uint8_t *raw, size_t size)
{
    if (!field || !raw || field->shape != FIELD_NUMBER || field->offset + field->size > size)
        return 0;
    return event_field_element(field, raw + field->offset);
}

static void swap_each(uint8_t *bytes, size_t length, size_t width)
{
    for (; length >= width; bytes += width, length -= width)
        for (size_t i = 0; i < width / 2; i++) {
            uint8_t byte = bytes[i];

            bytes[i] = bytes[width - 1 - i];
            bytes[width - 1 - i] = byte;
        }
}

void event_format_swap(const struct event_format *format, uint8_t *raw, size_t size)
{
    for (size_t i = 0; i < format->field_count; i++) {
        const struct event_field *field = &format->fields[i];
        size_t length;

        if ((field->shape == FIELD_DYNAMIC || field->shape == FIELD_RELATIVE) &&
            field->offset + field->size <= size)
            swap_each(raw + field->offset, field->size, sizeof(uint32_t));

        const uint8_t *bytes = event_field_bytes(field, raw, size, &length);

        if (bytes)
            swap_each(raw + (bytes - raw), length, field->element_size);
    }
}
