/* poll, select, epoll and eventfd. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>

#include "waiting.h"

#if BITS == 32
#define SELECT SYS__newselect
#elif defined(SYS_select)
#define SELECT SYS_select
#endif

enum {
    READY = 20, /* for reading and writing */
    EMPTY = 70, /* ready for writing */
    MANY = 40,
};

static void polls(void)
{
    struct pollfd *three = at_page_end(3 * sizeof(*three)), many[2 * MANY];

    three[0] = (struct pollfd){EMPTY, POLLIN, POLLHUP};
    three[1] = (struct pollfd){READY, POLLIN | POLLOUT, 0};
    three[2] = (struct pollfd){-5, POLLIN, 0};
    for (int i = 0; i < 2 * MANY; i++)
        many[i] = (struct pollfd){i < MANY ? EMPTY : READY, POLLIN, 0};
#ifdef SYS_poll
    CALL(poll, three, 3, -1);
    EXPECT("poll(ufds: [{fd: 70<*>, events: IN}, {fd: 20<*>, events: IN|OUT}, {fd: -5}], nfds: 3, "
           "timeout_msecs: -1) = 1 (ready: [{fd: 20, revents: IN|OUT}])");
    CALL(poll, three, 1, 1);
    EXPECT("poll(<*>) = 0 (Timeout)");
    CALL(poll, three, 4, 0);
    CALL(poll, three, -1, 0);
    CALL(poll, three, 0, 0);
    CALL(poll, NULL, 0, 0);
    CALL(poll, BAD_ADDRESS, 1, 0);
    CALL(poll, many, MANY + 1, 0);
    EXPECT("poll(<*>) = 1 (ready: [{fd: 20, revents: IN}])");
    CALL(poll, many, MANY + 32, 0);
    CALL(poll, many, 2 * MANY, 0);
    EXPECT("poll(<*>) = 40 (ready: [{fd: 20, revents: IN}, <*>, ...])");
    STRACE_DIFFERS_WITH("-v", "strace ends the list after about 1,000 characters");
    CALL(poll, ((struct pollfd[]){{99, -1, 0}, {READY, 0, 0}, {READY, 0x800, 0}}), 3, 0);
#endif
    CALL(ppoll, many, MANY + 1, TIME(0, 0), NULL, 8);
    CALL(ppoll, three, 2, TIME(0, 0), SIGNALS(BIT_OF(SIGINT)), 8);
    EXPECT("ppoll(<*>) = 1 (ready: [{fd: 20, revents: IN|OUT}], left: {<*>})");
    CALL(ppoll, three, 2, NULL, NULL, 8);
    CALL(ppoll, three, 1, TIME(0, 1000), NULL, 0);
    EXPECT("ppoll(<*>, tsp: {tv_sec: 0, tv_nsec: 1000}) = 0 (Timeout)");
    CALL(ppoll, three, 1, BAD_ADDRESS, SIGNALS(1), 16);
    make_signal_pending();
    CALL(ppoll, three, 1, NULL, SIGNALS(0), 8);
#if BITS == 32
    CALL(ppoll_time64, three, 2, WIDE_TIME(0, 0), NULL, 8);
#endif
}

static fd_set *both(fd_set *set)
{
    FD_ZERO(set);
    FD_SET(READY, set);
    FD_SET(EMPTY, set);
    return set;
}

