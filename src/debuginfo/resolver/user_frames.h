/* Names user addresses, and remembers the names of whole stacks: most of them repeat. */
#pragma once

#include "debuginfo/resolver/unwind.h"

/* Zeroed is empty. */
struct stack_cache {
    struct map stacks;
    struct arena arena;
    size_t bytes;
};

/* Packs at most `room` frames of a callchain. Returns whether it filled that room. */
bool user_frames_pack(struct stack_cache *cache, const struct stack_owner *owner,
                      const struct callchain *chain, size_t room, struct text *frames);

/* One address of code or data. Its strings are valid until the next call. */
struct frame user_frames_name(const struct stack_owner *owner, uint64_t address);

void stack_cache_free(struct stack_cache *cache);
