/* What an io_uring request's entry says beyond its arguments. */
#pragma once

#include "model/operation.h"
#include "record/chunks.h"

/* Whether the kernel will tell of its end only if it fails, so that it may be long over. */
static inline bool operation_skips_success(const struct operation *operation)
{
    const struct chunk *key = operation->kind == OPERATION_REQUEST
                                  ? record_find_chunk(&operation->enter->header, CHUNK_OPERATION)
                                  : NULL;

    return key && key->length >= sizeof(struct request_entry) &&
           ((const struct request_entry *)chunk_data(key))->flags & ENTRY_SKIPS_SUCCESS;
}
