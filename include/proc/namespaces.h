/* What /proc says about a task's namespaces. */
#pragma once

#include "record/identity.h"

/* Returns how many PID namespaces the task is below that of /proc; or -1 if it cannot be told. */
int proc_read_nested_ids(uint32_t tid, struct nested_id ids[MAX_NESTED_IDS]);

void proc_read_namespaces(uint32_t tid, uint32_t inodes[NAMESPACE_KINDS]);

/*
 * This process's id for the task that now has `id` in `namespace`, which `member` is in. Returns 0
 * if there is none, and always before Linux 6.11.
 */
uint32_t proc_translate_id(uint32_t member, uint32_t namespace, uint32_t id);
