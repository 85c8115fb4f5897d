#include "decode/decoding.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

#include "decode/walk.h"

static struct type_walk *walk_of(struct decoding *decoding)
{
    return CONTAINER_OF(decoding, struct type_walk, public);
}

const void *decoding_read(struct decoding *decoding, uint64_t address, size_t length)
{
    struct value_bytes place = {.address = address};

    return walk_fetch(walk_of(decoding), &place, length, length) ? place.bytes : NULL;
}

struct value *decode_bytes_as(struct decoding *decoding, const char *type, const void *bytes,
                              size_t length)
{
    struct type_walk *walk = walk_of(decoding);
    struct value_bytes place = {.bytes = bytes, .length = length};
    uint32_t index = type_find(decoding->abi, type);
    unsigned base = walk->base, depth = walk->depth;

    if (!bytes || length < type_nodes[index].size)
        return NULL;
    if (type_nodes[index].code == TYPE_NUMBER)
        return walk_type(walk, index, &place);
    if (walk->effort <= 0 || depth + 1 + STRUCT_DEPTH_LIMIT > ARRAY_SIZE(walk->structs))
        return NULL;
    walk->base = walk->depth = depth + 1;

    struct value *value = walk_type(walk, index, &place);

    walk->base = base;
    walk->depth = depth;
    return value;
}

struct value *decode_number_as(struct decoding *decoding, const char *type, uint64_t number)
{
    return decode_bytes_as(decoding, type, arena_copy(&decoding->arena, &number, sizeof(number)),
                           sizeof(number));
}

struct value *decoding_descriptor(struct decoding *decoding, int32_t fd)
{
    struct value *value = value_new(&decoding->arena, VALUE_DESCRIPTOR, (uint64_t)fd);

    value->size = sizeof(fd);
    value->descriptor = walk_find_descriptor(walk_of(decoding), fd);
    return value;
}

int decoding_netlink_protocol(struct decoding *decoding, int32_t fd)
{
    enum chunk_phase phase = decoding->phase;
    const struct decoded_descriptor *descriptor = walk_find_descriptor(walk_of(decoding), fd);

    if (!descriptor && phase == PHASE_EXIT) {
        decoding->phase = PHASE_ENTRY;
        descriptor = walk_find_descriptor(walk_of(decoding), fd);
        decoding->phase = phase;
    }
    return descriptor && descriptor->socket && descriptor->socket->family == AF_NETLINK
               ? descriptor->socket->protocol
               : -1;
}

struct value *decoding_buffer(struct decoding *decoding, const void *bytes, size_t length)
{
    struct value *value = value_new(&decoding->arena, VALUE_STRING, 0);

    value->bytes = bytes;
    value->count = (uint32_t)MIN(length, decoding->options.string_limit);
    value->flags = value->count < length ? VALUE_CUT : 0;
    return value;
}

struct value *value_append(struct value *parent, const char *name, struct value *child)
{
    struct value **end = &parent->children;

    if (!child)
        return NULL;
    while (*end)
        end = &(*end)->next;
    child->name = name;
    child->next = NULL;
    parent->count++;
    return *end = child;
}

struct value *value_field(const struct value *parent, const char *name)
{
    struct value *child = parent && parent->kind == VALUE_STRUCT ? parent->children : NULL;

    while (child && strcmp(child->name, name) != 0)
        child = child->next;
    return child;
}

void value_keep_first(struct value *array, uint32_t count)
{
    struct value **end = &array->children;

    for (array->count = 0; *end && array->count < count; array->count++)
        end = &(*end)->next;
    *end = NULL;
}

void decoding_give_name(struct decoding *decoding, struct value *value, const char *name)
{
    struct constant *constant = arena_alloc(&decoding->arena, sizeof(*constant));
    const struct constant **list = arena_alloc(&decoding->arena, sizeof(*list));

    *constant = (struct constant){.name = name, .value = value->raw};
    *list = constant;
    value->kind = VALUE_CONSTANTS;
    value->constants = list;
    value->count = 1;
    value->unnamed = 0;
}

const char *decoding_printf(struct decoding *decoding, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    return arena_copy(&decoding->arena, text, strlen(text));
}
