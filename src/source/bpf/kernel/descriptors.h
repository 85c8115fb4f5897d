/* Names a descriptor as /proc/PID/fd would, at the moment of the call. */
#pragma once

#include "paths.h"
#include "record/descriptor.h"
#include "record/inspection.h"
#include "records.h"
#include "scope.h"

#define AT_FDCWD (-100)
#define ANON_INODE_FS_MAGIC 0x09041934
#define NSFS_MAGIC 0x6e736673
#define PID_FS_MAGIC 0x50494446
#define PIPEFS_MAGIC 0x50495045
#define SOCKFS_MAGIC 0x534f434b
#define EFD_SEMAPHORE 1
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define UNIX_PATH_MAX 108
#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFCHR 0020000
#define S_IFBLK 0060000
#define DEEPEST_WALK (1 << 20)
#define NAME_MAX 255
#define HAS_PATH UINT64_MAX

/* Each of these fills in the text of a chunk, and returns its length. */

/* Returns HAS_PATH if the path is in the scratch, and still to be copied. */
INLINE uint64_t describe_path(struct scratch *scratch, struct descriptor_info *info)
{
    struct known_path *known = known_path_of(scratch);
    uint64_t dentry = scratch->dentry;

    if (dentry != scratch->mount_root && !READ_FIELD(dentry, dentry, d_hash.pprev))
        info->flags = DESCRIPTOR_DELETED;
    if (is_at_root(scratch))
        return HAS_PATH;
    if (is_still_known(known, scratch)) {
        copy_short_path(info + 1, known->text);
        return known->length;
    }
    climb_to_root(scratch, known);
    if (scratch->path_is_whole)
        remember_path(scratch, known);
    else
        info->flags |= DESCRIPTOR_CUT;
    return HAS_PATH;
}

INLINE uint64_t copy_text(struct descriptor_info *info, uint64_t text)
{
    long length = bpf_probe_read_kernel_str(info + 1, NAME_MAX + 1, (const void *)text);

    return length > 0 ? (uint64_t)length - 1 : 0;
}

INLINE uint64_t describe_unix_socket(uint64_t sock, struct socket_info *info)
{
    uint64_t address = READ_FIELD(unix_sock, sock, addr);
    uint64_t peer = READ_FIELD(sock, READ_FIELD(unix_sock, sock, peer), sk_socket);
    const char *path = (const char *)address + OFFSET_OF(struct unix_address, name) + 2;
    uint64_t length = (uint32_t)READ_FIELD(unix_address, address, len) - UINT64_C(2);
    char *text = (char *)(info + 1);

    info->peer =
        READ_FIELD(inode, READ_FIELD(file, READ_FIELD(socket, peer, file), f_inode), i_ino);
    PIN(length);
    if (length > UNIX_PATH_MAX + 1 || bpf_probe_read_kernel(text, (uint32_t)length, path) < 0)
        return 0;
    return text[0] ? length - 1 : length; /* a path counts its terminator */
}

INLINE uint64_t sock_of(uint64_t file)
{
    return READ_FIELD(socket, READ_FIELD(file, file, private_data), sk);
}

INLINE uint64_t describe_socket(uint64_t sock, uint64_t name, struct socket_info *info)
{
    const struct sock *typed = (const struct sock *)sock;
    uint16_t family = (uint16_t)READ_FIELD(sock, sock, __sk_common.skc_family);

    __builtin_memset(info, 0, sizeof(*info));
    bpf_probe_read_kernel_str(info->protocol_name, sizeof(info->protocol_name), (const void *)name);
    info->family = family;
    info->protocol = (uint16_t)READ_FIELD(sock, sock, sk_protocol);
    if (family == AF_INET || family == AF_INET6) {
        info->local_port = (uint16_t)READ_FIELD(sock, sock, __sk_common.skc_num);
        info->remote_port =
            __builtin_bswap16((uint16_t)READ_FIELD(sock, sock, __sk_common.skc_dport));
    }
    if (family == AF_INET) {
        *(uint32_t *)info->local_address =
            (uint32_t)READ_FIELD(sock, sock, __sk_common.skc_rcv_saddr);
        *(uint32_t *)info->remote_address = (uint32_t)READ_FIELD(sock, sock, __sk_common.skc_daddr);
    } else if (family == AF_INET6 && bpf_core_field_exists(typed->__sk_common.skc_v6_daddr)) {
        bpf_core_read(info->local_address, 16, &typed->__sk_common.skc_v6_rcv_saddr);
        bpf_core_read(info->remote_address, 16, &typed->__sk_common.skc_v6_daddr);
    } else if (family == AF_NETLINK) {
        info->peer = (uint32_t)READ_FIELD(netlink_sock, sock, portid);
    } else if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
        return sizeof(*info) + describe_unix_socket(sock, info);
    }
    return sizeof(*info);
}

