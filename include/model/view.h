/* Items, which the model makes from records, and the views that take them. */
#pragma once

#include <stdio.h>

#include "base/affix.h"
#include "base/error.h"
#include "model/operation.h"
#include "model/tasks.h"
#include "record/chunks.h"
#include "record/wants.h"

/* What the model knows of one input of the session. */
struct stream {
    unsigned index; /* among the inputs */
    struct record_session session;
    unsigned sessions; /* how many have come: one, unless the input is damaged */
    uint64_t origin; /* the time that is shown as 0; set before the first item that makes a line */
    struct tasks tasks;
    size_t longest_event_name; /* so far */
};

static inline bool stream_is_among_hosts(const struct stream *stream)
{
    return stream->session.header.flags & SESSION_AMONG_HOSTS;
}

struct event_type {
    uint64_t id; /* no other in the session has it */
    enum event_kind kind;
    const char *name;
    const struct record *definition; /* the RECORD_EVENT_TYPE */
};

enum item_kind {
    ITEM_ENTERED,
    ITEM_FINISHED, /* once for each operation; it may come without ITEM_ENTERED */
    ITEM_SIGNAL,
    ITEM_TASK, /* each change comes once */
    ITEM_EVENT,
    ITEM_AUX,
    ITEM_TOTALS,
    ITEM_LOST,
    ITEM_GAP,
    /*
     * Makes no line: the session, a mapping, an event type, a cgroup, AUX data, more data for an
     * operation, or an event that the filter hides. Only views with `takes_context` get it.
     */
    ITEM_CONTEXT,
};

/* Valid only during the call that passes it. Items come in time order. */
struct item {
    enum item_kind kind;
    bool is_hidden; /* an ITEM_TASK that must make no line */
    /* With -B or -A, a line is in a group from 1 on. "--" comes before each group but the first. */
    bool is_match, opens_group;
    uint32_t group;
    uint64_t time;
    /* Who and where. For a finished operation: its exit, or its enter if it has none. */
    const struct record *record;
    const char *comm;   /* COMM_SIZE bytes, terminated and untrusted; empty if unknown */
    const char *cgroup; /* the path, untrusted; or NULL */
    const struct stream *stream;
    struct task *task;                   /* NULL for a loss, and may be for totals and context */
    const struct operation *operation;   /* or NULL */
    const struct event_type *event_type; /* or NULL */
};

/* The item's CHUNK_FRAMES, or NULL. An operation's may come with either of its records. */
static inline const struct chunk *item_frames(const struct item *item)
{
    const struct chunk *frames = record_find_chunk(item->record, CHUNK_FRAMES);

    if (!frames && item->operation && item->record != &item->operation->enter->header)
        return record_find_chunk(&item->operation->enter->header, CHUNK_FRAMES);
    return frames;
}

/* Gives an ITEM_FINISHED a copy of its exit that has more notes, and outlives the item. */
static inline void item_replace_exit(struct item *item, const struct record *exit)
{
    ((struct operation *)item->operation)->exit = RECORD_AS(exit, item->record = exit);
}

static inline uint64_t item_gap_length(const struct item *item)
{
    return item->record->time - RECORD_AS(gap, item->record)->start;
}

/* An ITEM_GAP's notes, in the form that note_next() reads. It serves for nothing else. */
static inline struct operation item_gap_notes(const struct item *item)
{
    return (struct operation){.enter = RECORD_AS(enter, item->record)};
}

static inline bool item_is_fault(const struct item *item)
{
    return item->kind == ITEM_EVENT && (item->event_type->kind == EVENT_MAJOR_FAULT ||
                                        item->event_type->kind == EVENT_MINOR_FAULT);
}

/* The task's name as perf shows it: "swapper" for the idle task, and ":1234" if it has none. */
static inline void item_name_as_perf(const struct item *item, char name[COMM_SIZE])
{
    if (item->record->tid == 0 && (!item->comm[0] || starts_with(item->comm, "swapper")))
        memcpy(name, "swapper", sizeof("swapper"));
    else if (item->comm[0])
        memcpy(name, item->comm, COMM_SIZE);
    else
        snprintf(name, COMM_SIZE, ":%u", item->record->tid);
}

/* Each of these is for an ITEM_TASK. */
static inline bool item_ends_task(const struct item *item)
{
    uint32_t change = RECORD_AS(task, item->record)->change;

    return change == TASK_EXITED || change == TASK_GONE;
}

static inline bool item_shows_exit(const struct item *item)
{
    return RECORD_AS(task, item->record)->change == TASK_EXITED && !item->is_hidden;
}

/* An exec by a thread other than the first, which takes over that one's id. */
static inline bool item_replaces_leader(const struct item *item)
{
    const struct record_task *task = RECORD_AS(task, item->record);

    return task->change == TASK_EXECUTED && task->other_tid && task->other_tid != task->header.tid;
}

static inline bool item_shows_takeover(const struct item *item)
{
    return item_replaces_leader(item) && !item->is_hidden;
}

/* For any item but ITEM_CONTEXT. */
static inline bool item_makes_line(const struct item *item)
{
    if (item->kind == ITEM_TASK)
        return item_shows_exit(item) || item_shows_takeover(item);
    return item->kind != ITEM_TOTALS;
}

/* A view embeds this struct. The functions marked optional may be NULL. */
struct view {
    struct capture_wants wants;
    void (*accept)(struct view *view, const struct item *item);
    /*
     * Optional: every item before `now` has been passed in. Comes at least every 50 ms of a live
     * trace, and now and then in a replay. Returns false once no more items are wanted.
     */
    bool (*tick)(struct view *view, uint64_t now);
    /* Optional: the inputs have ended. `stream` is the first of them. */
    int (*finish)(struct view *view, const struct stream *stream, struct error *error);
    /* Comes after the model, and so every attachment, has been freed. */
    void (*free)(struct view *view);
    bool takes_context;
    bool takes_functions; /* it gets the items of an OPERATION_FUNCTION too */
};
