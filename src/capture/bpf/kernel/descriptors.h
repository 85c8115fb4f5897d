/* Names a descriptor as /proc/PID/fd would, at the moment of the call. */
#pragma once

#include "record/descriptor.h"
#include "records.h"
#include "scope.h"

#define AT_FDCWD (-100)
#define ANON_INODE_FS_MAGIC 0x09041934
#define NSFS_MAGIC 0x6e736673
#define PID_FS_MAGIC 0x50494446
#define PIPEFS_MAGIC 0x50495045
#define SOCKFS_MAGIC 0x534f434b
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define UNIX_PATH_MAX 108
#define MINOR_BITS 20
#define NAME_MAX 255

extern void *bpf_rdonly_cast(const void *object, uint32_t type) __ksym __weak;

/* A field of a struct at a bare address: a plain load where the kernel can give it a type. */
#define READ_FIELD(type, address, field)                                           \
    ({                                                                             \
        struct type *object = (struct type *)(address);                            \
        settings.types.can_cast                                                    \
            ? ((struct type *)bpf_rdonly_cast(object, settings.types.type))->field \
            : BPF_CORE_READ(object, field);                                        \
    })

INLINE void enter_mount(struct scratch *scratch, uint64_t mount)
{
    scratch->mount = mount;
    scratch->mount_root = (uint64_t)READ_FIELD(mount, mount, mnt.mnt_root);
}

INLINE bool prepend_name(struct scratch *scratch, uint64_t dentry)
{
    uint64_t length = READ_FIELD(dentry, dentry, d_name.len) & NAME_MAX;
    uint64_t start = scratch->path_start - length - 1;

    PIN(start);
    if (start >= PLAN_PATH_LIMIT)
        return false;
    scratch->path[start] = '/';
    bpf_probe_read_kernel(&scratch->path[start + 1], (uint32_t)length,
                          READ_FIELD(dentry, dentry, d_name.name));
    scratch->path_start = (uint32_t)start;
    return true;
}

/* One step towards the root. Returns 1 at the end. */
static long climb(__attribute__((unused)) uint32_t index, struct scratch **context)
{
    struct scratch *scratch = *context;
    uint64_t dentry = scratch->dentry;
    uint64_t mount = scratch->mount;

    scratch->path_is_whole = true;
    if (dentry == tracer.root_dentry && mount == tracer.root_mount)
        return 1;
    if (dentry == scratch->mount_root) {
        scratch->dentry = (uint64_t)READ_FIELD(mount, mount, mnt_mountpoint);
        enter_mount(scratch, (uint64_t)READ_FIELD(mount, mount, mnt_parent));
        scratch->path_is_whole = scratch->mount == mount;
        return scratch->path_is_whole;
    }
    scratch->dentry = (uint64_t)READ_FIELD(dentry, dentry, d_parent);
    scratch->path_is_whole = false;
    return scratch->dentry == dentry || !prepend_name(scratch, dentry);
}

/* Each of these fills in what follows `info`, and returns its length. */

INLINE uint64_t copy_path(struct scratch *scratch, struct descriptor_info *info)
{
    if (scratch->path_start == PLAN_PATH_LIMIT)
        scratch->path[--scratch->path_start % PLAN_PATH_LIMIT] = '/';

    uint64_t start = scratch->path_start % PLAN_PATH_LIMIT;
    uint64_t length = PLAN_PATH_LIMIT - start;
    const char *from = (const char *)scratch->path + start;

    bpf_probe_read_kernel(info + 1, (uint32_t)length, from);
    return length;
}

INLINE uint64_t describe_path(struct scratch *scratch, struct descriptor_info *info)
{
    if (scratch->dentry != scratch->mount_root &&
        !READ_FIELD(dentry, scratch->dentry, d_hash.pprev))
        info->flags = DESCRIPTOR_DELETED;
    bpf_loop(PLAN_PATH_LIMIT, climb, &scratch, 0);
    if (!scratch->path_is_whole)
        info->flags |= DESCRIPTOR_CUT;
    return copy_path(scratch, info);
}

INLINE uint64_t copy_text(struct descriptor_info *info, const void *text)
{
    long length = bpf_probe_read_kernel_str(info + 1, NAME_MAX + 1, text);

    return length > 0 ? (uint64_t)length - 1 : 0;
}

INLINE uint64_t describe_unix_socket(const struct unix_sock *sock, struct socket_info *info)
{
    const struct unix_address *address = BPF_CORE_READ(sock, addr);
    const struct sock *peer = BPF_CORE_READ(sock, peer);
    const char *path = (const char *)address + OFFSET_OF(struct unix_address, name) + 2;
    uint64_t length = (uint32_t)BPF_CORE_READ(address, len) - UINT64_C(2);
    char *text = (char *)(info + 1);

    info->peer = BPF_CORE_READ(peer, sk_socket, file, f_inode, i_ino);
    PIN(length);
    if (length > UNIX_PATH_MAX + 1 || bpf_probe_read_kernel(text, (uint32_t)length, path) < 0)
        return 0;
    return text[0] ? length - 1 : length; /* a path counts its terminator */
}

