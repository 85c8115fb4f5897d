/* GNU build ids: what proves that two files come from one build. */
#pragma once

#include <stdbool.h>

#include "base/util.h"

enum {
    BUILD_ID_MAX = 64,
    BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_MAX + 1,
};

/* Zeroed is unknown. */
struct build_id {
    uint8_t length;
    uint8_t bytes[BUILD_ID_MAX];
};

/* Unknown if it is too long or all zeros. */
struct build_id build_id_from_bytes(const void *bytes, size_t length);
/* From a run of ELF notes in this machine's byte order. */
struct build_id build_id_from_notes(const void *notes, size_t length);
/* Of the running kernel if `module` is NULL, or else of that loaded module. */
struct build_id build_id_of_kernel(const char *module);

/* False if either is unknown. Zeros at the end do not count: perf pads short ids with them. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* Writes lower-case hex, and returns `text`. */
const char *build_id_text(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);
