/* The syscalls of each ABI, generated from the descriptions in beautifiers/. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "abi/plan.h"
#include "abi/request.h"
#include "record/record.h"

#if defined(__x86_64__)
#define ABI_NATIVE ABI_X86_64
#elif defined(__aarch64__)
#define ABI_NATIVE ABI_AARCH64
#else
#error "weft runs on x86_64 and aarch64"
#endif

enum {
    SYSCALL_NUMBERS = 512, /* every described syscall's number is below this */
    /* A table by number has those, then one column for all other syscalls, and then the requests.
     */
    CALL_COLUMNS = SYSCALL_NUMBERS + 1 + REQUEST_CODES,
    CLASS_OF_NETWORK = 1 << 3,
    CLASS_OF_REQUESTS = 1 << 30,
};

static inline size_t call_column(int32_t number)
{
    if ((uint32_t)number < SYSCALL_NUMBERS)
        return (size_t)number;
    return SYSCALL_NUMBERS + (is_request(number) ? 1 + (size_t)(number - FIRST_REQUEST) : 0);
}

/* A number for each column. */
#define FOR_EACH_CALL_NUMBER(number)                                    \
    for (int32_t(number) = 0; (number) < FIRST_REQUEST + REQUEST_CODES; \
         (number) = (number) == SYSCALL_NUMBERS ? FIRST_REQUEST : (number) + 1)
#define FOR_EACH_REQUEST_NUMBER(number) \
    for (int32_t(number) = FIRST_REQUEST; is_request(number); (number)++)

/*
 * What a call does if it succeeds. Each comment names the arguments of struct syscall that the role
 * gives; one in brackets may be NO_ARGUMENT. A multiplexer has none of its subcalls' roles.
 */
enum syscall_role {
    /* The result is a new descriptor, or [buffer] gets a pair; but see syscall_opens_slot(). */
    ROLE_OPENS = 1 << 0,
    ROLE_OPENS_PATH = 1 << 1,   /* and it is for the file that the call's path names: [flags] */
    ROLE_CLOSES = 1 << 2,       /* file */
    ROLE_CLOSES_RANGE = 1 << 3, /* from file to target; flags */
    ROLE_DUPLICATES = 1 << 4,   /* the result is a copy of file: [target], [flags] */
    ROLE_CONTROLS_DESCRIPTOR = 1 << 5, /* file, and then a command as fcntl takes it */
    ROLE_CONTROLS_DEVICE = 1 << 6,     /* file, and then a request as ioctl takes it */

    /* The result counts bytes. A [buffer] without a [count] is a vector or a message header. */
    ROLE_READS = 1 << 7,  /* from file */
    ROLE_WRITES = 1 << 8, /* to target, which is also the file unless the call reads too */
    /* The same, but the result counts no bytes. A buffer without a count is an array of headers. */
    ROLE_RECEIVES_MESSAGES = 1 << 9,
    ROLE_SENDS_MESSAGES = 1 << 10,

    ROLE_FORKS = 1 << 11, /* the new task returns from the call too: [flags] */
    ROLE_EXECUTES = 1 << 12,
    ROLE_NEVER_RETURNS = 1 << 13,
    ROLE_ENDS_PROCESS = 1 << 14, /* with all its threads */
    ROLE_UNSHARES = 1 << 15,     /* flags */
    ROLE_CHANGES_DIRECTORY = 1 << 16,
    ROLE_SETS_UID = 1 << 17,     /* the real uid is the first argument */
    ROLE_RENAMES_TASK = 1 << 18, /* under one of its commands */
    ROLE_MAPS = 1 << 19,         /* or changes a mapping: [flags] is the protection */