/* A file that is in no directory. Returns HAS_PATH if it has a name like one that is. */
INLINE uint64_t describe_pseudo(struct scratch *scratch, uint64_t file, uint64_t inode,
                                struct descriptor_info *info)
{
    static const char pidfd[8] = "[pidfd]";
    uint64_t name = READ_FIELD(dentry, scratch->dentry, d_name.name);
    uint64_t owner = READ_FIELD(inode, inode, i_private);
    uint64_t length;

    switch (READ_FIELD(super_block, READ_FIELD(inode, inode, i_sb), s_magic)) {
    case PIPEFS_MAGIC:
        info->kind = DESCRIPTOR_PIPE;
        return 0;
    case SOCKFS_MAGIC:
        info->kind = DESCRIPTOR_SOCKET;
        return describe_socket(sock_of(file), name, (struct socket_info *)(info + 1));
    case ANON_INODE_FS_MAGIC:
        info->kind = DESCRIPTOR_ANONYMOUS;
        length = copy_text(info, name);
        if (*(const uint64_t *)(info + 1) == *(const uint64_t *)pidfd)
            info->process = visible_id(READ_FIELD(file, file, private_data));
        return length;
    case PID_FS_MAGIC:
        info->kind = DESCRIPTOR_ANONYMOUS;
        info->process = visible_id(owner);
        *(uint64_t *)(info + 1) = *(const uint64_t *)pidfd;
        return sizeof(pidfd) - 1;
    case NSFS_MAGIC:
        info->kind = DESCRIPTOR_NAMESPACE;
        return copy_text(info, read_word(READ_FIELD(ns_common, owner, ops)));
    default:
        info->flags = DESCRIPTOR_DELETED; /* a memfd, or shared memory */
        prepend_name(scratch, NULL, scratch->dentry);
        return HAS_PATH;
    }
}

/* 0 if it is not open. */
INLINE uint64_t find_file(int32_t fd)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const struct fdtable *table = task->files->fdt;

    if ((uint32_t)fd >= table->max_fds)
        return 0;
    return read_word((uint64_t)table->fd + sizeof(uint64_t) * (uint32_t)fd);
}

VERIFIED_ONCE int is_netlink_socket(int32_t fd)
{
    uint64_t file = find_file(fd);

    if (!file || (READ_FIELD(inode, READ_FIELD(file, file, f_inode), i_mode) & S_IFMT) != S_IFSOCK)
        return false;
    return (uint16_t)READ_FIELD(sock, sock_of(file), __sk_common.skc_family) == AF_NETLINK;
}

/* Leaves the start of the walk in `scratch`. Returns the open file, 1 for the cwd, or 0. */
INLINE uint64_t begin_walk(struct scratch *scratch, int32_t fd)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    uint64_t file = fd == AT_FDCWD ? 1 : fd < 0 ? scratch->mapped_file : find_file(fd);

    if (fd == AT_FDCWD) {
        scratch->dentry = (uint64_t)task->fs->pwd.dentry;
        scratch->mount = (uint64_t)task->fs->pwd.mnt;
    } else if (file) {
        scratch->dentry = READ_FIELD(file, file, f_path.dentry);
        scratch->mount = READ_FIELD(file, file, f_path.mnt);
    }
    return file;
}

/* Climbs from a descriptor until the names that it has passed have this many bytes. */
VERIFIED_ONCE int skip_names(uint32_t slot, int32_t fd, uint32_t bytes)
{
    struct scratch *scratch = settings.wants.file_identities ? scratch_at(slot) : NULL;

    if (!scratch || !begin_walk(scratch, fd))
        return 0;
    enter_mount(scratch, NULL,
                *(volatile uint64_t *)&scratch->mount - OFFSET_OF(struct mount, mnt));
    scratch->path_measured = 0;
    scratch->path_skipped = bytes;
    bpf_loop(DEEPEST_WALK, climb_past_names, &scratch, 0);
    return 0;
}

/* For a path that is too long: as much of its start as fits. */
INLINE int add_path_head(uint32_t slot, int32_t fd)
{
    struct scratch *scratch = settings.wants.file_identities ? scratch_at(slot) : NULL;

    if (!scratch)
        return 0;
    skip_names(slot, fd, UINT32_MAX);
    if (scratch->path_measured < PLAN_PATH_LIMIT)
        return 0;
    skip_names(slot, fd, scratch->path_measured - PLAN_PATH_LIMIT + 1);
    scratch->path_start = PLAN_PATH_LIMIT;
    climb_to_root(scratch, known_path_of(scratch));

    struct chunk *chunk = begin_chunk(scratch, CHUNK_PATH_HEAD, (uint64_t)fd);

    if (chunk && scratch->path_is_whole)
        end_chunk(scratch, chunk, copy_path(scratch, chunk + 1));
    return 0;
}

