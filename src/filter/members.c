#include "filter/members.h"

#include <errno.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/parse.h"
#include "model/functions.h"
#include "tracefs/event_format.h"
#include "tracefs/probe/resolve.h"

enum {
    MAX_IDLE_OBJECTS = 1 << 18
};

struct watched_object {
    uint64_t key;
    struct text seen; /* the fields when it was last seen; or empty */
    size_t calls;     /* of its methods that are in progress */
};

/* All methods of a trace have the same fields in the same places, but for their results. */
struct member_watch {
    struct member_options options;
    struct view *view;
    void (*pass)(struct view *view, const struct item *item);
    struct event_format *format; /* of the first method */
    const struct event_field *object;
    size_t count;    /* of the members, which follow it */
    uint32_t wanted; /* their bits */
    char *missing;   /* a name that is not among them; or NULL */
    struct map objects;
    size_t objects_kept;
    struct operation_marks counted; /* the calls that an object's `calls` has */
    struct text record;
};

static void choose_members(struct member_watch *watch)
{
    SCOPED(arena_free) struct arena arena = {0};

    for (size_t i = 1; i <= watch->count && !watch->options.names; i++)
        watch->wanted |= watch->object[i].bit;
    FOR_EACH_WORD(item, watch->options.names) {
        const char *name = probe_member_name(item, &arena);
        const char *holder = probe_printf(&arena, "%s.", name);
        uint32_t bits = 0;

        /* A small struct has a field for each of its members. */
        for (const struct event_field *field = watch->object; field <= watch->object + watch->count;
             field++)
            if (strcmp(field->name, name) == 0 || starts_with(field->member ?: "", holder))
                bits |= field->bit;
        watch->wanted |= bits;
        if (!bits && !watch->missing)
            watch->missing = xstrdup(item);
    }
}

static bool learn_format(struct member_watch *watch, const struct event_type *type)
{
    const struct chunk *text = record_find_chunk(type->definition, CHUNK_FORMAT);
    struct event_format *format = text ? event_format_parse(chunk_data(text), text->length) : NULL;

    event_format_free(watch->format);
    watch->format = format;
    for (size_t i = 0; format && i < format->field_count; i++) {
        size_t after = format->field_count - i - 1;

        if (format->fields[i].bit != 1 || format->fields[i].size > sizeof(uint64_t))
            continue;
        watch->object = &format->fields[i];
        watch->count = after - (after && type->definition->flags & PROBE_HAS_RESULT);
        choose_members(watch);
    }
    return watch->object != NULL;
}

static const struct chunk *fields_of(const struct record *record)
{
    const struct chunk *raw = record_find_chunk(record, CHUNK_RAW);

    return raw && raw->length >= sizeof(struct probe_fields) + sizeof(uint64_t) ? raw : NULL;
}

static struct probe_fields *head_of(const struct chunk *raw)
{
    return (struct probe_fields *)chunk_data(raw);
}

/* An address means one object in the kernel, and one in each process. 0 if there is none. */
static uint64_t key_of(const struct member_watch *watch, const struct item *item,
                       const struct record *entry)
{
    const struct chunk *raw = fields_of(entry);
    uint64_t address = raw ? event_field_number(watch->object, chunk_data(raw), raw->length) : 0;
    bool in_kernel = item->event_type->definition->flags & PROBE_IN_KERNEL;

    return address ? hash_bytes(&address, sizeof(address),
                                (uint64_t)item->stream->index << 32 | (in_kernel ? 0 : entry->pid))
                   : 0;
}

static void free_object(void *memory)
{
    AUTO_FREE struct watched_object *object = memory;

    text_free(&object->seen);
}

/* Frees the objects that no method is at work on, and forgets the values of the rest. */
static void forget(struct member_watch *watch)
{
    struct map busy = {0};
    struct watched_object *object;

    FOR_EACH_MAP_VALUE(object, &watch->objects) {
        object->seen.length = 0;
        if (object->calls)
            map_put(&busy, object->key, object);
        else
            free_object(object);
    }
    map_free(&watch->objects, NULL);
    watch->objects = busy;
    watch->objects_kept = busy.count;
}

