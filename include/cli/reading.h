/* What script and report share: the events of a recording, as perf's two commands see them. */
#pragma once

#include "base/parse.h"
#include "base/writer.h"
#include "cli/command.h"
#include "debuginfo/resolver.h"
#include "model/sink.h"

struct time_range {
    uint64_t start, end; /* 0 for no end */
};

/* Zeroed gives the defaults. */
struct reading {
    const char *input;
    const char *comms;
    struct id_list pids, tids, cpus;
    struct time_range times;
    struct resolver_options symbols;
    bool force;

    bool names_ips;    /* for the command to set: its sink shows where tracepoints were hit */
    size_t name_width; /* while reading: of the longest event name so far */
};

/* Sets fields of a struct reading. */
extern const struct option_group reading_options;

/* Makes the sink, which writes to standard output. */
typedef struct sink *reading_sink_maker(struct writer *output, void *context);

/* Reads the recording to its end, prints any failure, and gives the exit status. */
int reading_run(struct reading *reading, reading_sink_maker *make_sink, void *context);

/* For the words left after the options, which neither command takes. Gives the exit status. */
int reading_refuse_word(const struct command *command, const char *word);

void reading_free(struct reading *reading);
