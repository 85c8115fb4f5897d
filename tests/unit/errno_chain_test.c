/* Which returns in a log make the way of a call's errno. */
#include <errno.h>

#include "base/alloc.h"
#include "base/text.h"
#include "source/bpf/origin/chain.h"
#include "support/unit.h"

/* Functions, by their place in kallsyms. */
enum {
    SYS,
    BODY,
    OUTER,
    INNER,
    OTHER,
    VOID,
    HIDDEN,
    CLONE,
    RELAY,
    HOOK,
    COLD_PART,
    FUNCTIONS
};

static const struct {
    const char *name;
    uint64_t bits;
} functions[] = {
    [SYS] = {"sys", RETURNS_WORD | RETURNS_FROM_SYSCALL},
    [BODY] = {"body", RETURNS_WORD | RETURNS_FROM_SYSCALL},
    [OUTER] = {"outer", RETURNS_INT},
    [INNER] = {"inner", RETURNS_INT},
    [OTHER] = {"other", RETURNS_INT},
    [VOID] = {"void", 0},
    [HIDDEN] = {"hidden", RETURNS_INT},
    [CLONE] = {"clone.isra.0", RETURNS_UNKNOWN},
    [RELAY] = {"relay", RETURNS_INT | RETURNS_ARGUMENT},
    [HOOK] = {"return_to_handler", RETURNS_UNKNOWN},
    [COLD_PART] = {"outer.cold", RETURNS_UNKNOWN},
};

#define ADDRESS(function) (0x1000 * ((uint64_t)(function) + 1))
#define FAILED(function, caller, depth, ...)                                                \
    {                                                                                       \
        (function) | functions[function].bits, ADDRESS(caller) + 8, 1000 - (depth), EINVAL, \
            __VA_ARGS__                                                                     \
    }
#define LAST false, false
#define FOLLOWED true, false
#define TAIL false, true
#define TOP FAILED(OUTER, SYS, 1, LAST), FAILED(SYS, VOID, 0, LAST)

/* `wanted` has the chain, then '?' before each earlier function, and '!' if it is cut. */
static void check(const char *wanted, uint32_t first, const struct error_return *returns,
                  size_t count)
{
    struct text symbols = {0}, found = {0};
    uint64_t cookies[FUNCTIONS];
    struct return_log log = {.first = first, .end = first};

    for (size_t i = 0; i < FUNCTIONS; i++) {
        text_printf(&symbols, "%llx t %s\n", (unsigned long long)ADDRESS(i), functions[i].name);
        cookies[i] = functions[i].bits ? i | functions[i].bits : 0;
    }
    for (size_t i = 0; i < count; i++)
        log.returns[log.end++ % LOGGED_RETURNS] = returns[i];

    struct kernel_functions kernel = {kallsyms_parse(text_take(&symbols), NULL), cookies};
    struct errno_chain chain = errno_chain_find(&kernel, &log, EINVAL);

    for (size_t i = 0; i < chain.count; i++)
        text_printf(&found, "%s%s", i ? " " : "", chain.functions[i]->name);
    for (size_t i = 0; i < chain.earlier_count; i++)
        text_printf(&found, " ?%s", chain.earlier[i]->name);
    text_add(&found, chain.is_cut ? " !" : "");
    assert_string_equal(text_string(&found), wanted);
    text_free(&found);
    kallsyms_free(kernel.symbols);
}

#define CHECK_FROM(first, wanted, ...)                               \
    check(wanted, first, (const struct error_return[]){__VA_ARGS__}, \
          ARRAY_SIZE(((const struct error_return[]){__VA_ARGS__})))
#define CHECK(...) CHECK_FROM(0, __VA_ARGS__)

static void follows_calls(UNUSED void **state)
{
    CHECK("sys outer inner", FAILED(INNER, OUTER, 2, LAST), TOP);
    CHECK("sys outer inner", FAILED(INNER, COLD_PART, 2, LAST), TOP);
    CHECK("sys inner", FAILED(INNER, BODY, 2, LAST), FAILED(SYS, VOID, 0, LAST));
    CHECK("sys outer inner", FAILED(INNER, OUTER, 2, FOLLOWED), FAILED(INNER, OUTER, 2, LAST), TOP);
}

static void follows_tail_calls(UNUSED void **state)
{
    CHECK("sys outer other inner", FAILED(INNER, HOOK, 2, FOLLOWED), FAILED(OTHER, OUTER, 2, LAST),
          TOP);
    CHECK("sys outer other inner", FAILED(INNER, OUTER, 2, FOLLOWED), FAILED(OTHER, OUTER, 2, TAIL),
          TOP);
}

static void passes_over_errors_that_went_nowhere(UNUSED void **state)
{
    CHECK("sys outer", FAILED(OTHER, VOID, 3, LAST), TOP);
    CHECK("sys outer inner", FAILED(INNER, OUTER, 2, LAST), FAILED(OTHER, VOID, 3, LAST), TOP);
    CHECK("sys outer inner", FAILED(INNER, OUTER, 2, LAST), FAILED(CLONE, OUTER, 2, LAST), TOP);
    CHECK("sys outer inner", FAILED(INNER, OUTER, 2, FOLLOWED), FAILED(RELAY, OUTER, 2, LAST), TOP);
}

static void stops_at_a_doubt(UNUSED void **state)
{
    CHECK("sys outer ?inner", FAILED(INNER, OUTER, 2, FOLLOWED), TOP);
    CHECK("sys outer ?inner", FAILED(INNER, HIDDEN, 3, LAST), TOP);
    CHECK("sys outer ?relay", FAILED(RELAY, OUTER, 2, LAST), TOP);
    CHECK("sys outer ?other ?inner", FAILED(INNER, OUTER, 2, FOLLOWED),
          FAILED(OTHER, OUTER, 2, LAST), TOP);
}

static void says_what_is_missing(UNUSED void **state)
{
    CHECK("", FAILED(INNER, OUTER, 2, LAST), FAILED(OUTER, SYS, 1, LAST));
    CHECK_FROM(LOGGED_RETURNS - 1, "sys outer !", TOP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_calls),
        cmocka_unit_test(follows_tail_calls),
        cmocka_unit_test(passes_over_errors_that_went_nowhere),
        cmocka_unit_test(stops_at_a_doubt),
        cmocka_unit_test(says_what_is_missing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
