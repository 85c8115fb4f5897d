/* Collects the calls that the kernel has counted. */
#pragma once

#include "record/sink.h"

/* Empties a map that the programs no longer use, into RECORD_TOTALS with the time `now`. */
int collect_totals(int map_fd, uint64_t now, struct record_sink *out, struct error *error);
