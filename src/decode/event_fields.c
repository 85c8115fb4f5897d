/* A tracepoint's fields as typed values. */
#include <netinet/in.h>

#include "abi/table.h"
#include "decode/event_parts.h"
#include "record/chunks.h"

enum {
    MAX_ELEMENTS = 1024,
    DEEPEST_MEMBER = 8,
    KERNEL_MINOR_BITS = 20,
};

struct field_plan {
    struct field_step *steps;
    size_t count;
};

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

static enum value_kind number_kind(const struct event_field *field)
{
    static const char *const signals[] = {"sig", "signo", NULL};

    switch (field->meaning) {
    case MEANS_FLOAT:
        return VALUE_FLOAT;
    case MEANS_HEX:
    case MEANS_ERROR_POINTER:
        return VALUE_HEX;
    case MEANS_POINTER:
    case MEANS_CODE:
    case MEANS_TEXT:
        return VALUE_ADDRESS;
    case MEANS_FLAGS:
    case MEANS_ENUM:
    case MEANS_CAPABILITY:
    case MEANS_CAPABILITIES:
        return VALUE_CONSTANTS;
    case MEANS_MODE:
        return VALUE_MODE;
    case MEANS_DEVICE:
        return VALUE_DEVICE;
    default:
        if (field->is_signed && is_one_of(field->name, signals))
            return VALUE_SIGNAL;
        return field->is_signed ? VALUE_SIGNED : VALUE_UNSIGNED;
    }
}

static void plan_field(struct arena *arena, const struct event_field *field,
                       struct field_step *step)
{
    static const char *const results[] = {"ret", "retval", "err", "error", "errno", "rc", NULL};
    struct constant *constants = arena_alloc(arena, field->name_count * sizeof(*constants));

    step->field = *field;
    step->kind = number_kind(field);
    step->may_be_errno = field->is_signed && field->shape == FIELD_NUMBER && !field->name_count &&
                         is_one_of(field->name, results);
    if (step->may_be_errno)
        step->kind = VALUE_SIGNED;
    step->may_be_errno |= field->meaning == MEANS_ERROR_POINTER;
    if (field->meaning == MEANS_FLAGS)
        step->flags = VALUE_IS_FLAGS | VALUE_KEEPS_ORDER;
    if (strcmp(field->type, "pid_t") == 0)
        step->flags = VALUE_IS_PROCESS;
    for (size_t i = 0; i < field->name_count; i++)
        constants[i] = (struct constant){field->names[i].name, field->names[i].value, 0, false};
    step->constants = constants;
    if (!field->member)
        return;

    char *rest = arena_copy(arena, field->member, strlen(field->member));

    step->path = arena_alloc(arena, (DEEPEST_MEMBER + 1) * sizeof(*step->path));
    while (step->depth < DEEPEST_MEMBER && strchr(rest, '.'))
        step->path[step->depth++] = strsep(&rest, ".");
    step->path[step->depth] = rest;
}

const struct field_plan *field_plan_new(struct arena *arena, const struct event_format *format)
{
    struct field_plan *plan = arena_alloc(arena, sizeof(*plan));

    plan->steps = arena_alloc(arena, format->field_count * sizeof(*plan->steps));
    for (size_t i = 0; i < format->field_count; i++)
        if (!format->fields[i].is_common)
            plan_field(arena, &format->fields[i], &plan->steps[plan->count++]);
    return plan;
}

struct value *event_address_value(const struct event_bytes *event, uint64_t address)
{
    struct value *value = value_new(event->arena, VALUE_ADDRESS, address);

    value->size = sizeof(address);
    FOR_EACH_CHUNK(chunk, event->record)
        if (chunk->kind == CHUNK_SYMBOL && chunk->address == address && chunk->length)
            value->symbol = chunk;
    return value;
}

static struct value *bytes_value(struct arena *arena, enum value_kind kind, const void *bytes,
                                 size_t length)
{
    struct value *value = value_new(arena, kind, 0);

    value->bytes = bytes;
    value->count = (uint32_t)length;
    return value;
}

static struct value *decode_number(const struct field_step *step, const struct event_bytes *event,
                                   const uint8_t *bytes)
{
    const struct event_field *field = &step->field;
    uint64_t raw = event_field_element(field, bytes);
    bool is_negative = field->is_signed && (int64_t)raw < 0;
    const struct constant *text;

    if (step->kind != VALUE_SIGNED && field->element_size < sizeof(raw))
        raw &= (UINT64_C(1) << field->element_size * 8) - 1;
    if (field->meaning == MEANS_CODE)
        return event_address_value(event, raw);
    if (field->meaning == MEANS_TEXT && (text = field_constant(step, raw)))
        return bytes_value(event->arena, VALUE_STRING, text->name, strlen(text->name));

    struct value *value = value_new(event->arena, step->kind, raw);

    value->size = step->kind == VALUE_FLOAT ? field->value_bits / 8 : field->element_size;
    value->flags = step->flags;
    if (field->meaning == MEANS_CAPABILITY || field->meaning == MEANS_CAPABILITIES)
        field_name_capabilities(event->arena, value, field->meaning == MEANS_CAPABILITIES);
    else if (field->meaning == MEANS_FLAGS && raw)
        field_name_flags(event->arena, step, value);
    else if (step->kind == VALUE_CONSTANTS && is_negative && !field_constant(step, raw))
        *value = (struct value){.kind = VALUE_SIGNED,
                                .size = field->element_size,
                                .raw = event_field_element(field, bytes)};
    else if (step->kind == VALUE_CONSTANTS)
        field_name_one(event->arena, value, field_constant(step, raw));
    else if (step->kind == VALUE_DEVICE)
        value->raw = raw >> KERNEL_MINOR_BITS << 32 | (raw & ((1U << KERNEL_MINOR_BITS) - 1));
    else if (step->may_be_errno && syscall_error((int64_t)raw))
        field_name_errno(event->arena, value);
    return value;
}

