/*
 * Records: what every source produces, and all that the model and the views know of a trace.
 *
 * A record is flat: a fixed part for its type, then chunks up to `size`. The BPF programs write
 * this layout and recordings store it, so it is a file format: append to the enums, and change
 * no struct without a new recording version. Sizes are multiples of 8.
 */
#pragma once

#include <stdint.h>

enum {
    COMM_SIZE = 16,
    SYSCALL_ARGS = 6,
    SIGINFO_SIZE = 128,
    RECORD_MAX_SIZE = 16 << 20,
};

#define UID_UNKNOWN UINT32_MAX
#define CPU_UNKNOWN UINT32_MAX

enum abi {
    ABI_X86_64,
    ABI_I386,
    ABI_AARCH64,
    ABI_COUNT,             /* of those with tables */
    ABI_OTHER = ABI_COUNT, /* names come from libaudit, by record_session.machine */
};

enum record_type {
    RECORD_SESSION = 1,
    RECORD_ENTER,
    RECORD_EXIT,
    RECORD_CALL_DATA, /* a bare header with more chunks for the call that the task is in */
    RECORD_SIGNAL,
    RECORD_TASK,
    RECORD_MAPPING,
    RECORD_EVENT_TYPE,
    RECORD_EVENT,
    RECORD_AUX,
    RECORD_TOTALS,
    RECORD_LOST,
    RECORD_CGROUP,      /* a bare header with CHUNK_NAME: the path of its `cgroup` */
    RECORD_PASSTHROUGH, /* a bare header with CHUNK_RAW: a perf record that only recordings keep */
    RECORD_MAPPINGS_LOST,
    RECORD_GAP,
    RECORD_SIDE_STACK,
    RECORD_TYPE_END,
};

/* Ids are as the tracer's PID namespace sees them. */
struct record {
    uint32_t size;
    uint16_t type;
    uint16_t flags; /* by type */
    uint64_t time;  /* nanoseconds; 0 on a record that describes what was there before the start */
    uint32_t pid, tid;
    uint32_t cpu;
    uint32_t uid;         /* real; or UID_UNKNOWN */
    uint64_t cgroup;      /* the id in cgroup2; or 0 */
    char comm[COMM_SIZE]; /* terminated; empty if the source does not know it */
};

/* A task is in one syscall at most, but may have many operations of the other kinds open. */
enum operation_kind {
    OPERATION_SYSCALL,
    OPERATION_REQUEST,  /* submitted now, and completed later, perhaps by another task */
    OPERATION_FUNCTION, /* from a function's entry to its return */
};

enum {
    RECORD_KEYED = 0x8000, /* on an enter, an exit or more data: it has a CHUNK_OPERATION */
};

enum {
    SESSION_HOLDS_ENTERS = 1,     /* calls may come long after their entry: see ENTER_HELD */
    SESSION_HAS_ALL_CALLS = 2,    /* no call of any thread of a traced process is left out */
    SESSION_HAS_ALL_SYSCALLS = 4, /* only the choice of tasks leaves any call out */
    SESSION_LACKS_MEMORY = 8,     /* what arguments point to could not be copied */
    SESSION_AMONG_HOSTS = 0x4000, /* it is merged with that of another host; never stored */
};

/* The first record of a stream. `time` is the start; `pid` is the command's, or 0. */
struct record_session {
    struct record header;
    int64_t wall_offset; /* add to a time to get nanoseconds since 1970; 0 if unknown */
    char host[72];       /* terminated, as uname() gives them */
    char kernel[72];
    char machine[72];
};

enum {
    ENTER_HELD = 1, /* waited for a result filter: `time` is that of the exit that follows */
    /* The entry was not seen, as of a call that was under way at the start: `time` is as above. */
    ENTER_UNSEEN = 2,
    ENTER_FOUND = 4,       /* the task was found blocked in this call at `time` */
    ENTER_HIDDEN = 0x4000, /* it was not selected, and is only for the model; never stored */
};

/* Arguments of a 32-bit ABI are zero-extended. */
struct record_enter {
    struct record header;
    int32_t number;
    uint32_t abi;
    uint64_t args[SYSCALL_ARGS];
};

enum {
    EXIT_NO_RESULT = 1, /* the call ended, but its result was lost */
};

