/* What user space and the BPF programs both know. */
#pragma once

#include <stdbool.h>

#include "abi/plan.h"
#include "abi/request.h"
#include "debuginfo/python_stack.h"
#include "record/record.h"
#include "record/wants.h"

#define FOR_EACH_SHARD(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define SHARD_NAME(shard) SHARD_##shard,
enum {
    FOR_EACH_SHARD(SHARD_NAME) MAX_SHARDS
};

enum {
    RULE_ABIS = 2,      /* the kernel's own, and its 32-bit one */
    RULE_NUMBERS = 512, /* one more rule serves every other number */
    MAX_CPUS = 8192,
    SCRATCH_SLOTS = 2, /* a CPU: for enters and for exits, which mostly lead to one scratch */
    SHORT_NAME = 32,   /* is copied by whole words, which may begin this far before a path */
    PATH_ROOM = SHORT_NAME + PLAN_PATH_LIMIT + 256,
    SHORT_PATH = 96, /* is copied by whole words, and may be remembered */
    KNOWN_PATH_BITS = 5,
    KNOWN_WORDS = 40, /* about ten folders' worth */
    CACHE_LINE = 64,
    KERNEL_SIGINFO_SIZE = 48,
    NOTED_FAULTS = 6,
    NEAR_TOTALS = 256, /* on each side, for each scratch */
    HELD_SIZE = 1024,
    EXEC_AREA_LIMIT = 16384,
    NEAR_REQUESTS = 1024, /* see kernel/request_table.h */
    FAR_REQUESTS = 1 << 16,
    HELD_REQUEST_SIZE = 512,
};

/* source/bpf/hooks.h loads the programs of these sections, and links their calls of the cast. */
#define HOOK_SECTION "hook/"
#define ITERATOR_SECTION HOOK_SECTION "every_task"
#define WHY_PREFIX "why_" /* of the names of the programs for notes */
#define FUNCTION_SECTION HOOK_SECTION "function"
#define RAW_SECTION HOOK_SECTION "raw" /* no BTF describes its context: see hooks_use_raw() */
#define FEXIT_SECTION HOOK_SECTION "fexit/"
/* A program with this after another's name is left out if the kernel has that one's hook. */
#define INSTEAD_SUFFIX "_instead"
#define CAST_HELPER 0x7fff0001

/* How often held calls are looked at, and how long one must have been blocked to be sent. */
#define BLOCKED_SCAN_PERIOD UINT64_C(100000000)

#define PROGRAM_LICENCE "Dual MIT/GPL"

enum {
    RULE_SELECTED = 1,
    RULE_WATCH_EXIT = 2, /* a selected call may return under this number */
    RULE_FORKS = 4,
    RULE_EXECUTES = 8,
    RULE_UNWINDS = 16, /* its stack is a copy, not a chain of frame pointers */
    RULE_TAKES_STACK = 32,
    RULE_CHECKS_EXEC = 64, /* its return stands in for a skipped on_exec, selected or not */
    RULE_MAY_SET_UID = 128,
};

/* What to do for one syscall. Plans and filters are indexes in the map of operations. */
struct call_rule {
    uint32_t entry_plan, exit_plan, output_plan;
    uint32_t entry_filter, exit_filter;
    uint16_t stack_depth, stack_copy;
    uint32_t flags;
};

/* The same for an io_uring request, with what its struct request_shape says. */
struct request_rule {
    struct call_rule call;
    int32_t number;
    uint32_t repeat_mask;
    uint8_t words[SYSCALL_ARGS], repeat_field;
    bool notifies, is_wide, is_for_sockets;
    bool reads_into_buffer; /* that is its second argument, and may be a provided one */
    bool is_overlooked;     /* see selection_overlooks_request() */
};

/* What the syscall programs are attached to: see function_hooks.h. */
enum hook_kind {
    ON_TRACEPOINTS,
    ON_TRAMPOLINES,
    ON_FPROBES,
};

