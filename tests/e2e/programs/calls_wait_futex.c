/* futex, its successors, and robust lists. No call here waits: no word has the expected value. */
#include <linux/futex.h>
#include <time.h>

#include "waiting.h"

enum {
    FUTEX_WAKE_CALL = 454,
    FUTEX_WAIT_CALL,
    FUTEX_REQUEUE_CALL,
    SIZE_32 = 2,
};

static void operations(uint32_t *word)
{
    CALL(futex, word, FUTEX_WAKE_PRIVATE, 1, 5, 6, 7);
    EXPECT("futex(uaddr: %p, op: WAKE|PRIVATE_FLAG, val: 1)", (void *)word);
    CALL(futex, word, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 9, TIME(1, 2), 0, -1);
    EXPECT("futex(uaddr: %p, op: WAIT_BITSET|PRIVATE_FLAG|CLOCK_REALTIME, val: 9, "
           "utime: {tv_sec: 1, tv_nsec: 2}, val3: MATCH_ANY)",
           (void *)word);
    for (int modifiers = 0; modifiers < 4; modifiers++)
        for (int command = 0; command < 15; command++)
            CALL(futex, NULL, command | modifiers << 7, -2, 0, word, 5);
    for (int modifiers = 4; modifiers <= 16; modifiers += 2) {
        CALL(futex, 1, FUTEX_WAKE | modifiers << 7, 1, 0, word, 5);
        CALL(futex, 1, FUTEX_UNLOCK_PI_PRIVATE | modifiers << 7, 1, 0, word, 5);
        CALL(futex, 1, FUTEX_WAKE_BITSET | modifiers << 7, 1, 0, word, 5);
    }
    CALL(futex, word, FUTEX_WAIT, 9, BAD_ADDRESS);
    CALL(futex, word, FUTEX_WAIT, 9, at_page_end(4));
    CALL(futex, word, FUTEX_WAIT, 9, TIME(-1, -1));
    CALL(futex, word, FUTEX_WAIT_BITSET, 9, NULL, 0, 0);
    CALL(futex, word, FUTEX_CMP_REQUEUE, 1, -3, word + 1, -4);
    CALL(futex, 1, FUTEX_LOCK_PI, 0, TIME(3, 4));
    CALL(futex, word, 99, 1, 2, 3, 4);
    CALL(futex, word, FUTEX_WAKE_OP_PRIVATE, 1, 2, word + 1,
         FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_GT, 3));
    EXPECT("futex(<*>, val3: {op: ADD, oparg: 0x1, cmp: GT, cmparg: 0x3})");
    CALL(futex, word, FUTEX_WAKE_OP, 1, 2, word + 1, 0);
    CALL(futex, word, FUTEX_WAKE_OP, 1, 2, word + 1, 0xa100400);
    CALL(futex, word, FUTEX_WAKE_OP, 1, 2, word + 1, -1);
#if BITS == 32
    CALL(futex_time64, word, FUTEX_WAIT, 9, WIDE_TIME(1LL << 40, 2));
    EXPECT("futex_time64(<*>, utime: {tv_sec: 1099511627776, tv_nsec: 2})");
#endif
}

static void successors(uint32_t *word)
{
    struct futex_waitv *two = at_page_end(2 * sizeof(*two));

    two[0] = (struct futex_waitv){9, ADDRESS(word), SIZE_32 | FUTEX_PRIVATE_FLAG, 0};
    two[1] = (struct futex_waitv){-1ULL, 0, 0xff0d, 7};
    CALL(futex_waitv, two, 1, 0, WIDE_TIME(1, 2), CLOCK_MONOTONIC);
    EXPECT("futex_waitv(waiters: [{val: 0x9, uaddr: %p, flags: SIZE_U32|PRIVATE}], nr_futexes: 1, "
           "timeout: {tv_sec: 1, tv_nsec: 2}, clockid: MONOTONIC)",
           (void *)word);
    CALL(futex_waitv, two, 3, 1, NULL, 99);
    CALL(futex_waitv, NULL, 1, 0, BAD_ADDRESS, -1);
    CALL(futex_waitv, two, 0, 0, NULL, 0);
    CALL(futex_waitv, at_page_end(40 * sizeof(*two)), 40, 0, NULL, 0);
    CALL_NUMBER(FUTEX_WAKE_CALL, word, 0xffffffff, 1, SIZE_32);
    CALL_NUMBER(FUTEX_WAKE_CALL, NULL, -2, -1, 0xf00);
    CALL_NUMBER(FUTEX_WAIT_CALL, word, 9, 0xffffffff, SIZE_32, WIDE_TIME(1, 2), CLOCK_REALTIME);
    CALL_NUMBER(FUTEX_WAIT_CALL, word, -1, 0, -1, BAD_ADDRESS, 77);
    CALL_NUMBER(FUTEX_REQUEUE_CALL, two, 0, 1, -2);
    CALL_NUMBER(FUTEX_REQUEUE_CALL, two + 1, 5, 1, 2);
}

int main(void)
{
    uint32_t *word = at_page_end(8);
    void *head;
    size_t length;

    begin_calls();
    operations(word);
    successors(word);
    CALL(get_robust_list, 0, &head, &length);
    EXPECT("get_robust_list(head_ptr: %p, len_ptr: %zu)", head, length);
    CALL(get_robust_list, -1, &head, &length);
    CALL(set_robust_list, head, length);
    CALL(set_robust_list, NULL, -1);
    return end_calls();
}
