#include "view/labels.h"

#include "base/alloc.h"

static struct label *find(const struct labels *labels, uint64_t hash, enum label_kind kind,
                          const void *key, size_t length)
{
    struct label *label = map_get(&labels->by_hash, hash);

    while (label &&
           (label->kind != kind || label->length != length || memcmp(label->key, key, length) != 0))
        label = label->same_hash;
    return label;
}

struct label *labels_find(const struct labels *labels, enum label_kind kind, const void *key,
                          size_t length)
{
    return find(labels, hash_bytes(key, length, (uint64_t)kind << 32), kind, key, length);
}

static void insert(struct labels *labels, struct label *label)
{
    label->same_hash = map_put(&labels->by_hash, label->hash, label);
    labels->count++;
    labels->bytes += (size_t)(label->key - (const char *)label) + label->length;
}

struct label *labels_get(struct labels *labels, enum label_kind kind, const void *key,
                         size_t length, size_t size)
{
    uint64_t hash = hash_bytes(key, length, (uint64_t)kind << 32);
    struct label *label = find(labels, hash, kind, key, length);

    if (label)
        return label;
    label = xcalloc(1, sizeof(*label) + ALIGN8(size) + length + 1);
    label->key = memcpy((char *)label->data + ALIGN8(size), key, length);
    label->length = length;
    label->hash = hash;
    label->kind = kind;
    insert(labels, label);
    return label;
}

struct label *labels_get_stack(struct labels *labels, const struct chunk *frames)
{
    uint64_t hash = frames->status;
    struct frame frame;

    for (size_t position = 0; frame_next(frames, &position, &frame);) {
        hash = hash_bytes(frame.symbol, strlen(frame.symbol), hash + frame.line);
        hash = hash_bytes(frame.dso, strlen(frame.dso),
                          hash + (*frame.symbol ? frame.symbol_offset
                                  : *frame.dso  ? frame.dso_address
                                                : frame.address));
    }

    size_t size = sizeof(*frames) + frames->length;
    struct label *label = labels_get(labels, BY_STACK, &hash, sizeof(hash), size);

    if (!label_frames(label)->kind)
        memcpy(label->data, frames, size);
    return label;
}

static void mark(struct label *label)
{
    if (!label || label->is_marked)
        return;
    label->is_marked = true;
    for (size_t i = 0; i < ARRAY_SIZE(label->links); i++)
        mark(label->links[i]);
}

static void free_unmarked(struct labels *labels)
{
    struct map old = labels->by_hash;
    struct label *label;

    *labels = (struct labels){.generation = labels->generation + 1};
    FOR_EACH_MAP_VALUE(label, &old) {
        for (struct label *next; label; label = next) {
            next = label->same_hash;
            if (!label->is_marked) {
                free(label);
                continue;
            }
            label->is_marked = false;
            insert(labels, label);
        }
    }
    map_free(&old, NULL);
}

void labels_sweep(struct labels *labels)
{
    struct label *label;

    FOR_EACH_MAP_VALUE(label, &labels->by_hash)
        for (; label; label = label->same_hash)
            if (label->pins || label->expires > labels->generation)
                mark(label);
    free_unmarked(labels);
}

void labels_free(struct labels *labels)
{
    free_unmarked(labels);
}
