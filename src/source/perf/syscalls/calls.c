/* Adds paths and descriptors to calls, and hides the calls that were not selected. */
#include "source/perf/syscalls/follow.h"

#include <fcntl.h>

#include "abi/trapped.h"
#include "base/alloc.h"
#include "source/unseen_requests.h"

static uint64_t load_nothing(struct plan_host *host UNUSED, uint64_t address UNUSED,
                             uint32_t size UNUSED)
{
    return 0;
}

/* `data` may be NULL. */
static void add_chunk(struct follower *follower, int fd, uint8_t argument, const struct text *data)
{
    bool is_exit = record_in(&follower->out)->type == RECORD_EXIT;
    struct chunk chunk = {.kind = CHUNK_DESCRIPTOR,
                          .phase = is_exit ? PHASE_EXIT : PHASE_ENTRY,
                          .argument = argument,
                          .length = data ? (uint32_t)data->length : 0,
                          .address = (uint64_t)(int64_t)fd};

    if (data)
        record_add_chunk(&follower->out, chunk, data->data);
}

static void add_descriptor(struct follower *follower, int fd, uint8_t argument)
{
    add_chunk(follower, fd, argument,
              descriptor_names_find(follower->names, follower->task, fd,
                                    record_in(&follower->out)->time));
}

static void capture(struct plan_host *host, const struct plan_op *op, uint64_t a,
                    uint64_t operand UNUSED)
{
    struct follower *follower = CONTAINER_OF(host, struct follower, host);

    if (op->code == PLAN_DESCRIPTOR && (int)a >= 0)
        add_descriptor(follower, (int)a, op->flags & PLAN_ARGUMENT_MASK);
}

/* Adds to the enter in `out` the descriptors that the call's plan asks for. */
static void add_descriptors(struct follower *follower, struct task *task,
                            const struct syscall *syscall, const struct record_enter *enter)
{
    const struct capture_wants *wants = &follower->facts->config->wants;
    uint64_t registers[PLAN_REGISTERS];

    if (!follower->names || !syscall)
        return;
    follower->task = task;
    plan_registers_init(registers, enter->args, wants);
    plan_run(syscall_plans, syscall->entry_plan, registers, &follower->host);
    if (wants->working_directory && syscall->path_arguments)
        add_descriptor(follower, AT_FDCWD, 0);
}

static void *copy_out(struct follower *follower, const struct record *record, size_t size)
{
    follower->out.length = 0;
    text_add_bytes(&follower->out, record, size);
    record_in(&follower->out)->size = (uint32_t)size;
    return follower->out.data;
}

static const struct record *take_enter(struct follower *follower, struct model *model,
                                       const struct record_enter *enter)
{
    const struct syscall *syscall = syscall_find(enter->abi, enter->number);
    struct task *task = model_task(model, &enter->header);

    *known_since_loss(follower, task) = model_losses(model) + 1;
    mention_ring_of_call(follower->facts->config, syscall, &follower->has_seen_ring);
    call_paths_reset(call_paths_of(task));
    if (syscall_has_role(syscall, ROLE_EXECUTES)) {
        *executing_tid(follower, task) = task->tid;
        follower->hidden_pid = enter->header.pid == follower->hidden_pid ? 0 : follower->hidden_pid;
    } else if (syscall_has_role(syscall, ROLE_NEVER_RETURNS)) {
        exit_statuses_take_call(&follower->statuses, task, enter,
                                syscall->roles & ROLE_ENDS_PROCESS);
    }
    copy_out(follower, &enter->header, enter->header.size);
    if (enter->header.pid != follower->hidden_pid &&
        selection_syscall(follower->facts->config->selection, enter->abi, enter->number))
        add_descriptors(follower, task, syscall, enter);
    else
        record_in(&follower->out)->flags |= ENTER_HIDDEN;
    return record_in(&follower->out);
}

/* For a call that seccomp denied, that was under way at the start, or whose enter was lost. */
static const struct operation *make_up_enter(struct follower *follower, struct model *model,
                                             struct record_exit *exit, const uint64_t *args)
{
    struct task *task = model_task(model, &exit->header);
    bool has_new_registers =
        exit->result == 0 &&
        syscall_has_role(syscall_find(exit->abi, exit->number), ROLE_EXECUTES | ROLE_FORKS);
    struct record_enter enter = {.header = exit->header, .number = exit->number, .abi = exit->abi};