/*
 * `number` and `abi` are those of the enter, whatever the kernel reported. A source sends no exit
 * for a fork's child, and makes up the enter of a call that seccomp denied.
 */
struct record_exit {
    struct record header;
    int32_t number;
    uint32_t abi;
    int64_t result;      /* sign-extended in a 32-bit ABI */
    uint64_t entry_time; /* identifies the enter */
};

enum {
    SIGNAL_STOPPED = 1, /* not a delivery: the task has stopped for this signal */
    SIGNAL_PARTIAL = 2, /* only si_signo, si_errno and si_code are known */
};

/* `info` is siginfo_t in the layout of `abi`, which is the kernel's own. */
struct record_signal {
    struct record header;
    int32_t signal;
    uint32_t abi;
    uint8_t info[SIGINFO_SIZE];
};

enum task_change {
    TASK_FORKED,   /* `other` is the parent; a thread has pid == other_pid */
    TASK_EXECUTED, /* `other_tid` is the id that the task had before, often the same */
    TASK_RENAMED,  /* or found running at the start */
    TASK_EXITED,   /* `status` is as wait() gives it */
    TASK_GONE,     /* exited with an unknown status: makes no line */
};

enum {
    TASK_DETACHED = 1, /* with TASK_GONE: it runs on, untraced */
};

/* The header describes the task after the change. Two sources may report the same change. */
struct record_task {
    struct record header;
    uint32_t change;
    int32_t status;
    uint32_t other_pid, other_tid;
};

enum {
    MAPPING_KERNEL = 1,
};

/* CHUNK_NAME is the path in the task's own root; CHUNK_BUILD_ID is there where known. */
struct record_mapping {
    struct record header;
    uint64_t start, length, file_offset;
    uint64_t inode;
    uint32_t device_major, device_minor;
    uint32_t protection, map_flags;
};

enum event_kind {
    EVENT_TRACEPOINT, /* or probe; has CHUNK_FORMAT */
    EVENT_MAJOR_FAULT,
    EVENT_MINOR_FAULT,
    EVENT_MARKER, /* its events hold plain text in CHUNK_RAW */
    EVENT_AUX,    /* a PMU with an AUX area */
    EVENT_SAMPLE, /* any other perf event, such as cycles */
};

/*
 * Comes before the first record with its `id`. CHUNK_NAME is "sched:sched_switch" or the PMU's
 * name, CHUNK_FORMAT the text of tracefs's format file, and CHUNK_ATTRIBUTES the perf_event_attr.
 * A probe for one run may have a CHUNK_STRING: the selector that made it.
 */
struct record_event_type {
    struct record header;
    uint32_t id;
    uint32_t kind;
};

enum {
    EVENT_IN_KERNEL = 1, /* `ip` is a kernel address */
};

/* CHUNK_RAW holds a tracepoint's fields. */
struct record_event {
    struct record header;
    uint32_t type_id;
    uint32_t reserved;
    uint64_t ip;
    uint64_t address; /* that faulted */
    uint64_t period;
};

enum aux_notice {
    AUX_HANDED_OVER, /* PERF_RECORD_AUX */
    AUX_STARTED,     /* PERF_RECORD_ITRACE_START */
    AUX_HARDWARE_ID, /* PERF_RECORD_AUX_OUTPUT_HW_ID; the id is in `offset` */
    AUX_DATA,        /* bytes drained from `offset`, in CHUNK_RAW: makes no line */
    AUX_SNAPSHOT,    /* weft took a snapshot of `size` bytes from `offset` */
};

struct record_aux {
    struct record header;
    uint32_t type_id;
    uint32_t notice;
    uint64_t offset, size, aux_flags;
    uint64_t buffer_size; /* or 0 if unknown */
};

/*
 * Calls that the kernel counted instead of reporting, since the last such record: one thread,
 * syscall and errno, with durations in one bucket of record/latency.h.
 */
struct record_totals {
    struct record header;
    int32_t number;
    uint32_t abi;
    uint32_t error; /* 0 for success */
    uint32_t reserved;
    uint64_t count, total, shortest, longest;
    double sum_of_squares;
};

struct record_lost {
    struct record header;
    uint64_t count; /* calls or events missing at this place */
};

