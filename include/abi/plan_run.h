/* Runs capture plans and filter plans in user space. */
#pragma once

#include <stdbool.h>

#include "abi/plan.h"
#include "record/record.h"
#include "record/wants.h"

/* What a plan reaches outside its registers. Embed it first. */
struct plan_host {
    /* PLAN_LOAD: 0 if the memory cannot be read. */
    uint64_t (*load)(struct plan_host *host, uint64_t address, uint32_t size);
    /* The codes from PLAN_COPY on, with the values of a and operand. */
    void (*capture)(struct plan_host *host, const struct plan_op *op, uint64_t a, uint64_t operand);
    /* PLAN_IS_NETLINK; may be NULL. */
    bool (*is_netlink)(struct plan_host *host, int fd);
    uint64_t *registers; /* of the plan that runs */
};

/* Sets every register for a call's entry plan. `wants` may be NULL for a filter. */
void plan_registers_init(uint64_t registers[PLAN_REGISTERS], const uint64_t args[SYSCALL_ARGS],
                         const struct capture_wants *wants);

/*
 * Runs `ops` from the index `start`, and returns false on PLAN_REJECT.
 * With a NULL `host`, loads give 0 and nothing is captured.
 */
bool plan_run(const struct plan_op *ops, uint32_t start, uint64_t registers[PLAN_REGISTERS],
              struct plan_host *host);
