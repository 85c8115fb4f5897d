/* Items, which the tracker makes from records, and the sinks that take them. */
#pragma once

#include "base/error.h"
#include "record/stage.h"
#include "record/wants.h"

struct stream {
    struct record_session session;
    uint64_t origin; /* the time that is shown as 0; set before the first item that makes a line */
    size_t task_count; /* threads seen and not yet ended */
};

/* One syscall. It keeps its address from ITEM_CALL_ENTERED to ITEM_CALL_FINISHED. */
struct call {
    const struct syscall *syscall; /* NULL if it has no description */
    const struct record_enter *enter;
    const struct record_exit *exit; /* NULL until it returns, and for good if it never does */
    uint64_t entry_time;
    bool announced; /* it was shown as unfinished; view/interleave.h sets this */
    /*
     * Its entry lies before a line that was shown, and was not shown itself, or not with all
     * inputs. A format with a time column shows it as continued, at its return, with all its
     * arguments.
     */
    bool late;
    bool untimed;  /* it began before the trace did, so it has no duration; it is also `late` */
    bool detached; /* the trace ended while the task was in it */
    uint8_t marks; /* for the narrowing sink; 0 at entry */
};

struct event_type {
    uint32_t id;
    enum event_kind kind;
    const char *name;
    const struct record *definition; /* the RECORD_EVENT_TYPE */
};

enum item_kind {
    ITEM_CALL_ENTERED,
    ITEM_CALL_FINISHED, /* once for each call; it may come without ITEM_CALL_ENTERED */
    ITEM_SIGNAL,
    ITEM_TASK, /* TASK_EXITED makes a line, and TASK_EXECUTED may; each change comes once */
    ITEM_EVENT,
    ITEM_AUX,
    ITEM_TOTALS,
    ITEM_LOST,
};

/* Valid only during the call that passes it. Items come in time order. */
struct item {
    enum item_kind kind;
    uint64_t time;
    /* Who and where. For a finished call: its exit, or its enter if it has none. */
    const struct record *record;
    const char *comm;   /* COMM_SIZE bytes, terminated and untrusted; empty if unknown */
    const char *cgroup; /* the path, untrusted; or NULL */
    const struct stream *stream;
    struct call *call;                   /* calls only */
    const struct event_type *event_type; /* ITEM_EVENT and ITEM_AUX */
};

/* The item's CHUNK_FRAMES, or NULL. A call's may come with either of its records. */
const struct chunk *item_frames(const struct item *item);

/* A sink embeds this struct first. tick, finish and free are as in struct stage. */
struct sink {
    struct capture_wants wants;
    void (*accept)(struct sink *sink, const struct item *item);
    bool (*tick)(struct sink *sink, uint64_t now);
    int (*finish)(struct sink *sink, const struct stream *stream, struct error *error);
    void (*free)(struct sink *sink);
};

/* The start of a sink that owns `next`, and hands it everything but its own business. */
struct sink_relay {
    struct sink sink;
    struct sink *next;
};

/* Sets every function to pass on to `next`, and takes over its wants. */
void sink_relay_init(struct sink_relay *relay, struct sink *next);
/* Frees `next`, and then the sink's own allocation. */
void sink_relay_free(struct sink *sink);

/* Passes everything to both, and owns both. Either may be NULL; it then returns the other. */
struct sink *sink_both(struct sink *first, struct sink *second);
