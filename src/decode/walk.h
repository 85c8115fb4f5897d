/* The decoder's walk over the nodes of a description and the chunks of a call. */
#pragma once

#include "abi/nodes.h"
#include "decode/decoding.h"

enum {
    EFFORT_OF_A_VALUE = 8
};

/* Where a type's bytes are. */
struct value_bytes {
    const uint8_t *bytes; /* NULL until they have been looked up at `address` */
    size_t length;
    uint64_t address;
    uint32_t unread; /* bytes that belong to it after `length`, where memory could not be read */
    bool is_missing; /* too few were captured */
    bool is_stopped; /* in a struct: a member has needed unread bytes, so the rest are left out */
};

/* The value that some bits gave in a set of flags. */
struct named_flags {
    const struct constant_set *set;
    struct value value;
    const struct constant *names[6];
};

struct type_walk {
    struct decoding public;
    const struct chunk **chunks;
    size_t chunk_count, chunk_capacity;
    size_t next_chunk; /* searches start here, since plans copy in the order of decoding */
    int64_t effort;    /* that is left; no recording can make one call take long */
    uint64_t budget;   /* for take() */
    uint16_t marks;    /* VALUE_AT_EXIT and VALUE_IN_AND_OUT, for the current argument */
    bool is_request;   /* of an io_uring ring, and no syscall */
    bool is_old;       /* while old() is evaluated */
    unsigned base;     /* the index in `structs` of depth 0 */
    unsigned depth;
    struct value_bytes structs[4 * STRUCT_DEPTH_LIMIT];
    struct attribute_list *attributes; /* the innermost that is being walked */
    const struct chunk *families;      /* CHUNK_NETLINK_FAMILIES; or NULL */
    struct value *result, *detail;
    struct named_flags last_flags[127];
};

static inline uint64_t read_number(const uint8_t *bytes, unsigned size, bool is_signed)
{
    uint64_t wide;
    uint32_t word;
    uint16_t half;

    switch (size) {
    case 8:
        memcpy(&wide, bytes, size);
        return wide;
    case 4:
        memcpy(&word, bytes, size);
        return is_signed ? (uint64_t)(int32_t)word : word;
    case 2:
        memcpy(&half, bytes, size);
        return is_signed ? (uint64_t)(int16_t)half : half;
    default:
        return is_signed ? (uint64_t)(int8_t)*bytes : *bytes;
    }
}

/* For a string, an array or a struct whose memory could not be read from `address` on. */
static inline void value_ends_unreadable(struct value *value, uint64_t address)
{
    value->flags |= VALUE_CUT | VALUE_UNREADABLE;
    value->unnamed = address;
}

/* Whether a value is made of the bytes before unreadable memory. */
static inline bool walk_keeps_part(const struct type_walk *walk, const struct type_node *type)
{
    return !walk->public.options.for_strace || type->options & TYPE_IS_PARTIAL;
}

/* captured.c */

void walk_add_chunks(struct type_walk *walk, const struct record *record);
/* Makes the place hold at most `wanted` bytes. False, and missing, with fewer than `least`. */
bool walk_fetch(struct type_walk *walk, struct value_bytes *place, uint64_t wanted, uint64_t least);
/* The same for a terminated string. */
bool walk_fetch_string(struct type_walk *walk, struct value_bytes *place, size_t limit,
                       bool *is_cut);
const struct decoded_descriptor *walk_find_descriptor(struct type_walk *walk, int64_t fd);

/* evaluate.c */

uint64_t walk_evaluate(struct type_walk *walk, uint32_t expression);

/* Gives a number the set's names for it; for strace, only those that strace has. */
void walk_name_constants(struct type_walk *walk, struct value *value,
                         const struct constant_set *set);

/* walk.c and walk_*.c. Each gives NULL if there is nothing to show. */

struct value *walk_type(struct type_walk *walk, uint32_t index, struct value_bytes *place);
uint32_t walk_choose(struct type_walk *walk, const struct type_node *type);
struct value *walk_struct(struct type_walk *walk, const struct type_node *type,
                          struct value_bytes *place);
/* The arguments are at depth 0. Sets `result` and `detail` too. */
struct value *walk_arguments(struct type_walk *walk, uint32_t signature);
struct value *walk_bytes(struct type_walk *walk, const struct type_node *type,
                         struct value_bytes *place);
struct value *walk_string(struct type_walk *walk, const struct type_node *type,
                          struct value_bytes *place);
struct value *walk_array(struct type_walk *walk, const struct type_node *type,
                         struct value_bytes *place);
struct value *walk_list(struct type_walk *walk, const struct type_node *type,
                        struct value_bytes *place);
struct value *walk_chain(struct type_walk *walk, const struct type_node *type,
                         struct value_bytes *place);
struct value *walk_sequence(struct type_walk *walk, const struct type_node *type,
                            struct value_bytes *place);

/* walk_netlink.c */

uint64_t walk_evaluate_netlink(struct type_walk *walk, const struct expression_node *node);
struct value *walk_attributes(struct type_walk *walk, const struct type_node *type,
                              struct value_bytes *place);
struct value *walk_messages(struct type_walk *walk, const struct type_node *type,
                            struct value_bytes *place);
struct value *walk_payload(struct type_walk *walk, const struct type_node *type,
                           struct value_bytes *place);
