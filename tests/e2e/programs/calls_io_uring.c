/* io_uring. Structs that the installed headers may lack are written as rows of words. */
#include <linux/io_uring.h>
#include <sys/uio.h>

#include "waiting.h"

#define WORDS(...) ((uint32_t[32]){__VA_ARGS__})
#define WIDE_WORDS(...) ((uint64_t[16]){__VA_ARGS__})

enum {
    NO_RING = -1,
    NOT_A_RING = 1,
};

enum {
    PBUF_STATUS = 26,
    NAPI,
    NO_NAPI,
    CLOCK,
    SEND_MSG_RING = 31,
    ZCRX_IFQ,
    RESIZE_RINGS,
    MEM_REGION,
    QUERY,
    ZCRX_CTRL,
    BPF_FILTER,
    OPCODES = 40,
};

static void setups(void)
{
    struct io_uring_params *all = NEW_AT_PAGE_END(struct io_uring_params);

    memset(all, 0xff, sizeof(*all));
    CALL(io_uring_setup, -1, all);
    CALL(io_uring_setup, 1, (char *)all + 4);
    CALL(io_uring_setup, 0, NULL);
}

static void entries(long ring)
{
    uint64_t mask = BIT_OF(SIGINT);
    struct wide_time timeout = {0, 1};
    struct io_uring_getevents_arg extended = {ADDRESS(&mask), 8, 0, ADDRESS(&timeout)};

    CALL(io_uring_enter, ring, 0, 0, IORING_ENTER_GETEVENTS, &mask, 8);
    CALL(io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &extended,
         sizeof(extended));
    EXPECT("io_uring_enter(<*>argp: {sigmask: <*>INT<*>, sigmask_sz: 8, min_wait_usec: 0, ts: "
           "{tv_sec: 0, tv_nsec: 1}}, argsz: 24)");
    CALL(io_uring_enter, NO_RING, 0, 1, IORING_ENTER_EXT_ARG, &extended, 8);
    CALL(io_uring_enter, NO_RING, -1, -1, -1, 64, 64);
    CALL(io_uring_enter, 1, 0, 0, IORING_ENTER_REGISTERED_RING, NULL, 0);
    EXPECT("io_uring_enter(fd: 1, flags: REGISTERED_RING)");
}

