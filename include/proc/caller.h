/* The facts of record/failure.h, from /proc. They are sure only while the task is stopped. */
#pragma once

#include "base/text.h"

/* Adds to a record those that `error` needs, if the task can still be seen. */
void proc_add_failure_facts(struct text *record, uint32_t tid, int error);

/* The inode of a task's namespace of a kind such as "mnt"; or 0. */
uint32_t proc_namespace(uint32_t tid, const char *kind);
