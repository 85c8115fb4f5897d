/* Numbers, pointers, switches, and the types that wrap another. */
#include "decode/walk.h"

#include <fcntl.h>

#include "record/request.h"

/* The kernel's 32-bit encoding, and the C library's extension of it to 64 bits. */
static uint64_t split_device(uint64_t device)
{
    uint64_t major = (device >> 8 & 0xfff) | (device >> 32 & 0xfffff000);
    uint64_t minor = (device & 0xff) | (device >> 12 & 0xffffff00);

    return major << 32 | minor;
}

static void forget_own_names(struct value *value)
{
    const struct constant **names = (const struct constant **)value->constants;
    uint32_t count = value->count;

    value->count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (names[i]->is_own)
            value->unnamed |= names[i]->value;
        else
            names[value->count++] = names[i];
    }
}

void walk_name_constants(struct type_walk *walk, struct value *value,
                         const struct constant_set *set)
{
    value_name_constants(value, set, &walk->public.arena);
    if (walk->public.options.for_strace)
        forget_own_names(value);
}

/* A program passes the same few flags again and again, and a set can have dozens to search. */
static NOINLINE void name_constants(struct type_walk *walk, struct value *value,
                                    const struct constant_set *set)
{
    size_t place = ((uintptr_t)set + value->raw) % ARRAY_SIZE(walk->last_flags);
    struct named_flags *last = &walk->last_flags[place];

    if (last->set == set && last->value.raw == value->raw && last->value.size == value->size) {
        *value = last->value;
        value->constants = memcpy(arena_alloc(&walk->public.arena, sizeof(last->names)),
                                  last->names, sizeof(last->names));
        return;
    }
    walk_name_constants(walk, value, set);
    if (set->is_flags && value->count <= ARRAY_SIZE(last->names)) {
        last->set = set;
        last->value = *value;
        for (uint32_t i = 0; i < value->count; i++)
            last->names[i] = value->constants[i];
    }
}

/* For a number that only has some names, such as AT_FDCWD. */
static NOINLINE void name_if_special(struct type_walk *walk, struct value *value,
                                     const struct constant_set *set)
{
    const struct constant *name = constant_set_choose(set, value->raw);
    uint8_t kind = value->kind;

    if (!name || (name->is_own && walk->public.options.for_strace))
        return;
    value_name_constants(value, set, &walk->public.arena);
    if (kind == VALUE_DESCRIPTOR)
        value->kind = kind;
    if (kind == VALUE_DESCRIPTOR && (int32_t)value->raw == AT_FDCWD)
        value->descriptor = walk_find_descriptor(walk, AT_FDCWD);
    if (kind == VALUE_SIGNED || kind == VALUE_UNSIGNED)
        value->form = FORM_named_number;
}

static struct value *walk_number(struct type_walk *walk, const struct type_node *type,
                                 struct value_bytes *place)
{
    if ((!place->bytes || place->length < type->size) &&
        !walk_fetch(walk, place, type->size, type->size))
        return NULL;

    uint64_t raw = read_number(place->bytes, type->size, type->options & TYPE_IS_SIGNED);
    struct value *value = value_new(&walk->public.arena, type->kind, raw);

    value->size = (uint8_t)type->size;
    if (type->options & TYPE_IS_BIG_ENDIAN)
        value->raw = __builtin_bswap64(raw) >> (64 - 8 * type->size);
    if (type->kind == VALUE_CONSTANTS) {
        name_constants(walk, value, &constant_sets[type->inner]);
        return value;
    }
    if (type->kind == VALUE_DESCRIPTOR) {
        value->raw = (uint64_t)(int32_t)raw;
        value->descriptor = (int32_t)raw < 0 ? NULL : walk_find_descriptor(walk, (int32_t)raw);
        if (UNLIKELY(is_ring_descriptor(value->raw)) && !walk->is_request)
            value->kind = VALUE_SIGNED; /* in a syscall it stands for nothing */
    } else if (type->kind == VALUE_DEVICE) {
        value->raw = split_device(raw);
    }
    if (type->inner)
        name_if_special(walk, value, &constant_sets[type->inner]);
    return value;
}

static struct value *address_value(struct type_walk *walk, uint64_t address)
{
    struct value *value = value_new(&walk->public.arena, VALUE_ADDRESS, address);

    value->size = (uint8_t)walk->public.word_size;
    return value;
}

static struct value *follow(struct type_walk *walk, const struct type_node *pointer,
                            uint64_t address, enum chunk_phase phase)
{
    enum chunk_phase outer = walk->public.phase;
    struct value_bytes place = {.address = address};

    walk->public.phase = phase;

    struct value *value = walk_type(walk, pointer->inner, &place);

    walk->public.phase = outer;
    if (!value) {
        value = address_value(walk, address);
        value->flags = place.unread ? VALUE_UNREADABLE : 0;
    } else if (!(value->flags & VALUE_INDIRECT)) {
        value->flags |= VALUE_INDIRECT;
        value->address = address;
    }
    return value;
}