/* Fixed before loading, so the code that a trace does not use is never loaded. */
struct program_settings {
    struct capture_wants wants;
    uint32_t word_type; /* the BTF id that read_word() casts to; 0 if programs cannot cast */
    uint64_t min_duration;
    uint64_t slow_call, min_gap; /* what gets a note on its time; min_gap is 0 without --gaps */
    int64_t count_from_queue;    /* bytes from a CPU's run queue to its preempt count */
    uint32_t gap_depth;
    int64_t clock_offset;
    uint64_t wake_level, enter_level; /* bytes in a ring: to wake the reader, to drop an enter */
    uint64_t brake_level;             /* and to make threads wait; 0 without --lossless */
    uint64_t cpu_ring_mask, cpu_ring_room; /* see struct scratch; both 0 without per-CPU rings */
    uint64_t comm_stars, comm_accept; /* the glob as bit sets of positions; 0 if there is none */
    uint32_t plan_limit;              /* bytes of a record after which a plan goes on in another */
    uint32_t record_limit, chunk_limit;
    uint32_t shards;
    uint32_t first_spare;   /* of the scratches that late CPUs share; 0 if all CPUs are online */
    uint32_t max_callchain; /* kernel.perf_event_max_stack */
    uint32_t signal_depth;  /* of a signal's stack; or 0 */
    uint32_t uid;
    bool system_wide, by_ids, inherit;
    bool by_uid, by_cgroup, by_cpu;
    bool filters, holds, counts, plans, touches_pages;
    bool only_fatal_signals; /* have a stack */
    bool stacks, kernel_stacks, finds_origins;
    uint8_t hook_kind;
    bool requests, completion_has_entry; /* the second: io_uring_complete passes the whole CQE */
    bool seccomp_returns_bool; /* true for a call that may go on; older kernels return 0 */
    bool sends_blocked;        /* held calls that have outlasted min_duration */
    bool is_preemptible; /* the kernel may preempt a raw tracepoint's program: see preemption.h */
    bool uses_events;    /* so the syscall programs run from perf events */
    bool runs_overlap;   /* the kernel lets a second task into a syscall program on one CPU */
};

/* Filled in before the start. */
struct program_tables {
    uint8_t flags_in_any_abi[RULE_NUMBERS + 8];
    struct call_rule rules[RULE_ABIS][RULE_NUMBERS + 1];
    struct request_rule requests[RULE_ABIS][REQUEST_CODES];
    uint16_t scratch_of_slot[MAX_CPUS * SCRATCH_SLOTS];
    uint64_t cpus[MAX_CPUS / 64];
    uint64_t comm_positions[256]; /* where in the glob each byte can stand */
    struct python_layout_list pythons;
};

/* Changes while the trace runs. */
struct program_status {
    uint32_t running;
    uint32_t totals_side; /* which of the two maps of totals is in use */
    uint64_t tasks_to_touch;
    uint64_t ring_is_full;  /* as the last record for it found it */
    uint64_t sends_returns; /* the probes of --why=deep are attached */
    uint32_t is_behind;     /* a ring has passed brake_level, and weft has not caught up yet */
    uint32_t seized_threads;
    uint32_t brake_pid;   /* 0 once it has begun to end */
    uint32_t sends_calls; /* totals no longer suffice */
    uint32_t has_requests;
    int32_t overlooked_request; /* the number of one that was submitted; or 0 */
    uint32_t padding[2];        /* keeps what is often read apart from what is often written */
    uint64_t lost, lost_time;
    uint64_t brake_gate;    /* how many programs are sending a SIGSTOP, and GATE_CLOSED */
    uint64_t early_calls;   /* that find_early_calls has counted */
    uint64_t children;      /* that were inherited and are still alive */
    bool watches_scheduler; /* all the programs of why_slow.h are loaded */
};

#define GATE_CLOSED (UINT64_C(1) << 32)

/* A thread asks to be seized. */
struct brake_request {
    uint32_t pid, tid;
};

/* In the map of ids, a key is an id with one of these. */
#define ID_PROCESS (UINT64_C(1) << 32)
#define ID_THREAD (UINT64_C(2) << 32)
#define ID_EXCLUDED (UINT64_C(3) << 32)

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_IGNORED,
    VERDICT_AT_EXEC,
    VERDICT_TRACED,
};

enum call_phase {
    CALL_NONE,
    CALL_DROPPED, /* rejected, or counted as lost */
    CALL_SENT,
    CALL_HELD,
    CALL_COUNTED,
};

