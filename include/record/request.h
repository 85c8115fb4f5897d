/*
 * io_uring requests as records. A request is a keyed operation with a number of its own, whose
 * arguments are in the order of its description. This is part of the file format.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A request's number is REQUEST_OPCODES plus its opcode, or one of the two before those. */
enum {
    FIRST_REQUEST = 0x55520000,
    REQUEST_UNKNOWN = FIRST_REQUEST, /* its opcode had no description */
    REQUEST_NOTIFICATION,            /* a zero-copy send's second completion */
    REQUEST_OPCODES,
};

/* In place of a descriptor. No process can have this many. */
enum {
    FIRST_FIXED_FILE = 0x7a700000, /* plus a slot in the ring's table of registered files */
    FIXED_FILES = 1 << 20,
    UNKNOWN_DESCRIPTOR = FIRST_FIXED_FILE + FIXED_FILES, /* of a request with ENTER_UNSEEN */
};

enum {
    SESSION_HAS_REQUESTS = 0x100, /* with SESSION_HAS_ALL_CALLS: no request is left out either */
    /* A multishot request goes on, so the model begins it again. Never stored. */
    EXIT_GOES_ON = 0x4000,
    ENTER_RENEWED = 0x2000, /* it is that copy: its chunks tell of the submission */
};

/* The data of an enter's CHUNK_OPERATION: the kernel's struct io_uring_sqe. */
struct request_entry {
    uint8_t opcode, flags;
    uint16_t ioprio;
    int32_t fd;
    uint64_t off, addr;
    uint32_t len, op_flags;
    uint64_t user_data;
    uint16_t buf_index, personality;
    uint32_t file_index;
    uint64_t addr3, padding;
};

/* The data of an exit's CHUNK_OPERATION. */
struct request_completion {
    uint32_t flags; /* IORING_CQE_F_*, and above them a buffer's id */
    uint32_t reserved;
    uint64_t buffer; /* the address of the provided buffer that the kernel chose; or 0 */
};

/* Whether a descriptor is one of the stand-ins above. */
static inline bool is_ring_descriptor(uint64_t fd)
{
    return fd - FIRST_FIXED_FILE <= FIXED_FILES;
}
