/* The capture plans end, whatever a program passes. */
#include "abi/plan_run.h"
#include "abi/table.h"
#include "base/util.h"
#include "support/unit.h"

enum {
    FEW_READS = 1000,
};

/* No memory can be read. */
struct counting_host {
    struct plan_host host;
    unsigned reads;
};

static uint64_t load(struct plan_host *host, uint64_t address UNUSED, uint32_t size UNUSED)
{
    ((struct counting_host *)host)->reads++;
    return 0;
}

static void capture(struct plan_host *host, const struct plan_op *op UNUSED, uint64_t a,
                    uint64_t operand UNUSED)
{
    load(host, a, 0);
}

static void no_loop_wraps_around_the_address_space(void **state UNUSED)
{
    const struct capture_wants wants = {.string_limit = 32, .array_limit = 32};

    for (int32_t number = 0; number < SYSCALL_NUMBERS; number++) {
        const struct syscall *syscall = syscall_find(ABI_X86_64, number);

        for (uint64_t top = (uint64_t)-64; syscall && top; top++) {
            struct counting_host counter = {.host = {.load = load, .capture = capture}};
            const uint64_t args[SYSCALL_ARGS] = {top, top, top, top, top, top};
            uint64_t registers[PLAN_REGISTERS];

            plan_registers_init(registers, args, &wants);
            plan_run(syscall_plans, syscall->entry_plan, registers, &counter.host);
            if (counter.reads > FEW_READS)
                fail_msg("%s read %u times", syscall->name, counter.reads);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_loop_wraps_around_the_address_space),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
