/* A run as a set of facts: each call, what it was on, and how it went. Tasks are left out. */
#pragma once

#include "base/intern.h"
#include "view/diff.h"

#define STANDARD_STREAM "<standard stream>"

enum subject_kind {
    SUBJECT_PROGRAM, /* a command line */
    SUBJECT_FILE,
    SUBJECT_PEER,
    SUBJECT_NONE,
};

/* How far two runs of one program agree on a call. */
enum steadiness {
    STEADY_EXACTLY, /* on how often it is made */
    STEADY_ROUGHLY,
    STEADY_IN_BULK, /* a few may come or not */
    UNSTEADY,       /* it depends on timing, and only a failure tells anything */
};

enum {
    OUTCOME_PASSING = -1, /* such as EAGAIN or EINTR: the program tries again */
    OUTCOME_STARTED = -2, /* of a program; its others are statuses as wait() gives them */
};

/* Followed by the subject. */
struct fact_key {
    enum subject_kind kind;
    int outcome;   /* 0 or an errno */
    char name[32]; /* of the call; or of a signal */
};

struct run_fact {
    const struct fact_key *key;
    const char *subject;
    enum steadiness steadiness;
    uint64_t calls, time, read, written;
    char *line;      /* of the first */
    size_t place;    /* in the order in which they first came */
    size_t progress; /* how many facts that both runs have came before it */
    bool is_shared, is_command;
};

/* What a run did with a name, which is either a whole path or one word of it. */
struct name_history {
    bool occurs;
    bool was_looked_up, is_standard; /* the latter if it was descriptor 0, 1 or 2 */
    bool was_found, was_created, was_removed;
    bool was_to_be_new, is_private; /* also if making it failed */
    bool is_template;               /* of a temporary name: see names.c */
};

struct run_facts {
    const char *name;
    struct record_session session;
    uint64_t origin, lost;
    struct interner by_key, names;
    struct run_fact **facts; /* by place */
    size_t count;
    struct map ids;  /* of its tasks */
    char *directory; /* in which the command started; or NULL */
};

struct name_history *run_name(struct run_facts *run, const char *name, size_t length);
/* That of the last word of a path. */
struct name_history *run_last_name(struct run_facts *run, const char *path);

/* Notes every subject and each of its words as occurring. */
void run_note_names(struct run_facts *run);
/* The subject, without what is particular to its run. Both runs have noted their names. */
void run_add_subject(struct text *text, struct run_facts *run, struct run_facts *other,
                     const struct run_fact *fact);