/* Mappings made from `time` on may be missing, so none from before `until` is certain any more. */
struct record_mappings_lost {
    struct record header;
    uint64_t until;
};

enum {
    GAP_PARTIAL = 1, /* it began before `start`, or had not ended when the trace did */
};

/* The task made no syscall from `start` to `time`. It has a note, and may have a stack. */
struct record_gap {
    struct record header;
    uint64_t start;
    uint64_t least; /* shorter gaps were not reported */
};

/*
 * A stack of the header's task, taken during a call or gap of the task named here. `flags` is an
 * enum side_stack. One with the same flags and stamp goes on with it. Never stored.
 */
struct record_side_stack {
    struct record header;
    uint64_t stamp;
    uint32_t pid, tid;
};

enum chunk_kind {
    CHUNK_MEMORY = 1,       /* user memory at `address`, from the call's entry or exit */
    CHUNK_STRING,           /* the same, up to a terminator that is left out */
    CHUNK_DESCRIPTOR,       /* record/descriptor.h; `address` is the fd, or AT_FDCWD, as int64_t */
    CHUNK_IP,               /* no data: `address` is the user instruction pointer */
    CHUNK_KERNEL_CALLCHAIN, /* uint64_t addresses, innermost first; address: link register or 0 */
    CHUNK_USER_CALLCHAIN,   /* the same, from frame pointers */
    CHUNK_USER_REGISTERS,   /* record/frames.h */
    CHUNK_USER_STACK,       /* a copy of the stack from `address` up */
    CHUNK_FRAMES,           /* record/frames.h: the four above, resolved */
    CHUNK_SYMBOL,           /* one frame that names `address`; a source asks with an empty one */
    CHUNK_NAME,             /* text without a terminator, as is CHUNK_FORMAT */
    CHUNK_FORMAT,
    CHUNK_ATTRIBUTES,
    CHUNK_BUILD_ID,
    CHUNK_RAW,
    CHUNK_STACK_DEPTH, /* no data: `address` is the most frames wanted */
    CHUNK_PATH_HEAD, /* the path of a directory above descriptor `address`, which is DESCRIPTOR_CUT
                      */
    /* No data: `argument` is an enum operation_kind, and no other open one has this `address`. */
    CHUNK_OPERATION = 0x20,
    CHUNK_SYSTEM_TIME, /* no data: `address` is the nanoseconds of CPU time that the call took */
    CHUNK_NOTE = 0x30, /* record/note.h */
    CHUNK_CALLER,      /* record/failure.h; never stored */
    /*
     * Frames; `argument` is an enum side_stack. With an empty one, a source asks for those of each
     * RECORD_SIDE_STACK whose stamp is `address`.
     */
    CHUNK_SIDE_STACK = 0x38,
    /* On a RECORD_TASK: see record/identity.h. */
    CHUNK_NESTED_IDS = 0x28,
    CHUNK_NAMESPACES,
    CHUNK_COMMAND_LINE, /* the arguments, each terminated; the last may be cut */
    CHUNK_CPU_TIME,     /* no data: `address` is the nanoseconds that an ended task had run */
    CHUNK_FORK_TIME,    /* no data: it is `address`, and `argument` says if an exec has followed */
    CHUNK_NETLINK_FAMILIES = 0x4c, /* record/netlink.h */
    CHUNK_INSPECTION = 0x58,       /* record/inspection.h; never stored */
    /* These go into CHUNK_FRAMES, and are never stored. */
    CHUNK_PYTHON_STACK = 0x78, /* debuginfo/python_stack.h */
    CHUNK_RETURN_ADDRESSES,    /* record/frames.h */
    CHUNK_GOROUTINE_STACK,     /* a copy from `address` up, where a thread left that stack */
};

enum chunk_phase {
    PHASE_ENTRY, /* also for an input that could only be read later */
    PHASE_EXIT,
};

enum chunk_status {
    CHUNK_COMPLETE,
    CHUNK_CUT,     /* a limit ended it: more follows in memory */
    CHUNK_FAULTED, /* memory after `length` bytes could not be read */
};

/* Followed by `length` bytes and padding to 8. Memory is found by address, never by position. */
struct chunk {
    uint8_t kind;
    uint8_t phase;
    uint8_t status;
    uint8_t argument; /* which one leads to this data */
    uint32_t length;
    uint64_t address;
};
