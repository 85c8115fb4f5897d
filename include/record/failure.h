/*
 * What a source saw as a call failed: the CHUNK_CALLER of its exit, by the chunk's `argument`.
 * src/why/ turns these into notes and removes them, so no recording holds one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum failure_fact {
    FACT_CALLER,  /* struct caller */
    FACT_ROOT,    /* the task's root directory, as the data of a CHUNK_DESCRIPTOR */
    FACT_CWD,     /* the same */
    FACT_FILES,   /* struct file_count */
    FACT_REASONS, /* struct kernel_reasons */
    FACT_LOG,     /* the terminated line that the call added to a new mount's log */
    FACT_DROP,    /* struct socket_failure */
};

/* The causes that a source can see on this kernel. */
enum {
    SEES_SECCOMP = 1 << 0,
    SEES_CAPABILITIES = 1 << 1,
    SEES_LANDLOCK = 1 << 2,
    SEES_SELINUX = 1 << 3,
    SEES_SECURITY_HOOKS = 1 << 4,
    SEES_MESSAGES = 1 << 5,
    SEES_DROPS = 1 << 6,
    SEES_RESETS = 1 << 7,
};

enum {
    MAX_CALLER_GROUPS = 1024,
    REASON_SIZE = 256,
};

/* Whether a failure needs FACT_CALLER, FACT_ROOT and FACT_CWD. */
#define NEEDS_CALLER(error)                                                              \
    ((error) == ENOENT || (error) == EACCES || (error) == EPERM || (error) == ENOTDIR || \
     (error) == ELOOP || (error) == EROFS || (error) == EADDRINUSE)

struct caller {
    uint32_t uid, gid, fsuid, fsgid;
    uint64_t effective, permitted;                           /* a bit for each capability */
    uint32_t user_namespace, mount_namespace, net_namespace; /* their inodes */
    uint32_t group_count;                                    /* the chunk may have fewer */
    uint32_t groups[];
};

struct file_count {
    uint64_t limit, open; /* RLIMIT_NOFILE, and the descriptors below it that are in use */
};

/* What the kernel said during one call. Texts are terminated, and empty if there is none. */
struct kernel_reasons {
    uint64_t entry_time;
    uint64_t lacked; /* a bit for each capability that was asked for in vain */
    bool is_logged;  /* the message went to the kernel's log, and not to a netlink socket */
    bool was_denied; /* by a security module */
    char module[14];
    char denied[REASON_SIZE]; /* the object, or the hook */
    char message[REASON_SIZE];
};

struct socket_failure {
    uint32_t error;
    uint32_t reason; /* the kernel's enum skb_drop_reason, or else its enum sk_rst_reason */
    bool is_reset;
};
