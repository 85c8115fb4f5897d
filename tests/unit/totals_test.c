#include <stdlib.h>

#include "record/latency.h"
#include "support/unit.h"
#include "view/flame.h"
#include "view/histogram.h"
#include "view/top.h"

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

static void top_forgets_idle_processes_but_not_their_calls(void **state UNUSED)
{
    struct record_totals totals = {.count = 1000, .total = 5};
    struct stream stream = {0};
    struct item item = {ITEM_TOTALS, .record = &totals.header, .comm = "name", .stream = &stream};
    struct top_tables tables = {0};

    for (totals.header.pid = 1; totals.header.pid <= 40000; totals.header.pid++) {
        top_tables_add(&tables, &item);
        totals.count = 1;
        if (totals.header.pid % 1000 == 0)
            top_tables_turn(&tables, NS_PER_SECOND);
    }
    assert_in_range(tables.processes.count, 1000, 11000);
    assert_non_null(map_get(&tables.processes, 1));
    assert_int_equal(tables.all[TOP_WHOLE].calls, 40999);
    top_tables_free(&tables);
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
        cmocka_unit_test(top_forgets_idle_processes_but_not_their_calls),
        cmocka_unit_test(stacks_merge_and_keep_their_own_weight),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
