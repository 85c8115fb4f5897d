/* What decoding an io_uring request adds to decoding a syscall. */
#pragma once

#include "decode/walk.h"

union request_words {
    uint64_t wide[REQUEST_WORDS];
    uint32_t narrow[REQUEST_WORDS];
};

/* All the arguments of a request with a description, as a row of its ABI's words in `words`. */
struct value_bytes request_place_arguments(const struct operation *request,
                                           union request_words *words);

/* Leaves of the arguments what is known of a request whose entry was not seen. */
struct value *request_keep_known(struct value *arguments);
