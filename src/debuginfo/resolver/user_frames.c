#include "debuginfo/resolver/user_frames.h"

#include "record/frames.h"

enum {
    MAX_CACHED_BYTES = 16 << 20
};

struct cached_stack {
    uint64_t layout;
    size_t room, count, length;
    bool is_full;
    const char *addresses, *frames;
};

/* All that can be said without an object. */
static struct frame frame_at(const struct walker *walker, const struct place *place,
                             uint64_t address, bool steps_back, uint64_t time)
{
    struct frame frame = {.address = address, .dso_address = address};
    const struct mapped_file *file = place->mapping ? place->mapping->file : NULL;

    if (file) {
        frame.flags = place->mapping->executable ? 0 : FRAME_DATA;
        frame.dso = file->path[0] && strcmp(file->path, "//anon") != 0 ? file->path : "[anon]";
        if (!file->is_anonymous)
            frame.dso_address = place->address + steps_back;
        frame.file_offset = file->is_anonymous ? address : place->file_offset + steps_back;
    }
    if (place->object || !file || !place->mapping->executable || !walker->process ||
        !walker->process->has_jit)
        return frame;

    const struct jit_symbol *symbol =
        process_jit_symbol(walker->processes, walker->process, address - steps_back, time);

    if (symbol) {
        frame.symbol = symbol->name;
        frame.symbol_offset = address - symbol->address;
    }
    return frame;
}

struct frame user_frames_name(const struct walker *walker, uint64_t address, uint64_t time)
{
    struct place place = process_locate(walker->processes, walker->process, address);
    struct frame frame = frame_at(walker, &place, address, false, time);

    if (place.object)
        object_name(place.object, place.address, &frame);
    return frame;
}

static bool matches(const struct cached_stack *stack, uint64_t layout, const struct walk *walk,
                    size_t room)
{
    return stack && stack->layout == layout && stack->room == room && stack->count == walk->count &&
           memcmp(stack->addresses, walk->addresses, walk->count * sizeof(uint64_t)) == 0;
}

static void remember(struct stack_cache *cache, uint64_t key, struct cached_stack stack)
{
    size_t address_bytes = stack.count * sizeof(uint64_t);

    if (cache->bytes > MAX_CACHED_BYTES)
        stack_cache_free(cache);
    cache->bytes += 2 * sizeof(stack) + address_bytes + stack.length;
    stack.addresses = arena_copy(&cache->arena, stack.addresses, address_bytes);
    stack.frames = arena_copy(&cache->arena, stack.frames, stack.length);
    map_put(&cache->stacks, key, arena_copy(&cache->arena, &stack, sizeof(stack)));
}

bool user_frames_pack(struct stack_cache *cache, const struct walker *walker,
                      const struct walk *walk, size_t room, uint64_t time, struct text *frames)
{
    if (!walk->count)
        return false;

    uint64_t layout = walker->process ? walker->process->layout : 0;
    uint64_t key = hash_bytes(walk->addresses, walk->count * sizeof(uint64_t),
                              (layout * MAX_FRAMES + room) * 2 + walker->in_syscall);
    const struct cached_stack *known = map_get(&cache->stacks, key);
    size_t start = frames->length, left = room;
    bool can_change = false;

    if (matches(known, layout, walk, room)) {
        text_add_bytes(frames, known->frames, known->length);
        return known->is_full;
    }
    for (size_t i = 0; i < walk->count && left; i++) {
        uint64_t address = walk->addresses[i];
        struct place place =
            process_locate(walker->processes, walker->process, address - walk->steps_back[i]);
        struct frame frame = frame_at(walker, &place, address, walk->steps_back[i], time);

        if (place.object) {
            left -= object_pack_frames(place.object, place.address, frame, left, frames);
        } else {
            frame_pack(frames, &frame);
            left--;
            can_change |= walker->process && walker->process->has_jit;
        }
    }
    if (!can_change)
        remember(cache, key,
                 (struct cached_stack){layout, room, walk->count, frames->length - start, !left,
                                       (const char *)walk->addresses, frames->data + start});
    return !left;
}

void stack_cache_free(struct stack_cache *cache)
{
    map_free(&cache->stacks, NULL);
    arena_free(&cache->arena);
    *cache = (struct stack_cache){0};
}
