/* What decoding an io_uring request adds to decoding a syscall. */
#pragma once

#include "decode/walk.h"

union request_words {
    uint64_t wide[REQUEST_WORDS];
    uint32_t narrow[REQUEST_WORDS];
};

/* As walk_arguments(), for a request with a description. The values may point into `words`. */
struct value *walk_request(struct type_walk *walk, const struct operation *request,
                           union request_words *words);
