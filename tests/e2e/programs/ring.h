/* An io_uring without liburing, which is too old for some flags and is not built for 32 bits. */
#pragma once

#include <linux/io_uring.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    UNSUPPORTED = 77, /* an exit status */
    SETUP_NO_SQARRAY = 1 << 16,
    SETUP_SQE_MIXED = 1 << 19,
    SETUP_SQ_REWIND = 1 << 20,
};

#define AT(pointer) ((uint64_t)(uintptr_t)(pointer))

struct ring {
    int fd;
    struct io_uring_params parameters;
    char *queues;
    struct io_uring_sqe *entries;
    unsigned pending;
};

static inline void need(bool holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(1);
    }
}

static inline unsigned *ring_word(const struct ring *ring, unsigned offset)
{
    return (unsigned *)(ring->queues + offset);
}

static inline struct ring ring_open(unsigned size, unsigned flags)
{
    struct ring ring = {.parameters = {.flags = flags, .sq_thread_idle = 1}};
    struct io_uring_params *p = &ring.parameters;

    if ((ring.fd = (int)syscall(SYS_io_uring_setup, size, p)) < 0)
        exit(UNSUPPORTED);

    size_t cqe_size = flags & IORING_SETUP_CQE32 ? 32 : 16;
    size_t length = p->sq_off.array ? p->sq_off.array + p->sq_entries * 4
                                    : p->cq_off.cqes + p->cq_entries * cqe_size;

    ring.queues = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
    ring.entries = mmap(NULL, (size_t)p->sq_entries * (flags & IORING_SETUP_SQE128 ? 128 : 64),
                        PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQES);
    need(ring.queues != MAP_FAILED && ring.entries != MAP_FAILED, "mmap");
    return ring;
}

/* With an index array, entries are used from the last to the first, unless their sizes are mixed.
 */
static inline void ring_add(struct ring *ring, struct io_uring_sqe entry)
{
    const struct io_uring_params *p = &ring->parameters;
    unsigned tail = p->flags & SETUP_SQ_REWIND ? 0 : *ring_word(ring, p->sq_off.tail);
    unsigned place = (tail + ring->pending++) % p->sq_entries, index = place;

    if (p->sq_off.array && !(p->flags & SETUP_SQE_MIXED))
        index = p->sq_entries - 1 - place;
    if (p->sq_off.array)
        ring_word(ring, p->sq_off.array)[place] = index;
    ring->entries[index << !!(p->flags & IORING_SETUP_SQE128)] = entry;
}

static inline void ring_submit(struct ring *ring)
{
    unsigned *tail = ring_word(ring, ring->parameters.sq_off.tail);

    if (!(ring->parameters.flags & SETUP_SQ_REWIND))
        __atomic_store_n(tail, *tail + ring->pending, __ATOMIC_SEQ_CST);
    need(syscall(SYS_io_uring_enter, ring->fd, ring->pending, 0, IORING_ENTER_SQ_WAKEUP, 0, 0) ==
             (long)ring->pending,
         "submit");
    while (__atomic_load_n(ring_word(ring, ring->parameters.sq_off.head), __ATOMIC_SEQ_CST) !=
           *tail)
        sched_yield(); /* for the polling thread */
    ring->pending = 0;
}

struct completion {
    uint64_t user_data;
    int res;
};

static inline struct completion ring_wait(struct ring *ring)
{
    const struct io_uring_params *p = &ring->parameters;
    unsigned *head = ring_word(ring, p->cq_off.head);

    while (*head == __atomic_load_n(ring_word(ring, p->cq_off.tail), __ATOMIC_SEQ_CST))
        syscall(SYS_io_uring_enter, ring->fd, 0, 1, IORING_ENTER_GETEVENTS, 0, 0);

    const struct io_uring_cqe *all = (const void *)(ring->queues + p->cq_off.cqes);
    const struct io_uring_cqe *own =
        &all[*head % p->cq_entries << !!(p->flags & IORING_SETUP_CQE32)];
    struct completion completion = {own->user_data, own->res};

    __atomic_store_n(head, *head + 1, __ATOMIC_SEQ_CST);
    return completion;
}

static inline long ring_register(const struct ring *ring, unsigned what, const void *data,
                                 unsigned count)
{
    return syscall(SYS_io_uring_register, ring->fd, what, data, count);
}

static inline bool ring_knows(const struct ring *ring, unsigned opcode)
{
    struct io_uring_probe probe = {0};

    need(ring_register(ring, IORING_REGISTER_PROBE, &probe, 0) == 0, "probe");
    return opcode <= probe.last_op;
}
