/*
 * The kernel numbers generic netlink's families at run time. A live record of a call on such a
 * socket gets their table, so that it needs nothing else to be decoded: not in any part of a
 * recording, and not on another thread.
 */
#pragma once

#include "abi/table.h"
#include "record/chunks.h"
#include "record/netlink.h"

struct family_namer {
    struct netlink_family *families; /* also those that have gone */
    size_t count;
    uint64_t asked_at;
    struct text copy;
    bool is_network[ABI_COUNT][SYSCALL_NUMBERS];
};

void family_namer_init(struct family_namer *namer);
void family_namer_destroy(struct family_namer *namer);

static inline bool family_namer_wants(const struct family_namer *namer, const struct record *record)
{
    const struct record_exit *call = RECORD_AS(exit, record); /* an enter starts the same */

    if (record->type != RECORD_ENTER && record->type != RECORD_EXIT)
        return record->type == RECORD_CALL_DATA;
    return call->abi < ABI_COUNT && (uint32_t)call->number < SYSCALL_NUMBERS &&
           namer->is_network[call->abi][call->number];
}

/* The record, or a copy with CHUNK_NETLINK_FAMILIES that lasts until the next call. */
const struct record *family_namer_add(struct family_namer *namer, const struct record *record);
