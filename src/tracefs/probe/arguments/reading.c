/* Chooses the fetch and the kernel's type that show an object. */
#include <errno.h>
#include <inttypes.h>

#include "tracefs/probe/object.h"

enum {
    LONGEST_ARRAY = 64
};

/* Plain char is text; unsigned char is more often bytes. */
static bool is_text(const struct type *holder)
{
    struct type inner = type_plain(type_inner(holder));

    return inner.is_character && inner.name && strcmp(inner.name, "char") == 0;
}

static bool is_word(uint64_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

static const char *number_type(struct arena *arena, const struct type *type, const char *letter)
{
    const char *own = type->is_signed                                         ? "s"
                      : type->kind == TYPE_INTEGER || type->kind == TYPE_ENUM ? "u"
                                                                              : "x";

    if (!is_word(type->size) || type->kind == TYPE_OTHER)
        return NULL;
    return probe_printf(arena, "%s%" PRIu64, letter ? letter : own, type->size * 8);
}

static int read_string(struct site *site, struct object *object, const char *expression,
                       struct reading *reading, struct error *error)
{
    struct type type = type_plain(object->type);

    if (type.kind == TYPE_POINTER || (type.kind == TYPE_INTEGER && type.size == 8))
        object_dereference(site, object);
    else if (type.kind != TYPE_ARRAY && type.kind != TYPE_OTHER && !type.is_character)
        return error_set(error, EINVAL, "'%s' is not a pointer or an array, so it is no string",
                         expression);
    reading->fetch = storage_part(&object->storage, object->offset, 1);
    if (!reading->fetch.in_memory)
        reading->fetch.base = FETCH_NOTHING;
    if (reading->fetch.user_memory)
        reading->type = "ustring";
    reading->fetch.user_memory = false;
    if (site->target->kind == TARGET_USER)
        reading->type = "string";
    return 0;
}

/* Reads the smallest aligned word that holds the bits, or else a word from their first byte. */
static void read_bits(struct site *site, const struct object *object, struct reading *reading)
{
    uint64_t size = MAX(type_size(object->type), 1), start = object->offset / size * size;
    uint64_t shift = (object->offset - start) * 8 + object->bit_shift;

    if (shift + object->bit_size > size * 8 || !is_word(size)) {
        start = object->offset;
        shift = object->bit_shift;
        for (size = 1; size < 8 && shift + object->bit_size > size * 8;)
            size *= 2;
    }
    reading->fetch = storage_part(&object->storage, start, size);
    shift += reading->fetch.shift;
    size = reading->fetch.shift ? 8 : size;
    if (shift + object->bit_size > size * 8)
        reading->fetch.base = FETCH_NOTHING;
    reading->fetch.shift = 0;
    reading->type =
        probe_printf(site->arena, "b%u@%" PRIu64 "/%" PRIu64, object->bit_size, shift, size * 8);
}

static int read_value(struct site *site, struct object *object, const char *expression,
                      struct reading *reading, struct error *error)
{
    struct type type = type_plain(object->type);
    const char *letter = reading->type && !reading->type[1] ? reading->type : NULL;
    bool array = type.kind == TYPE_ARRAY;
    struct type element = array ? type_plain(type_inner(&type)) : type;

    reading->fetch = storage_part(&object->storage, object->offset, MIN(type_size(type), 8));
    if (reading->type && !letter && !reading->fetch.shift)
        return 0;
    if (reading->fetch.shift) {
        /* The kernel shifts only as an unsigned bitfield. */
        bool unsigned_enough = !type.is_signed || (reading->type && *reading->type != 's');

        object->bit_size = (uint32_t)type.size * 8;
        read_bits(site, object, reading);
        reading->fetch.base = unsigned_enough ? reading->fetch.base : FETCH_NOTHING;
        return 0;
    }
    reading->type = number_type(site->arena, &element, letter);
    if (array && reading->type && type.count && type.count <= LONGEST_ARRAY)
        reading->type = probe_printf(site->arena, "%s[%" PRIu64 "]", reading->type, type.count);
    else if (array)
        return error_set(error, EISDIR, "'%s' is an array; choose an element, as in %s[0]",
                         expression, expression);
    else if (type.kind == TYPE_OTHER && !type.size)
        return error_set(error, EISDIR, "'%s' has no known type; give it one, as in %s:x64",
                         expression, expression);
    else if (!reading->type)
        return error_set(error, EISDIR, "'%s' is %s; %s give a type, as in %s:x64", expression,
                         type_is_record(&type) ? "a struct" : "of no size that a probe can read",
                         type_is_record(&type) ? "choose a member, or" : "to read part of it,",
                         expression);
    return 0;
}

int object_read(struct site *site, struct object *object, const char *expression, bool by_type,
                struct reading *reading, struct error *error)
{
    struct type type = type_plain(object->type);

    if (type.is_reference && type_plain(type_inner(&type)).kind <= TYPE_POINTER) {
        object_dereference(site, object);
        type = type_plain(object->type);
    }
    if (!reading->type && (type.kind == TYPE_ARRAY || (type.kind == TYPE_POINTER && by_type)) &&
        is_text(&type))
        reading->type = "string";
    if (reading->type &&
        (strcmp(reading->type, "string") == 0 || strcmp(reading->type, "ustring") == 0))
        return read_string(site, object, expression, reading, error);
    if (!object->bit_size)
        return read_value(site, object, expression, reading, error);
    read_bits(site, object, reading);
    return 0;
}
