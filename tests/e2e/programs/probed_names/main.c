/* Functions that gcc -O2 clones and splits. */
#include <stdio.h>
#include <stdlib.h>

struct box {
    int width, height;
};

int other(int value), convert(int value), choose(int value);

static __attribute__((noinline)) int helper(int right)
{
    __asm__ volatile("" : "+r"(right));
    return right + 1;
}

static __attribute__((noinline)) int cloned(int unused, int fixed, int varying)
{
    return printf("%d\n", fixed * varying);
}

__attribute__((noinline)) int guarded(struct box *box)
{
    if (box->width > 1000) {
        printf("too wide: %d\n", box->width);
        abort();
    }
    return box->height;
}

__attribute__((noinline)) int area(int scale, const struct box *box)
{
    return scale * box->width * box->height;
}

int main(int argc, char **argv)
{
    struct box box = {argc, argc + 1};
    int sum = helper(argc);

    sum += other(argc);
    sum += cloned(argc, 9, argc + 20);
    sum += guarded(&box);
    sum += area(argc + 1, &box);
    sum += convert(argc + 30);
    sum += choose(argc + 40);
    return sum == 0 && argv;
}