struct fault {
    uint64_t address;
    uint32_t length;
    uint8_t kind, argument;
};

struct waker {
    uint8_t kind, softirq;
    uint32_t pid, tid;
    char name[28]; /* of the task or the device */
};

/* What the scheduler did to a task in its latest call or gap that was not all on a CPU. */
struct stretch {
    uint64_t start;               /* of that call or gap */
    uint64_t off_since, woken_at; /* each 0 until it happens; `off_since` also while on a CPU */
    uint64_t blocked, runnable;
    uint64_t run_time; /* the kernel's total, as of `off_since` */
    uint32_t waits;
    bool is_blocked, was_woken_early;
    bool missed_waking;                /* the kernel skipped a program, or refused it the storage */
    bool is_found;                     /* the call began before the trace, and `start` is later */
    uint64_t wait, wait_end, function; /* the longest that was looked at; `wait` is 0 if none */
    struct waker waker;
};

struct gap {
    uint64_t start;              /* 0 in a call */
    uint64_t sampled_at, cgroup; /* as of the latest sample, like the next two */
    uint32_t uid, cpu;
    bool is_partial;
};

/* In task storage. */
struct task_state {
    uint8_t verdict;
    uint8_t phase;
    uint8_t fault_count;  /* of inputs that could not be read at entry */
    bool has_more_faults; /* than are noted, or a pointer to more inputs was among them */
    bool is_on_dns_port;  /* the call has named such a socket */
    bool inherited, has_called, awaits_touch, exec_is_noted;
    bool is_in_early_call; /* which began before its function was hooked */
    bool was_traced;       /* until it ended */
    uint32_t pid, tid;
    int32_t number;
    uint32_t rule_abi;
    bool has_reasons;     /* under --why: the kernel may have said something of this call */
    uint32_t held_signal; /* ignored by the task, and reported once its call has returned */
    uint64_t entry_time;
    uint64_t entry_system_time, entry_switches; /* if system time is wanted */
    uint64_t open_since;   /* entry_time of a held or counted call that needs no result; else 0 */
    uint64_t entry_cgroup; /* these three are for a counted call */
    uint32_t entry_uid, entry_cpu;
    uint64_t call_hash; /* of the number and arguments, where programs can be skipped */
    uint64_t registers[PLAN_REGISTERS];
    struct fault faults[NOTED_FAULTS];
    uint64_t held_info[KERNEL_SIGINFO_SIZE / 8];
    struct stretch stretch;
    struct gap gap;
    uint64_t brake_requested; /* when it last asked to be seized */
    uint64_t request;         /* its address, if this is no task's state but a request's */
};

struct request_enter {
    struct record_enter enter;
    struct chunk key;
    struct request_entry entry;
};

struct request_exit {
    struct record_exit exit;
    struct chunk key;
    struct request_completion completion;
};

/* An io_uring request in flight. The first four are addresses in the kernel. */
struct open_request {
    uint64_t address, task, ring, mm;
    uint64_t ring_mark;
    uint64_t open_since; /* as in struct task_state */
    uint32_t kernel_tid;
    uint32_t head; /* of the ring, at its submission */
    uint8_t opcode, compat, phase, fault_count;
    bool is_admitted, repeats, is_on_dns_port;
    bool file_is_late; /* it is named at the completion */
    struct request_enter record;
};

struct kept_request {
    struct open_request request;
    struct fault faults[NOTED_FAULTS];
    uint64_t
        held[HELD_REQUEST_SIZE / 8]; /* the whole enter; the maps lack it unless calls are held */
};

enum request_event_kind {
    REQUEST_SUBMITTED,
    REQUEST_REFUSED,
    REQUEST_COMPLETED,
    REQUEST_OVERFLOWED,
};

struct request_event {
    uint64_t ring, address, user_data;
    int32_t result;
    uint32_t flags, kind;
};

struct request_work {
    struct request_event event;
    struct kept_request kept;
    uint64_t fields[SQE_FIELD_ROOM];
    struct task_state state;
};

/* See kernel/known_paths.h. */
struct known_path {
    uint64_t dentry, mount; /* where the walk began */
    uint32_t word_count;    /* of all that it read, even if they found no room */
    uint8_t length;         /* of the text; 0 unless the path is remembered */
    uint64_t text[SHORT_PATH / 8];
    struct known_word {
        uint64_t address, value;
    } words[KNOWN_WORDS];
};