static bool holds(struct type_walk *walk, const struct type_node *pointer, enum chunk_phase phase)
{
    enum chunk_phase outer = walk->public.phase;
    uint16_t marks = walk->marks;

    walk->public.phase = phase;

    bool is_true = walk_evaluate(walk, pointer->expression);

    walk->public.phase = outer;
    if (pointer->kind == DIRECTION_IN_OUT)
        walk->marks = marks;
    return is_true;
}

static bool is_written(struct type_walk *walk, const struct type_node *pointer)
{
    return walk->public.has_returned &&
           (pointer->expression ? holds(walk, pointer, PHASE_EXIT) : walk->public.result >= 0);
}

static struct value *change_of(struct type_walk *walk, struct value *before, struct value *after)
{
    struct value *change = value_new(&walk->public.arena, VALUE_CHANGE, 0);

    change->children = before;
    change->count = 2;
    change->flags = after->flags & VALUE_INDIRECT;
    change->address = after->address;
    before->next = after;
    return change;
}

static struct value *follow_twice(struct type_walk *walk, const struct type_node *type,
                                  uint64_t address)
{
    struct value *before = follow(walk, type, address, PHASE_ENTRY);

    if (!(before->flags & VALUE_INDIRECT) || !is_written(walk, type))
        return before;

    struct value *after = follow(walk, type, address, PHASE_EXIT);

    return after->flags & VALUE_INDIRECT ? change_of(walk, before, after) : before;
}

static struct value *walk_pointer(struct type_walk *walk, const struct type_node *type,
                                  struct value_bytes *place)
{
    if (!walk_fetch(walk, place, type->size, type->size))
        return NULL;

    uint64_t address = read_number(place->bytes, type->size, false);
    enum chunk_phase phase = type->kind == DIRECTION_IN ? PHASE_ENTRY : walk->public.phase;
    bool is_output = type->kind == DIRECTION_OUT || type->kind == DIRECTION_UPDATE;

    if (walk->public.options.no_deref && !(type->options & TYPE_LEADS_TO_PATH))
        return address_value(walk, address);
    walk->marks |= is_output ? VALUE_AT_EXIT : 0;
    if (!address) {
        /* A NULL buffer has its share of a budget too, as it has in the capture plan. */
        if (walk->budget != UINT64_MAX && type_nodes[type->inner].code == TYPE_BYTES)
            walk_evaluate(walk, type_nodes[type->inner].expression);
        return address_value(walk, address);
    }
    if (type->kind == DIRECTION_IN_OUT) {
        walk->marks |= VALUE_IN_AND_OUT;
        return follow_twice(walk, type, address);
    }
    if (is_output ? !is_written(walk, type) : type->expression && !holds(walk, type, phase))
        return address_value(walk, address);
    return follow(walk, type, address, is_output ? PHASE_EXIT : phase);
}

uint32_t walk_choose(struct type_walk *walk, const struct type_node *type)
{
    const struct choice_node *choices = &choice_nodes[type->first];
    uint64_t selector = walk_evaluate(walk, type->expression);
    uint32_t low = 0, high = type->count;

    while (low < high) {
        uint32_t middle = (low + high) / 2;

        if (choices[middle].value == selector)
            return choices[middle].type;
        if (choices[middle].value < selector)
            low = middle + 1;
        else
            high = middle;
    }
    return type->inner;
}

/* A recording may be from when the description asked for less of a struct. */
static COLD struct value *walk_shorter_copy(struct type_walk *walk, const struct type_node *type,
                                            struct value_bytes *place)
{
    const struct type_node *inner = &type_nodes[type->inner];

    if (!place->length || inner->code != TYPE_STRUCT ||
        place->length < MIN(type->count, inner->size))
        return NULL;

    struct value *value = walk_type(walk, type->inner, place);

    if (value && place->length != inner->size)
        value->flags |= VALUE_CUT;
    return value;
}

static struct value *walk_sized(struct type_walk *walk, const struct type_node *type,
                                struct value_bytes *place)
{
    uint64_t given = walk_evaluate(walk, type->expression);
    uint64_t wanted = MIN(given, type->max);
    bool is_inline = place->bytes;
    uint64_t least = is_inline ? type->count : wanted;

