/* Calls of probed functions, and changes of members: two readings of the same fields. */
#include "decode/event_parts.h"
#include "model/functions.h"

static struct value *run_plan(const struct field_plan *plan, struct arena *arena,
                              const struct record *record, const struct chunk *raw)
{
    const struct value *first =
        field_plan_run(plan, &(struct event_bytes){arena, record, raw ? chunk_data(raw) : NULL,
                                                   raw ? raw->length : 0});

    /* The line names the function already. */
    return (struct value *)(first && strcmp(first->name, "__probe_ip") == 0 ? first->next : first);
}

static bool is_same(const struct value *a, const struct value *b)
{
    if (a->kind != b->kind || a->raw != b->raw || a->count != b->count)
        return false;
    if (a->kind == VALUE_STRING)
        return memcmp(a->bytes, b->bytes, a->count) == 0;
    for (a = a->kind == VALUE_ARRAY || a->kind == VALUE_STRUCT ? a->children : NULL,
        b = b->children;
         a && b; a = a->next, b = b->next)
        if (!is_same(a, b))
            return false;
    return true;
}

static bool is_unknown(const struct value *value)
{
    return value->flags & VALUE_UNREADABLE && value->flags & VALUE_CUT;
}

/* Takes a field's value off a list. */
static struct value *take(struct value **list, const char *name)
{
    while (*list && strcmp((*list)->name, name) != 0)
        list = &(*list)->next;

    struct value *value = *list;

    if (value) {
        *list = value->next;
        value->next = NULL;
    }
    return value;
}

static struct value *change_of(struct arena *arena, struct value *before, struct value *after)
{
    struct value *change = value_new(arena, VALUE_CHANGE, 0);

    change->children = before;
    change->count = 2;
    before->next = after;
    return change;
}

const struct value *changes_decode(const struct field_plan *plan, const struct event_bytes *event)
{
    const struct chunk *now = record_find_chunk(event->record, CHUNK_RAW);
    const struct chunk *earlier = now ? chunk_next(event->record, now) : NULL;
    struct value *old = run_plan(plan, event->arena, event->record, earlier);
    struct value *new = run_plan(plan, event->arena, event->record, now);
    struct value *first = NULL, **tail = &first;

    while (new) {
        struct value *after = take(&new, new->name), *before = take(&old, after->name);
        struct value *shown = before ? change_of(event->arena, before, after) : after;

        shown->raw = before ? CHANGE_OF_STATE : shown->raw;
        value_link(&tail, after->name, shown);
    }
    return first;
}

/* Only in the kernel is a negative result known to be an errno. */
static struct value *as_result(const struct operation *call, const struct event_field *field,
                               struct arena *arena, struct value *value)
{
    if (value && value->kind == VALUE_CONSTANTS && !field->name_count && !function_errno(call))
        *value = (struct value){.kind = VALUE_SIGNED, .size = value->size, .raw = value->raw};
    else if (value && value->kind == VALUE_HEX && function_errno(call))
        field_name_errno(arena, value);
    return value;
}

void function_decode(const struct event_format *format, const struct field_plan *plan,
                     const struct operation *call, struct arena *arena,
                     struct decoded_call *decoded)
{
    const struct record *enter = &call->enter->header, *exit = (const struct record *)call->exit;
    struct value *before = run_plan(plan, arena, enter, record_find_chunk(enter, CHUNK_RAW));
    struct value *after = run_plan(plan, arena, exit, record_find_chunk(exit, CHUNK_RAW));
    struct value *first = NULL, **tail = &first;

    if (call->function->definition->flags & PROBE_HAS_RESULT && format->field_count) {
        const struct event_field *field = &format->fields[format->field_count - 1];

        /* The result comes last, also where it is a struct of several fields. */
        struct value *last = after;

        while (last && last->next)
            last = last->next;
        if (last)
            decoded->result = as_result(call, field, arena,
                                        take(&after, field->member ? last->name : field->name));
    }
    while (before) {
        struct value *value = take(&before, before->name), *later = take(&after, value->name);
        const char *name = value->name;

        if (later && is_unknown(value) && !is_unknown(later))
            (value = later)->flags |= VALUE_AT_EXIT;
        else if (later && !is_unknown(later) && !is_same(value, later))
            value = change_of(arena, value, later);
        value_link(&tail, name, value);
    }
    /* What is left comes from the result, or is a member that --fields has hidden. */
    if (event_type_has_members(call->function))
        after = NULL;
    for (*tail = after; after; after = after->next)
        after->flags |= VALUE_AT_EXIT;
    decoded->arguments = first;
}
