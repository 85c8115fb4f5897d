/* Attaches to the targets of a scope. The calling thread becomes their tracer. */
#pragma once

#include "source/ptrace/tracee.h"
#include "source/source.h"

/* The tasks run on. A failure names its cause. */
int attach_targets(struct tracees *tracees, const struct source_config *config,
                   struct error *error);
