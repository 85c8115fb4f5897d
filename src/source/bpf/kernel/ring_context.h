/* Reads the kernel's side of an io_uring: its entries, its requests and its registered files. */
#pragma once

#include "fields.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct io_uring_task {
    struct task_struct *task;
};

struct io_kiocb {
    struct file *file;
    uint8_t opcode;
    uint32_t flags;
    struct {
        uint64_t user_data;
        int32_t res;
    } cqe;
    void *ctx;
    const void *creds;        /* stale unless the entry has a personality */
    struct task_struct *task; /* until 6.13 */
    struct io_uring_task *tctx;
    struct {
        void *next;
    } comp_list, hash_node, work;
};

struct io_worker {
    void *cur_work;
};

/* These two overlay the start of a request. */
struct io_rw {
    uint64_t addr;
};

struct io_sr_msg {
    void *buf;
    struct io_kiocb *notif;
};

struct io_rsrc_node {
    uint64_t file_ptr;
};

struct xa_node {
    uint8_t shift;
    void *slots[1];
};

struct io_buffer_list {
    void *buf_ring;
    uint16_t head, mask;
    uint16_t flags; /* from 6.12 on */
};

struct io_hash_bucket {
    struct {
        void *first;
    } list;
};

struct io_hash_table {
    struct io_hash_bucket *hbs;
    uint32_t hash_bits;
};

struct io_ring_ctx {
    struct {
        uint64_t percpu_count_ptr;
    } refs;
    uint32_t flags, cached_sq_head, sq_entries;
    uint32_t *sq_array;
    void *sq_sqes;
    uint32_t nr_user_files; /* until 6.13, as is `files` */
    struct {
        void *files;
        struct {
            uint32_t nr;
            struct io_rsrc_node **nodes;
        } data;
    } file_table;
    struct {
        struct {
            void *first;
        } compl_reqs;
        struct {
            struct io_kiocb *head;
        } link;
    } submit_state;
    struct {
        void *xa_head;
    } io_bl_xa;
    struct io_hash_table cancel_table, cancel_table_locked;
};

#pragma clang attribute pop

#define HAS_FIELD(type, field) bpf_core_field_exists(((struct type *)0)->field)

#define SETUP_SQE128_BIT 10
#define SETUP_SQE_MIXED (1 << 19)
#define FILE_POINTER_FLAGS UINT64_C(7)
#define XA_NODE_TAG 2
#define XA_SLOTS 64
#define LIST_IS_RING 1
#define REFERENCE_FLAGS UINT64_C(3)
#define LONGEST_LIST 32768

INLINE uint64_t ring_of_request(uint64_t request)
{
    return READ_FIELD(io_kiocb, request, ctx);
}

INLINE uint64_t user_data_of(uint64_t request)
{
    return READ_FIELD(io_kiocb, request, cqe.user_data);
}

/* It is 0 in a request that was refused for its opcode. */
INLINE uint8_t opcode_of(uint64_t request)
{
    return (uint8_t)READ_FIELD(io_kiocb, request, opcode);
}

/* For a ring that a kernel thread polls, it is that thread. */
INLINE uint64_t task_of_request(uint64_t request)
{
    if (HAS_FIELD(io_kiocb, tctx))
        return READ_FIELD(io_uring_task, READ_FIELD(io_kiocb, request, tctx), task);
    return READ_FIELD(io_kiocb, request, task);
}

/* A word that stays the same for as long as the ring lives, and is cleared when it is freed. */
INLINE uint64_t mark_of_ring(uint64_t ring)
{
    return READ_FIELD(io_ring_ctx, ring, refs.percpu_count_ptr) & ~REFERENCE_FLAGS;
}

/* The request that the current task is working on, if it is one of io_uring's workers; or 0. */
INLINE uint64_t request_of_worker(void)
{
    uint64_t task = bpf_get_current_task();
    uint64_t work = READ_FIELD(io_worker, READ_FIELD(task_struct, task, worker_private), cur_work);

    return READ_FIELD(task_struct, task, flags) & PF_IO_WORKER && work
               ? work - OFFSET_OF(struct io_kiocb, work)
               : 0;
}

INLINE uint32_t head_of(uint64_t ring)
{
    return (uint32_t)READ_FIELD(io_ring_ctx, ring, cached_sq_head);
}

/* No tracepoint passes the entry, but the kernel has only just moved the ring's head past it. */
INLINE uint64_t entry_before_head(uint64_t ring, uint32_t distance)
{
    uint32_t mask = (uint32_t)READ_FIELD(io_ring_ctx, ring, sq_entries) - 1;
    uint64_t index = (head_of(ring) - distance) & mask;
    uint64_t indexes = READ_FIELD(io_ring_ctx, ring, sq_array);

    if (indexes)
        index = read_word(indexes + index / 2 * 8) >> index % 2 * 32 & mask;
    index <<= READ_FIELD(io_ring_ctx, ring, flags) >> SETUP_SQE128_BIT & 1;
    return READ_FIELD(io_ring_ctx, ring, sq_sqes) + index * sizeof(struct request_entry);
}

