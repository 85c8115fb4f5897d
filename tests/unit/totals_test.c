#include <stdlib.h>

#include "record/latency.h"
#include "support/unit.h"
#include "view/flame.h"
#include "view/histogram.h"

static int ascending(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

static void add(struct durations *durations, uint64_t nanoseconds)
{
    struct durations one = durations_of_one(nanoseconds);

    durations_add(durations, &one);
}

static void percentiles_are_within_a_32nd(void **state UNUSED)
{
    uint64_t samples[500];
    unsigned seed = 1;

    for (size_t count = 1; count <= ARRAY_SIZE(samples); count += 7) {
        struct durations durations = {0};

        for (size_t i = 0; i < count; i++) {
            samples[i] = (uint64_t)rand_r(&seed) << 20 >> rand_r(&seed) % 52;
            add(&durations, samples[i]);
        }
        qsort(samples, count, sizeof(*samples), ascending);
        for (unsigned percent = 1; percent <= 100; percent++) {
            uint64_t exact = samples[(count * percent + 99) / 100 - 1];

            assert_in_range(durations_percentile(&durations, percent), exact - exact / 32,
                            exact + exact / 32);
        }
        durations_free(&durations);
    }
}

static void the_extremes_have_bins(void **state UNUSED)
{
    struct durations durations = {0};

    add(&durations, UINT64_MAX);
    add(&durations, 0);
    add(&durations, 1023);
    add(&durations, 1024);

    struct histogram histogram = histogram_of(&durations);

    assert_int_equal(durations.bucket_count, LATENCY_BUCKETS);
    assert_true(histogram.first == 0 && histogram.end == 64);
    assert_true(histogram.bins[0] && histogram.bins[9] && histogram.bins[10] && histogram.bins[63]);
    durations_free(&durations);
}

static void stacks_merge_and_keep_their_own_weight(void **state UNUSED)
{
    struct flame flame = {0};
    struct text text = {0};
    struct flame_node *task = flame_descend(&flame, &flame.root, FLAME_TASK, "t", 1);

    flame_count(flame_descend(&flame, task, FLAME_LEAF, "b\n", 2), 5);
    flame_count(flame_descend(&flame, task, FLAME_LEAF, "a;", 2), 1);
    flame_count(flame_descend(&flame, task, FLAME_LEAF, "b\n", 2), 6);
    flame_count(task, 100);
    flame_sort(&flame.root);
    flame_add_folded(&text, &flame, true);
    assert_string_equal(text_string(&text), "t;a: 1\nt;b\\n 11\nt 100\n");
    for (int i = 0; i < FLAME_DEEPEST; i++)
        task = flame_descend(&flame, task, FLAME_USER, "f", 1);
    assert_true(flame.is_full && task->depth == FLAME_DEEPEST);
    text_free(&text);
    flame_free(&flame);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_within_a_32nd),
        cmocka_unit_test(the_extremes_have_bins),
        cmocka_unit_test(stacks_merge_and_keep_their_own_weight),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
