/* Has a static function of the same name as one in main.c. */
/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables) */
long in_other_file = 77;

static __attribute__((noinline)) int helper(int left)
{
    __asm__ volatile("" : "+r"(left));
    return left - 1;
}

int other(int value)
{
    return helper(value + 100) + 1;
}
