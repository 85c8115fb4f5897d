#include "abi/plan_run.h"

#include <string.h>

#include "abi/plan_step.h"

void plan_registers_init(uint64_t registers[PLAN_REGISTERS], const uint64_t args[SYSCALL_ARGS],
                         const struct capture_wants *wants)
{
    memset(registers, 0, PLAN_REGISTERS * sizeof(*registers));
    memcpy(registers, args, SYSCALL_ARGS * sizeof(*args));
    if (wants) {
        registers[PLAN_STRING_LIMIT] = wants->string_limit;
        registers[PLAN_ARRAY_LIMIT] = wants->array_limit;
        registers[PLAN_VERBOSE] = wants->verbose;
    }
}

bool plan_run(const struct plan_op *ops, uint32_t start, uint64_t registers[PLAN_REGISTERS],
              struct plan_host *host)
{
    const struct plan_op *next = &ops[start];

    if (host)
        host->registers = registers;
    for (uint32_t steps = 0; steps < PLAN_STEP_LIMIT; steps++) {
        const struct plan_op *op = next++;
        uint64_t *a = &registers[op->a % PLAN_REGISTERS];
        uint64_t operand = registers[op->b % PLAN_REGISTERS] + op->immediate;

        switch (op->code) {
        case PLAN_END:
            return true;
        case PLAN_REJECT:
            return false;
        case PLAN_SET ... PLAN_SIGN_EXTEND:
            *a = plan_compute(op->code, *a, operand);
            break;
        case PLAN_JUMP_EQUAL ... PLAN_JUMP_NOT_LESS:
            if (plan_jumps(op->code, *a, operand))
                next = &ops[op->target];
            break;
        case PLAN_LOAD:
            *a = host ? host->load(host, operand, op->target) : 0;
            break;
        case PLAN_IS_NETLINK:
            *a = host && host->is_netlink && host->is_netlink(host, (int)operand);
            break;
        default:
            if (host)
                host->capture(host, op, *a, operand);
        }
    }
    return true;
}