static struct watched_object *object_for(struct member_watch *watch, uint64_t key)
{
    struct watched_object *object = map_get(&watch->objects, key);

    if (object)
        return object;
    if (watch->objects.count >= watch->objects_kept + MAX_IDLE_OBJECTS) {
        notice("--changes has seen %d objects, and forgets their values; the next change of each "
               "may be missing",
               MAX_IDLE_OBJECTS);
        forget(watch);
    }
    map_put(&watch->objects, key, object = xcalloc(1, sizeof(*object)));
    object->key = key;
    return object;
}

static uint32_t find_changes(const struct member_watch *watch, const struct text *seen,
                             const struct chunk *raw)
{
    const uint8_t *earlier = (const uint8_t *)seen->data;
    uint32_t changed = 0;

    for (const struct event_field *field = watch->object + 1;
         seen->length && field <= watch->object + watch->count; field++) {
        size_t old_length = 0, new_length = 0;
        const uint8_t *old = event_field_bytes(field, earlier, seen->length, &old_length);
        const uint8_t *new = event_field_bytes(field, chunk_data(raw), raw->length, &new_length);

        if (old && new && !event_field_is_unreadable(field, earlier, seen->length) &&
            !event_field_is_unreadable(field, chunk_data(raw), raw->length) &&
            (old_length != new_length || memcmp(old, new, new_length) != 0))
            changed |= field->bit;
    }
    return changed & watch->wanted;
}

static struct probe_fields *add_fields(struct text *record, const void *bytes, size_t length,
                                       uint32_t present)
{
    size_t start = record->length + sizeof(struct chunk);

    record_add_chunk(record, (struct chunk){.kind = CHUNK_RAW, .length = (uint32_t)length}, bytes);

    struct probe_fields *fields = (void *)(record->data + start);

    fields->absent = ~present;
    return fields;
}

/* `entry` is that of the function which the line names. */
static void report(struct member_watch *watch, const struct item *seen_at,
                   const struct event_type *function, const struct record *entry,
                   const struct watched_object *object, uint32_t changed, uint16_t flags)
{
    const struct chunk *now = fields_of(seen_at->record), *first = fields_of(entry);
    struct record_event *event = record_begin(&watch->record, RECORD_EVENT);
    struct item item = *seen_at;

    event->header = *seen_at->record;
    event->header.size = sizeof(*event);
    event->header.type = RECORD_EVENT;
    event->header.flags = flags | EVENT_CHANGES |
                          (function->definition->flags & PROBE_IN_KERNEL ? EVENT_IN_KERNEL : 0);
    event->type_id = (uint32_t)function->id;
    event->ip = head_of(first)->ip;
    event->period = 1;

    struct probe_fields *fields =
        add_fields(&watch->record, chunk_data(now), now->length, changed | 1);

    fields->type = head_of(first)->type;
    fields->ip = head_of(first)->ip;
    memcpy(fields + 1, head_of(first) + 1, sizeof(uint64_t));
    add_fields(&watch->record, object->seen.data, object->seen.length, changed);
    FOR_EACH_CHUNK(chunk, entry)
        if (chunk->kind == CHUNK_FRAMES || chunk->kind == CHUNK_SYMBOL)
            record_add_chunk(&watch->record, *chunk, chunk_data(chunk));
    item.kind = ITEM_EVENT;
    item.record = record_in(&watch->record);
    item.operation = NULL;
    item.event_type = function;
    watch->pass(watch->view, &item);
}

/*
 * A change that shows at a return is the function's own, as far as its callees have not shown it.
 * One that shows at an entry is that of the innermost caller which is a method of the same object.
 */
static void observe(struct member_watch *watch, const struct item *item, uint64_t key,
                    struct watched_object *object)
{
    const struct chunk *raw = fields_of(item->record);
    uint32_t changed = raw ? find_changes(watch, &object->seen, raw) : 0;
    const struct operation *maker = NULL;
    size_t own_calls = 0;

