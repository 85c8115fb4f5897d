/* The kernel's older interface for asynchronous I/O. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/uio.h>

#include "waiting.h"

static void odd_requests(void)
{
    struct iovec part = {"text", 4};
    struct iocb request = {.aio_data = 1,
                           .aio_key = 2,
                           .aio_rw_flags = 3,
                           .aio_reqprio = 0x4001,
                           .aio_fildes = -1U,
                           .aio_buf = ADDRESS(&part),
                           .aio_nbytes = 1,
                           .aio_offset = -5,
                           .aio_reserved2 = 6,
                           .aio_resfd = 1};
    struct iocb **three = at_page_end(3 * sizeof(*three));

    three[0] = &request;
    for (request.aio_lio_opcode = 0; request.aio_lio_opcode < 10; request.aio_lio_opcode++) {
        request.aio_flags = request.aio_lio_opcode % 5;
        CALL(io_submit, 0, 1, three);
    }
    request = (struct iocb){
        .aio_lio_opcode = IOCB_CMD_PWRITE, .aio_buf = ADDRESS(BAD_ADDRESS), .aio_nbytes = 9};
    three[2] = BAD_ADDRESS;
    CALL(io_submit, 0, 4, three);
    CALL(io_submit, 0, -1, three);
    CALL(io_submit, 0, 0, three);
    CALL(io_submit, 0, 1, NULL);
}

int main(void)
{
    aio_context_t context = 0;
    struct io_event events[2];
    uint64_t mask = BIT_OF(SIGINT);
    struct iocb request = {.aio_data = 0x77,
                           .aio_lio_opcode = IOCB_CMD_PWRITE,
                           .aio_fildes = MUST(open("file", O_RDWR | O_CREAT, 0600)),
                           .aio_buf = ADDRESS("hello"),
                           .aio_nbytes = 5,
                           .aio_offset = 3};

    begin_calls();
    CALL(io_setup, 2, &context);
    EXPECT("io_setup(nr_events: 2, ctxp: %#lx)", context);
    CALL(io_setup, -1, NULL);
    CALL(io_submit, context, 1, &(struct iocb *){&request});
    EXPECT("io_submit(<*>[{aio_data: 0x77, aio_lio_opcode: PWRITE, aio_fildes: %u<<*>/file>, "
           "aio_buf: \"hello\", aio_nbytes: 5, aio_offset: 3}]) = 1",
           request.aio_fildes);
    CALL(io_getevents, context, 1, 2, events, NULL);
    EXPECT("io_getevents(<*>events: [{data: 0x77, obj: %p, res: 5, res2: 0}]) = 1",
           (void *)&request);
    CALL(io_getevents, context, 0, 2, events, TIME(0, 1));
    CALL(io_getevents, 0, -1, -1, events, TIME(0, 1));
    CALL(io_pgetevents, context, 0, 2, events, TIME(0, 1), ((long[]){(long)&mask, 8}));
    CALL(io_pgetevents, 0, 0, 2, events, TIME(0, 1), ((long[]){(long)&mask, 8}));
#if BITS == 32
    CALL(io_pgetevents_time64, context, 0, 2, events, WIDE_TIME(0, 1), NULL);
#endif
    CALL(io_cancel, context, &request, events);
    CALL(io_cancel, 0, at_page_end(32), NULL);
    odd_requests();
    CALL(io_destroy, context);
    return end_calls();
}
