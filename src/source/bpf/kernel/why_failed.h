/* Adds to the exit of a call that failed what src/why/ needs to say why. */
#pragma once

#include <asm-generic/errno.h>

#include "descriptors.h"
#include "identity.h"
#include "why_drops.h"
#include "why_reasons.h"

#define RLIMIT_NOFILE 7
#define SOL_SOCKET 1
#define SO_ERROR 4
#define ROOT_DESCRIPTOR (-2)

INLINE struct chunk *begin_fact(struct scratch *scratch, enum failure_fact fact)
{
    struct chunk *chunk = begin_chunk(scratch, CHUNK_CALLER, 0);

    if (chunk)
        chunk->argument = (uint8_t)fact;
    return chunk;
}

INLINE void add_directory(struct scratch *scratch, uint32_t slot, int32_t fd,
                          enum failure_fact fact)
{
    struct chunk *chunk = begin_fact(scratch, fact);

    add_descriptor(slot, fd, fact);
    if (chunk)
        chunk->kind = CHUNK_CALLER;
}

INLINE void add_caller(struct scratch *scratch, uint32_t slot, uint64_t lent)
{
    uint64_t task = bpf_get_current_task(), cred = lent ?: READ_FIELD(task_struct, task, cred);
    uint64_t groups = READ_FIELD(cred, cred, group_info);
    const struct nsproxy *proxy = (const void *)READ_FIELD(task_struct, task, nsproxy);
    struct chunk *chunk = begin_fact(scratch, FACT_CALLER);

    if (!chunk)
        return;

    struct caller *caller = (struct caller *)(chunk + 1);

    *caller = (struct caller){
        .uid = (uint32_t)READ_FIELD(cred, cred, uid),
        .gid = (uint32_t)READ_FIELD(cred, cred, gid),
        .fsuid = (uint32_t)READ_FIELD(cred, cred, fsuid),
        .fsgid = (uint32_t)READ_FIELD(cred, cred, fsgid),
        .effective = READ_FIELD(cred, cred, cap_effective),
        .permitted = READ_FIELD(cred, cred, cap_permitted),
        .user_namespace = BPF_CORE_READ((struct cred *)cred, user_ns, ns.inum),
        .mount_namespace = INODE_OF(proxy, mnt_namespace, mnt_ns),
        .net_namespace = INODE_OF(proxy, net, net_ns),
        .group_count = (uint32_t)READ_FIELD(group_info, groups, ngroups),
    };

    uint64_t length = caller->group_count * sizeof(uint32_t);

    PIN(length);
    if (length > MAX_CALLER_GROUPS * sizeof(uint32_t))
        length = MAX_CALLER_GROUPS * sizeof(uint32_t);
    bpf_probe_read_kernel(caller->groups, (uint32_t)length,
                          (const void *)(groups + OFFSET_OF(struct group_info, gid)));
    end_chunk(scratch, chunk, sizeof(*caller) + length);
    add_directory(scratch, slot, AT_FDCWD, FACT_CWD);
    /* Of a file that stands for a directory, only the path is read. */
    scratch->mapped_file = READ_FIELD(task_struct, task, fs) + OFFSET_OF(struct fs_struct, root) -
                           OFFSET_OF(struct file, f_path);
    add_directory(scratch, slot, ROOT_DESCRIPTOR, FACT_ROOT);
    scratch->mapped_file = 0;
}

struct bit_count {
    uint64_t bitmap;
    struct file_count *files;
};

static long count_word(uint32_t index, struct bit_count *counting)
{
    uint64_t word = read_word(counting->bitmap + index * sizeof(word));
    uint64_t left = counting->files->limit - index * UINT64_C(64);

    counting->files->open += (uint64_t)__builtin_popcountll(left < 64 ? word << (64 - left) : word);
    return left <= 64;
}

INLINE void add_file_count(struct scratch *scratch)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const struct fdtable *table = task->files->fdt;
    struct chunk *chunk = begin_fact(scratch, FACT_FILES);

    if (!chunk)
        return;

    struct bit_count counting = {address_of(table->open_fds), (struct file_count *)(chunk + 1)};

    *counting.files = (struct file_count){task->signal->rlim[RLIMIT_NOFILE].rlim_cur, 0};
    if (counting.files->limit)
        bpf_loop(table->max_fds / 64, count_word, &counting, 0);
    end_chunk(scratch, chunk, sizeof(*counting.files));
}

