/* Follows descriptor tables through calls, forks and execs. */
#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "model/descriptor_table.h"
#include "model/injected.h"
#include "model/request.h"
#include "model/state.h"
#include "record/descriptor.h"

/* Attached to a process, and to a task. A task uses its process's table where its own is NULL. */
struct holdings {
    struct descriptor_table *tables[2]; /* by whether it is for AT_FDCWD */
    struct file *of_syscall;
};

/* For each of those tables: a descriptor in it, and the flags of clone and of unshare for it. */
static const struct {
    int fd;
    uint64_t shared_by, unshared_by;
} kinds[] = {{0, CLONE_FILES, CLONE_FILES},
             {AT_FDCWD, CLONE_FS, CLONE_FS | CLONE_NEWNS | CLONE_NEWUSER}};

static void release(void *memory)
{
    struct holdings *holdings = memory;

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        table_hold(&holdings->tables[i], NULL);
    file_hold(&holdings->of_syscall, NULL);
}

static struct holdings *holdings_in(struct attachment **list)
{
    return attachment_get(list, kinds, sizeof(struct holdings), release);
}

struct descriptor_table *files_table(struct task *task, int fd)
{
    struct descriptor_table **table = &holdings_in(&task->attachments)->tables[fd == AT_FDCWD];

    if (!*table)
        table = &holdings_in(&task->process->attachments)->tables[fd == AT_FDCWD];
    if (!*table)
        table_hold(table, xcalloc(1, sizeof(**table)));
    return *table;
}

static void set_table(struct task *task, size_t kind, struct descriptor_table *table)
{
    if (task->process->threads <= 1)
        table_hold(&holdings_in(&task->process->attachments)->tables[kind], table);
    table_hold(&holdings_in(&task->attachments)->tables[kind], table);
}

static void unshare_tables(struct task *task, uint64_t flags, uint64_t time)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (flags & kinds[i].unshared_by)
            set_table(task, i, table_copy(files_table(task, kinds[i].fd), time, COPY_AT_UNSHARE));
}

bool files_end_with(struct task *task)
{
    const struct descriptor_table *table = files_table(task, 0);
    size_t own = holdings_in(&task->attachments)->tables[0] == table;

    own +=
        task->process->threads == 1 && holdings_in(&task->process->attachments)->tables[0] == table;
    return !task->ended && table->references == own;
}

struct file *files_of_syscall(struct task *task)
{
    return holdings_in(&task->attachments)->of_syscall;
}

void files_follow(struct model *model)
{
    model->follows_files = model->sees_every_close = true;
}

void files_note_unseen_ring(struct task *task)
{
    struct descriptor_table *table = files_table(task, 0);

    table->is_uncertain = table->has_unseen_ring = true;
}

static struct descriptor *put_found(struct task *task, int fd, enum cloexec cloexec)
{
    struct descriptor *descriptor = table_put(files_table(task, fd), fd, file_new(NULL), cloexec);

    descriptor->was_found = true;
    return descriptor;
}

/* The old file must not get the data, since the descriptor may change files before `time`. */
void files_tell(struct task *task, int fd, enum cloexec cloexec, const struct text *data,
                uint64_t time)
{
    struct file old = files_find(task, fd) ? *files_find(task, fd)->file : (struct file){0};
    struct file *file = put_found(task, fd, cloexec)->file;

    *file = (struct file){1, {0}, time, old.opener, old.opener_id, old.opened_at, old.mark};
    text_add_bytes(&file->data, data->data, data->length);
}

static uint64_t argument(const struct operation *call, int8_t index)
{
    return index == NO_ARGUMENT ? 0 : call->enter->args[index];
}

static enum cloexec cloexec_if(bool is_set)
{
    return is_set ? CLOEXEC_SET : CLOEXEC_CLEAR;
}

/* Of a descriptor that the call has made. */
static enum cloexec new_cloexec(const struct operation *call)
{
    uint64_t flags = argument(call, call->syscall->flags);