static struct value *decode_socket_address(struct arena *arena, const uint8_t *bytes, size_t length)
{
    struct sockaddr_in6 address = {0};

    memcpy(&address, bytes, MIN(length, sizeof(address)));

    bool is_short = address.sin6_family == AF_INET;
    size_t start = is_short ? offsetof(struct sockaddr_in, sin_addr)
                            : offsetof(struct sockaddr_in6, sin6_addr);
    size_t size = is_short ? sizeof(struct in_addr) : sizeof(struct in6_addr);

    if ((!is_short && address.sin6_family != AF_INET6) || start + size > length)
        return NULL;

    struct value *value = value_new(arena, VALUE_STRUCT, 0);
    struct value **tail = &value->children;

    value->count = 2;
    value_link(&tail, "addr", bytes_value(arena, VALUE_IP_ADDRESS, bytes + start, size));
    value_link(&tail, "port", value_new(arena, VALUE_PORT, ntohs(address.sin6_port)));
    return value;
}

static struct value *decode_text(const struct event_field *field, struct arena *arena,
                                 const uint8_t *bytes, size_t length)
{
    /* Even an empty string has its terminator: this is one that a probe could not read. */
    if (field->shape != FIELD_ARRAY && length == 0) {
        struct value *value = value_new(arena, VALUE_ADDRESS, 0);

        value->flags = VALUE_UNREADABLE;
        return value;
    }
    return bytes_value(arena, VALUE_STRING, bytes, strnlen((const char *)bytes, length));
}

static struct value *decode_array(const struct field_step *step, const struct event_bytes *event,
                                  const uint8_t *bytes, size_t length)
{
    const struct event_field *field = &step->field;
    struct value *value = NULL;

    if (field->meaning == MEANS_TEXT)
        return decode_text(field, event->arena, bytes, length);
    if (field->meaning == MEANS_IP_ADDRESS && (length == 4 || length == 16))
        return bytes_value(event->arena, VALUE_IP_ADDRESS, bytes, length);
    if (field->meaning == MEANS_SOCKET_ADDRESS &&
        (value = decode_socket_address(event->arena, bytes, length)))
        return value;
    if (field->element_size == 1) {
        value = bytes_value(event->arena, VALUE_STRING, bytes, length);
        value->flags = VALUE_BINARY;
        return value;
    }

    size_t count = length / field->element_size;

    value = value_new(event->arena, VALUE_ARRAY, 0);
    value->count = (uint32_t)MIN(count, MAX_ELEMENTS);
    value->flags = count > MAX_ELEMENTS ? VALUE_CUT : 0;

    struct value **tail = &value->children;

    for (size_t i = 0; i < value->count; i++)
        value_link(&tail, NULL, decode_number(step, event, bytes + i * field->element_size));
    return value;
}

/* A probe's array of strings is a run of places. */
static struct value *decode_places(const struct field_step *step, const struct event_bytes *event)
{
    struct value *value = value_new(event->arena, VALUE_ARRAY, 0);
    struct value **tail = &value->children;
    struct event_field place = step->field;

    place.size = sizeof(uint32_t);
    for (; value->count < MIN(step->field.size / place.size, MAX_ELEMENTS); value->count++) {
        size_t length = 0;
        const uint8_t *bytes = event_field_bytes(&place, event->raw, event->size, &length);

        value_link(&tail, NULL, decode_text(&place, event->arena, bytes, bytes ? length : 0));
        place.offset += place.size;
    }
    return value;
}

/* Moves the value at `*link`, which is the last, into the structs around it. Gives the new end. */
static struct value **nest_member(const struct field_step *step, struct arena *arena,
                                  struct value **first, struct value **link)
{
    struct value *member = *link, **list = first, *holder = NULL;

    *link = NULL;
    member->name = step->path[step->depth];
    for (size_t level = 0; level <= step->depth; level++) {
        struct value *last = NULL;

        for (; *list; list = &last->next)
            last = *list;
        if (level == step->depth || !last || last->kind != VALUE_STRUCT ||
            strcmp(last->name, step->path[level]) != 0) {
            last = *list = level == step->depth ? member : value_new(arena, VALUE_STRUCT, 0);
            last->name = step->path[level];
            if (holder)
                holder->count++;
        }
        holder = last;
        list = &last->children;
    }
    return *link ? &(*link)->next : link;
}

const struct value *field_plan_run(const struct field_plan *plan, const struct event_bytes *event)
{
    struct value *first = NULL;
    struct value **tail = &first;

    for (const struct field_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        const struct event_field *field = &step->field;
        size_t length;
        const uint8_t *bytes = event_field_bytes(field, event->raw, event->size, &length);
        struct value **link = tail;

        if (!bytes)
            continue;
        if (field->bit && event_field_is_unreadable(field, event->raw, event->size))
            value_link(&tail, field->name, value_new(event->arena, VALUE_ADDRESS, 0))->flags =
                VALUE_UNREADABLE | VALUE_CUT;
        else if (field->shape == FIELD_NUMBER)
            value_link(&tail, field->name, decode_number(step, event, bytes));
        else if (field->shape != FIELD_ARRAY && field->size > sizeof(uint32_t))
            value_link(&tail, field->name, decode_places(step, event));
        else
            value_link(&tail, field->name, decode_array(step, event, bytes, length));
        if (step->path)
            tail = nest_member(step, event->arena, &first, link);
    }
    return first;
}
