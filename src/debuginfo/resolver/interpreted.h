/* Puts an interpreter's frames among the native frames that run them. */
#pragma once

#include "debuginfo/resolver/unwind.h"

/* Zeroed is empty. */
struct frame_merger {
    const struct runtime *runtime; /* whose frames `stack` has */
    struct interpreted_stack stack;
    struct text native;
};

/* Takes in an interpreter's chunk, which may be NULL. False if it gives no frames to trust. */
bool merger_read(struct frame_merger *merger, const struct stack_owner *owner,
                 const struct chunk *chunk);

/*
 * Merges those with the frames of `chain`, which are in `frames` from `start` on. Keeps at most
 * `room`, and returns whether it filled that.
 */
bool merger_apply(struct frame_merger *merger, const struct callchain *chain, size_t room,
                  struct text *frames, size_t start);

/* Says, once for each runtime, why a stack through the loop at `address` lacks its frames. */
void explain_missing_frames(const struct stack_owner *owner, uint64_t address);

void merger_free(struct frame_merger *merger);
