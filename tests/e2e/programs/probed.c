/*
 * Prints, as "EVENT NAME=VALUE ...", the values that it has where the tests put probes. They all
 * come from its argument, so no compiler can know them. A comment in capitals marks a line.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define KEPT __attribute__((noinline))

enum colour {
    RED,
    GREEN = 5,
    BLUE = -2,
};

struct node {
    char tag;
    struct {
        short cells[3];
        long grid[2][3];
    } inner;
    unsigned small : 3, middle : 11;
    unsigned long long wide : 40;
    union {
        int number;
        unsigned char bytes[4];
    };
    enum colour colour;
    char label[12];
    const char *name;
    struct node *next;
    int (*callback)(struct node *, long);
};

struct pair {
    long first, second;
};

struct large {
    long values[5];
};

/* NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables) */
long total;
struct node shared;
static volatile int hidden;
unsigned short demo_step_semaphore __attribute__((section(".probes")));
/* NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables) */

KEPT long opaque(long value)
{
    __asm__ volatile("" : "+r"(value) : : "memory");
    return value;
}

KEPT int scalars(signed char tiny, unsigned short half, int word, unsigned long big,
                 const char *text, enum colour colour, long seventh, int eighth)
{
    printf("scalars tiny=%d half=%u word=%d big=%lu text=%s colour=%s seventh=%ld eighth=%d\n",
           tiny, half, word, big, text, colour == BLUE ? "BLUE" : "GREEN", seventh, eighth);
    return word * 3;
}

KEPT struct node *members(struct node *node)
{
    printf("members tag=%d cells=%d grid=%ld small=%u middle=%u wide=%llu number=%d bytes=%u "
           "label=%s name=%s far=%d total=%ld hidden=%d global=%ld\n",
           node->tag, node->inner.cells[2], node->inner.grid[1][2], node->small, node->middle,
           (unsigned long long)node->wide, node->number, node->bytes[1], node->label,
           node->next->name, node->next[0].inner.cells[1], total, hidden, shared.inner.grid[0][1]);
    return node->next;
}

KEPT struct large by_value(double ratio, struct pair pair, int after)
{
    printf("by_value first=%ld second=%ld after=%d\n", pair.first, pair.second, after);
    return (struct large){{(long)ratio, after}};
}

KEPT long on_stack(struct large large, int after)
{
    printf("on_stack values=%ld after=%d\n", large.values[3], after);
    return large.values[0];
}

KEPT void fill(int *slot)
{
    *slot += (int)opaque(1);
}

KEPT int addressed(int slot)
{
    printf("addressed slot=%d\n", slot);
    fill(&slot);
    return slot;
}

KEPT long locals(long seed)
{
    long sum = opaque(seed);

    for (int i = 0; i < 3; i++) {
        long step = opaque(sum * 2 + i);

        printf("loop sum=%ld step=%ld\n", sum, step); /* LOOP */
        sum += step;
    }
    /* EMPTY */
    {
        long seed = opaque(sum + 1);

        printf("shadow seed=%ld\n", seed); /* SHADOW */
        sum = opaque(seed);
    }
    return opaque(sum) + 1; /* LAST */
}

static inline __attribute__((always_inline)) long twice(long input)
{
    printf("twice input=%ld\n", input); /* INLINED */
    return opaque(input) * 2;
}

/* Optimised, the assignments have no code, and share an address with the nop. */
KEPT long shared_address(long early, long late)
{
    long chosen = early;

    chosen = late;                                       /* BEFORE */
    __asm__ volatile("nop" : : "r"(chosen), "r"(early)); /* AFTER */
    return chosen;
}

KEPT void marked(int count, const char *text)
{
    DTRACE_PROBE3(demo, step, count, text, total);
    printf("step arg1=%d arg2=%s arg3=%ld\n", count, text, total);
    printf("semaphore value=%d\n", demo_step_semaphore);
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 7;
    struct node node = {.tag = (char)n, .small = n & 7, .middle = 1000 + n, .number = n * 1000};

    node.inner.cells[2] = (short)-n;
    node.inner.grid[1][2] = n * 100000000000L;
    node.wide = 0x8000000000UL + (unsigned long)n;
    node.next = &shared;
    snprintf(node.label, sizeof(node.label), "label%d", n);
    shared.name = strdup(node.label + 2);
    shared.inner.cells[1] = (short)(n + 1);
    shared.inner.grid[0][1] = total = n * -5L;
    hidden = n + 2;

    int result = scalars((signed char)-n, (unsigned short)(60000 + n), n * -70000,
                         -(unsigned long)n, node.label, n ? BLUE : GREEN, n * 7L, -n * 8);

    printf("scalars__return result=%d\n", result);
    printf("members__return cells=%d\n", members(&node)->inner.cells[1]);

    struct large large = by_value(n / 2.0, (struct pair){n + 10, n + 20}, n + 30);

    large.values[3] = n + 40;
    on_stack(large, n + 50);
    addressed(n + 60);
    locals(n);
    twice(twice(opaque(n)) + opaque(1));
    shared_address(n + 70, n + 80);
    marked(-n, node.label);
    return 0;
}