INLINE bool is_mount_context(uint64_t file)
{
    static const char name[16] = "[fscontext]";
    uint64_t dentry = READ_FIELD(file, file, f_path.dentry);
    uint64_t super = READ_FIELD(inode, READ_FIELD(file, file, f_inode), i_sb);

    return READ_FIELD(super_block, super, s_magic) == ANON_INODE_FS_MAGIC &&
           read_word(READ_FIELD(dentry, dentry, d_name.name)) == *(const uint64_t *)name;
}

/* This only reads, so the program can still fetch the line. One that was sent before is stale. */
INLINE void add_mount_log(struct scratch *scratch, uint64_t file)
{
    uint64_t log = READ_FIELD(fs_context, READ_FIELD(file, file, private_data), log.log);
    uint64_t newest = (READ_FIELD(fc_log, log, head) - 1) % MOUNT_LOG_SLOTS;
    uint64_t line = read_word(log + OFFSET_OF(struct fc_log, buffer) + newest * sizeof(line));
    uint64_t identity = READ_FIELD(file, file, private_data) ^ line ^ newest;
    struct task_reasons *own = task_reasons();
    struct chunk *chunk = begin_fact(scratch, FACT_LOG);

    if (!own || !chunk || !line || own->logged == identity)
        return;
    own->logged = identity;
    bpf_probe_read_kernel_str(chunk + 1, REASON_SIZE, (const void *)line);
    end_chunk(scratch, chunk, REASON_SIZE);
}

INLINE void add_reasons(struct scratch *scratch, const struct task_state *state)
{
    const struct task_reasons *own = task_reasons();
    struct chunk *chunk = begin_fact(scratch, FACT_REASONS);

    if (own && chunk && own->reasons.entry_time == state->entry_time &&
        bpf_probe_read_kernel(chunk + 1, sizeof(own->reasons), &own->reasons) == 0)
        end_chunk(scratch, chunk, sizeof(own->reasons));
}

INLINE void add_drop(struct scratch *scratch, uint64_t file)
{
    struct chunk *chunk = begin_fact(scratch, FACT_DROP);

    if (chunk && find_socket_failure(sock_of(file), (struct socket_failure *)(chunk + 1)))
        end_chunk(scratch, chunk, sizeof(struct socket_failure));
}

/* Any call with these arguments passes; weft checks that it was the right one. */
INLINE bool may_ask_for_error(const struct task_state *state)
{
    return (uint32_t)state->registers[2] == SO_ERROR && (uint32_t)state->registers[1] == SOL_SOCKET;
}

/* Returns whether add_caller_facts() must follow. */
VERIFIED_ONCE int add_failure_facts(uint32_t slot, struct task_state *state, int64_t result)
{
    struct scratch *scratch = settings.wants.why ? scratch_at(slot) : NULL;

    if (!scratch || !state)
        return 0;

    int32_t fd = (int32_t)state->registers[0];

    /* A netlink request is sent with success, whatever the kernel makes of it. */
    if (state->has_reasons && (result < 0 || is_netlink_socket(fd)))
        add_reasons(scratch, state);
    state->has_reasons = false;
    if (result == -EAGAIN || (result >= 0 && !may_ask_for_error(state)))
        return 0;

    uint64_t file = find_file(fd);

    if (file && is_mount_context(file))
        add_mount_log(scratch, file);
    else if (file)
        add_drop(scratch, file);
    if (result == -EMFILE)
        add_file_count(scratch);
    return result != -EMFILE && NEEDS_CALLER(-result);
}

/*
 * Apart from the other facts, since a path's walk under their frame would overfill the stack.
 * `lent` are the credentials that stood in for the task's own; or 0.
 */
VERIFIED_ONCE int add_caller_facts(uint32_t slot, uint64_t lent)
{
    struct scratch *scratch = settings.wants.why ? scratch_at(slot) : NULL;

    if (scratch)
        add_caller(scratch, slot, lent);
    return 0;
}
