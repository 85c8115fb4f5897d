/* How an io_uring entry becomes a request's arguments. BPF and the decoder share this. */
#pragma once

#include "record/request.h"

#define REQUEST_PREFIX "uring:"

enum {
    REQUEST_CODES = 128, /* every request's number is less than this above FIRST_REQUEST */
    /* Plans and roles see the first six words of a request's arguments; the decoder sees all. */
    REQUEST_OWN_WORDS = 9,
    REQUEST_WORDS = 16, /* with the group `uring_trailer`, which every request has */
};

/* What `from` can name in a description. request_read_fields() defines them. */
#define FOR_EACH_REQUEST_FIELD(X) \
    X(none)                       \
    X(file)                       \
    X(splice_file)                \
    X(cancel_file)                \
    X(closed_file)                \
    X(fd)                         \
    X(opcode)                     \
    X(sqe_flags)                  \
    X(ioprio)                     \
    X(off)                        \
    X(addr)                       \
    X(buffer)                     \
    X(optname)                    \
    X(len)                        \
    X(op_flags)                   \
    X(user_data)                  \
    X(buf_group) X(personality) X(file_index) X(addr3) X(socket_op) X(cqe_flags) X(buffer_id)
#define REQUEST_FIELD_ENUMERATOR(name) SQE_##name,

enum request_field {
    FOR_EACH_REQUEST_FIELD(REQUEST_FIELD_ENUMERATOR) SQE_FIELD_COUNT,
    SQE_FIELD_ROOM = 32,
    SQE_HIGH_HALF = 32, /* with a field: the second word of a 64-bit argument in a 32-bit ABI */
};

struct request_shape {
    uint8_t words[REQUEST_WORDS]; /* enum request_field */
    uint8_t repeat_field;         /* it is a multishot request if this has any of `repeat_mask` */
    bool notifies;                /* a REQUEST_NOTIFICATION follows it */
    bool is_wide;                 /* it takes two entries of a ring with mixed sizes */
    uint32_t repeat_mask;
    char syscalls[24]; /* those that it stands for, each followed by a space */
};

/* The kernel's constants, which the headers of an older system lack. */
enum {
    ENTRY_FIXED_FILE = 1 << 0,
    ENTRY_DRAINS = 1 << 1,
    ENTRY_SELECTS_BUFFER = 1 << 5,
    ENTRY_SKIPS_SUCCESS = 1 << 6,
    COMPLETION_HAS_BUFFER = 1 << 0,
    COMPLETION_HAS_MORE = 1 << 1,
    COMPLETION_NOTIFIES = 1 << 3,
    COMPLETION_LEAVES_BUFFER = 1 << 4,
    CANCELS_FIXED_FILE = 1 << 3,
    SPLICES_FIXED_FILE_BIT = 31,
};

static inline bool is_request(int32_t number)
{
    return (uint32_t)number - FIRST_REQUEST < REQUEST_CODES;
}

static inline bool request_field_is_file(uint8_t field)
{
    return field >= SQE_file && field <= SQE_closed_file;
}

/* `is_fixed` is 0 or 1. It has no branch, since the verifier would follow each. */
static inline uint64_t request_file(uint32_t fd, uint64_t is_fixed)
{
    return fd + FIRST_FIXED_FILE * (is_fixed & ((uint64_t)fd - FIXED_FILES) >> 63);
}

/* Leaves alone SQE_socket_op, and the fields of the completion. */
static inline __attribute__((always_inline)) void
request_read_fields(const struct request_entry *entry, uint64_t fields[SQE_FIELD_ROOM])
{
    uint32_t fd = (uint32_t)entry->fd;

    fields[SQE_none] = 0;
    fields[SQE_file] = request_file(fd, entry->flags & ENTRY_FIXED_FILE);
    fields[SQE_splice_file] =
        request_file(entry->file_index, entry->op_flags >> SPLICES_FIXED_FILE_BIT);
    fields[SQE_cancel_file] = request_file(fd, entry->op_flags / CANCELS_FIXED_FILE & 1);
    fields[SQE_closed_file] = entry->file_index ? request_file(entry->file_index - 1, 1) : fd;
    fields[SQE_fd] = fd;
    fields[SQE_opcode] = entry->opcode;
    fields[SQE_sqe_flags] = entry->flags;
    fields[SQE_ioprio] = entry->ioprio;
    fields[SQE_off] = entry->off;
    fields[SQE_addr] = entry->addr;
    /* A provided buffer is known only at the completion. */
    fields[SQE_buffer] = entry->addr & ((uint64_t)(entry->flags / ENTRY_SELECTS_BUFFER & 1) - 1);
    fields[SQE_optname] = entry->addr >> 32;
    fields[SQE_len] = entry->len;
    fields[SQE_op_flags] = entry->op_flags;
    fields[SQE_user_data] = entry->user_data;
    fields[SQE_buf_group] = entry->buf_index;
    fields[SQE_personality] = entry->personality;
    fields[SQE_file_index] = entry->file_index;
    fields[SQE_addr3] = entry->addr3;
}

static inline uint64_t request_word(const uint64_t fields[SQE_FIELD_ROOM], uint8_t source)
{
    return fields[source % SQE_FIELD_ROOM] >> (source & SQE_HIGH_HALF);
}
