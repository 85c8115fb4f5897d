/* How much a view wants captured. Sources copy no more than this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    DEFAULT_STRING_LIMIT = 32,
    WHOLE_ARGUMENT_LIMIT = 4096,
    LARGEST_STRING_LIMIT = 1 << 20,
};

enum why_level {
    WHY_OFF,
    WHY_ON,
    WHY_DEEP,
};

struct capture_wants {
    bool paths;             /* PLAN_PATH */
    bool memory;            /* every other copy in a plan */
    bool descriptors;       /* PLAN_DESCRIPTOR */
    bool bare_results;      /* but a descriptor that is a call's result needs no name */
    bool bare_polls;        /* and a source may skip the plans of a call with ROLE_POLLS */
    bool working_directory; /* name it for AT_FDCWD, and beside a relative path */
    bool file_identities;   /* a descriptor's file system and generation, and CHUNK_PATH_HEAD */
    bool open_files;        /* the model follows them: model/files.h. No source looks at this. */
    bool verbose;           /* also what only an unabbreviated line shows: the environment */
    bool whole_arguments;   /* the strings of an exec, up to WHOLE_ARGUMENT_LIMIT */
    bool context;           /* each record's uid, CPU and cgroup, and RECORD_CGROUP */
    bool nested_ids;        /* CHUNK_NESTED_IDS for each task */
    bool processes;         /* that, CHUNK_NAMESPACES, CHUNK_COMMAND_LINE and CHUNK_CPU_TIME */
    bool system_time; /* CHUNK_SYSTEM_TIME on exits; totals then hold that in place of durations */
    bool ip;          /* CHUNK_IP on enters and signals */
    bool signals;     /* RECORD_SIGNAL */
    bool ignored_signals;  /* also those that the task ignores, as a ptracer sees them */
    bool totals_suffice;   /* a source may count calls, and send RECORD_TOTALS in their place */
    bool recording;        /* also mappings, AUX data and whatever else a perf.data file needs */
    uint8_t why;           /* enum why_level: CHUNK_NOTE */
    uint8_t inspects;      /* enum inspection: CHUNK_INSPECTION */
    uint32_t string_limit; /* bytes of a buffer or string that is not a path */
    uint32_t array_limit;  /* elements of an array */
};

/* The string limit for one call. */
static inline uint32_t wanted_string_limit(const struct capture_wants *wants, bool executes)
{
    return executes && wants->whole_arguments && wants->string_limit < WHOLE_ARGUMENT_LIMIT
               ? WHOLE_ARGUMENT_LIMIT
               : wants->string_limit;
}

/* All that either asks for. */
struct capture_wants capture_wants_join(const struct capture_wants *a,
                                        const struct capture_wants *b);