    if (operation_has_role(call, ROLE_CONTROLS_DESCRIPTOR))
        return cloexec_if((uint32_t)call->enter->args[1] == F_DUPFD_CLOEXEC);
    if (!operation_has_role(call, ROLE_TAKES_CLOEXEC | ROLE_DUPLICATES) &&
        !(operation_has_role(call, ROLE_OPENS_PATH) && call->syscall->flags != NO_ARGUMENT))
        return CLOEXEC_UNKNOWN;
    if (operation_has_role(call, ROLE_READS | ROLE_RECEIVES_MESSAGES))
        return cloexec_if(flags & MSG_CMSG_CLOEXEC);
    return cloexec_if(flags & O_CLOEXEC);
}

static struct descriptor *put_made(const struct operation *call, int fd, struct file *file)
{
    struct descriptor *descriptor =
        table_put(files_table(call->task, 0), fd, file, new_cloexec(call));

    descriptor->maker_id = call->id;
    return descriptor;
}

static bool may_be_same(const struct text *data, const struct descriptor_info *info)
{
    const struct descriptor_info *known = (const void *)data->data;

    return !data->length || (known->kind == info->kind && known->inode == info->inode);
}

/* Whether a descriptor that is named after the call, and is not in the table, is of its making. */
static bool has_made(const struct operation *call, int fd)
{
    bool is_argument =
        call->syscall->file != NO_ARGUMENT && fd == (int)argument(call, call->syscall->file);

    if (fd == AT_FDCWD || is_argument || operation_has_role(call, ROLE_POLLS))
        return false;
    return fd == call->exit->result ||
           operation_has_role(call, ROLE_OPENS | ROLE_READS | ROLE_RECEIVES_MESSAGES | ROLE_FORKS |
                                        ROLE_MULTIPLEXES);
}

/* What a record names overrules the table. */
static void take_chunks(const struct operation *call, const struct record *record,
                        enum chunk_phase phase)
{
    FOR_EACH_CHUNK(chunk, record) {
        const struct descriptor_info *info = chunk_data(chunk);
        int fd = (int)chunk->address;

        if (chunk->kind != CHUNK_DESCRIPTOR || chunk->phase != phase ||
            chunk->length < sizeof(*info) || (fd < 0 && fd != AT_FDCWD) ||
            is_ring_descriptor(chunk->address))
            continue;

        struct descriptor *descriptor = files_find(call->task, fd);

        if (descriptor && descriptor->file->valid_from <= record->time &&
            may_be_same(&descriptor->file->data, info)) {
            descriptor->file->data.length = 0;
        } else if (phase == PHASE_EXIT && has_made(call, fd)) {
            descriptor = put_made(call, fd, file_new(call));
            /* SCM_PIDFD gives one that closes at exec, whatever the flags say. */
            if (info->process)
                descriptor->cloexec = CLOEXEC_UNKNOWN;
        } else {
            descriptor =
                put_found(call->task, fd, fd == AT_FDCWD ? CLOEXEC_CLEAR : CLOEXEC_UNKNOWN);
        }
        text_add_bytes(&descriptor->file->data, info, chunk->length);
    }
}

/*
 * A descriptor ends at the entry of its close, since another thread may get the number before the
 * exit. One that was found during the call may still be the old file, and ends at the exit.
 */
static void end_descriptors(const struct operation *call, enum range_change change)
{
    const struct syscall *syscall = call->syscall;
    int fd = (int)argument(call, syscall->file), target = (int)argument(call, syscall->target);

    if (syscall->roles & ROLE_CLOSES_RANGE && !(uint32_t)argument(call, syscall->flags))
        return table_change_range(files_table(call->task, 0), (uint32_t)fd, (uint32_t)target,
                                  change);
    if (syscall->roles & ROLE_CHANGES_DIRECTORY)
        return table_drop(files_table(call->task, AT_FDCWD), AT_FDCWD);
    if (syscall->roles & ROLE_DUPLICATES && syscall->target != NO_ARGUMENT && target != fd)
        fd = target;
    else if (!(syscall->roles & ROLE_CLOSES))
        return;

    const struct descriptor *descriptor = fd < 0 ? NULL : files_find(call->task, fd);

    if (descriptor && (change == RANGE_DROP || descriptor->was_found))
        table_drop(files_table(call->task, fd), fd);
}

