/* What the running kernel allows this process. */
#pragma once

#include <stdbool.h>

/* Whether a capability, such as CAP_BPF, is in effect. */
bool has_capability(unsigned number);

/* A number from /proc/sys/kernel, such as "perf_event_paranoid". */
long kernel_setting(const char *name, long if_missing);
