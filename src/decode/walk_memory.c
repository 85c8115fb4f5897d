/* Buffers, strings and the kinds of array. */
#include "decode/walk.h"

static struct value *text_value(struct type_walk *walk, const struct type_node *type,
                                const struct value_bytes *place, bool is_cut)
{
    struct value *value = value_new(&walk->public.arena, type->kind, 0);

    value->bytes = place->bytes;
    value->count = (uint32_t)place->length;
    value->flags = is_cut ? VALUE_CUT : 0;
    if (UNLIKELY(place->unread)) {
        value->kind = VALUE_STRING; /* the start of a path names no file */
        value->raw = place->length + place->unread;
        value_ends_unreadable(value, place->address + place->length);
    }
    return value;
}

static struct value *descriptor_set(struct type_walk *walk, const struct value_bytes *place,
                                    bool is_cut)
{
    struct value *array = value_new(&walk->public.arena, VALUE_ARRAY, 0), **end = &array->children;

    for (size_t i = 0; i < place->length; i++) {
        for (unsigned bits = place->bytes[i]; bits; bits &= bits - 1) {
            *end = decoding_descriptor(&walk->public, 8 * (int32_t)i + __builtin_ctz(bits));
            end = &(*end)->next;
            array->count++;
        }
    }
    array->flags = is_cut ? VALUE_CUT : 0;
    if (place->unread)
        value_ends_unreadable(array, place->address + place->length);
    return array;
}

/* For a place that ends in unreadable memory. Sets `is_missing` to the opposite. */
static COLD bool shows_start(const struct type_walk *walk, const struct type_node *type,
                             struct value_bytes *place)
{
    place->is_missing = !place->length || !walk_keeps_part(walk, type);
    return !place->is_missing;
}

/*
 * Of what it is going to cut, strace reads one byte or element more, and all of it must be there.
 * Its view has that much captured.
 */
static NOINLINE bool faults_after_limit(struct type_walk *walk, const struct value_bytes *place,
                                        uint64_t length)
{
    struct value_bytes more = {.address = place->address};

    return !walk_fetch(walk, &more, length, length) && more.unread;
}

struct value *walk_bytes(struct type_walk *walk, const struct type_node *type,
                         struct value_bytes *place)
{
    uint64_t length = walk_evaluate(walk, type->expression);
    uint64_t limit = type->max ? type->max : walk->public.options.string_limit;
    bool is_inline = place->bytes;

    if (!walk_fetch(walk, place, MIN(length, limit), is_inline ? type->size : 0))
        return NULL;

    const uint8_t *end =
        type->options & TYPE_IS_TERMINATED ? memchr(place->bytes, 0, place->length) : NULL;

    /* Only an array of a fixed size is needed beyond its terminator. */
    if (end && !is_inline && !type->size) {
        place->unread = 0;
        length = place->length;
    }
    if (place->unread && !shows_start(walk, type, place))
        return NULL;
    if (walk->public.options.for_strace && length > limit && !type->max && !is_inline &&
        !(type->options & TYPE_IS_PARTIAL) && faults_after_limit(walk, place, limit + 1)) {
        place->unread = 1;
        return NULL;
    }
    if (type->kind == VALUE_IP_ADDRESS && place->length != 4 && place->length != 16)
        return NULL;
    if (type->kind == VALUE_DESCRIPTOR)
        return descriptor_set(walk, place, place->length < length);

    struct value *value = text_value(walk, type, place, place->length < length);

    if (UNLIKELY(!end && type->options & TYPE_IS_TERMINATED && place->length < length)) {
        const char *next = decoding_read(&walk->public, place->address + place->length, 1);

        if (next && !*next)
            end = place->bytes + place->length;
    }
    if (end) {
        value->count = (uint32_t)(end - place->bytes);
        value->flags = 0;
    } else if (type->options & TYPE_IS_TERMINATED && walk->public.options.for_strace &&
               type->size && value->count == type->size) {
        value->count--; /* strace takes the last byte for the place of the terminator */
        value->flags |= VALUE_CUT;
    }
    return value;
}

struct value *walk_string(struct type_walk *walk, const struct type_node *type,
                          struct value_bytes *place)
{
    size_t limit = type->max ? type->max : walk->public.options.string_limit;
    bool is_cut;