/*
 * The working memory of the syscall programs on one CPU, which weft maps too. CPUs that come online
 * during the trace take turns at a few spare ones.
 *
 * It ends in a per-CPU ring: a ring with one writer, so it needs no lock, and records are made
 * where they are read. The next one is made at `published & cpu_ring_mask`. One that runs past the
 * mask is not split; the next then starts at 0. A record that would leave more than cpu_ring_room
 * unread goes to the shared ring instead, so there is always space to make the largest.
 */
struct scratch {
    uint64_t consumed; /* written by weft */
    uint64_t published __attribute__((aligned(CACHE_LINE)));
    uint64_t holder;     /* its CPU plus 1, or 0; kept where runs overlap, and in a spare */
    uint32_t position;   /* in the plan */
    uint32_t used;       /* of the record */
    uint32_t resume_at;  /* where the plan stopped because the record was full; or 0 */
    uint32_t copied;     /* by the current operation, if it takes several chunks */
    uint32_t streamed;   /* bytes in the earlier records of this plan; 0 in an enter or an exit */
    uint32_t data_start; /* where the chunks of such a record begin */
    uint8_t chunk_phase;
    bool is_retry, named_directory, rejected;
    bool path_is_whole;
    uint32_t path_start, path_measured, path_skipped;
    uint64_t dentry, mount, mount_root;
    uint64_t readable;
    uint64_t mapped_file; /* while a negative descriptor stands for it; else 0 */
    uint32_t origin_period, origins_in_period;
    struct plan_outputs outputs;
    char path[PATH_ROOM];
    struct known_path known_paths[1 << KNOWN_PATH_BITS];
    struct request_work requests;
    char cpu_ring[] __attribute__((aligned(CACHE_LINE)));
};

/* Where the record after one of `size` bytes at `position` starts. */
static inline uint64_t cpu_ring_next(uint64_t position, uint64_t size, uint64_t mask)
{
    uint64_t next_lap = (position | mask) + 1;

    return position + size < next_lap ? position + size : next_lap;
}

struct totals_key {
    uint32_t bits; /* of the rest, as a trie wants it */
    uint32_t tid;
    int32_t number;
    uint16_t error, bucket;
    uint32_t abi;
};

struct totals_value {
    struct record header;
    uint64_t count, total, shortest, longest;
    uint64_t squares; /* of the distances from the bucket's start, after totals_shift() */
};

/* Most calls are counted in a CPU's own table, by the first key to come to a place. */
struct near_total {
    struct totals_key key; /* zero while the place is free */
    struct totals_value value;
};

/* Keeps the squares of a wide bucket from overflowing. */
static inline uint32_t totals_shift(uint32_t bucket)
{
    return bucket / 16 > 13 ? bucket / 16 - 13 : 0;
}

enum {
    DATA_OF_EXEC = 1,    /* this RECORD_CALL_DATA is a struct exec_remains */
    DATA_OF_SCRIPT = 2,  /* an interpreter and the script's path have replaced argv[0] */
    DATA_OF_FD_PATH = 4, /* the path starts with "/dev/fd/N" */
    DATA_OF_RETRY = 8,   /* it may have a struct page_origin after each chunk that faulted */
};

/*
 * A CHUNK_RAW: the mapping behind an input that is still untouched when its call returns. A
 * CHUNK_DESCRIPTOR with the path of its file follows, unless it is anonymous.
 */
struct page_origin {
    uint64_t start, end, page_offset;
    uint64_t inode, file_size; /* 0 for anonymous memory */
    uint32_t wanted;           /* bytes of the input that are missing, at most */
    uint32_t has_own_pages;    /* the process has written to some page of the mapping */
};

/*
 * What an execve that worked has left of its inputs: the path, and the terminated strings of argv
 * and of envp. Its chunks stand at fixed places, so it is no record for the model.
 */
struct exec_remains {
    struct record header;
    struct chunk path;
    char path_text[PLAN_PATH_LIMIT];
    struct {
        struct chunk chunk;
        char text[EXEC_AREA_LIMIT];
    } areas[2];
};
