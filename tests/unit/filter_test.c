#include <errno.h>
#include <stdlib.h>

#include "base/path.h"
#include "proc/cgroups.h"
#include "support/filtered.h"
#include "support/unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void filters_mean_what_they_say(void **state UNUSED)
{
    static const struct {
        const char *filter;
        struct made_call call;
        bool passes;
    } cases[] = {
        {"fd == 2", {ABI_X86_64, "write", {2}, 0}, true},
        {"fd == 2", {ABI_X86_64, "write", {0xdead00000002}, 0}, true}, /* the kernel takes an int */
        {"fd == 0x100000002", {ABI_X86_64, "write", {2}, 0}, false},
        {"fd == 2", {ABI_X86_64, "openat", {2}, 0}, false},
        {"fd != 2", {ABI_X86_64, "openat", {3}, 0}, false},
        {"!(fd == 2)", {ABI_X86_64, "openat", {2}, 0}, true},
        {"!fd == 2", {ABI_X86_64, "write", {3}, 0}, true},
        {"dfd == AT_FDCWD", {ABI_I386, "openat", {0xffffff9c}, 0}, true},
        {"dfd < 0", {ABI_AARCH64, "openat", {(uint64_t)-100}, 0}, true},
        {"count > 5", {ABI_X86_64, "write", {1, 0, UINT64_MAX}, 0}, true},
        {"count == -1", {ABI_I386, "write", {1, 0, UINT32_MAX}, 0}, true},
        {"ret < count", {ABI_X86_64, "write", {1, 0, 9}, 4}, true},
        {"ret <= -1 && errno == EBADF", {ABI_X86_64, "write", {0}, -EBADF}, true},
        {"errno", {ABI_X86_64, "write", {0}, -4096}, false},
        {"flags & O_CREAT|O_TRUNC", {ABI_X86_64, "openat", {0, 0, 01000}, 0}, true},
        {"flags & O_CREAT|O_TRUNC == O_TRUNC", {ABI_X86_64, "openat", {0, 0, 01100}, 0}, false},
        {"flags & ~O_CREAT", {ABI_X86_64, "openat", {0, 0, 0100}, 0}, false},
        {"flags & O_DIRECTORY", {ABI_AARCH64, "openat", {0, 0, 040000}, 0}, true},
        {"flags & O_DIRECTORY", {ABI_X86_64, "openat", {0, 0, 040000}, 0}, false},
        {"mode == 0644", {ABI_X86_64, "openat", {0, 0, 0100, 420}, 0}, true},
        {"1 || 0 && 0", {ABI_X86_64, "write", {0}, 0}, true},
        {"arg5 >= 0x10", {ABI_X86_64, "write", {0, 0, 0, 0, 0, 16}, 0}, true},
        {"comm == made && comm ~ m?[a-d]* && common_pid == 7", {ABI_I386, "write", {0}, 0}, true},
        {"comm != '\\x6dade'", {ABI_X86_64, "write", {0}, 0}, false},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct filtered *filtered =
            filtered_new("write,openat", cases[i].filter, (struct filter_options){0});

        if (!filtered->filter)
            fail_msg("%s", filtered->error.message);
        if (filter_passes(filtered, &cases[i].call) != cases[i].passes ||
            !plans_agree(filtered, &cases[i].call))
            fail_msg("case %zu: %s", i, cases[i].filter);
        filtered_free(filtered);
    }
}

static void expect_refusal(const char *filter, const char *words)
{
    struct filtered *filtered = filtered_new("openat", filter, (struct filter_options){0});

    assert_null(filtered->filter);
    if (!strstr(filtered->error.message, words))
        fail_msg("%s\nlacks: %s", filtered->error.message, words);
    assert_non_null(strstr(filtered->error.message, "openat(dfd, filename, flags, mode)"));
    filtered_free(filtered);
}