    if (!args || !traits_of(follower->facts, exit->abi, exit->number)->watcher ||
        exit->number < 0 || has_new_registers)
        return NULL;
    enter.header.type = RECORD_ENTER;
    enter.header.size = sizeof(enter);
    enter.header.flags =
        *known_since_loss(follower, task) == model_losses(model) + 1 ? 0 : ENTER_UNSEEN;
    memcpy(enter.args, args, sizeof(enter.args));
    model_apply(model, take_enter(follower, model, &enter));
    exit->entry_time = enter.header.time;
    return task->syscall;
}

static const struct record *take_exit(struct follower *follower, struct model *model,
                                      const struct record_exit *raw)
{
    const struct chunk *registers = record_find_chunk(&raw->header, CHUNK_RAW);
    const uint64_t *args = registers ? chunk_data(registers) : NULL;
    struct record_exit exit = *raw;
    const struct operation *entered = model_pair_exit(model, &exit, args);
    const struct operation *call = entered ?: make_up_enter(follower, model, &exit, args);
    struct task *task = model_task(model, &raw->header);

    if (!call)
        return NULL;
    if (exit.abi != ABI_NATIVE)
        exit.result = (int32_t)exit.result;
    /* 0 is also the result that a seccomp filter gives to pretend success. */
    if (!entered && !call->untimed && exit.result &&
        exit.result == rolled_back_result(exit.abi, exit.number, call->enter->args))
        exit.result = -ESECCOMP;
    if (operation_has_role(call, ROLE_EXECUTES))
        *executing_tid(follower, task) = 0;
    copy_out(follower, &exit.header, sizeof(exit));
    /* The model takes the name from here, so a hidden call gets it too. */
    if (follower->names && call->syscall && exit.result >= 0)
        add_chunk(follower, (int)exit.result, 0,
                  descriptor_names_of_result(follower->names, task, (int)exit.result,
                                             &call_paths_of(task)->first));
    return record_in(&follower->out);
}

static const struct record *take_path(struct follower *follower, struct model *model,
                                      const struct record *record)
{
    struct task *task = tasks_find(&model_stream(model)->tasks, record->tid);
    const struct operation *call = task_syscall(task);
    const struct chunk *path = chunk_next(record, NULL);

    copy_out(follower, record, sizeof(*record));
    if (!call || call->enter->header.flags & ENTER_FOUND ||
        !call_paths_add(call_paths_of(task), follower->facts->path_order, call->enter, path,
                        chunk_data(path), &follower->out))
        return NULL;
    return record_in(&follower->out);
}

const struct record *follow_record(struct follower *follower, struct model *model,
                                   const struct record *record)
{
    if (follower->names)
        descriptor_names_follow(follower->names, model, record);
    if (UNLIKELY(record->flags & RECORD_KEYED)) /* another source's, and no syscall */
        return record;
    switch (record->type) {
    case RECORD_ENTER:
        return record->flags & ENTER_FOUND ? record
                                           : take_enter(follower, model, RECORD_AS(enter, record));
    case RECORD_EXIT:
        return take_exit(follower, model, RECORD_AS(exit, record));
    case RECORD_CALL_DATA:
        return take_path(follower, model, record);
    case RECORD_TASK:
        follow_task(follower, model, copy_out(follower, record, record->size));
        return record_in(&follower->out);
    case RECORD_SIGNAL:
        return exit_statuses_take_signal(&follower->statuses, model,
                                         copy_out(follower, record, record->size))
                   ? record_in(&follower->out)
                   : NULL;
    default:
        return record;
    }
}

void follower_init(struct follower *follower, const struct backend_facts *facts,
                   struct descriptor_names *names)
{
    *follower = (struct follower){
        .host = {.load = load_nothing, .capture = capture},
        .facts = facts,
        .names = names,
        .statuses.in_first_namespace = facts->in_first_namespace,
        .hidden_pid = facts->config->is_delayed ? 0 : facts->config->scope->command,
    };
}

void follower_destroy(struct follower *follower)
{
    exit_statuses_free(&follower->statuses);
    text_free(&follower->out);
}
