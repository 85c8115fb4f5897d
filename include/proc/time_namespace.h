#pragma once

#include <stdint.h>

/*
 * How far this process's CLOCK_MONOTONIC is ahead of the kernel's own, in nanoseconds. BPF, perf
 * events and ftrace ignore time namespaces, so sources add this to the times that they get.
 */
int64_t time_namespace_offset(void);