static void faults_are_pointed_at(void **state UNUSED)
{
    expect_refusal("", "expected a name");
    expect_refusal("dfd = 3", "written ==\n    dfd = 3\n        ^\n");
    expect_refusal("dfd == 3 &&", "\n    dfd == 3 &&\n               ^\n");
    expect_refusal("ret && (dfd == 3", "never closed\n    ret && (dfd == 3\n           ^\n");
    expect_refusal("dfd == 3)", "closes nothing");
    expect_refusal("dfd == 09", "\n           ^^\n");
    expect_refusal("dfd == 99999999999999999999", "64 bits");
    expect_refusal("0 < dfd < 9", "join conditions");
    expect_refusal("filename == \"x", "no closing quote");
    expect_refusal("filename < \"x\"", "only be compared");
    expect_refusal("filename == passwd", "between quotes");
    expect_refusal("dfd == \"x\"", "'dfd' is a number");
    expect_refusal("flags & O_CRAET", "'O_CREAT'");
    expect_refusal("flags & CREAT", "'O_CREAT'");
    expect_refusal("flags & O_RDONLY", "O_RDONLY is 0");
    expect_refusal("filename == \"\u00e9\" \x1b", "\n                    ^");
}

static void expect_refusal_of_many(const char *part, size_t count, const char *words)
{
    struct text filter = {0};

    for (size_t i = 0; i < count; i++)
        text_add(&filter, part);
    text_add(&filter, "1");
    expect_refusal(text_string(&filter), words);
    text_free(&filter);
}

static void limits_are_refused(void **state UNUSED)
{
    expect_refusal_of_many("(", 33, "32 deep");
    expect_refusal_of_many("!", 2000, "32 deep");
    expect_refusal_of_many("1||", 128, "more than 256");
    expect_refusal_of_many(" ", 4096, "longer than 4096");
}

static uint64_t random_bits(unsigned *seed)
{
    static const uint64_t edges[] = {0,
                                     1,
                                     2,
                                     0x40,
                                     0x8000,
                                     0xffff,
                                     0x7fffffff,
                                     0x80000000,
                                     0xffffffff,
                                     0x100000000,
                                     INT64_MAX,
                                     1ULL << 63,
                                     (uint64_t)-4096,
                                     (uint64_t)-4095,
                                     (uint64_t)-2,
                                     UINT64_MAX};

    return edges[(size_t)rand_r(seed) % ARRAY_SIZE(edges)];
}

static void add_value(struct text *text, unsigned *seed, int depth)
{
    static const char *const names[] = {"fd",  "count", "dfd",  "flags",  "mode",
                                        "ret", "errno", "arg2", "offset", "common_pid"};
    int choice = rand_r(seed) % (depth > 0 ? 8 : 4);

    if (choice == 0) {
        text_printf(text, "%#llx", (unsigned long long)random_bits(seed));
    } else if (choice < 4) {
        text_add(text, names[(size_t)rand_r(seed) % ARRAY_SIZE(names)]);
    } else if (choice < 6) {
        text_add(text, choice == 4 ? "-" : "~");
        add_value(text, seed, depth - 1);
    } else {
        text_add(text, "(");
        add_value(text, seed, depth - 1);
        text_add(text, choice == 6 ? " & " : " | ");
        add_value(text, seed, depth - 1);
        text_add(text, ")");
    }
}

static void add_condition(struct text *text, unsigned *seed, int depth)
{
    static const char *const comparisons[] = {" == ", " != ", " < ", " <= ", " > ", " >= ", " & "};
    int choice = depth > 0 ? rand_r(seed) % 4 : 0;

    text_add(text, choice == 1 ? "!(" : "(");
    (choice ? add_condition : add_value)(text, seed, choice ? depth - 1 : 2);
    if (choice == 0) {
        text_add(text, comparisons[(size_t)rand_r(seed) % ARRAY_SIZE(comparisons)]);
        add_value(text, seed, 1);
    } else if (choice > 1) {
        text_add(text, choice == 2 ? " && " : " || ");
        add_condition(text, seed, depth - 1);
    }
    text_add(text, ")");
}

static void plans_judge_as_the_filter_does(void **state UNUSED)
{
    static const char *const names[] = {"write", "openat", "lseek", "fchmod"};
    unsigned seed = 1;
    size_t exact = 0, rejected = 0, passed = 0;

    for (int round = 0; round < 300; round++) {
        struct text filter = {0};

        add_condition(&filter, &seed, 3);

        struct filtered *filtered =
            filtered_new("write,openat,lseek,fchmod", text_string(&filter),
                         (struct filter_options){.failures_only = round % 5 == 0});

        assert_non_null(filtered->filter);
        exact += filtered->wants.totals_suffice;
        for (size_t i = 0; i < 96; i++) {
            struct made_call call = {i % ABI_COUNT, names[i % 4], {0}, (int64_t)random_bits(&seed)};

            for (size_t k = 0; k < SYSCALL_ARGS; k++)
                call.args[k] =
                    random_bits(&seed) & (call.abi == ABI_I386 ? UINT32_MAX : UINT64_MAX);
            if (!plans_agree(filtered, &call))
                fail_msg("call %zu under %s", i, text_string(&filter));
            rejected += !plans_pass(filtered, &call);
        }
        passed += filtered->finished;
        filtered_free(filtered);
        text_free(&filter);
    }
    assert_true(exact > 100 && rejected > 5000 && passed > 5000);
}

