/* A library with two versions of one function, and an indirect function. */

__attribute__((symver("convert@DEMO_1"))) int convert_old(int value)
{
    return value + 1;
}

__attribute__((symver("convert@@DEMO_2"))) int convert_new(int value)
{
    return value + 2;
}

static const volatile int prefer_fast = 1;

static int choose_slow(int value)
{
    return value * 3;
}

static int choose_fast(int value)
{
    return value * 5;
}

static int (*choose_resolver(void))(int)
{
    return prefer_fast ? choose_fast : choose_slow;
}

int choose(int value) __attribute__((ifunc("choose_resolver")));
