/* The fields of kernel types that the programs read. libbpf finds their offsets at load time. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
#ifdef __TARGET_ARCH_x86
    uint64_t ax, dx, cx, bx, si, di, bp, sp, r8, r9, r10, r11, r12, r13, r14, r15, ip, orig_ax;
#else
    uint64_t regs[31], sp, pc, orig_x0;
    int32_t syscallno;
#endif
};

struct list_head {
    struct list_head *next;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct dentry {
    struct {
        void *pprev;
    } d_hash;
    struct dentry *d_parent;
    struct {
        uint32_t len;
        const unsigned char *name;
    } d_name;
    struct inode *d_inode;
};

struct super_block {
    uint32_t s_dev;
    uint64_t s_magic;
};

struct address_space {
    struct {
        int counter;
    } i_mmap_writable;
};

struct inode {
    struct address_space *i_mapping;
    int64_t i_size;
    uint16_t i_mode;
    struct super_block *i_sb;
    uint64_t i_ino;
    uint32_t i_rdev;
    uint32_t i_generation;
    void *i_private;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
};

struct fdtable {
    uint32_t max_fds;
    struct file **fd;
    uint64_t *open_fds;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path root, pwd;
};

struct ns_common {
    const char **ops; /* its first field is the name */
    uint32_t inum;
};

#define NAMESPACE_TYPE(name) \
    struct name {            \
        struct ns_common ns; \
    }

NAMESPACE_TYPE(cgroup_namespace);
NAMESPACE_TYPE(ipc_namespace);
NAMESPACE_TYPE(mnt_namespace);
NAMESPACE_TYPE(net);
NAMESPACE_TYPE(pid_namespace);
NAMESPACE_TYPE(time_namespace);
NAMESPACE_TYPE(user_namespace);
NAMESPACE_TYPE(uts_namespace);

struct nsproxy {
    struct cgroup_namespace *cgroup_ns;
    struct ipc_namespace *ipc_ns;
    struct mnt_namespace *mnt_ns;
    struct net *net_ns;
    struct time_namespace *time_ns;
    struct uts_namespace *uts_ns;
};

struct group_info {
    int ngroups;
    struct {
        uint32_t val;
    } gid[];
};

struct cred {
    struct group_info *group_info;
    struct {
        uint32_t val;
    } uid, gid, fsuid, fsgid, cap_permitted, cap_effective;
    struct user_namespace *user_ns;
};

struct socket {
    struct file *file;
    struct sock *sk;
};

struct in6_addr {
    uint8_t bytes[16];
};

struct sock {
    struct {
        uint32_t skc_daddr, skc_rcv_saddr;
        uint16_t skc_dport, skc_num, skc_family;
        struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
    } __sk_common;
    uint16_t sk_protocol;
    int sk_err;
    struct socket *sk_socket;
};

struct inet_sock {
    uint16_t inet_sport;
};

struct sk_buff {
    uint16_t protocol, network_header;
    unsigned char *head;
};

#define MOUNT_LOG_SLOTS 8

struct fc_log {
    uint8_t head;
    char *buffer[MOUNT_LOG_SLOTS];
};

struct fs_context {
    struct {
        struct fc_log *log;
    } log;
};

struct selinux_audit_data {
    int result;
};

struct unix_address {
    int len;
    struct sockaddr_un {
        uint16_t sun_family;
    } name[];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

struct eventfd_ctx {
    uint64_t count;
    unsigned flags;
    int id;
};

struct netlink_sock {
    uint32_t portid;
};

struct upid {
    int nr;
    void *ns;
};

struct pid {
    uint32_t level;
    struct upid numbers[];
};

struct sigpending {
    struct list_head list;
    struct {
        uint64_t sig[1];
    } signal;
};

struct sigqueue {
    struct list_head list;
    struct {
        int si_signo;
    } info;
};

struct k_sigaction {
    struct {
        void *sa_handler;
    } sa;
};

struct signal_struct {
    struct rlimit {
        uint64_t rlim_cur;
    } rlim[16];
    struct sigpending shared_pending;
    int group_exit_code;
    struct task_struct *group_exec_task;
    uint32_t flags;
};

struct mm_struct {
    uint64_t start_stack, arg_start, arg_end, env_start, env_end;
};

struct vm_area_struct {
    uint64_t vm_start, vm_end, vm_pgoff, vm_flags;
    void *anon_vma, *vm_ops;
    struct file *vm_file;
    struct {
        void *ctx;
    } vm_userfaultfd_ctx;
};

struct linux_binprm {
    const char *filename, *interp, *fdpath;
};

struct cfs_rq {
    void *rq;
};

struct return_instance {
    uint64_t stack, orig_ret_vaddr;
    bool chained;
    struct return_instance *next;
};

struct uprobe_task {
    struct return_instance *return_instances;
};

struct task_struct {
    struct {
        uint64_t flags;
        uint32_t status;
        struct {
            uint32_t count;
        } preempt;
    } thread_info;
    uint32_t __state;
    int softirq_disable_cnt;
    struct {
        struct cfs_rq *cfs_rq;
        uint64_t sum_exec_runtime;
    } se;
    uint32_t flags;
    int pid, tgid, exit_code;
    uint64_t stime, nvcsw, nivcsw;
    uint32_t ptrace;
    struct task_struct *parent, *group_leader;
    struct pid *thread_pid;
    struct nsproxy *nsproxy;
    const struct cred *cred;
    void *bpf_storage, *worker_private;
    struct uprobe_task *utask;
    struct mm_struct *mm;
    char comm[16];
    struct fs_struct *fs;
    struct files_struct *files;
    struct signal_struct *signal;
    struct sigpending pending;
    struct {
        int mode;
    } seccomp;
    struct {
        uint64_t fsbase;
        struct {
            uint64_t tp_value;
        } uw;
    } thread;
};

#pragma clang attribute pop

#define OFFSET_OF(type, field) \
    __builtin_preserve_field_info(((type *)0)->field, BPF_FIELD_BYTE_OFFSET)

/*
 * The verifier checks each of these once, on its own, and not again for every caller. Being weak
 * keeps the compiler from knowing more than that: a range of results, or an unused parameter.
 */
#define VERIFIED_ONCE __attribute__((noinline, weak))
#define INLINE static inline __attribute__((always_inline))

/* Keeps the compiler from checking one copy of a bound and using another. */
#define PIN(variable) __asm__ volatile("" : "+r"(variable))

#define GOLDEN_RATIO UINT64_C(0x61c8864680b583eb) /* of the kernel's hash_64() */