static void forget(struct task *task)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        table_forget(files_table(task, kinds[i].fd));
}

/*
 * A request may be cancelled, or wait behind others, so it closes at its end; by then a new file
 * may have the number. One that skips its success has no end to wait for.
 */
static void close_by_request(const struct operation *request, bool has_ended)
{
    int fd = (int)argument(request, request->syscall->file);
    const struct descriptor *descriptor = fd < 0 ? NULL : files_find(request->task, fd);
    int error = request->exit ? syscall_error(request->exit->result) : 0;

    if (descriptor && has_ended != operation_skips_success(request) && error != ECANCELED &&
        error != EINVAL && descriptor->file->opened_at <= request->entry_time)
        table_drop(files_table(request->task, fd), fd);
}

/* Of a request whose entry was not seen, too little is known. */
static bool changes_files(const struct operation *call)
{
    return call->kind == OPERATION_SYSCALL || (call->kind == OPERATION_REQUEST && call->syscall &&
                                               !(call->enter->header.flags & ENTER_UNSEEN));
}

void files_enter(struct model *model, const struct operation *call)
{
    struct task *task = call->task;

    if (!changes_files(call) || call->enter->header.flags & ENTER_RENEWED)
        return;
    /* A call without a description may do anything. */
    if (!model->sees_every_close || call->enter->abi == ABI_OTHER)
        forget(task);
    files_table(task, 0)->is_uncertain |= model->losses > 0;
    if (call->syscall && call->syscall->uses_ring &&
        !(model->stream.session.header.flags & SESSION_HAS_REQUESTS))
        files_note_unseen_ring(task);
    take_chunks(call, &call->enter->header, PHASE_ENTRY);
    if (call->kind == OPERATION_REQUEST) {
        if (operation_has_role(call, ROLE_CLOSES))
            close_by_request(call, false);
        return;
    }

    bool has_file = call->syscall && call->syscall->file != NO_ARGUMENT;
    const struct descriptor *used =
        has_file ? files_find(task, (int)argument(call, call->syscall->file)) : NULL;

    file_hold(&holdings_in(&task->attachments)->of_syscall,
              used && used->file->valid_from <= model->now ? used->file : NULL);
    if (call->syscall && !(operation_injected(call) & INJECTED_RESULT))
        end_descriptors(call, RANGE_DROP);
}

static void follow_command(const struct operation *call, int fd)
{
    struct descriptor *descriptor = fd < 0 ? NULL : files_find(call->task, fd);
    uint32_t command = (uint32_t)call->enter->args[1];

    if (!descriptor)
        return;
    if (operation_has_role(call, ROLE_CONTROLS_DEVICE)) {
        if (command == FIOCLEX || command == FIONCLEX)
            descriptor->cloexec = cloexec_if(command == FIOCLEX);
    } else if (command == F_SETFD) {
        descriptor->cloexec = cloexec_if(call->enter->args[2] & FD_CLOEXEC);
    } else if (command == F_GETFD) {
        descriptor->cloexec = cloexec_if(call->exit->result & FD_CLOEXEC);
    }
}

