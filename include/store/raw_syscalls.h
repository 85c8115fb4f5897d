/*
 * Makes calls of the raw_syscalls events in a file of perf's. Unlike the perf backend's pairing, it
 * has no registers, no /proc and no trial of the kernel to go by, so what is unsure stays an event.
 */
#pragma once

#include "record/stage.h"

/*
 * Takes records in time order, and passes on the others unchanged. Paths come from a vfs_getname
 * probe, if the file has one. It neither finishes nor frees `next`.
 */
struct stage *raw_syscalls_new(struct stage *next);
