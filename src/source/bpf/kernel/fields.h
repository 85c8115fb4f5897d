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
 * Any struct with a plain word in it will do.
 */
INLINE uint64_t read_word(uint64_t address)
{
    const void *around = (const void *)(address - OFFSET_OF(struct inode, i_ino));
    uint32_t type = settings.inode_type;

    return type ? ((const struct inode *)cast_address(around, type))->i_ino : copy_word(address);
}

/* The word that starts with a field. The caller casts it to the field's size. */
#define READ_FIELD(type, address, field) read_word((address) + OFFSET_OF(struct type, field))
