/* The options of strace that change how a value looks. */
#pragma once

#include <stdbool.h>

enum strace_hex {
    HEX_NEVER,
    HEX_BINARY_STRINGS, /* -x */
    HEX_ALL,            /* -xx */
    HEX_ESCAPES,        /* in place of octal escapes */
};

enum strace_constants {
    CONSTANTS_NAMED,
    CONSTANTS_RAW,
    CONSTANTS_BOTH,
};

/* What to show of a descriptor. */
enum {
    SHOW_PATH = 1,
    SHOW_SOCKET = 2,
    SHOW_DEVICE = 4,
    SHOW_PIDFD = 8,
    SHOW_EVENTFD = 16,
    SHOW_SIGNALFD = 32,
};

/* --secontext */
enum {
    CONTEXT_TYPE = 1,
    CONTEXT_FULL = 2,
    CONTEXT_MISMATCH = 4,
};

/* How values are formatted. Zeroed is strace's default. */
struct strace_style {
    enum strace_hex hex;
    enum strace_constants constants;
    unsigned descriptors;
    unsigned contexts;
    bool comms;           /* -Y: a live trace only */
    bool translates_pids; /* --pidns-translation: likewise */
};
