/*
 * For a backend that cannot show io_uring requests. Both of these say so, and set `*has_said`, if
 * they find a ring and the trace would have its requests.
 */
#pragma once

#include "source/source.h"

/* At each call that the backend sees. `syscall` may be NULL. */
void mention_ring_of_call(const struct source_config *config, const struct syscall *syscall,
                          bool *has_said);

/* At the start, since a ring that the kernel polls needs no calls. */
void mention_ring_of_targets(const struct source_config *config, bool *has_said);
