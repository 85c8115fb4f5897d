/* The fields of structs and the arguments of calls. */
#include "abi/table.h"
#include "decode/walk.h"

struct member_list {
    struct value *parent, **end;
    bool is_arguments;
};

static void add_members(struct type_walk *walk, uint32_t index, struct member_list *list);

static inline struct value *walk_stored(struct type_walk *walk, const struct member_node *member)
{
    struct value_bytes *owner = &walk->structs[walk->depth];

    if (member->offset > owner->length) {
        owner->is_stopped |= member->offset < owner->length + owner->unread;
        return NULL;
    }

    struct value_bytes place = {owner->bytes + member->offset, owner->length - member->offset,
                                owner->address + member->offset, .unread = owner->unread};
    struct value *value = walk_type(walk, member->type, &place);

    if (!value && place.is_missing && place.unread)
        owner->is_stopped = true;
    return value;
}

static struct value *walk_member(struct type_walk *walk, const struct member_node *member)
{
    uint64_t computed;
    struct value_bytes place = {.bytes = (const uint8_t *)&computed, .length = sizeof(computed)};

    if (!member->value)
        return walk_stored(walk, member);
    computed = walk_evaluate(walk, member->value);
    /* Values may point into their bytes. */
    if (type_nodes[member->type].code > TYPE_POINTER)
        place.bytes = (void *)arena_copy(&walk->public.arena, &computed, sizeof(computed));
    return walk_type(walk, member->type, &place);
}

static bool is_present(struct type_walk *walk, const struct member_node *member)
{
    return !member->condition || walk_evaluate(walk, member->condition);
}

/* Of several results or details, the first that applies counts. */
static void walk_outcome(struct type_walk *walk, const struct member_node *member)
{
    struct value **outcome = member->role == MEMBER_RESULT ? &walk->result : &walk->detail;

    if (*outcome || !walk->public.has_returned ||
        (member->role == MEMBER_RESULT && syscall_error(walk->public.result)))
        return;
    walk->public.phase = PHASE_EXIT;
    if (is_present(walk, member))
        *outcome = walk_member(walk, member);
    walk->public.phase = PHASE_ENTRY;
}

static inline void append(struct type_walk *walk, const struct member_node *member,
                          struct member_list *list, struct value *value)
{
    if (!value || UNLIKELY(walk->structs[walk->depth].is_stopped))
        return;
    value->name = node_names + member->name;
    value->flags |= list->is_arguments ? walk->marks : 0;
    *list->end = value;
    list->end = &value->next;
    list->parent->count++;
}

static void add_member(struct type_walk *walk, const struct member_node *member,
                       struct member_list *list);

/* If the struct was not captured at entry, what it is now must do. */
static void add_as_at_entry(struct type_walk *walk, const struct member_node *member,
                            struct member_list *list)
{
    struct value_bytes *owner = &walk->structs[walk->depth];
    const uint8_t *now = owner->bytes;

    walk->public.phase = PHASE_ENTRY;
    owner->bytes = decoding_read(&walk->public, owner->address, owner->length) ?: now;
    add_member(walk, member, list);
    owner->bytes = now;
    walk->public.phase = PHASE_EXIT;
}

static NOINLINE void add_member(struct type_walk *walk, const struct member_node *member,
                                struct member_list *list)
{
    if (member->role > MEMBER_SPLICED) {
        walk_outcome(walk, member);
        return;
    }
    if (member->options & MEMBER_IS_EARLY && walk->public.phase == PHASE_EXIT) {
        add_as_at_entry(walk, member, list);
        return;
    }
    if (!is_present(walk, member))
        return;
    walk->marks |= member->options & MEMBER_IS_LATE ? VALUE_AT_EXIT : 0;
    if (member->role == MEMBER_SPLICED)
        add_members(walk, member->type, list);
    else
        append(walk, member, list, walk_member(walk, member));
}

static void add_members(struct type_walk *walk, uint32_t index, struct member_list *list)
{
    if (type_nodes[index].code == TYPE_SWITCH)
        index = walk_choose(walk, &type_nodes[index]);

    const struct type_node *type = &type_nodes[index];
    const struct member_node *member = &member_nodes[type->first];
    uint8_t left_out = walk->public.options.verbose ? 0 : MEMBER_IS_VERBOSE;
    uint16_t marks = walk->marks;

    for (const struct member_node *end = member + type->count; member < end; member++) {
        if (member->options & left_out && member->role <= MEMBER_SPLICED) {
            if (!(list->parent->flags & VALUE_CUT) && is_present(walk, member))
                list->parent->flags |= VALUE_CUT;
            continue;
        }
        if (list->is_arguments)
            walk->marks = marks;
        if (member->role | member->options | member->condition | member->value)
            add_member(walk, member, list);
        else
            append(walk, member, list, walk_stored(walk, member));
    }
}

struct value *walk_struct(struct type_walk *walk, const struct type_node *type,
                          struct value_bytes *place)
{
    /* Bytes that are at hand may be fewer than the struct has: it is then an older version. */
    if (!place->bytes && !walk_fetch(walk, place, type->size, type->size) &&
        !(place->unread && walk_keeps_part(walk, type)))
        return NULL;
    place->is_missing = type->size && !place->length;
    if (place->is_missing)
        return NULL;

    struct value *value = value_new(&walk->public.arena, VALUE_STRUCT, 0);
    struct member_list list = {value, &value->children, type->form == FORM_subcall};

    walk->structs[++walk->depth] = *place;
    add_members(walk, (uint32_t)(type - type_nodes), &list);
    if (!walk->structs[walk->depth--].is_stopped)
        return value;
    value_ends_unreadable(value, place->address + place->length);
    place->is_missing = !value->children && place->length < type->size;
    return place->is_missing ? NULL : value;
}

struct value *walk_arguments(struct type_walk *walk, uint32_t signature)
{
    struct value all;

    all.children = NULL;
    all.count = all.flags = 0;
    add_members(walk, signature, &(struct member_list){&all, &all.children, true});
    return all.children;
}
