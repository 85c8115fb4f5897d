/*
 * Keeps weft from being starved by what it traces. It runs at the best nice value that it may, and
 * in the real-time class once it has had a backlog that more CPU time would clear.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct priority {
    bool is_real_time;
    uint64_t since, cpu_time; /* when the backlog began; 0 without one */
};

/* Call it after forking the command, and before starting the threads that should share it. */
void priority_raise(struct priority *priority);

/* Call it after each round. */
void priority_adapt(struct priority *priority, bool has_backlog);
