/* Clocks, timers and sleeps. Each call that would set a clock has an argument that is refused. */
#include <sys/timerfd.h>
#include <sys/timex.h>
#include <time.h>

#include "waiting.h"

#define TIMES(...) ((long[]){__VA_ARGS__})

enum {
    NO_CLOCK = 99,
};

static void clocks(void)
{
    long now[2];
    int zone[2];

    CALL(clock_gettime, CLOCK_MONOTONIC, now);
    EXPECT("clock_gettime(which_clock: MONOTONIC, tp: {tv_sec: %ld, tv_nsec: %ld})", now[0],
           now[1]);
    for (int clock = -17; clock < 16; clock++)
        CALL(clock_getres, clock, NULL);
    CALL(clock_getres, 16, NULL);
    EXPECT("clock_getres(which_clock: AUX)");
    STRACE_DIFFERS("strace has no name for it");
    CALL(clock_getres, CLOCK_REALTIME, now);
    CALL(clock_gettime, NO_CLOCK, now);
    CALL(clock_gettime, CLOCK_REALTIME, BAD_ADDRESS);
    CALL(clock_settime, CLOCK_MONOTONIC, TIME(1000000000, 2));
    CALL(clock_settime, NO_CLOCK, at_page_end(4));
    CALL(gettimeofday, now, NULL);
    EXPECT("gettimeofday(tv: {tv_sec: %ld, tv_usec: %ld})", now[0], now[1]);
    CALL(gettimeofday, NULL, zone);
    CALL(settimeofday, TIME(-1, -1), ((int[]){-9999, 2}));
    CALL(settimeofday, BAD_ADDRESS, NULL);
#ifdef SYS_time
    CALL(time, now);
    EXPECT("time(tloc: %ld)", now[0]);
    CALL(time, NULL);
    CALL(time, BAD_ADDRESS);
#endif
}

static void adjustments(void)
{
    struct timex state = {0};

    CALL(adjtimex, &state);
    EXPECT("adjtimex(txc_p: {<*>tick: %ld, <*>}) = <*>", state.tick);
    CALL(adjtimex, NULL);
    CALL(adjtimex, at_page_end(16));
    CALL(clock_adjtime, CLOCK_REALTIME, &(struct timex){0});
    CALL(clock_adjtime, NO_CLOCK, (&(struct timex){.modes = ADJ_STATUS, .status = STA_PLL}));
}

static void sleeps(void)
{
    long left[2] = {7, 7};

    CALL(nanosleep, TIME(0, 1000), left);
    EXPECT("nanosleep(rqtp: {tv_sec: 0, tv_nsec: 1000}, rmtp: %p)", (void *)left);
    CALL(nanosleep, TIME(-1, -1), NULL);
    CALL(nanosleep, BAD_ADDRESS, left);
    CALL(clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, TIME(0, 1), left);
    CALL(clock_nanosleep, NO_CLOCK, 6, TIME(0, 1), left);
    CALL(clock_nanosleep, CLOCK_REALTIME, 0, TIME(0, 1), NULL);
}

/* The timer repeats, so that one of its signals comes during each sleep. */
static void interrupted_sleeps(void)
{
    long left[2];

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    CALL(setitimer, ITIMER_REAL, TIMES(0, 20000, 0, 20000), NULL);
    CALL(nanosleep, TIME(1000, 0), left);
    EXPECT("nanosleep(rqtp: {tv_sec: 1000<*>}, rmtp: {tv_sec: %ld, tv_nsec: %ld}) = <*>", left[0],
           left[1]);
    left[0] = 500;
    CALL(clock_nanosleep, CLOCK_MONOTONIC, 0, left, left);
    EXPECT("clock_nanosleep(which_clock: MONOTONIC, rqtp: {tv_sec: 500<*>}, rmtp: {tv_sec: %ld, "
           "tv_nsec: %ld}) = <*>",
           left[0], left[1]);
    CALL(clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, TIME(INT32_MAX, 0), left);
    EXPECT("clock_nanosleep(<*>, rmtp: %p) = <*>", (void *)left);
    CALL(setitimer, ITIMER_REAL, TIMES(0, 0, 0, 0), NULL);
}

