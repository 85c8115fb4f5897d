#include "debuginfo/resolver/user_frames.h"

#include "record/frames.h"

enum {
    MAX_CACHED_BYTES = 16 << 20
};

struct cached_stack {
    uint64_t layout;
    size_t room, count, length;
    struct packed_stack packed;
    const char *addresses, *frames;
};

/* The parts of a frame that come from its mapping and from the JIT map. */
static struct frame frame_at(const struct stack_owner *owner, const struct addr_location *location,
                             uint64_t address, bool steps_back)
{
    struct frame frame = {.address = address, .dso_address = address};
    const struct mapped_file *file = location->mapping ? location->mapping->file : NULL;

    if (file) {
        frame.flags = location->mapping->executable ? 0 : FRAME_DATA;
        frame.dso = file->path[0] && strcmp(file->path, "//anon") != 0 ? file->path : "[anon]";
        if (!file->is_anonymous)
            frame.dso_address = location->address + steps_back;
        frame.file_offset = file->is_anonymous ? address : location->file_offset + steps_back;
    }
    if (location->dso || !file || !location->mapping->executable || !owner->space->has_jit)
        return frame;

    const struct jit_symbol *symbol = jit_symbol_at(owner, address - steps_back);

    if (symbol) {
        frame.symbol = symbol->name;
        frame.symbol_offset = address - symbol->address;
    } else if (file->is_anonymous) {
        jit_advise(owner, address - steps_back);
    }
    return frame;
}

struct frame user_frames_name(const struct stack_owner *owner, uint64_t address)
{
    struct addr_location location = locate_address(owner, address);
    struct frame frame = frame_at(owner, &location, address, false);

    if (location.dso)
        dso_name(location.dso, location.address, &frame);
    return frame;
}

static bool matches(const struct cached_stack *stack, uint64_t layout,
                    const struct callchain *chain, size_t room)
{
    return stack && stack->layout == layout && stack->room == room &&
           stack->count == chain->count &&
           memcmp(stack->addresses, chain->addresses, chain->count * sizeof(uint64_t)) == 0;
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

struct packed_stack user_frames_pack(struct stack_cache *cache, const struct stack_owner *owner,
                                     const struct callchain *chain, size_t room,
                                     struct text *frames)
{
    struct packed_stack packed = {0};

    if (!chain->count)
        return packed;

    uint64_t layout = owner->space ? owner->space->layout : 0;
    uint64_t key = hash_bytes(chain->addresses, chain->count * sizeof(uint64_t),
                              (layout * MAX_FRAMES + room) * 2 + owner->in_syscall);
    const struct cached_stack *known = map_get(&cache->stacks, key);
    size_t start = frames->length, left = room;
    bool can_change = false;

    if (matches(known, layout, chain, room)) {
        text_add_bytes(frames, known->frames, known->length);
        return known->packed;
    }
    for (size_t i = 0; i < chain->count && left; i++) {
        uint64_t address = chain->addresses[i];
        struct addr_location location = locate_address(owner, address - chain->steps_back[i]);
        struct frame frame = frame_at(owner, &location, address, chain->steps_back[i]);

        if (location.dso) {
            left -= dso_pack_frames(location.dso, location.address, frame, left, frames);
            if (!packed.loop && dso_is_interpreting(location.dso, location.address))
                packed.loop = address - chain->steps_back[i];
        } else {
            frame_pack(frames, &frame);
            left--;
            can_change |= location.is_stale || (owner->space && owner->space->has_jit);
        }
    }
    packed.is_full = !left;
    if (!can_change)
        remember(cache, key,
                 (struct cached_stack){layout, room, chain->count, frames->length - start, packed,
                                       (const char *)chain->addresses, frames->data + start});
    return packed;
}

void stack_cache_free(struct stack_cache *cache)
{
    map_free(&cache->stacks, NULL);
    arena_free(&cache->arena);
    *cache = (struct stack_cache){0};
}
