/* Reads a perf.data file, weft's or perf's, as records. */
#pragma once

#include "record/stage.h"

struct replay;

/* "-" is standard input. */
struct replay *replay_open(const char *path, struct error *error);

/*
 * Passes RECORD_SESSION and then every record to `out` in time order, with ticks, until the file
 * ends or a tick returns false. It does not finish `out`.
 */
int replay_run(struct replay *replay, struct stage *out, struct error *error);

void replay_free(struct replay *replay);