    return walk_fetch_string(walk, place, limit, &is_cut) ||
                   (place->unread && shows_start(walk, type, place))
               ? text_value(walk, type, place, is_cut)
               : NULL;
}

struct elements {
    struct value *array, **end;
};

static struct elements begin_elements(struct type_walk *walk)
{
    struct value *array = value_new(&walk->public.arena, VALUE_ARRAY, 0);

    return (struct elements){array, &array->children};
}

static void add_element(struct type_walk *walk, struct elements *elements, uint32_t type,
                        const struct value_bytes *whole, size_t offset, size_t length)
{
    size_t present = MIN(length, whole->length - offset);
    struct value_bytes place = {whole->bytes + offset, present, whole->address + offset,
                                .unread = (uint32_t)(length - present)};

    if (walk->effort <= 0) {
        elements->array->flags |= VALUE_CUT;
        return;
    }

    struct value *element = walk_type(walk, type, &place);

    if (element) {
        *elements->end = element;
        elements->end = &element->next;
        elements->array->count++;
    }
}

static struct value *array_of(struct type_walk *walk, const struct type_node *type,
                              const struct value_bytes *place, size_t count, bool is_cut)
{
    struct elements elements = begin_elements(walk);
    size_t size = type_nodes[type->inner].size;

    for (size_t i = 0; i < count; i++)
        add_element(walk, &elements, type->inner, place, i * size, size);
    if (is_cut)
        elements.array->flags |= VALUE_CUT;
    if (is_cut && place->unread)
        value_ends_unreadable(elements.array, place->address + count * size);
    return elements.array;
}

struct value *walk_array(struct type_walk *walk, const struct type_node *type,
                         struct value_bytes *place)
{
    uint64_t count = walk_evaluate(walk, type->expression);
    uint64_t limit = type->max ? type->max : walk->public.options.array_limit;
    uint64_t size = type_nodes[type->inner].size, wanted = MIN(count, limit) * size;
    bool is_for_strace = walk->public.options.for_strace && !place->bytes;
    bool ends_early = walk->public.options.for_strace && place->bytes && place->unread &&
                      place->length < wanted + size;

    if (is_for_strace && count > (UINT64_MAX - place->address) / size)
        return NULL;
    if (!walk_fetch(walk, place, wanted, MIN(wanted, size)))
        return NULL;
    if (is_for_strace && count > limit && !type->max && !place->unread)
        place->unread = faults_after_limit(walk, place, wanted + size);
    if (ends_early && !place->unread)
        place->unread = 1;
    return array_of(walk, type, place, place->length / size, place->length / size < count);
}

struct value *walk_list(struct type_walk *walk, const struct type_node *type,
                        struct value_bytes *place)
{
    uint64_t limit = type->max ? type->max : walk->public.options.array_limit;
    unsigned size = type_nodes[type->inner].size;

    if (!walk_fetch(walk, place, (limit + 1) * size, size))
        return NULL;

    size_t present = place->length / size, count = 0;

    while (count < present && read_number(place->bytes + count * size, size, false))
        count++;
    return array_of(walk, type, place, MIN(count, limit), count == present);
}

/* Its `raw` counts all records, also those beyond the array limit. */
struct value *walk_sequence(struct type_walk *walk, const struct type_node *type,
                            struct value_bytes *place)
{
    uint64_t total = walk_evaluate(walk, type->expression), wanted = MIN(total, type->max);
    size_t least = type_nodes[type->inner].size, offset = 0;

    walk_fetch(walk, place, wanted, place->bytes ? 0 : wanted);
    if (place->unread)
        place->is_missing = place->length < least || !walk_keeps_part(walk, type);
    if (place->is_missing)
        return NULL;

    struct elements elements = begin_elements(walk);
    struct value *array = elements.array;

    while (offset + least <= place->length) {
        uint64_t stated = read_number(place->bytes + offset + type->first, type->count, false);
        size_t length = MIN(MAX(stated, least), place->length + place->unread - offset);

        if (array->raw++ < walk->public.options.array_limit)
            add_element(walk, &elements, type->inner, place, offset, length);
        else
            array->flags |= VALUE_CUT;
        offset += (length + type->alignment - 1) & -(size_t)type->alignment;
        if (stated < least)
            break;
    }
    if (offset < total)
        array->flags |= VALUE_CUT;
    if (offset < total && place->unread && offset + least > place->length)
        value_ends_unreadable(array, place->address + offset);
    return array;
}
