/* Runs a probe's fetches. */
#pragma once

#include "scope.h"

enum {
    SCRATCHES = 4, /* for each CPU, since a uprobe's program can be preempted */
    LAST_STRING_START = 8192,
};

struct probe_scratch {
    uint64_t is_taken;
    uint64_t words[ALL_WORDS];
    uint32_t used; /* of the fields */
    bool is_user;
    struct probe_hit hit;
    union {
        struct probe_fields fields;
        uint8_t bytes[LAST_STRING_START + LONGEST_STRING_FIELD];
    };
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCHES);
    __type(key, uint32_t);
    __type(value, struct probe_scratch);
} scratches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t);
    __type(value, struct probe_fetch);
} fetches SEC(".maps");

INLINE struct probe_scratch *take_scratch(void)
{
    for (uint32_t i = 0; i < SCRATCHES; i++) {
        struct probe_scratch *scratch = bpf_map_lookup_elem(&scratches, &(uint32_t){i});

        if (scratch && !__sync_lock_test_and_set(&scratch->is_taken, 1))
            return scratch;
    }
    __sync_fetch_and_add(&counts.lost, 1);
    return NULL;
}

/* Bit 55 tells the halves apart on both architectures, also in a pointer with a tag. */
INLINE bool is_user_address(const struct probe_scratch *scratch, const struct probe_fetch *fetch,
                            uint64_t address)
{
    return fetch->word != WORD_COMM && (scratch->is_user || !(address >> 55 & 1));
}

INLINE bool read_memory(const struct probe_scratch *scratch, const struct probe_fetch *fetch,
                        void *to, uint32_t size, uint64_t address)
{
    if (is_user_address(scratch, fetch, address))
        return bpf_probe_read_user(to, size, (void *)address) == 0;
    return bpf_probe_read_kernel(to, size, (void *)address) == 0;
}

/* A string's field says where it is and how long. NULL has no length. */
INLINE bool read_string(struct probe_scratch *scratch, const struct probe_fetch *fetch,
                        uint32_t *field, uint64_t address)
{
    uint64_t start = scratch->used;

    if (!address || start > LAST_STRING_START)
        return !address;

    void *to = scratch->bytes + start;
    long length = is_user_address(scratch, fetch, address)
                      ? bpf_probe_read_user_str(to, LONGEST_STRING_FIELD, (void *)address)
                      : bpf_probe_read_kernel_str(to, LONGEST_STRING_FIELD, (void *)address);

    if (length <= 0)
        return false;
    *field = (uint32_t)((uint64_t)length << 16 | start);
    scratch->used += (uint32_t)length;
    return true;
}

/* Each field has whole words to itself. */
INLINE bool fetch_into(struct probe_scratch *scratch, const struct probe_fetch *fetch)
{
    uint64_t value = scratch->words[fetch->word % ALL_WORDS] + fetch->addend;
    uint64_t *field = (void *)(scratch->bytes + fetch->destination % LARGEST_FIXED_FIELDS);
    uint32_t size = fetch->size % (2 * LARGEST_ARRAY_FIELD);

    if (fetch->action == FETCH_KEEP) {
        field = &scratch->words[fetch->destination % ALL_WORDS];
        *field = 0;
    }
    for (uint32_t hop = 0; hop < MAX_HOPS && hop < fetch->hops; hop++) {
        uint64_t address = value + (uint64_t)(int64_t)fetch->offsets[hop];
        bool is_last = hop + 1 == fetch->hops;

        value = 0;
        if (is_last && fetch->action == FETCH_STRING)
            return read_string(scratch, fetch, (uint32_t *)field, address);
        if (is_last && fetch->action == FETCH_ARRAY)
            return read_memory(scratch, fetch, field, size, address);
        if (!read_memory(scratch, fetch, &value, is_last ? ((size - 1) & 7) + 1 : 8, address))
            return false;
    }
    *field = value << (fetch->left & 63) >> (fetch->right & 63);
    return true;
}

VERIFIED_ONCE int run_fetch(struct probe_scratch *scratch, uint32_t index)
{
    const struct probe_fetch *fetch = bpf_map_lookup_elem(&fetches, &index);

    if (scratch && fetch && !fetch_into(scratch, fetch) && fetch->action != FETCH_KEEP)
        scratch->fields.unreadable |= 1U << fetch->field % MAX_PROBE_FIELDS;
    return 0;
}

VERIFIED_ONCE int run_fetches(struct probe_scratch *scratch, uint32_t first, uint32_t count)
{
    for (uint32_t i = 0; i < MAX_FETCHES && i < count; i++)
        run_fetch(scratch, first + i);
    return 0;
}