static void interval_timers(void)
{
    long old[4];

    CALL(setitimer, ITIMER_VIRTUAL, TIMES(100, 2, 0, 0), old);
    EXPECT("setitimer(which: VIRTUAL, value: {it_interval: {tv_sec: 100, tv_usec: 2}, <*>}, "
           "ovalue: {<*>})");
    CALL(getitimer, ITIMER_REAL, old);
    CALL(getitimer, -1, old);
    CALL(setitimer, 3, at_page_end(8), NULL);
#ifdef SYS_alarm
    CALL(alarm, 0);
#endif
}

static void posix_timers(void)
{
    struct sigevent event = {.sigev_value.sival_int = 7, .sigev_signo = SIGUSR2};
    long old[4];
    int id = -1;

    CALL(timer_create, CLOCK_MONOTONIC, &event, &id);
    EXPECT("timer_create(which_clock: MONOTONIC, timer_event_spec: {<*>sigev_signo: USR2, "
           "sigev_notify: SIGNAL}, created_timer_id: %d)",
           id);
    CALL(timer_settime, id, TIMER_ABSTIME, TIMES(1, 2, 0, 0), old);
    CALL(timer_settime, -1, 6, NULL, old);
    CALL(timer_gettime, id, old);
    CALL(timer_getoverrun, id);
    CALL(timer_delete, id);
    CALL(timer_create, CLOCK_REALTIME, NULL, &id);
    CALL(timer_create, CLOCK_REALTIME, at_page_end(32), &id);
    event = (struct sigevent){.sigev_signo = SIGALRM, ._sigev_un._pad = {1, 2, 3, 4}};
    for (event.sigev_notify = 0; event.sigev_notify < 6; event.sigev_notify++)
        CALL(timer_create, NO_CLOCK, &event, &id);
}

static void timer_descriptors(void)
{
    long old[4], fd = CALL(timerfd_create, CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);

    EXPECT("timerfd_create(clockid: BOOTTIME, flags: NONBLOCK|CLOEXEC) = %ld<*>", fd);
    CALL(timerfd_create, -6, -1);
    CALL(timerfd_create, 0, 4);
    CALL(timerfd_settime, fd, TFD_TIMER_ABSTIME, TIMES(1, 2, 0, 0), old);
    CALL(timerfd_settime, fd, -1, BAD_ADDRESS, old);
    CALL(timerfd_gettime, fd, old);
    EXPECT("timerfd_gettime(ufd: %ld<*>, otmr: {it_interval: {tv_sec: 1, tv_nsec: 2}, <*>})", fd);
#if BITS == 32
    struct wide_time setting[2] = {{1LL << 32, 2}}, before[2];

    CALL(timerfd_settime64, fd, 0, setting, before);
    CALL(timerfd_gettime64, fd, before);
    EXPECT(
        "timerfd_gettime64(ufd: <*>, otmr: {it_interval: {tv_sec: 4294967296, tv_nsec: 2}, <*>})");
    CALL(timer_settime64, -1, 0, setting, before);
    CALL(timer_gettime64, -1, before);
    CALL(clock_gettime64, CLOCK_MONOTONIC, before);
    CALL(clock_getres_time64, CLOCK_MONOTONIC, before);
    CALL(clock_settime64, NO_CLOCK, setting);
    CALL(clock_nanosleep_time64, CLOCK_MONOTONIC, 0, WIDE_TIME(0, 1), before);
    CALL(clock_adjtime64, CLOCK_REALTIME, at_page_end(208));
    CALL(stime, BAD_ADDRESS);
#endif
}

int main(void)
{
    begin_calls();
    clocks();
    adjustments();
    sleeps();
    interval_timers();
    posix_timers();
    timer_descriptors();
    /* The number of signals varies, so strace's lines are not compared after this mark. */
    harness_note("end", 0, "-");
    interrupted_sleeps();
    return end_calls();
}
