/* What the files that work out notes share. */
#pragma once

#include "model/view.h"
#include "record/note.h"

/* One finished call that is being explained. */
struct inquiry {
    const struct item *item;
    const struct operation *call;
    int error;        /* its errno, or 0 */
    struct text exit; /* a copy with the notes so far; empty until there is one */
};

#define NUMBERS(...) \
    (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* inquiry_note(inquiry, NOTE_LIMIT, NOTE_LOOKED_UP, NUMBERS(1024), TEXTS("RLIMIT_NOFILE")) */
void inquiry_note(struct inquiry *inquiry, enum note_kind kind, enum note_source source,
                  const uint64_t *numbers, size_t count, const char *const *texts);