    ROLE_WAITS_IDLY = 1 << 20,      /* its time is that of a task with nothing to do */
    ROLE_POLLS = 1 << 21,           /* on descriptors that it lists in memory */
    ROLE_STOP_INTERRUPTS = 1 << 22, /* fails with EINTR at any stop, having done nothing */
    ROLE_RESUMES = 1 << 23,         /* goes on with the call that a signal interrupted */
    ROLE_TAKES_STACK =
        1 << 24,           /* sigreturn: sources give the stack pointer as its first argument */
    ROLE_RECURS = 1 << 25, /* a program may call it for each piece of text that it passes on */
    ROLE_LINKS = 1 << 26,  /* the kernel copies its two paths in an order that C leaves open */
    ROLE_MULTIPLEXES = 1 << 27,     /* see abi/subcalls.h */
    ROLE_FILES_IN_MEMORY = 1 << 28, /* a descriptor or a path may be in a struct or an array */
    ROLE_TAKES_CLOEXEC = 1 << 29,   /* what it opens or receives closes at exec only by [flags] */
    ROLE_SERVES_UPROBES = 1 << 30,  /* the kernel makes a probed program call it */
    ROLE_IDLES_UNTIL = 1U << 31,    /* if it times out, it waited idly: buffer is the timeout */
};

/* What a call waits on, if its roles do not tell. Each comment lists the first arguments. */
enum syscall_wait {
    WAITS_UNTOLD,
    WAITS_ON_FUTEX,      /* address, operation, value, timeout */
    WAITS_ON_FLOCK,      /* file, operation */
    WAITS_ON_CHILD,      /* pid */
    WAITS_ON_CHILD_ID,   /* idtype, id */
    WAITS_ON_POLLFDS,    /* array, count, timeout, [signal mask] */
    WAITS_ON_FD_SETS,    /* count, three sets, timeout, [signal mask] */
    WAITS_ON_EPOLL,      /* file, events, count, timeout, [signal mask] */
    WAITS_ON_CONNECTION, /* file */
};

enum {
    NO_ARGUMENT = -1,
    NOT_LOOKED_UP = -2, /* in `directories`: the path is only text, as a symbolic link's is */
};

/* What a call needs of the last component of a path. The first three are as access() has them. */
enum path_use {
    USES_SEARCH = 1 << 0, /* or to execute it */
    USES_WRITE = 1 << 1,
    USES_READ = 1 << 2,
    USES_CHANGE = 1 << 3,    /* of its attributes */
    USES_CREATE = 1 << 4,    /* if it is missing */
    USES_EXCLUSIVE = 1 << 5, /* it must be missing */
    USES_REMOVE = 1 << 6,
    USES_NOFOLLOW = 1 << 7,
    USES_DIRECTORY = 1 << 8,
    USES_PROGRAM = 1 << 9,
    USES_AS_ASKED = 1 << 10, /* by the next argument, for the real ids */
    USES_DEVICE = 1 << 11,   /* a mount's source, which may be any name, and is looked up last */
};

struct syscall {
    const char *name;
    uint32_t classes;               /* bits of struct syscall_class */
    uint32_t roles;                 /* enum syscall_role */
    uint32_t entry_plan, exit_plan; /* indexes in syscall_plans; 0 is the empty plan */
    uint32_t output_plan;           /* of PLAN_OUTPUT; empty too if there are no inputs */
    uint8_t path_arguments;         /* bit N: register N holds a path that the kernel copies */
    uint8_t argument_count;         /* of registers, at most */
    /* Registers, or NO_ARGUMENT. Without a role, `file` is the first argument if that is one. */
    int8_t file, target, buffer, count, flags;
    /* For a path in register N, the register of its directory; NO_ARGUMENT for the working one. */
    int8_t directories[SYSCALL_ARGS];
    uint8_t waits;           /* enum syscall_wait */
    uint32_t signature;      /* an index in type_nodes */
    uint32_t first_argument; /* for syscall_arguments() */
    uint16_t path_uses[2];   /* enum path_use, for each path that is looked up */
    bool delivers_error;     /* it may succeed in fetching a pending errno */
    bool uses_ring;          /* it makes an io_uring, or submits to one */
    uint16_t shape;          /* of a request, for request_shape_of() */
};

