/* Reading kernel memory at a bare address. What cannot be read is 0. */
#pragma once

#include "maps.h"

/* bpf_rdonly_cast(), once it is linked. */
static const void *(*const cast_address)(const void *object, uint32_t type) = (void *)CAST_HELPER;

VERIFIED_ONCE uint64_t copy_word(uint64_t address)
{
    uint64_t word;

    bpf_probe_read_kernel(&word, sizeof(word), (const void *)address);
    return word;
}

/*
 * A helper call costs ten times a load, which the verifier allows only from a struct that it knows.
 * Any struct that starts with a plain word will do.
 */
INLINE uint64_t read_word(uint64_t address)
{
    uint32_t type = settings.word_type;

    return type ? *(const uint64_t *)cast_address((const void *)address, type) : copy_word(address);
}

/* The word that starts with a field. The caller casts it to the field's size. */
#define READ_FIELD(type, address, field) read_word((address) + OFFSET_OF(struct type, field))
