/* What the parts of the strace view share: its tasks, and the line that is being written. */
#pragma once

#include <sys/queue.h>

#include "decode/event.h"
#include "format/strace/colour.h"
#include "format/strace/printer.h"
#include "format/words.h"
#include "view/interleave.h"
#include "view/strace.h"

/* Where lines go. As in strace, the line of a call that has not returned is left open. */
struct strace_output {
    struct text *text;
    size_t line_start;  /* in `text`; it wraps below 0 if the line began before that */
    uint64_t open_call; /* its id; or 0 */
    uint32_t open_tid;
    size_t open_length;
    struct strace_brush brush;
};

struct strace_file {
    struct strace_output output;
    struct text text;
    int fd;
};

/* An attachment of a task. */
struct strace_task {
    struct strace_log *log; /* NULL until the task has had a line, and after its last */
    TAILQ_ENTRY(strace_task) link;
    uint32_t pid, tid;
    struct task *task;
    enum abi abi;            /* of its latest call, */
    int32_t number;          /* and that call's number */
    const char *interrupted; /* the call that restart_syscall would go on with; or NULL */
    struct strace_file *file;
    char *context;          /* SELinux's, as last seen; or NULL */
    struct text exec_entry; /* the start of a line that a status filter has yet to allow */
    unsigned other_threads; /* of a process's first thread, */
    bool has_exited;        /* whose exit line waits for theirs, as it does for a ptracer */
};

struct strace_log {
    struct interleave interleave;
    struct strace_options options;
    struct writer *writer;
    struct strace_output shared;
    struct strace_palette palette;
    struct text unpainted; /* with colours, `shared` writes here */
    struct call_decoder *abbreviating, *unabbreviating, *dumping;
    struct event_decoder *events;

    TAILQ_HEAD(, strace_task) tasks;
    size_t task_count;
    struct line_split split;
    struct strace_task *task;     /* of the item at hand, */
    struct strace_output *output; /* where its lines go, */
    struct strace_printer printer;
    struct decoded_call subcall; /* the latest call that was taken out of a socketcall */
    char subcall_name[16];       /* and what writes there */

    struct day_clock clock;
    uint64_t latest;        /* the time of the latest line; or 0 */
    uint64_t several_since; /* when a second task appeared */
    uint64_t calls;         /* that have ended */
    struct id_list shown;   /* of the tasks that were attached to, those that have had a line */
    bool has_greeted;
    struct error failure; /* to write a separate file; its code is 0 if there was none */
};

/* Sets `task`, `output` and `printer` for an item. */
void strace_turn_to(struct strace_log *log, const struct item *item);
void strace_forget_task(struct strace_task *task);
/* What is kept of a task, which may be NULL, if it has had a line and has not ended; or NULL. */
struct strace_task *strace_task_of(const struct strace_log *log, struct task *task);
/* The same for the first thread of a task's process, if that is another task. */
struct strace_task *strace_leader_of(const struct strace_log *log, const struct task *task);
/* Writes out the separate file of a task, if it has one. */
void strace_flush_task(struct strace_log *log, struct strace_task *task);

/* Ends the line that is open, if there is one, with `ending` and a newline. */
void strace_close_line(struct strace_output *output, const char *ending);
/* Starts a line with the id, times and numbers that were asked for. `record` has the ip. */
void strace_begin_line(struct strace_log *log, const struct item *item, uint64_t time,
                       const struct record *record);
void strace_end_line(struct strace_log *log);
/* A line of the tracer's own, which goes to standard error: "strace: Process 12 attached". */
void strace_remark(struct strace_log *log, const char *format, ...) PRINTF_LIKE(2);

void strace_print_entry(struct strace_log *log, const struct item *item);
void strace_print_return(struct strace_log *log, const struct item *item);
/* The hex dumps of -e read= and -e write=, if the call has any. */
void strace_print_dumps(struct strace_log *log, const struct item *item);
/* The lines of -k. */
void strace_print_frames(struct text *text, const struct chunk *frames);

void strace_print_signal(struct strace_log *log, const struct item *item);
void strace_print_task(struct strace_log *log, const struct item *item);
void strace_print_event(struct strace_log *log, const struct item *item);
void strace_print_gap(struct strace_log *log, const struct item *item);
void strace_print_lost(struct strace_log *log, const struct item *item);