    if ((int64_t)given < type->count)
        return NULL;
    walk_fetch(walk, place, wanted, least);
    if (UNLIKELY(place->unread)) {
        least = walk->public.options.for_strace ? MIN(wanted, type_nodes[type->inner].size) : 1;
        place->is_missing = !walk_keeps_part(walk, type) || place->length < least;
    }
    if (place->is_missing)
        return place->unread || is_inline ? NULL : walk_shorter_copy(walk, type, place);

    size_t whole = type_nodes[type->inner].size;

    if (UNLIKELY(type->options & TYPE_IS_ZERO_EXTENDED) && !place->unread &&
        place->length < whole) {
        place->bytes = memcpy(arena_alloc(&walk->public.arena, whole), place->bytes, place->length);
        place->length = whole;
    }
    return walk_type(walk, type->inner, place);
}

static struct value *walk_budget(struct type_walk *walk, const struct type_node *type,
                                 struct value_bytes *place)
{
    uint64_t outer = walk->budget;

    walk->budget = walk_evaluate(walk, type->expression);

    struct value *value = walk_type(walk, type->inner, place);

    walk->budget = outer;
    return value;
}

static struct value *walk_changed(struct type_walk *walk, const struct type_node *type,
                                  struct value_bytes *place)
{
    struct value *after = walk_type(walk, type->inner, place);
    struct value_bytes earlier = {.address = place->address};

    if (!after || walk->public.phase != PHASE_EXIT)
        return after;
    walk->public.phase = PHASE_ENTRY;

    struct value *before = walk_type(walk, type->inner, &earlier);

    walk->public.phase = PHASE_EXIT;
    if (!before || memcmp(earlier.bytes, place->bytes, MIN(earlier.length, place->length)) == 0)
        return after;
    return change_of(walk, before, after);
}

/* A decoder counts on whole buffers and structs, unless their description says otherwise. */
static COLD bool decoder_takes(const struct type_node *type, const struct value *unreadable)
{
    while (type->code == TYPE_VIA || type->code == TYPE_POINTER)
        type = &type_nodes[type->inner];
    return type->options & TYPE_IS_PARTIAL || unreadable->kind == VALUE_ARRAY ||
           unreadable->kind == VALUE_ADDRESS;
}

static struct value *walk_via(struct type_walk *walk, const struct type_node *type,
                              struct value_bytes *place)
{
#define DECODER_ADDRESS(name) decode_##name,
    static struct value *(*const decoders[])(
        struct decoding *, struct value *, const uint64_t *) = {FOR_EACH_DECODER(DECODER_ADDRESS)};
    struct value *value = walk_type(walk, type->inner, place);
    uint64_t operands[DECODER_OPERANDS] = {0};

    if (!value)
        return NULL;
    if (!value->address)
        value->address = place->address;
    if (UNLIKELY(value->flags & VALUE_UNREADABLE) && !decoder_takes(type, value)) {
        if (value->kind == VALUE_STRING)
            value->count = MIN(value->count, walk->public.options.string_limit);
        value->flags |= VALUE_UNSHAPED;
        return value;
    }
    for (uint32_t i = 0; i < type->count; i++)
        operands[i] = walk_evaluate(walk, member_nodes[type->first + i].value);
    return decoders[type->max](&walk->public, value, operands);
}

static struct value *walk_switch(struct type_walk *walk, const struct type_node *type,
                                 struct value_bytes *place)
{
    return walk_type(walk, walk_choose(walk, type), place);
}

struct value *walk_type(struct type_walk *walk, uint32_t index, struct value_bytes *place)
{
    static struct value *(*const walkers[])(struct type_walk *, const struct type_node *,
                                            struct value_bytes *) = {
        [TYPE_NUMBER] = walk_number,     [TYPE_POINTER] = walk_pointer,
        [TYPE_BYTES] = walk_bytes,       [TYPE_STRING] = walk_string,
        [TYPE_ARRAY] = walk_array,       [TYPE_LIST] = walk_list,
        [TYPE_SEQUENCE] = walk_sequence, [TYPE_STRUCT] = walk_struct,
        [TYPE_SWITCH] = walk_switch,     [TYPE_SIZED] = walk_sized,
        [TYPE_BUDGET] = walk_budget,     [TYPE_CHANGED] = walk_changed,
        [TYPE_VIA] = walk_via,           [TYPE_ATTRIBUTES] = walk_attributes,
        [TYPE_MESSAGES] = walk_messages, [TYPE_PAYLOAD] = walk_payload,

        [TYPE_CHAIN] = walk_chain,
    };
    const struct type_node *type = &type_nodes[index];
    struct value *value = index ? walkers[type->code](walk, type, place) : NULL;

    if (value) {
        walk->effort -= EFFORT_OF_A_VALUE;
        value->flags |= type->flags;
        if (type->form && !(value->flags & VALUE_UNSHAPED))
            value->form = type->form;
    }
    return value;
}