INLINE uint64_t describe_socket(const struct file *file, const void *name, struct socket_info *info)
{
    const struct socket *socket = BPF_CORE_READ(file, private_data);
    const struct sock *sock = BPF_CORE_READ(socket, sk);
    uint16_t family = BPF_CORE_READ(sock, __sk_common.skc_family);

    __builtin_memset(info, 0, sizeof(*info));
    bpf_probe_read_kernel_str(info->protocol_name, sizeof(info->protocol_name), name);
    info->family = family;
    info->protocol = BPF_CORE_READ(sock, sk_protocol);
    if (family == AF_INET || family == AF_INET6) {
        info->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
        info->remote_port = __builtin_bswap16(BPF_CORE_READ(sock, __sk_common.skc_dport));
    }
    if (family == AF_INET) {
        bpf_core_read(info->local_address, 4, &sock->__sk_common.skc_rcv_saddr);
        bpf_core_read(info->remote_address, 4, &sock->__sk_common.skc_daddr);
    } else if (family == AF_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
        bpf_core_read(info->local_address, 16, &sock->__sk_common.skc_v6_rcv_saddr);
        bpf_core_read(info->remote_address, 16, &sock->__sk_common.skc_v6_daddr);
    } else if (family == AF_NETLINK) {
        info->peer = BPF_CORE_READ((const struct netlink_sock *)sock, portid);
    } else if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
        return sizeof(*info) + describe_unix_socket((const struct unix_sock *)sock, info);
    }
    return sizeof(*info);
}

/* A file that is in no folder. */
INLINE uint64_t describe_pseudo(struct scratch *scratch, const struct file *file,
                                const struct inode *inode, struct descriptor_info *info)
{
    static const char pidfd[8] = "[pidfd]";
    const struct dentry *dentry = (const struct dentry *)scratch->dentry;
    const void *name = BPF_CORE_READ(dentry, d_name.name);
    const void *owner = BPF_CORE_READ(inode, i_private);
    uint64_t length;

    switch (BPF_CORE_READ(inode, i_sb, s_magic)) {
    case PIPEFS_MAGIC:
        info->kind = DESCRIPTOR_PIPE;
        return 0;
    case SOCKFS_MAGIC:
        info->kind = DESCRIPTOR_SOCKET;
        return describe_socket(file, name, (struct socket_info *)(info + 1));
    case ANON_INODE_FS_MAGIC:
        info->kind = DESCRIPTOR_ANONYMOUS;
        length = copy_text(info, name);
        if (*(const uint64_t *)(info + 1) == *(const uint64_t *)pidfd)
            info->process = visible_id((uint64_t)BPF_CORE_READ(file, private_data));
        return length;
    case PID_FS_MAGIC:
        info->kind = DESCRIPTOR_ANONYMOUS;
        info->process = visible_id((uint64_t)owner);
        return copy_text(info, pidfd);
    case NSFS_MAGIC:
        info->kind = DESCRIPTOR_NAMESPACE;
        bpf_probe_read_kernel(&name, sizeof(name), BPF_CORE_READ((struct ns_common *)owner, ops));
        return copy_text(info, name);
    default:
        info->flags = DESCRIPTOR_DELETED; /* a memfd, or shared memory */
        prepend_name(scratch, scratch->dentry);
        return copy_path(scratch, info);
    }
}

/* Leaves the start of the walk in `scratch`. Returns the open file, 1 for the cwd, or 0. */
INLINE uint64_t find_file(struct scratch *scratch, int32_t fd)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    uint64_t file = 1;

    if (fd == AT_FDCWD) {
        scratch->dentry = (uint64_t)task->fs->pwd.dentry;
        scratch->mount = (uint64_t)task->fs->pwd.mnt;
        return file;
    }

    const struct fdtable *table = task->files->fdt;

    if ((uint32_t)fd >= table->max_fds ||
        bpf_probe_read_kernel(&file, sizeof(file), table->fd + (uint32_t)fd) < 0 || !file)
        return 0;
    scratch->dentry = (uint64_t)READ_FIELD(file, file, f_path.dentry);
    scratch->mount = (uint64_t)READ_FIELD(file, file, f_path.mnt);
    return file;
}

VERIFIED_ONCE int is_netlink_socket(uint32_t slot, int32_t fd)
{
    struct scratch *scratch = scratch_at(slot);
    const struct file *file = scratch && fd >= 0 ? (const void *)find_file(scratch, fd) : NULL;

    if (!file || (BPF_CORE_READ(file, f_inode, i_mode) & 0170000) != 0140000) /* S_ISSOCK */
        return false;

    const struct socket *socket = BPF_CORE_READ(file, private_data);

    return BPF_CORE_READ(socket, sk, __sk_common.skc_family) == AF_NETLINK;
}

VERIFIED_ONCE int add_descriptor(uint32_t slot, int32_t fd, uint32_t argument)
{
    struct scratch *scratch = scratch_at(slot);
    struct chunk *chunk = scratch ? begin_chunk(scratch, CHUNK_DESCRIPTOR, (uint64_t)fd) : NULL;
    uint64_t file = chunk ? find_file(scratch, fd) : 0;

    if (!file)
        return 0;

    struct descriptor_info *info = (struct descriptor_info *)(chunk + 1);
    uint64_t dentry = *(volatile uint64_t *)&scratch->dentry;
    const struct inode *inode = READ_FIELD(dentry, dentry, d_inode);
    uint32_t device = READ_FIELD(inode, inode, i_rdev);
    uint64_t length;

    chunk->argument = (uint8_t)argument;
    *info = (struct descriptor_info){
        .mode = (uint16_t)READ_FIELD(inode, inode, i_mode),
        .device_major = device >> MINOR_BITS,
        .device_minor = device & ((1U << MINOR_BITS) - 1),
        .inode = READ_FIELD(inode, inode, i_ino),
    };
    enter_mount(scratch, *(volatile uint64_t *)&scratch->mount - OFFSET_OF(struct mount, mnt));
    scratch->path_start = PLAN_PATH_LIMIT;
    if (dentry != scratch->mount_root && (uint64_t)READ_FIELD(dentry, dentry, d_parent) == dentry)
        length = describe_pseudo(scratch, (const struct file *)file, inode, info);
    else
        length = describe_path(scratch, info);
    end_chunk(scratch, chunk, sizeof(*info) + length);
    return 0;
}