/* An argument as the kernel takes it. Those that depend on a command may share a register. */
struct syscall_argument {
    uint32_t name; /* for syscall_argument_name() */
    /* Of its register, or of a request's word. In a 32-bit ABI, 8 bytes go on in the next one. */
    uint8_t index;
    uint8_t size; /* in bytes; 0 ends the list */
    bool is_signed;
    bool is_pointer;
};

struct syscall_class {
    const char *name; /* without the '%' */
    uint32_t bit;
};

extern const struct plan_op syscall_plans[];
extern const size_t syscall_plan_count;

/* Ends with a NULL name. Two names may share a bit. */
extern const struct syscall_class syscall_classes[];

/* A syscall or a request. NULL for a number without a description, and for ABI_OTHER. */
const struct syscall *syscall_find(enum abi abi, int32_t number);

const struct request_shape *request_shape_of(const struct syscall *request);

const struct syscall_argument *syscall_arguments(const struct syscall *syscall);
const char *syscall_argument_name(const struct syscall_argument *argument);

/* The number of a syscall by its own name, the kernel's or libaudit's; or -1. */
int32_t syscall_number(enum abi abi, const char *name);

/*
 * The name of any syscall, kept in `buffer` if need be: from the tables, from libaudit for
 * ABI_OTHER on `machine`, or else "syscall_0x1f4".
 */
const char *syscall_name(enum abi abi, int32_t number, const char *machine, char buffer[32]);

/* "x86_64", "i386", "aarch64" or "other". */
const char *abi_name(enum abi abi);
/* From a machine name as uname() gives it. */
enum abi abi_of_machine(const char *machine);

/* Whether the call has any of the roles. `syscall` may be NULL. */
static inline bool syscall_has_role(const struct syscall *syscall, uint32_t roles)
{
    return syscall && syscall->roles & roles;
}

/* Whether a success may hold a failure: by `delivers_error`, or on a netlink socket. */
static inline bool syscall_may_deliver_error(const struct syscall *syscall)
{
    return syscall && (syscall->delivers_error ||
                       syscall->roles & (ROLE_READS | ROLE_WRITES | ROLE_RECEIVES_MESSAGES |
                                         ROLE_SENDS_MESSAGES));
}

/* Whether a request with ROLE_OPENS puts the file into its ring's table, and so makes no
 * descriptor. */
static inline bool syscall_opens_slot(const struct syscall *syscall,
                                      const uint64_t args[SYSCALL_ARGS])
{
    return syscall->roles & ROLE_OPENS && syscall->target != NO_ARGUMENT && args[syscall->target];
}

/* Whether this call has ROLE_DUPLICATES, or a command that does the same. */
bool syscall_duplicates(const struct syscall *syscall, const uint64_t args[SYSCALL_ARGS]);

/* The number under which any exec returns into a program of this ABI; or -1. */
int32_t syscall_exec_number(enum abi abi);

/*
 * What strace's -N calls an argument of the call `name`: after that constant, or with NULL in
 * general. It is `*length` bytes, not terminated; or NULL if there is no such label.
 */
const char *syscall_argument_label(const char *name, const char *constant, const char *argument,
                                   size_t *length);

/* What programs now call in place of `name`, joined by commas; or NULL. */
const char *syscall_successors(const char *name);

enum {
    LARGEST_ERRNO = 4095,
};

/* The errno of a failed call, or 0. */
static inline int syscall_error(int64_t result)
{
    return result < 0 && result >= -LARGEST_ERRNO ? (int)-result : 0;
}

/* "ENOENT" and "No such file or directory", the kernel's own 512 and up too; NULL if unknown. */
const char *errno_name(int number);
const char *errno_text(int number);
/* Or 0. */
int errno_number(const char *name);

/* "SIGTERM", "SIGRTMIN" or "SIGRT_2"; NULL if there is none. */
const char *signal_name(int number);
