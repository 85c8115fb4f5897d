/*
 * Paths that are used again, and are never stale. A walk's result depends on nothing but the words
 * that it reads, so each is noted with its address. While they all keep their values, another walk
 * would give the same path, whatever was renamed, mounted or freed in between. Checking them is
 * quicker than walking, since no load waits for another and no step takes a call. That is so only
 * where read_word() is a plain load, so elsewhere nothing is remembered.
 */
#pragma once

#include "fields.h"

/* The place for the walk that starts in `scratch`. */
INLINE struct known_path *known_path_of(struct scratch *scratch)
{
    return &scratch->known_paths[scratch->dentry * GOLDEN_RATIO >> (64 - KNOWN_PATH_BITS)];
}

INLINE void begin_noting(struct known_path *known, const struct scratch *scratch)
{
    known->dentry = scratch->dentry;
    known->mount = scratch->mount;
    known->word_count = known->length = 0;
}

INLINE void note_word(struct known_path *known, struct known_word word)
{
    uint64_t count = known->word_count++;

    PIN(count);
    if (count < KNOWN_WORDS)
        known->words[count] = word;
}

/* read_word() for a walk. `known` is NULL for one that is not to be remembered. */
INLINE uint64_t read_noted(struct known_path *known, uint64_t address)
{
    uint64_t value = read_word(address);

    if (settings.word_type && known)
        note_word(known, (struct known_word){address, value});
    return value;
}

#define READ_NOTED(known, type, address, field) \
    read_noted(known, (address) + OFFSET_OF(struct type, field))

/* For a walk that has read something in another way. */
INLINE void spoil_path(struct known_path *known)
{
    if (settings.word_type && known)
        known->word_count += KNOWN_WORDS;
}

INLINE bool is_still_known(const struct known_path *known, const struct scratch *scratch)
{
    if (!settings.word_type || known->dentry != scratch->dentry || known->mount != scratch->mount ||
        !known->length)
        return false;
#pragma nounroll
    for (uint64_t i = 0; i < KNOWN_WORDS && i < known->word_count; i++)
        if (read_word(known->words[i].address) != known->words[i].value)
            return false;
    return true;
}
