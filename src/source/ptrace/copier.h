/* Adds to a record what plans and stack requests ask of a stopped task. */
#pragma once

#include "abi/plan_run.h"
#include "abi/table.h"
#include "debuginfo/go_thread.h"
#include "proc/socket.h"
#include "selection/selection.h"
#include "source/ptrace/memory.h"
#include "source/ptrace/registers.h"

enum {
    CACHED_FD_DIRS = 32,
};

/* /proc/TID/fd, kept open: walking there costs more than reading a link. */
struct fd_dir {
    uint32_t tid; /* or 0 */
    int fd;
};

struct copier {
    struct plan_host host;
    struct capture_wants wants;
    struct socket_lookup *sockets;
    struct fd_dir fd_dirs[CACHED_FD_DIRS];
    struct task_memory memory;
    struct text scratch;

    /* For the owner to set before a stack: see python.h and goroutine.h. */
    bool seeks_python;
    struct go_thread *go_thread;

    uint32_t pid;
    struct text *record;
    enum chunk_phase phase;
    bool has_working_directory;
    bool is_late; /* the call has run, and has written to `outputs` */
    struct plan_outputs outputs;
};

void copier_init(struct copier *copier, const struct capture_wants *wants);
void copier_destroy(struct copier *copier);

/* Call for each record, before running a plan with `host`. The record's header names the task. */
void copier_begin(struct copier *copier, struct text *record, enum chunk_phase phase);

/* Adds the inputs of a call that has returned, but for those that it may have written over. */
void copier_add_late_inputs(struct copier *copier, const struct syscall *syscall,
                            uint64_t registers[PLAN_REGISTERS]);

/* Call when a thread id may come to mean another task. */
void copier_forget(struct copier *copier, uint32_t tid);

void copier_add_stack(struct copier *copier, const struct stack_request *request);
/* The same from given registers, for a task that need not be stopped. It always copies the stack.
 */
void copier_add_stack_at(struct copier *copier, const struct stack_request *request,
                         const struct task_registers *registers);
