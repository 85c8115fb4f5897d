/* Finds the calls that the targets of -p and -t are already blocked in, without stopping them. */
#pragma once

#include "source/source.h"

/* Sends an enter with ENTER_FOUND for each. Call it once the source sees new calls. */
void find_blocked_calls(const struct source_config *config, struct record_sink *out);