static void follow_success(const struct operation *call, uint64_t now)
{
    const struct syscall *syscall = call->syscall;
    struct task *task = call->task;
    int fd = (int)argument(call, syscall->file), result = (int)call->exit->result;
    uint64_t flags = argument(call, syscall->flags);
    /* dup2 and signalfd may return their argument. */
    bool is_new = result >= 0 && (syscall->file == NO_ARGUMENT || result != fd ||
                                  syscall->roles & ROLE_OPENS_PATH);

    if (syscall_duplicates(syscall, call->enter->args)) {
        if (is_new)
            put_made(call, result, files_of_syscall(task) ?: file_new(NULL));
    } else if (syscall->roles & ROLE_OPENS) {
        if (is_new && syscall->buffer == NO_ARGUMENT &&
            !syscall_opens_slot(syscall, call->enter->args))
            put_made(call, result, file_new(call));
    } else if (syscall->roles & (ROLE_CONTROLS_DESCRIPTOR | ROLE_CONTROLS_DEVICE)) {
        follow_command(call, fd);
    } else if (syscall->roles & ROLE_UNSHARES) {
        unshare_tables(task, flags, now);
    } else if (syscall->roles & ROLE_CLOSES_RANGE && (uint32_t)flags) {
        unshare_tables(task, flags & CLOSE_RANGE_UNSHARE ? CLONE_FILES : 0, now);
        table_change_range(files_table(task, 0), (uint32_t)fd,
                           (uint32_t)argument(call, syscall->target),
                           flags & CLOSE_RANGE_CLOEXEC ? RANGE_SET_CLOEXEC : RANGE_DROP);
    }
}

void files_finish(struct model *model, const struct operation *call)
{
    if (!changes_files(call) || !call->syscall || operation_injected(call) & INJECTED_RESULT)
        return;
    if (call->kind == OPERATION_SYSCALL)
        end_descriptors(call, RANGE_DROP_FOUND);
    else if (operation_has_role(call, ROLE_CLOSES))
        close_by_request(call, true);
    if (!call->exit || call->exit->result < 0)
        return;
    follow_success(call, model->now);
    take_chunks(call, &call->enter->header, PHASE_EXIT);
    take_chunks(call, &call->exit->header, PHASE_EXIT);
}

/* Leaves `*flags` alone, and returns false, if they were not captured. */
static bool read_clone_flags(const struct operation *call, uint64_t *flags)
{
    if (!call || !operation_has_role(call, ROLE_FORKS))
        return false;
    if (call->syscall->flags != NO_ARGUMENT || !call->syscall->argument_count) {
        *flags = argument(call, call->syscall->flags);
        return true;
    }
    FOR_EACH_CHUNK(chunk, &call->enter->header) {
        if (chunk->kind == CHUNK_MEMORY && chunk->address == call->enter->args[0] &&
            chunk->length >= sizeof(*flags)) {
            memcpy(flags, chunk_data(chunk), sizeof(*flags));
            return true;
        }
    }
    return false;
}

static void follow_fork(struct model *model, struct task *child, struct task *parent)
{
    uint64_t flags = child->process == parent->process ? CLONE_FILES | CLONE_FS : 0;
    bool is_known = read_clone_flags(task_syscall(parent), &flags);

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        struct descriptor_table *table = files_table(parent, kinds[i].fd);

        table->is_uncertain |= !is_known;
        set_table(child, i,
                  flags & kinds[i].shared_by ? table : table_copy(table, model->now, COPY_AT_FORK));
    }
}

/* `thread` called exec, and is `task` from now on. The exec has ended all other threads. */
static void follow_exec(struct model *model, struct task *task, struct task *thread)
{
    struct holdings *process = holdings_in(&task->process->attachments);

    table_hold(&process->tables[0], table_copy(files_table(thread, 0), model->now, COPY_AT_EXEC));
    table_hold(&process->tables[1], files_table(thread, AT_FDCWD));
    release(holdings_in(&thread->attachments));
    release(holdings_in(&task->attachments));
}

void files_change(struct model *model, struct task *task, const struct record_task *change)
{
    struct task *other = tasks_find(&model->stream.tasks, change->other_tid);

    if (change->change == TASK_FORKED && other && other != task)
        follow_fork(model, task, other);
    else if (change->change == TASK_EXECUTED)
        follow_exec(model, task, other && other->process == task->process ? other : task);
}

void files_end(struct task *task)
{
    release(holdings_in(&task->attachments));
    if (!task->process->threads)
        release(holdings_in(&task->process->attachments));
}

void files_note_loss(struct model *model)
{
    struct task *task;

    FOR_EACH_MAP_VALUE(task, &model->stream.tasks.by_tid)
        if (!task->ended)
            forget(task);
}