    for (const struct operation *call = item->operation; changed && call;
         call = operation_caller(call)) {
        if (!operation_marks_get(&watch->counted, call->id) ||
            key_of(watch, item, &call->enter->header) != key)
            continue;
        maker = maker ?: call;
        own_calls++;
    }
    if (changed && maker)
        report(watch, item, maker->function, &maker->enter->header, object, changed,
               object->calls > own_calls ? EVENT_CHANGE_OVERLAPS : 0);
    else if (changed)
        report(watch, item, item->event_type, item->record, object, changed, EVENT_CHANGED_BEFORE);
    object->seen.length = 0;
    if (raw)
        text_add_bytes(&object->seen, chunk_data(raw), raw->length);
}

static void follow(struct member_watch *watch, const struct item *item)
{
    const struct operation *call = item->operation;
    uint64_t key = key_of(watch, item, call ? &call->enter->header : item->record);
    bool is_counted = call && operation_marks_get(&watch->counted, call->id);

    if (!key || (item->kind == ITEM_ENTERED && is_counted))
        return;

    struct watched_object *object = object_for(watch, key);

    if (!call)
        return observe(watch, item, key, object);
    /* A recording may hold an entry back until its return. */
    if (item->kind == ITEM_FINISHED && !is_counted) {
        object->seen.length = 0;
        text_add_bytes(&object->seen, chunk_data(fields_of(&call->enter->header)),
                       fields_of(&call->enter->header)->length);
        operation_marks_set(&watch->counted, call->id, true);
        object->calls++;
    }
    if (item->kind != ITEM_FINISHED || call->exit)
        observe(watch, item, key, object);
    if (item->kind == ITEM_ENTERED) {
        operation_marks_set(&watch->counted, call->id, true);
        object->calls++;
    } else if (item->kind == ITEM_FINISHED) {
        operation_marks_take(&watch->counted, call->id);
        object->calls--;
    }
}

/* Hides the members that a recording has and --fields leaves out. False if that leaves none. */
static bool narrow(const struct member_watch *watch, const struct record *record)
{
    const struct chunk *raw = fields_of(record);
    uint32_t members = (uint32_t)((UINT64_C(1) << (watch->count + 1)) - 2);

    if (raw)
        head_of(raw)->absent |= members & ~watch->wanted;
    return raw && members & ~head_of(raw)->absent;
}

void member_watch_accept(struct member_watch *watch, const struct item *item)
{
    const struct member_options *options = &watch->options;

    if (item->kind == ITEM_LOST)
        forget(watch);
    if (!event_type_has_members(item->event_type) ||
        (!watch->object && !learn_format(watch, item->event_type)))
        return watch->pass(watch->view, item);

    bool is_change = !item->operation && item->record->flags & EVENT_CHANGES;

    if (options->only_changes && !is_change)
        follow(watch, item);
    if (item->operation && (options->keeps_calls || !options->only_changes)) {
        narrow(watch, &item->operation->enter->header);
        watch->pass(watch->view, item);
    } else if (!item->operation && (is_change || !options->only_changes)) {
        struct item copy = *item;

        copy.record = record_copy(&watch->record, item->record);
        if (narrow(watch, copy.record))
            watch->pass(watch->view, &copy);
    }
}

int member_watch_check(const struct member_watch *watch, struct error *error)
{
    if (!watch->object)
        return error_set(error, ENODATA,
                         "this recording holds no members of a struct; 'trace record --methods "
                         "STRUCT --fields A,B' keeps them");
    if (!watch->missing)
        return 0;
    error_format(error, ENOENT, "this recording has no member '%s'; it has", watch->missing);
    for (size_t i = 1; i <= watch->count; i++)
        error_append(error, "%s %s", i > 1 ? "," : "", watch->object[i].name);
    return -ENOENT;
}

struct member_watch *member_watch_new(const struct member_options *options, struct view *view,
                                      void (*pass)(struct view *view, const struct item *item))
{
    return xmemdup(&(struct member_watch){*options, view, .pass = pass},
                   sizeof(struct member_watch));
}

void member_watch_free(struct member_watch *watch)
{
    if (!watch)
        return;
    event_format_free(watch->format);
    map_free(&watch->objects, free_object);
    operation_marks_free(&watch->counted);
    text_free(&watch->record);
    free(watch->missing);
    free(watch);
}
