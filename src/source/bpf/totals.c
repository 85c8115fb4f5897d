#include "source/bpf/totals.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "record/latency.h"
#include "source/bpf/shared.h"

enum {
    BATCH = 256,
};

static void send_totals(const struct totals_key *key, const struct totals_value *value,
                        uint64_t now, struct record_sink *out)
{
    uint64_t start = latency_bucket_start(key->bucket);
    double distances = (double)(value->total - value->count * start);
    double squares = ldexp((double)value->squares, 2 * (int)totals_shift(key->bucket));
    struct record_totals totals = {
        .header = value->header,
        .number = key->number,
        .abi = key->abi,
        .error = key->error,
        .count = value->count,
        .total = value->total,
        .shortest = value->shortest,
        .longest = value->longest,
        .sum_of_squares =
            (double)start * ((double)value->count * (double)start + 2 * distances) + squares,
    };

    totals.header.size = sizeof(totals);
    totals.header.time = now;
    if (totals.count)
        out->accept(out, &totals.header);
}

/* A trie cannot be read and emptied in one step. Returns -ENOENT with its last batch. */
static int take_from_trie(int fd, struct totals_key *keys, struct totals_value *values,
                          uint32_t *count)
{
    struct totals_key place;
    int result = bpf_map_lookup_batch(fd, NULL, &place, keys, values, count, NULL);

    if ((result == 0 || result == -ENOENT) && *count)
        return bpf_map_delete_batch(fd, keys, count, NULL) ?: result;
    return result;
}

static void collect_near(struct near_total *table, uint64_t now, struct record_sink *out)
{
    for (struct near_total *near = table; near < table + NEAR_TOTALS; near++) {
        if (near->key.bits) {
            send_totals(&near->key, &near->value, now, out);
            memset(near, 0, sizeof(*near));
        }
    }
}

int collect_totals(const struct totals_maps *maps, uint64_t now, struct record_sink *out,
                   struct error *error)
{
    struct totals_key keys[BATCH];
    struct totals_value values[BATCH];
    struct totals_key place;

    for (size_t i = 0; i < maps->scratch_count; i++)
        collect_near(maps->near + i * 2 * NEAR_TOTALS, now, out);
    for (int is_trie = 0; is_trie < 2; is_trie++) {
        int result = 0;

        for (void *from = NULL; result == 0; from = &place) {
            uint32_t count = BATCH;

            result = is_trie ? take_from_trie(maps->overflow_fd, keys, values, &count)
                             : bpf_map_lookup_and_delete_batch(maps->table_fd, from, &place, keys,
                                                               values, &count, NULL);
            if (result < 0 && result != -ENOENT)
                return error_set(error, -result, "cannot read the kernel's totals: %s",
                                 strerror(-result));
            for (uint32_t i = 0; i < count; i++)
                send_totals(&keys[i], &values[i], now, out);
        }
    }
    return 0;
}