static void registrations(long ring)
{
    static char buffer[8] = "text";
    struct iovec part = {buffer, 4};
    int files[] = {1, -1, -2};
    uint32_t answer[12] = {0};

    CALL(io_uring_register, ring, IORING_REGISTER_BUFFERS, &part, 1);
    CALL(io_uring_register, ring, IORING_REGISTER_FILES, files, 2);
    CALL(io_uring_register, ring, IORING_REGISTER_FILES_UPDATE, WIDE_WORDS(0, ADDRESS(files)), 3);
    CALL(io_uring_register, ring, IORING_REGISTER_PROBE, WORDS(0), 2);
    EXPECT("io_uring_register(<*>, arg: {<*>ops_len: 2, ops: [{op: NOP, flags: SUPPORTED}, {op: "
           "READV, flags: SUPPORTED}]}, nr_args: 2)");
    CALL(io_uring_register, ring, IORING_REGISTER_PROBE, at_page_end(16 + 8 * 256), 256);
    CALL(io_uring_register, NO_RING, IORING_REGISTER_FILES2,
         WIDE_WORDS(3, 0, ADDRESS(files), ADDRESS(buffer)), 32);
    CALL(io_uring_register, NO_RING, IORING_REGISTER_BUFFERS2,
         WIDE_WORDS(1, 0, ADDRESS(&part), ADDRESS(buffer), 5), 40);
    CALL(io_uring_register, NO_RING, IORING_REGISTER_BUFFERS_UPDATE,
         WIDE_WORDS(1, ADDRESS(&part), ADDRESS(buffer), 1), 32);
    CALL(io_uring_register, NO_RING, IORING_REGISTER_FILES_UPDATE2,
         WIDE_WORDS(1, ADDRESS(files), 0, 3), 32);
    CALL(io_uring_register, NO_RING, IORING_REGISTER_IOWQ_AFF, WORDS(5), 8);
    CALL(io_uring_register, ring, IORING_REGISTER_IOWQ_MAX_WORKERS, WORDS(7, 9), 2);
    CALL(io_uring_register, ring, IORING_REGISTER_IOWQ_MAX_WORKERS, WORDS(1, 2), 2);
    EXPECT("io_uring_register(<*>, arg: {bound: 1, unbound: 2} => {bound: 7, unbound: 9}, nr_args: "
           "2)");
    CALL(io_uring_register, ring, IORING_REGISTER_RING_FDS, WORDS(-1U, 0, ring), 1);
    EXPECT("io_uring_register(<*>, arg: [{offset: -1 => 0, data: %ld<*>}], nr_args: 1)", ring);
    CALL(io_uring_register, 0, IORING_REGISTER_PERSONALITY | 1U << 31, NULL, 0);
    CALL(io_uring_register, ring, IORING_UNREGISTER_RING_FDS, WORDS(0), 1);
    CALL(io_uring_register, NOT_A_RING, IORING_REGISTER_RESTRICTIONS,
         WORDS(0x20000, 0, 0, 0, 0x20001, 0, 0, 0, 0xff0002, 0, 0, 0, 0x10003, 0, 0, 0, 0x10004),
         5);
    CALL(io_uring_register, ring, IORING_REGISTER_PBUF_RING, WORDS(0, 0, 8, 0x10005), 1);
    CALL(io_uring_register, ring, PBUF_STATUS, WORDS(5), 1);
    CALL(io_uring_register, ring, NAPI, WORDS(5, 1), 1);
    CALL(io_uring_register, NO_RING, NAPI, WORDS(5, 0x101, 7), 1);
    CALL(io_uring_register, ring, NO_NAPI, WORDS(0), 1);
    CALL(io_uring_register, ring, CLOCK, WORDS(1), 0);
    CALL(io_uring_register, ring, RESIZE_RINGS, WORDS(8), 1);
    CALL(io_uring_register, NO_RING, SEND_MSG_RING, WORDS(40, -1U, 5, 0, 0, 0, 7, 2), 1);
    CALL(io_uring_register, NO_RING, ZCRX_IFQ,
         WIDE_WORDS(1, 2, ADDRESS(WIDE_WORDS(1, 2, 3, 1)), ADDRESS(WIDE_WORDS(1, 2, 1, 4))), 1);
    CALL(io_uring_register, NO_RING, MEM_REGION, WIDE_WORDS(ADDRESS(WIDE_WORDS(1, 2, 1, 4)), 1), 1);
    CALL(io_uring_register, NO_RING, QUERY, WIDE_WORDS(0, ADDRESS(answer), 48ULL << 32), 0);
    STRACE_DIFFERS("strace shows the question, and not the answer");
    if (!failed())
        EXPECT("io_uring_register(<*>, arg: {<*>query_data: {nr_request_opcodes: %u, <*>}, <*>})",
               answer[0]);
    CALL(io_uring_register, NOT_A_RING, ZCRX_CTRL, WORDS(1, 0), 0);
    CALL(io_uring_register, NOT_A_RING, ZCRX_CTRL, WORDS(1, 1), 0);
    CALL(io_uring_register, NOT_A_RING, BPF_FILTER, WORDS(1, 0, 2, 1), 1);
}

/* On a descriptor that is no ring, with nothing set and then with every bit. */
static void every_opcode(void)
{
    uint32_t *zeros = at_page_end(256), *ones = memset(at_page_end(256), 0xff, 256);

    for (int opcode = 0; opcode < OPCODES; opcode++) {
        bool is_sized =
            opcode >= IORING_REGISTER_FILES2 && opcode <= IORING_REGISTER_BUFFERS_UPDATE;
        int count = is_sized ? 32 : opcode != CLOCK && opcode != ZCRX_CTRL;

        /* After a failure, strace shows what these would have ignored or overwritten. */
        if (opcode == IORING_REGISTER_PROBE || opcode == IORING_REGISTER_IOWQ_MAX_WORKERS ||
            opcode == SEND_MSG_RING || opcode == RESIZE_RINGS)
            continue;
        CALL(io_uring_register, NOT_A_RING, opcode, zeros, count);
        CALL(io_uring_register, NOT_A_RING, opcode, ones, count);
        CALL(io_uring_register, NOT_A_RING, opcode, zeros, 2);
        CALL(io_uring_register, NOT_A_RING, opcode, BAD_ADDRESS, -1);
    }
}

int main(void)
{
    struct io_uring_params parameters = {.flags = IORING_SETUP_CLAMP};

    begin_calls();

    long ring = CALL(io_uring_setup, 4, &parameters);

    EXPECT("io_uring_setup(entries: 4, params: {flags: CLAMP, <*>sq_entries: 4, cq_entries: 8, "
           "features: SINGLE_MMAP|<*>}) = %ld<*>",
           ring);
    setups();
    entries(ring);
    registrations(ring);
    every_opcode();
    return end_calls();
}
