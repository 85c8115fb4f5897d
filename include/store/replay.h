/* Reads a perf.data file, weft's or perf's, as records. */
#pragma once

#include "base/writer.h"
#include "record/stage.h"

struct replay;

/* "-" is standard input. */
struct replay *replay_open(const char *path, struct error *error);

/*
 * Syscalls then come as the raw_syscalls events that perf shows, and not as calls. With
 * `names_ips`, each tracepoint in a file of perf's also asks for the symbol at its ip.
 */
void replay_as_tracepoints(struct replay *replay, bool names_ips);

/* A long read shows its progress on a terminal, until something is written to this output there. */
void replay_watch_output(struct replay *replay, struct writer *output);

/*
 * Passes RECORD_SESSION and then every record to `out` in time order, with ticks, until the file
 * ends or a tick returns false. It does not finish `out`. A file that was cut short, and records
 * of unknown types, get a notice. After damage, all that came before it has been passed on.
 */
int replay_run(struct replay *replay, struct stage *out, struct error *error);

void replay_free(struct replay *replay);