static void selects(void)
{
    fd_set in, out, other;
    uint64_t mask = BIT_OF(SIGINT);

#ifdef SELECT
    CALL_NUMBER(SELECT, EMPTY + 1, both(&in), both(&out), both(&other), TIME(0, 0));
    CALL_NUMBER(SELECT, EMPTY, both(&in), NULL, NULL, NULL);
    CALL_NUMBER(SELECT, READY, both(&in), NULL, NULL, TIME(0, 100));
    CALL_NUMBER(SELECT, 0, both(&in), NULL, NULL, TIME(0, 0));
    CALL_NUMBER(SELECT, -1, both(&in), NULL, BAD_ADDRESS, TIME(-1, -1));
    CALL_NUMBER(SELECT, 128, at_page_end(8), BAD_ADDRESS, NULL, BAD_ADDRESS);
    CALL_NUMBER(SELECT, 1, at_page_end(1), NULL, NULL, TIME(0, 0));
    CALL_NUMBER(SELECT, INT32_MAX, at_page_end(8), NULL, NULL, TIME(-1, 0));
    CALL_NUMBER(SELECT, 64, SIGNALS(-1ULL), NULL, NULL, TIME(-1, 0));
#endif
    CALL(pselect6, EMPTY + 1, both(&in), both(&out), NULL, NULL, ((long[]){(long)&mask, 8}));
    EXPECT("pselect6(n: 71, inp: [20<anon_inode:[eventfd]>, 70<anon_inode:[eventfd]>], outp: <*>) "
           "= 3 (in: [20], out: [20, 70])");
    CALL(pselect6, EMPTY + 1, NULL, NULL, both(&other), TIME(0, 5), NULL);
    EXPECT("pselect6(<*>) = 0 (Timeout)");
    CALL(pselect6, EMPTY + 1, both(&in), NULL, NULL, TIME(0, 0), TIME(0, 8));
    CALL(pselect6, 0, NULL, NULL, NULL, TIME(0, 0), ((long[]){(long)&mask, 16}));
    CALL(pselect6, 0, NULL, NULL, NULL, TIME(0, 0), BAD_ADDRESS);
#if BITS == 32
    CALL(pselect6_time64, EMPTY + 1, both(&in), NULL, NULL, WIDE_TIME(0, 0), NULL);
    CALL(select, ((long[]){EMPTY + 1, (long)both(&in), 0, 0, (long)TIME(0, 0)}));
    EXPECT("select(<*>) = 1 (in: [20], left: <*>)");
    CALL(select, BAD_ADDRESS);
#endif
}

static void epolls(void)
{
    long fd = CALL(epoll_create1, EPOLL_CLOEXEC);
    struct epoll_event events[4], wanted = {EPOLLIN, {.u64 = 0x100000002}};

    EXPECT("epoll_create1(flags: CLOEXEC) = %ld<*>", fd);
    CALL(epoll_create1, -1);
    CALL(epoll_create1, 1);
    CALL(epoll_pwait, fd, events, 4, 0, NULL, 8);
    CALL(epoll_ctl, fd, EPOLL_CTL_ADD, READY, &wanted);
    EXPECT("epoll_ctl(epfd: %ld<*>, op: ADD, fd: 20<*>, event: {events: IN, data: 0x100000002})",
           fd);
    CALL(epoll_ctl, fd, EPOLL_CTL_ADD, EMPTY, &(struct epoll_event){.events = EPOLLOUT});
    CALL(epoll_ctl, -1, EPOLL_CTL_MOD, READY, (&(struct epoll_event){-1U, {.u64 = -1ULL}}));
    CALL(epoll_ctl, fd, 9, -1, (&(struct epoll_event){0x800, {.fd = 5}}));
    CALL(epoll_ctl, fd, EPOLL_CTL_ADD, READY, at_page_end(8));
    CALL(epoll_pwait, fd, events, 4, -1, SIGNALS(BIT_OF(SIGINT)), 8);
    EXPECT(
        "epoll_pwait(epfd: %ld<*>, events: [{events: IN, data: 0x100000002}, {events: OUT, <*>}], "
        "maxevents: 4, <*>) = 2",
        fd);
    CALL(epoll_pwait, fd, events, 0, -1, SIGNALS(1), 16);
    CALL(epoll_ctl, fd, EPOLL_CTL_DEL, EMPTY, &wanted);
    CALL(epoll_pwait2, fd, events, 4, WIDE_TIME(1, 2), SIGNALS(1), 8);
    CALL(epoll_pwait2, -1, events, 4, WIDE_TIME(1, 2), SIGNALS(1), 8);
#ifdef SYS_epoll_wait
    CALL(epoll_wait, fd, events, 4, 100);
    CALL(epoll_wait, fd, NULL, -1, 100);
    CALL(epoll_create, 1);
    CALL(eventfd, -1);
#endif
}

int main(void)
{
    begin_calls();
    MUST(dup2((int)CALL(eventfd2, 1, EFD_CLOEXEC | EFD_NONBLOCK), READY));
    EXPECT("eventfd2(count: 1, flags: NONBLOCK|CLOEXEC) = <*>");
    MUST(dup2((int)CALL(eventfd2, 0, 0), EMPTY));
    CALL(eventfd2, -1, -1);
    CALL(eventfd2, 0, 2);
    polls();
    selects();
    epolls();
    return end_calls();
}
