/* The user stack of a thread that is not traced. Each sends one record that carries it, or none. */
#pragma once

#include "record/sink.h"
#include "selection/selection.h"

/* Whether its threads are worth a search for Python frames. */
bool process_maps_python(uint32_t tid);

/* For a thread that is off the CPU in no call, or is stopped. It does not disturb the thread. */
void thread_stack_peek(uint32_t pid, uint32_t tid, const struct stack_request *request,
                       bool seeks_python, struct record_sink *out);

/*
 * Stops the thread with ptrace for as long as the copy takes, which gives every register. That cuts
 * a transfer short and restarts a timeout, so the caller must know that it is in neither.
 */
void thread_stack_interrupt(uint32_t pid, uint32_t tid, const struct stack_request *request,
                            bool seeks_python, struct record_sink *out);
