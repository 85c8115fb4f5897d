/* What `weft stuck` has seen. docs/why.md gives the rules that these files follow. */
#pragma once

#include <sys/stat.h>

#include "abi/table.h"
#include "base/arena.h"
#include "base/map.h"
#include "base/name_list.h"
#include "debuginfo/resolver.h"
#include "proc/socket.h"
#include "proc/task.h"
#include "record/chunks.h"
#include "selection/selection.h"
#include "stuck/stuck.h"

enum wait_kind {
    WAIT_MUTEX,
    WAIT_RWLOCK,
    WAIT_CONDITION,
    WAIT_SEMAPHORE,
    WAIT_FUTEX,
    WAIT_THREAD,
    WAIT_FILE_LOCK,
    WAIT_PIPE,
    WAIT_SOCKET,
    WAIT_CONNECTION,
    WAIT_DESCRIPTOR,
    WAIT_CHILD,
    WAIT_PROCESS,
    WAIT_TRACER,
    WAIT_CONTINUE,
};

/* One that can end a wait. */
struct peer {
    uint32_t pid, tid; /* `tid` is 0 if any thread of the process can */
    char comm[COMM_SIZE];
    struct peer *next;
};

struct wait {
    enum wait_kind kind;
    const char *type; /* of a lock: "recursive", "POSIX"; or NULL */
    const char *name; /* a variable's or a descriptor's, untrusted; or NULL */
    uint64_t address; /* or 0 */
    int fd;           /* or -1 */
    struct peer *peers;
    const char *remark; /* what could not be seen, or why there may be other ways out; or NULL */
    bool is_closed;     /* none but the peers can end it */
    struct wait *next;
};

struct thread {
    struct surveyed *process;
    uint32_t tid, own_tid; /* the second is in the thread's own PID namespace */
    char comm[COMM_SIZE];

    /* A thread that sleeps and keeps these two has not run. */
    char state;
    uint64_t switches;
    uint32_t tracer;
    uint64_t since, until; /* when it was first and last seen with them */
    bool is_steady;        /* for the whole observation */
    bool is_gone;
    uint64_t captured_since; /* `since`, when the call and the stacks were read */

    /* While it runs: clock ticks, and a hash of its counts of reads and writes. */
    int64_t user_time, system_time;
    uint64_t transfers;

    const struct record_enter *call; /* or NULL */
    struct chunk *frames;            /* a CHUNK_FRAMES; or NULL */
    bool is_sampled;
    struct name_list kernel_frames;

    struct wait *waits;
    bool needs_all;      /* and not just one of them */
    bool has_timeout;    /* in its call */
    bool expects_signal; /* as a timeout, or by a mask that its call takes */
    bool has_unlisted_waits;
    bool siblings_can_end; /* the other threads of its process are ways out too */
    bool is_private_wait;  /* on a futex that no other process can reach */
    bool restarts_cleanly; /* the program cannot tell that the call was interrupted */

    bool is_stuck;
    unsigned order, lowest; /* Tarjan's */
    bool is_on_path;
    unsigned deadlock; /* which one it is part of, from 1; or 0 */
};

/* A process in the report. */
struct surveyed {
    uint32_t pid, own_pid;
    unsigned depth; /* of its PID namespace below weft's */
    bool is_target; /* the user named it */
    bool is_readable, maps_python;
    uint64_t caught_signals;
    struct thread **threads;
    size_t thread_count;
    struct address_space *space;
    struct socket_lookup *sockets; /* in its network namespace; or NULL until needed */
};

/* Any process that /proc lists. */
struct resident {
    struct proc_status status;
    bool is_hidden; /* its descriptors cannot be read */
};

/* A descriptor of one of those. */
struct held_file {
    uint32_t pid, tid;
    int fd;
    uint64_t device;
    struct held_file *next; /* with the same inode number */
};

