/* Names user addresses, and remembers the names of whole stacks: most of them repeat. */
#pragma once

#include "debuginfo/resolver/unwind.h"

/* Zeroed is empty. */
struct stack_cache {
    struct map stacks;
    struct arena arena;
    size_t bytes;
};

struct packed_stack {
    bool is_full;
    uint64_t loop; /* an address among the frames that is in an interpreter's loop; or 0 */
};

/* Packs at most `room` frames of a callchain. */
struct packed_stack user_frames_pack(struct stack_cache *cache, const struct stack_owner *owner,
                                     const struct callchain *chain, size_t room,
                                     struct text *frames);

/* One address of code or data. Its strings are valid until the next call. */
struct frame user_frames_name(const struct stack_owner *owner, uint64_t address);

void stack_cache_free(struct stack_cache *cache);
