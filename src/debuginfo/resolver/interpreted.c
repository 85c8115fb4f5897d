#include "debuginfo/resolver/interpreted.h"

#include "record/frames.h"

/* Only code is sure to be among the mappings, and a file's data comes after its code. */
static const struct vma *code_before(const struct address_space *space, uint64_t address)
{
    for (size_t i = space ? vma_list_count_up_to(&space->mappings, address) : 0; i-- > 0;)
        if (space->mappings.items[i].executable && !space->mappings.items[i].file->is_anonymous)
            return &space->mappings.items[i];
    return NULL;
}

bool merger_read(struct frame_merger *merger, const struct stack_owner *owner,
                 const struct chunk *chunk)
{
    uint64_t data;

    if (!chunk || chunk->length < sizeof(data))
        return false;
    memcpy(&data, chunk_data(chunk), sizeof(data));

    const struct vma *code = code_before(owner->space, data);
    struct addr_location start =
        code ? locate_address(owner, code->start) : (struct addr_location){0};
    const struct file_runtime *runtime = start.dso ? dso_runtime(start.dso) : NULL;

    if (!runtime || runtime->type->chunk_kind != chunk->kind)
        return false;
    merger->runtime = runtime->type;
    merger->stack.frames.length = merger->stack.group_count = 0;
    return runtime->type->read_stack(runtime->tables, code->start - start.address, chunk,
                                     &merger->stack);
}

/* Copies the packed frames from `*position` up to `end`, as far as there is room. */
static void copy_frames(const struct text *from, size_t *position, size_t end, size_t *room,
                        struct text *to)
{
    for (struct packed_frame frame; *position < end && *room; *position += frame.size, --*room) {
        memcpy(&frame, from->data + *position, sizeof(frame));
        text_add_bytes(to, from->data + *position, frame.size);
    }
}

/* Frame pointers give no extents of frames. The name of the loop must do then. */
static bool runs_group(const struct frame_merger *merger, const struct frame_group *group,
                       const struct callchain *chain, size_t index, const char *symbol)
{
    if (!group->stack_address || !chain->stack_pointers[index])
        return merger->runtime->is_loop(symbol);
    return index + 1 < chain->count && group->stack_address >= chain->stack_pointers[index] &&
           group->stack_address < chain->stack_pointers[index + 1];
}

bool merger_apply(struct frame_merger *merger, const struct callchain *chain, size_t room,
                  struct text *frames, size_t start)
{
    const struct interpreted_stack *stack = &merger->stack;
    size_t index = 0, group = 0, copied = 0;
    struct text *native = &merger->native;
    struct packed_frame frame;

    native->length = 0;
    if (frames->length > start)
        text_add_bytes(native, frames->data + start, frames->length - start);
    frames->length = start;
    for (size_t at = 0; at < native->length && room; index += !(frame.flags & FRAME_INLINED)) {
        memcpy(&frame, native->data + at, sizeof(frame));
        if (!(frame.flags & FRAME_INLINED) && group < stack->group_count &&
            runs_group(merger, &stack->groups[group], chain, index,
                       native->data + at + sizeof(frame)))
            copy_frames(&stack->frames, &copied, stack->groups[group++].end, &room, frames);
        copy_frames(native, &at, at + frame.size, &room, frames);
    }
    /* The interpreter's own list goes on where the native stack cannot be followed. */
    if (chain->is_cut || !chain->count || !chain->stack_pointers[0])
        copy_frames(&stack->frames, &copied, stack->frames.length, &room, frames);
    return !room;
}

void explain_missing_frames(const struct stack_owner *owner, uint64_t address)
{
    struct dso *dso = locate_address(owner, address).dso;
    const struct file_runtime *runtime = dso ? dso_runtime(dso) : NULL;

    if (runtime && !runtime->type->explain_absence)
        jit_advise(owner, address);
    else if (runtime && !map_put(&owner->space->context->explained, (uintptr_t)runtime->type, dso))
        runtime->type->explain_absence(runtime->tables);
}

void merger_free(struct frame_merger *merger)
{
    text_free(&merger->native);
    interpreted_stack_free(&merger->stack);
}
