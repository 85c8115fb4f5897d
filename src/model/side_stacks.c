/* Keeps the stacks that were taken during a call or a gap, for the record that ends it. */
#include "model/state.h"
#include "record/note.h"

struct side_stacks {
    struct kept_stack {
        uint64_t stamp;
        uint8_t status;
        struct text frames;
    } by_role[SIDE_STACKS];
};

static void free_stacks(void *data)
{
    for (size_t role = 0; role < SIDE_STACKS; role++)
        text_free(&((struct side_stacks *)data)->by_role[role].frames);
}

static struct kept_stack *stacks_of(struct model *model, uint32_t pid, uint32_t tid)
{
    struct task *task = tasks_get(&model->stream.tasks, pid, tid);
    struct side_stacks *stacks =
        attachment_get(&task->attachments, &model->with_stacks, sizeof(*stacks), free_stacks);

    return stacks->by_role;
}

void side_stacks_keep(struct model *model, const struct record_side_stack *stack)
{
    const struct chunk *frames = record_find_chunk(&stack->header, CHUNK_FRAMES);

    if (!frames || stack->header.flags >= SIDE_STACKS)
        return;

    struct kept_stack *kept = &stacks_of(model, stack->pid, stack->tid)[stack->header.flags];

    if (kept->stamp != stack->stamp || kept->frames.length > RECORD_MAX_SIZE / 16)
        kept->frames.length = 0;
    kept->stamp = stack->stamp;
    kept->status = frames->status;
    text_add_bytes(&kept->frames, chunk_data(frames), frames->length);
}

const struct record *side_stacks_add(struct model *model, const struct record *record)
{
    const struct chunk *request = record_find_chunk(record, CHUNK_SIDE_STACK);

    if (!request || request->length)
        return record;

    const struct kept_stack *kept = stacks_of(model, record->pid, record->tid);

    record_copy(&model->with_stacks, record);
    for (size_t role = 0; role < SIDE_STACKS; role++)
        if (kept[role].stamp == request->address && kept[role].frames.length)
            record_add_chunk(
                &model->with_stacks,
                (struct chunk){.kind = role == STACK_OF_GAP ? CHUNK_FRAMES : CHUNK_SIDE_STACK,
                               .status = kept[role].status,
                               .argument = (uint8_t)role,
                               .length = (uint32_t)kept[role].frames.length},
                kept[role].frames.data);
    return record_in(&model->with_stacks);
}
