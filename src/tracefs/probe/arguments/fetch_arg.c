/* Chooses the fetch and the kernel's type that show an lvalue. */
#include <errno.h>
#include <inttypes.h>

#include "tracefs/probe/lvalue.h"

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

static int read_string(struct probe_site *site, struct lvalue *lvalue, const char *expression,
                       struct fetch_arg *arg, struct error *error)
{
    struct type type = type_plain(lvalue->type);

    if (type.kind == TYPE_POINTER || (type.kind == TYPE_INTEGER && type.size == 8))
        lvalue_dereference(site, lvalue);
    else if (type.kind != TYPE_ARRAY && type.kind != TYPE_OTHER && !type.is_character)
        return error_set(error, EINVAL, "'%s' is not a pointer or an array, so it is no string",
                         expression);
    arg->fetch = storage_part(&lvalue->storage, lvalue->offset, 1);
    if (!arg->fetch.in_memory)
        arg->fetch.base = FETCH_NOTHING;
    if (arg->fetch.user_memory)
        arg->type = "ustring";
    arg->fetch.user_memory = false;
    if (site->target->kind == TARGET_USER)
        arg->type = "string";
    return 0;
}

/* Reads the smallest aligned word that holds the bits, or else a word from their first byte. */
static void read_bits(struct probe_site *site, const struct lvalue *lvalue, struct fetch_arg *arg)
{
    uint64_t size = MAX(type_size(lvalue->type), 1), start = lvalue->offset / size * size;
    uint64_t shift = (lvalue->offset - start) * 8 + lvalue->bit_shift;

    if (shift + lvalue->bit_size > size * 8 || !is_word(size)) {
        start = lvalue->offset;
        shift = lvalue->bit_shift;
        for (size = 1; size < 8 && shift + lvalue->bit_size > size * 8;)
            size *= 2;
    }
    arg->fetch = storage_part(&lvalue->storage, start, size);
    shift += arg->fetch.shift;
    size = arg->fetch.shift ? 8 : size;
    if (shift + lvalue->bit_size > size * 8)
        arg->fetch.base = FETCH_NOTHING;
    arg->fetch.shift = 0;
    arg->type =
        probe_printf(site->arena, "b%u@%" PRIu64 "/%" PRIu64, lvalue->bit_size, shift, size * 8);
}

static int read_value(struct probe_site *site, struct lvalue *lvalue, const char *expression,
                      bool by_type, struct fetch_arg *arg, struct error *error)
{
    struct type type = type_plain(lvalue->type);
    const char *letter = arg->type && !arg->type[1] ? arg->type : NULL;
    bool array = type.kind == TYPE_ARRAY;
    struct type element = array ? type_plain(type_inner(&type)) : type;

    arg->fetch = storage_part(&lvalue->storage, lvalue->offset, MIN(type_size(type), 8));
    if (arg->type && !letter && !arg->fetch.shift)
        return 0;
    if (arg->fetch.shift) {
        /* The kernel shifts only as an unsigned bitfield. In its own traces, weft puts the sign
         * back. */
        bool unsigned_enough = !type.is_signed || (arg->type && *arg->type != 's');

        if (!unsigned_enough && by_type) {
            arg->signed_bits = (uint32_t)type.size * 8;
            unsigned_enough = true;
        }
        lvalue->bit_size = (uint32_t)type.size * 8;
        read_bits(site, lvalue, arg);
        arg->fetch.base = unsigned_enough ? arg->fetch.base : FETCH_NOTHING;
        return 0;
    }
    arg->type = number_type(site->arena, &element, letter);
    if (array && arg->type && type.count && type.count <= LONGEST_ARRAY)
        arg->type = probe_printf(site->arena, "%s[%" PRIu64 "]", arg->type, type.count);
    else if (array)
        return error_set(error, EISDIR, "'%s' is an array; choose an element, as in %s[0]",
                         expression, expression);
    else if (type.kind == TYPE_OTHER && !type.size)
        return error_set(error, EISDIR, "'%s' has no known type; give it one, as in %s:x64",
                         expression, expression);
    else if (!arg->type)
        return error_set(error, EISDIR, "'%s' is %s; %s give a type, as in %s:x64", expression,
                         type_is_record(&type) ? "a struct" : "of no size that a probe can read",
                         type_is_record(&type) ? "choose a member, or" : "to read part of it,",
                         expression);
    return 0;
}

int lvalue_read(struct probe_site *site, struct lvalue *lvalue, const char *expression,
                bool by_type, struct fetch_arg *arg, struct error *error)
{
    struct type type = type_plain(lvalue->type);

    if (type.is_reference && type_plain(type_inner(&type)).kind <= TYPE_POINTER) {
        lvalue_dereference(site, lvalue);
        type = type_plain(lvalue->type);
    }
    if (!arg->type && (type.kind == TYPE_ARRAY || (type.kind == TYPE_POINTER && by_type)) &&
        is_text(&type))
        arg->type = "string";
    if (!arg->type && by_type && lvalue_is_capability_set(site, lvalue))
        arg->type = "x64";
    if (arg->type && (strcmp(arg->type, "string") == 0 || strcmp(arg->type, "ustring") == 0))
        return read_string(site, lvalue, expression, arg, error);
    if (!lvalue->bit_size)
        return read_value(site, lvalue, expression, by_type, arg, error);
    read_bits(site, lvalue, arg);
    return 0;
}
