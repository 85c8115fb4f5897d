/* Reads a compact recording: in order, from a checkpoint, and past damage. */
#pragma once

#include "record/sink.h"
#include "store/input.h"
#include "store/replay.h"

struct compact_reader;

/* `input` is at the first block or at damage before it, and outlives the reader. */
struct compact_reader *compact_reader_new(struct input *input);
void compact_reader_free(struct compact_reader *reader);

/* Whether the input is a file that ends as a whole compact recording does. */
bool compact_reader_finds_end(struct compact_reader *reader);

/* Each is as its namesake in store/replay.h. */
struct recorded_clock compact_reader_clock(struct compact_reader *reader);
void compact_reader_seek(struct compact_reader *reader, uint64_t time);
int compact_reader_read(struct compact_reader *reader, struct record_sink *out, uint64_t *now,
                        struct error *error);
uint64_t compact_reader_report(const struct compact_reader *reader);
