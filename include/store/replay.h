/* Reads a perf.data file, weft's or perf's, as records. */
#pragma once

#include "base/writer.h"
#include "model/model.h"
#include "record/sink.h"

struct replay;

/* "-" is standard input. */
struct replay *replay_open(const char *path, struct error *error);

/*
 * Syscalls then come as the raw_syscalls events that perf shows, and not as calls. With
 * `names_ips`, each tracepoint in a file of perf's also asks for the symbol at its ip.
 */
void replay_as_tracepoints(struct replay *replay, bool names_ips);

bool replay_is_compact(const struct replay *replay);

/* What a compact recording tells before it is read. Each is 0 if it is not known. */
struct recorded_clock {
    uint64_t start, origin;
    int64_t wall_offset;
};

struct recorded_clock replay_clock(struct replay *replay);

/* Before the first read: skips to the last checkpoint before `time`, if there is one. */
void replay_seek(struct replay *replay, uint64_t time);

/* A long read shows its progress on a terminal, until something is written to this output there. */
void replay_watch_output(struct replay *replay, struct writer *output);

/*
 * Passes the next round of records to `out`, in time order and RECORD_SESSION first. It may set
 * `*now` to a time before which all have been passed. Returns 1, or 0 at the end. After damage, all
 * that came before it has been passed on; a compact recording goes on with a RECORD_LOST.
 */
int replay_read(struct replay *replay, struct record_sink *out, uint64_t *now, struct error *error);

/* Applies a record that was read to the model. In a file of perf's, raw_syscalls become calls. */
void replay_apply(struct replay *replay, struct model *model, const struct record *record);

/*
 * After the last read: says if the file was cut short, damaged, or had records of unknown types.
 * Returns how many calls and events it reported as lost because of damage.
 */
uint64_t replay_report(struct replay *replay);

/* Appends what perf's --header says of a recording, which it reads up to the first events. */
int replay_describe(const char *path, struct text *out, struct error *error);

const char *replay_name(const struct replay *replay);
void replay_free(struct replay *replay);
