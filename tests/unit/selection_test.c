#include "selection/selection.h"
#include "support/unit.h"

static void add(struct selection *selection, const char *list)
{
    struct error error = {0};

    selection_add_list(selection, list, &error);
    assert_string_equal(error.message, "");
}

static const struct selector *selector_of(const struct selection *selection, const char *name)
{
    return selection_syscall(selection, ABI_X86_64, syscall_number(ABI_X86_64, name));
}

static void items_keep_their_commas_and_slashes(UNUSED void **state)
{
    const struct selector expected[] = {
        {.kind = SELECT_SYSCALLS, .text = "openat", .max_count = 3, .stack.depth = 4},
        {.kind = SELECT_TRACEPOINT, .text = "sched:sched_wak*"},
        {.kind = SELECT_PROBE, .text = "uprobe:/lib/a.so:parse len", .stack.copy_size = 4096},
        {.kind = SELECT_PROBE, .text = "uprobe:./app:f(int, char)"},
        {.kind = SELECT_PMU, .text = "cs_etm/@sink,cycacc=1/u", .max_count = 2},
        {.kind = SELECT_PMU, .text = "intel_pt//"},
        {.kind = SELECT_NAMED, .text = "cycles:u"},
        {.kind = SELECT_NAMED, .text = "cpu-clock/freq=99/"},
        {.kind = SELECT_SYSCALLS, .text = "/^open"},
    };
    struct selection selection = {0};

    add(&selection, "openat/nr=3,max-stack=4/, sched:sched_wak*,"
                    "uprobe:/lib/a.so:parse len/call-graph=dwarf,4096/,uprobe:./app:f(int, char),"
                    "cs_etm/@sink,nr=2,cycacc=1/u,intel_pt//,cycles:u,cpu-clock/freq=99/,/^open");
    assert_int_equal(selection.count, ARRAY_SIZE(expected));
    for (size_t i = 0; i < selection.count; i++) {
        assert_string_equal(selection.selectors[i].text, expected[i].text);
        assert_int_equal(selection.selectors[i].kind, expected[i].kind);
        assert_int_equal(selection.selectors[i].max_count, expected[i].max_count);
        assert_int_equal(selection.selectors[i].stack.depth, expected[i].stack.depth);
        assert_int_equal(selection.selectors[i].stack.copy_size, expected[i].stack.copy_size);
    }
    selection_free(&selection);
}

static void later_lists_refine_earlier_ones(UNUSED void **state)
{
    struct selection selection = {0};

    add(&selection, "%file");
    add(&selection, "!openat,execve");
    add(&selection, "pread/max-stack=2/");
    selection_resolve(&selection, SYSCALLS_UNLESS_EVENTS, &(struct stack_request){0});
    assert_non_null(selector_of(&selection, "statx"));
    assert_null(selector_of(&selection, "openat"));
    assert_null(selector_of(&selection, "futex"));
    assert_int_equal(selector_of(&selection, "pread64")->stack.method, CALL_GRAPH_DWARF);
    assert_false(selection.all_syscalls);
    selection_free(&selection);
}

static void events_turn_syscalls_off(UNUSED void **state)
{
    for (enum syscalls_switch choice = 0; choice <= SYSCALLS_OFF; choice++) {
        struct selection selection = {0};

        add(&selection, "kmem:kmalloc");
        selection_resolve(&selection, choice, &(struct stack_request){0});
        assert_int_equal(selection.any_syscalls, choice == SYSCALLS_ON);
        selection_free(&selection);
    }
}

static void filters_bind_to_the_list_before_them(UNUSED void **state)
{
    struct selection selection = {0};
    struct error error;

    add(&selection, "read");
    add(&selection, "write");
    selection_add_filter(&selection, "a", &error);
    selection_add_filter(&selection, "b", &error);
    add(&selection, "write");
    selection_add_filter(&selection, "c", &error);
    selection_resolve(&selection, SYSCALLS_UNLESS_EVENTS, &(struct stack_request){0});
    assert_null(selector_of(&selection, "read")->filter);
    assert_string_equal(selector_of(&selection, "write")->filter, "((a) && (b)) || (c)");
    selection_free(&selection);
}

static void another_machine_is_named_by_libaudit(UNUSED void **state)
{
    struct selection selection = {0};

    add(&selection, "openat");
    selection_resolve(&selection, SYSCALLS_UNLESS_EVENTS, &(struct stack_request){0});
    selection_resolve_machine(&selection, "s390x");
    assert_non_null(selection_syscall(&selection, ABI_OTHER, 288));
    assert_null(selection_syscall(&selection, ABI_OTHER, 257));
    selection_free(&selection);
}

static void leaving_out_every_request_selects_none(UNUSED void **state)
{
    const char *const lists[] = {"!%uring", "!uring:*", "!uring:read"};

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        struct selection selection = {0};

        add(&selection, lists[i]);
        selection_resolve(&selection, SYSCALLS_UNLESS_EVENTS, &(struct stack_request){0});
        assert_true(selection.all_syscalls);
        assert_int_equal(selection.any_requests, i == 2);
        selection_free(&selection);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_keep_their_commas_and_slashes),
        cmocka_unit_test(later_lists_refine_earlier_ones),
        cmocka_unit_test(events_turn_syscalls_off),
        cmocka_unit_test(filters_bind_to_the_list_before_them),
        cmocka_unit_test(leaving_out_every_request_selects_none),
        cmocka_unit_test(another_machine_is_named_by_libaudit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