struct survey {
    const struct stuck_options *options;
    struct arena arena; /* of all that has no other owner */
    struct surveyed **processes;
    size_t count;
    struct map threads; /* by tid */
    struct resolver *resolver;
    struct selection selection;
    struct stack_request stack;
    struct name_list remarks;
    uint64_t began;
    uint64_t peer_search_time; /* spent on sockets' other ends */
    unsigned deadlocks;

    /* The census is taken when first needed in each round. */
    struct resident *residents;
    size_t resident_count;
    bool has_files;
    struct map files; /* struct held_file by inode number */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is being declared */
#define FOR_EACH_THREAD_OF(name, process)                                         \
    for (struct thread * name, **name##_at = (process)->threads;                  \
         name##_at && name##_at < (process)->threads + (process)->thread_count && \
         (name = *name##_at);                                                     \
         name##_at++)
#define FOR_EACH_THREAD(name, survey)                                             \
    for (size_t name##_index = 0; name##_index < (survey)->count; name##_index++) \
        FOR_EACH_THREAD_OF(name, (survey)->processes[name##_index])
#define FOR_EACH_LINKED(type, name, first) for (type *name = (first); name; name = name->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool thread_is_alive(const struct thread *thread)
{
    return !thread->is_gone && thread->state != 'Z' && thread->state != 'X';
}

/* survey.c */

/* Adds a line to the end of the report, once. */
void survey_remark(struct survey *survey, const char *format, ...) PRINTF_LIKE(2);
const char *survey_printf(struct survey *survey, const char *format, ...) PRINTF_LIKE(2);
/* Or NULL. */
struct surveyed *survey_find(const struct survey *survey, uint32_t pid);
/* Reads the thread's state. Returns whether it is as it was. */
bool thread_check(struct thread *thread);

/* census.c */

/* The number at `index` on the line that `key` starts, newline included, in /proc's text; or 0. */
uint64_t proc_field(const char *text, const char *key, unsigned index, int base);
/* A task's id of one kind, such as "\nNSpid:", in the PID namespace `depth` below weft's; or 0. */
uint32_t id_at_depth(uint32_t tid, const char *key, unsigned depth);
void census_take(struct survey *survey);
void census_forget(struct survey *survey);
/* Looks at a descriptor's file without asking its server. */
bool stat_descriptor(uint32_t tid, int fd, struct statx *file);
/* The descriptors for a file in every process but weft, as a list that is the caller's. */
struct held_file *census_holders(struct survey *survey, const struct statx *file);
/* Marks a wait on `file` as closed if it has peers, and no hidden process is likely to be one. */
void census_close_wait(struct survey *survey, const struct thread *thread, struct wait *wait,
                       const struct statx *file);

/* stacks.c */

void stacks_seed(struct survey *survey, struct surveyed *process);
/* Reads the call and both stacks of a thread that is off the CPU, without stopping it. */
void stacks_capture(struct survey *survey, struct thread *thread);
/* Samples the threads that run, completes cut stacks, and applies --max-stack. It comes last. */
void stacks_finish(struct survey *survey);
uint64_t thread_transfers(const struct thread *thread);

/* waits.c, and for each family futexes.c, file_locks.c and descriptors.c */

void waits_find(struct survey *survey, struct thread *thread);
struct wait *wait_add(struct survey *survey, struct thread *thread, enum wait_kind kind);
void wait_add_peer(struct survey *survey, struct wait *wait, uint32_t pid, uint32_t tid);
/* A wait that has the descriptor's number and name. */
struct wait *wait_add_on_file(struct survey *survey, struct thread *thread, enum wait_kind kind,
                              int fd);
void waits_on_futex(struct survey *survey, struct thread *thread);
void waits_on_flock(struct survey *survey, struct thread *thread);
void waits_on_record_lock(struct survey *survey, struct thread *thread);
/* For a call that moves data or accepts. */
void waits_on_transfer(struct survey *survey, struct thread *thread, const struct syscall *syscall);
void waits_on_poll(struct survey *survey, struct thread *thread, const struct syscall *syscall);

/* deadlocks.c */

void deadlocks_find(struct survey *survey);

/* report.c */

void report_write(const struct survey *survey, struct text *text);