/* The file in a slot of the ring's table; or 0. */
INLINE uint64_t registered_file(uint64_t ring, uint64_t slot)
{
    uint64_t place;

    if (HAS_FIELD(io_ring_ctx, file_table.data)) {
        if (slot >= (uint32_t)READ_FIELD(io_ring_ctx, ring, file_table.data.nr))
            return 0;
        place = read_word(READ_FIELD(io_ring_ctx, ring, file_table.data.nodes) + slot * 8) +
                OFFSET_OF(struct io_rsrc_node, file_ptr);
    } else {
        if (slot >= (uint32_t)READ_FIELD(io_ring_ctx, ring, nr_user_files))
            return 0;
        place = READ_FIELD(io_ring_ctx, ring, file_table.files) + slot * 8;
    }
    return read_word(place) & ~FILE_POINTER_FLAGS;
}

/* A group of provided buffers, if it is a ring of them; else 0. Ids have 16 bits: three levels. */
INLINE uint64_t buffer_ring_of(uint64_t ring, uint64_t group)
{
    uint64_t entry = READ_FIELD(io_ring_ctx, ring, io_bl_xa.xa_head);

    for (int level = 0; level < 3 && entry % 4 == XA_NODE_TAG; level++) {
        uint64_t node = entry - XA_NODE_TAG, shift = READ_FIELD(xa_node, node, shift) % 64;

        entry =
            read_word(node + OFFSET_OF(struct xa_node, slots) + (group >> shift) % XA_SLOTS * 8);
    }
    return READ_FIELD(io_buffer_list, entry, flags) & LIST_IS_RING ? entry : 0;
}

/* An entry of a buffer ring is an address, and then a word with a length, an id and the tail. */
struct buffer_search {
    uint64_t entries, mask, head, id, found;
};

static long visit_buffer(uint32_t index, struct buffer_search *search)
{
    uint64_t entry = search->entries + ((search->head - index) & search->mask) * 16;

    if ((uint16_t)(read_word(entry + 8) >> 32) != search->id)
        return 0;
    search->found = entry;
    return 1;
}

/*
 * The entry of the buffer that the kernel has last taken under this id, unless the program has
 * written over it; or 0. One that `is_unfinished`, as it is being filled in parts, is at the head.
 */
VERIFIED_ONCE uint64_t find_buffer(uint64_t ring, uint64_t group, uint64_t id, int is_unfinished)
{
    uint64_t list = HAS_FIELD(io_buffer_list, flags) ? buffer_ring_of(ring, group) : 0;

    if (!HAS_FIELD(io_buffer_list, flags) || !list)
        return 0;

    struct buffer_search search = {READ_FIELD(io_buffer_list, list, buf_ring),
                                   (uint16_t)READ_FIELD(io_buffer_list, list, mask),
                                   READ_FIELD(io_buffer_list, list, head) - !is_unfinished, id, 0};
    uint64_t queued = (uint16_t)((read_word(search.entries + 8) >> 48) - search.head - 1);

    if (queued <= search.mask)
        bpf_loop(is_unfinished ? 1 : (uint32_t)(search.mask + 1 - queued), visit_buffer, &search,
                 0);
    return search.found;
}

#define SEVERAL_REQUESTS 1

/* It has no counter, since some verifiers would follow the loop for each of its values. */
struct poll_search {
    uint64_t node, user_data, found;
};

static long visit_polling(__attribute__((unused)) uint32_t index, struct poll_search *search)
{
    uint64_t request = search->node - OFFSET_OF(struct io_kiocb, hash_node);

    if (!search->node)
        return 1;
    if (user_data_of(request) == search->user_data)
        search->found = search->found ? SEVERAL_REQUESTS : request;
    search->node = read_word(search->node);
    return 0;
}

INLINE void search_polling(uint64_t table, struct poll_search *search)
{
    uint64_t bits = (uint32_t)READ_FIELD(io_hash_table, table, hash_bits);
    uint64_t bucket = READ_FIELD(io_hash_table, table, hbs) +
                      (search->user_data * GOLDEN_RATIO >> ((64 - bits) & 63)) *
                          bpf_core_type_size(struct io_hash_bucket);

    search->node = READ_FIELD(io_hash_bucket, bucket, list.first);
    bpf_loop(LONGEST_LIST, visit_polling, search, 0);
}

/* The one request with this user data that waits for its file to be ready; or 0. */
VERIFIED_ONCE uint64_t find_polling(uint64_t ring, uint64_t user_data)
{
    struct poll_search search = {.user_data = user_data};

    search_polling(ring + OFFSET_OF(struct io_ring_ctx, cancel_table), &search);
    if (HAS_FIELD(io_ring_ctx, cancel_table_locked))
        search_polling(ring + OFFSET_OF(struct io_ring_ctx, cancel_table_locked), &search);
    return search.found == SEVERAL_REQUESTS ? 0 : search.found;
}
