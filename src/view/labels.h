/*
 * Labels: what tables count by, each kept once. Unlike interned values, those that nothing needs
 * any more can be swept away, so that a table's memory has a limit.
 */
#pragma once

#include <stdbool.h>

#include "base/map.h"
#include "record/chunks.h"

/* The kinds up to BY_KINDS are the keys of --by. */
enum label_kind {
    BY_FILE,
    BY_PEER,
    BY_PROCESS,
    BY_CONTAINER,
    BY_SYSCALL,
    BY_ERRNO,
    BY_STACK,
    BY_KINDS,
    LABEL_ROW = BY_KINDS,
    LABEL_CHANNEL,
    LABEL_END,
    LABEL_PORT,
    LABEL_HOST,
    LABEL_NAME,
};

enum {
    MAX_TABLE_ROWS = 1 << 16,
    MAX_TABLE_BYTES = 64 << 20,
};

struct label {
    struct label *links[BY_KINDS]; /* other labels, which last as long as this one; or NULL */
    const char *key;               /* terminated, and aligned to 8 */
    size_t length;
    uint64_t hash;
    enum label_kind kind;
    uint32_t pins;    /* while it has any, no sweep takes it */
    uint32_t expires; /* nor does one before this generation */
    bool is_marked;
    struct label *same_hash;
    _Alignas(8) unsigned char data[]; /* zeroed at first */
};

static inline void *label_data(const struct label *label)
{
    return (void *)label->data;
}

#define LABEL_DATA(type, label) ((struct type *)label_data(label))

/* Zeroed is empty. */
struct labels {
    struct map by_hash;
    size_t count, bytes;
    uint32_t generation; /* how many sweeps there have been */
};

/* NULL if there is none. */
struct label *labels_find(const struct labels *labels, enum label_kind kind, const void *key,
                          size_t length);
/* Makes it if need be, with `size` bytes of data. */
struct label *labels_get(struct labels *labels, enum label_kind kind, const void *key,
                         size_t length, size_t size);

/* Its data is the first CHUNK_FRAMES with these frames, wherever their files were mapped. */
struct label *labels_get_stack(struct labels *labels, const struct chunk *frames);

static inline const struct chunk *label_frames(const struct label *stack)
{
    return stack ? LABEL_DATA(chunk, stack) : NULL;
}

void labels_sweep(struct labels *labels);
void labels_free(struct labels *labels);