INLINE void add_identity(struct descriptor_info *info, uint64_t inode)
{
    if ((info->mode & S_IFMT) == S_IFCHR || (info->mode & S_IFMT) == S_IFBLK)
        return;
    info->flags |= DESCRIPTOR_HAS_GENERATION;
    info->filesystem = (uint32_t)READ_FIELD(super_block, READ_FIELD(inode, inode, i_sb), s_dev);
    info->generation = (uint32_t)READ_FIELD(inode, inode, i_generation);
}

/* `name` is the first word of an anonymous file's name. */
INLINE void inspect_event_file(struct scratch *scratch, int32_t fd, uint64_t file, uint64_t name)
{
    static const char eventfd[16] = "[eventfd]", signalfd[16] = "[signalfd]";
    struct chunk *chunk = begin_chunk(scratch, CHUNK_INSPECTION, (uint64_t)fd);
    uint64_t context = READ_FIELD(file, file, private_data);

    if (chunk && name == *(const uint64_t *)signalfd) {
        chunk->argument = INSPECT_SIGNALFD;
        *(uint64_t *)(chunk + 1) = ~read_word(context); /* it holds only the signals left out */
        end_chunk(scratch, chunk, sizeof(uint64_t));
    } else if (chunk && name == *(const uint64_t *)eventfd &&
               bpf_core_type_exists(struct eventfd_ctx)) {
        chunk->argument = INSPECT_EVENTFD;
        *(struct eventfd_state *)(chunk + 1) = (struct eventfd_state){
            READ_FIELD(eventfd_ctx, context, count), (int32_t)READ_FIELD(eventfd_ctx, context, id),
            READ_FIELD(eventfd_ctx, context, flags) & EFD_SEMAPHORE};
        end_chunk(scratch, chunk, sizeof(struct eventfd_state));
    }
}

/* Returns whether it is a socket on the DNS port. */
VERIFIED_ONCE int add_descriptor(uint32_t slot, int32_t fd, uint32_t argument)
{
    struct scratch *scratch = scratch_at(slot);
    struct chunk *chunk = scratch ? begin_chunk(scratch, CHUNK_DESCRIPTOR, (uint64_t)fd) : NULL;
    uint64_t file = chunk ? begin_walk(scratch, fd) : 0;

    if (!file)
        return 0;

    struct descriptor_info *info = (struct descriptor_info *)(chunk + 1);
    uint64_t dentry = *(volatile uint64_t *)&scratch->dentry;
    uint64_t inode = READ_FIELD(dentry, dentry, d_inode);
    uint32_t device = (uint32_t)READ_FIELD(inode, inode, i_rdev);
    uint64_t length;

    chunk->argument = (uint8_t)argument;
    *info = (struct descriptor_info){
        .mode = (uint16_t)READ_FIELD(inode, inode, i_mode),
        .device_major = device >> DEVICE_MINOR_BITS,
        .device_minor = device & ((1U << DEVICE_MINOR_BITS) - 1),
        .inode = READ_FIELD(inode, inode, i_ino),
    };
    enter_mount(scratch, NULL,
                *(volatile uint64_t *)&scratch->mount - OFFSET_OF(struct mount, mnt));
    scratch->path_start = PLAN_PATH_LIMIT;
    if (dentry != scratch->mount_root && READ_FIELD(dentry, dentry, d_parent) == dentry)
        length = describe_pseudo(scratch, file, inode, info);
    else
        length = describe_path(scratch, info);
    if (length == HAS_PATH)
        length = copy_path(scratch, info + 1);
    end_chunk(scratch, chunk, sizeof(*info) + length);
    if (settings.wants.inspects && info->kind == DESCRIPTOR_ANONYMOUS)
        inspect_event_file(scratch, fd, file, *(const uint64_t *)(info + 1));
    if (info->kind == DESCRIPTOR_SOCKET)
        return socket_is_on_dns_port((const struct socket_info *)(info + 1));
    if (!settings.wants.file_identities || info->kind != DESCRIPTOR_PATH)
        return 0;
    add_identity(info, inode);
    if (info->flags & DESCRIPTOR_CUT)
        add_path_head(slot, fd);
    return 0;
}