static void only_what_a_source_judges_may_be_counted_there(void **state UNUSED)
{
    const struct {
        const char *list, *filter;
        struct filter_options options;
        bool suffice;
    } cases[] = {
        {"all", "fd == 1 && ret > 0", {.min_duration = 5, .failures_only = true}, true},
        {"openat", "filename ~ x", {0}, false},
        {"openat/nr=1/", NULL, {0}, false},
        {"openat", NULL, {.max_events = 1}, false},
        {"openat", NULL, {.min_stack = 1}, false},
        {"openat", NULL, {.switch_off = "a:b"}, false},
        {"openat", NULL, {.paths = (char *[]){"/x"}, .path_count = 1}, false},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct filtered *filtered = filtered_new(cases[i].list, cases[i].filter, cases[i].options);

        assert_int_equal(filtered->wants.totals_suffice, cases[i].suffice);
        filtered_free(filtered);
    }
}

static void descriptors_match_even_if_closed(void **state UNUSED)
{
    struct filtered *filtered =
        filtered_new("all", NULL,
                     (struct filter_options){.by_descriptors = true,
                                             .descriptors.listed = {(uint32_t[]){5}, 1}});

    assert_true(filter_passes(filtered, &(struct made_call){ABI_X86_64, "dup3", {1, 5}, 0}));
    assert_false(filter_passes(filtered, &(struct made_call){ABI_X86_64, "write", {1, 5, 5}, 5}));
    assert_false(filter_passes(filtered, &(struct made_call){ABI_X86_64, "poll", {5, 5}, 0}));
    filtered_free(filtered);
}

static void paths_are_joined_as_text(void **state UNUSED)
{
    static const char *const cases[][3] = {
        {"/a/b", "../c//./d/", "/a/c/d"},
        {"/a", "../../..", "/"},
        {"/", "..x/...", "/..x/..."},
        {"/a", "", "/a"},
        {"/a", "../b", "/b"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct text path = {0};

        path_append(&path, cases[i][0], strlen(cases[i][0]));
        path_append(&path, cases[i][1], strlen(cases[i][1]));
        assert_string_equal(text_string(&path), cases[i][2]);
        text_free(&path);
    }
}

static void containers_are_found_in_cgroup_paths(void **state UNUSED)
{
    static const char *const containers[] = {
        "/docker/" ID,
        "/system.slice/docker-" ID ".scope/init.scope",
        "/kubepods.slice/kubepods-pod1.slice/cri-containerd-" ID ".scope",
        "/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID,
        "/kubepods/burstable/pod1/crio-" ID,
        "/machine.slice/libpod-" ID ".scope/container",
    };
    static const char *const others[] = {
        "/", "/machine.slice/libpod-conmon-" ID ".scope", "/a" ID, "/" ID "0", "/docker-0123.scope",
        NULL};
    char id[CONTAINER_ID_SIZE];

    for (size_t i = 0; i < ARRAY_SIZE(containers); i++) {
        assert_true(cgroup_container_id(containers[i], id));
        assert_string_equal(id, ID);
    }
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        assert_false(cgroup_container_id(others[i], id));
    assert_true(cgroup_is_within("/a/b", "/a") && cgroup_is_within("/a", "/"));
    assert_false(cgroup_is_within("/ab", "/a"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filters_mean_what_they_say),
        cmocka_unit_test(faults_are_pointed_at),
        cmocka_unit_test(limits_are_refused),
        cmocka_unit_test(plans_judge_as_the_filter_does),
        cmocka_unit_test(only_what_a_source_judges_may_be_counted_there),
        cmocka_unit_test(descriptors_match_even_if_closed),
        cmocka_unit_test(paths_are_joined_as_text),
        cmocka_unit_test(containers_are_found_in_cgroup_paths),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
