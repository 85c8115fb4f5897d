/* Joins each task's enters, paths and exits, and passes on the calls that were selected. */
#include "source/perf/syscalls/pairing.h"

#include <fcntl.h>

#include "abi/trapped.h"
#include "base/alloc.h"

static void send(struct pairing *pairing, const struct record *record)
{
    pairing->relay.next->accept(pairing->relay.next, record);
}

static uint64_t load_nothing(struct plan_host *host UNUSED, uint64_t address UNUSED,
                             uint32_t size UNUSED)
{
    return 0;
}

static void add_descriptor(struct pairing *pairing, int fd, uint8_t argument)
{
    const struct record *record = record_in(&pairing->out);
    const struct text *data = descriptor_names_find(pairing->names, record, fd);
    struct chunk chunk = {.kind = CHUNK_DESCRIPTOR,
                          .phase = record->type == RECORD_EXIT ? PHASE_EXIT : PHASE_ENTRY,
                          .argument = argument,
                          .length = data ? (uint32_t)data->length : 0,
                          .address = (uint64_t)(int64_t)fd};

    if (data)
        record_add_chunk(&pairing->out, chunk, data->data);
}

static void capture(struct plan_host *host, const struct plan_op *op, uint64_t a,
                    uint64_t operand UNUSED)
{
    struct pairing *pairing = CONTAINER_OF(host, struct pairing, host);

    if (op->code == PLAN_DESCRIPTOR && (int)a >= 0)
        add_descriptor(pairing, (int)a, op->flags & PLAN_ARGUMENT_MASK);
}

/* Adds to the record in `out` the descriptors that the call's plan asks for. */
static void add_descriptors(struct pairing *pairing, const struct record_enter *enter,
                            const struct record_exit *exit)
{
    const struct capture_wants *wants = &pairing->facts->config->wants;
    const struct syscall *syscall = syscall_find(enter->abi, enter->number);
    uint64_t registers[PLAN_REGISTERS];

    if (!pairing->names || !syscall || (exit && !syscall->exit_plan))
        return;
    plan_registers_init(registers, enter->args, wants);
    plan_run(syscall_plans, syscall->entry_plan, registers, exit ? NULL : &pairing->host);
    if (exit) {
        registers[PLAN_RESULT] = (uint64_t)exit->result;
        plan_run(syscall_plans, syscall->exit_plan, registers, &pairing->host);
    } else if (wants->working_directory && syscall->path_arguments) {
        add_descriptor(pairing, AT_FDCWD, 0);
    }
}

static void *copy_out(struct pairing *pairing, const struct record *record, size_t size)
{
    pairing->out.length = 0;
    text_add_bytes(&pairing->out, record, size);
    record_in(&pairing->out)->size = (uint32_t)size;
    return pairing->out.data;
}

static void take_enter(struct pairing *pairing, const struct record_enter *enter)
{
    const struct backend_facts *facts = pairing->facts;
    struct task *task = pairing_task(pairing, &enter->header);

    task->enter = *enter;
    task->is_in_call = true;
    task->known_since_loss = pairing->losses + 1;
    task->syscall = syscall_find(enter->abi, enter->number);
    task->paths.count = 0;
    task->paths.first.length = 0;
    if (syscall_has_role(task->syscall, ROLE_EXECUTES)) {
        task->process->executing_tid = enter->header.tid;
        pairing->hidden_pid = enter->header.pid == pairing->hidden_pid ? 0 : pairing->hidden_pid;
    } else if (syscall_has_role(task->syscall, ROLE_NEVER_RETURNS)) {
        fates_exit_call(&pairing->fates, enter, task->syscall->roles & ROLE_ENDS_PROCESS);
    }
    task->is_shown = enter->header.pid != pairing->hidden_pid &&
                     selection_syscall(facts->config->selection, enter->abi, enter->number);
    if (task->is_shown) {
        copy_out(pairing, &enter->header, enter->header.size);
        add_descriptors(pairing, enter, NULL);
        send(pairing, record_in(&pairing->out));
    }
    if (pairing->names && changes_names(task->syscall))
        descriptor_names_enter(pairing->names, task->syscall, enter);
}

/* For a call that seccomp denied, that was under way at the start, or whose enter was lost. */
static bool make_up_enter(struct pairing *pairing, const struct task *task,
                          const struct record_exit *exit)
{
    const struct call_traits *traits = traits_of(pairing->facts, exit->abi, exit->number);
    const struct chunk *args = record_find_chunk(&exit->header, CHUNK_RAW);
    bool has_new_registers =
        exit->result == 0 &&
        syscall_has_role(syscall_find(exit->abi, exit->number), ROLE_EXECUTES | ROLE_FORKS);
    struct record_enter enter = {.header = exit->header, .number = exit->number, .abi = exit->abi};

    if (!args || !traits->watcher || exit->number < 0 || has_new_registers)
        return false;
    enter.header.type = RECORD_ENTER;
    enter.header.size = sizeof(enter);
    enter.header.flags = task->known_since_loss == pairing->losses + 1 ? 0 : ENTER_UNSEEN;
    memcpy(enter.args, chunk_data(args), sizeof(enter.args));
    take_enter(pairing, &enter);
    return true;
}

/* Once records have been lost, an exit with the same number may be a later call's. */
static bool is_its_exit(const struct pairing *pairing, const struct task *task,
                        const struct record_exit *exit)
{
    const struct chunk *args = record_find_chunk(&exit->header, CHUNK_RAW);

    if (!task->is_in_call || syscall_has_role(task->syscall, ROLE_EXECUTES | ROLE_TAKES_STACK))
        return task->is_in_call;
    if (exit->number != task->enter.number)
        return false;
    if (args && pairing->losses)
        return memcmp(chunk_data(args), task->enter.args, sizeof(task->enter.args)) == 0;
    return task->known_since_loss == pairing->losses + 1;
}

static void take_exit(struct pairing *pairing, const struct record_exit *raw)
{
    struct task *task = pairing_task(pairing, &raw->header);
    bool has_entered = is_its_exit(pairing, task, raw);

    if (!has_entered && !make_up_enter(pairing, task, raw))
        return;

    struct record_exit exit = {raw->header, task->enter.number, task->enter.abi, raw->result,
                               task->enter.header.time};

    if (exit.abi != ABI_NATIVE)
        exit.result = (int32_t)exit.result;
    /* 0 is also the result that a filter gives to pretend success. */
    if (!has_entered && !(task->enter.header.flags & ENTER_UNSEEN) && exit.result &&
        exit.result == rolled_back_result(exit.abi, exit.number, task->enter.args))
        exit.result = -ESECCOMP;
    task->is_in_call = false;
    if (syscall_has_role(task->syscall, ROLE_EXECUTES))
        task->process->executing_tid = 0;
    if (pairing->names && changes_names(task->syscall))
        descriptor_names_exit(pairing->names, task->syscall, &task->enter, exit.result,
                              &task->paths.first);
    if (!task->is_shown)
        return;
    copy_out(pairing, &exit.header, sizeof(exit));
    add_descriptors(pairing, &task->enter, &exit);
    send(pairing, record_in(&pairing->out));
}

static void take_path(struct pairing *pairing, const struct record *record)
{
    struct task *task = map_get(&pairing->tasks, record->tid);
    const struct chunk *path = chunk_next(record, NULL);

    if (!task || !task->is_in_call)
        return;
    copy_out(pairing, record, sizeof(*record));
    if (call_paths_add(&task->paths, pairing->facts->path_order, &task->enter, path,
                       chunk_data(path), &pairing->out) &&
        task->is_shown)
        send(pairing, record_in(&pairing->out));
}

static void take_task(struct pairing *pairing, const struct record *record)
{
    struct record_task *news = copy_out(pairing, record, record->size);

    pairing_follow_task(pairing, news);
    send(pairing, &news->header);
}

static void take_loss(struct pairing *pairing, const struct record *loss)
{
    struct task *task;

    pairing->losses++;
    /* The gap starts right after this call's enter, so it most likely has its exit. */
    FOR_EACH_MAP_VALUE(task, &pairing->tasks)
        if (task->enter.header.time == loss->time)
            task->is_in_call = false;
    if (pairing->names)
        descriptor_names_forget(pairing->names);
}

static void accept_record(struct stage *stage, const struct record *record)
{
    struct pairing *pairing = CONTAINER_OF(stage, struct pairing, relay.stage);

    switch (record->type) {
    case RECORD_ENTER:
        if (record->flags & ENTER_FOUND)
            break;
        return take_enter(pairing, RECORD_AS(enter, record));
    case RECORD_EXIT:
        return take_exit(pairing, RECORD_AS(exit, record));
    case RECORD_CALL_DATA:
        return take_path(pairing, record);
    case RECORD_TASK:
        return take_task(pairing, record);
    case RECORD_SIGNAL:
        if (fates_signal(&pairing->fates, copy_out(pairing, record, record->size)))
            send(pairing, record_in(&pairing->out));
        return;
    case RECORD_LOST:
        take_loss(pairing, record);
        break;
    default:
        break;
    }
    send(pairing, record);
}

static bool tick(struct stage *stage, uint64_t now)
{
    struct pairing *pairing = CONTAINER_OF(stage, struct pairing, relay.stage);

    if (pairing->names)
        descriptor_names_tick(pairing->names);
    return relay_tick(stage, now);
}

static void free_pairing(struct stage *stage)
{
    struct pairing *pairing = CONTAINER_OF(stage, struct pairing, relay.stage);

    pairing_free_tasks(pairing);
    text_free(&pairing->out);
    relay_free(stage);
}

struct stage *pairing_new(const struct backend_facts *facts, struct descriptor_names *names,
                          struct stage *next)
{
    struct pairing *pairing = xcalloc(1, sizeof(*pairing));

    pairing->relay = (struct relay){{accept_record, tick, relay_finish, free_pairing}, next};
    pairing->host = (struct plan_host){.load = load_nothing, .capture = capture};
    pairing->facts = facts;
    pairing->names = names;
    pairing->fates.in_first_namespace = facts->in_first_namespace;
    pairing->hidden_pid = facts->config->is_delayed ? 0 : facts->config->scope->command;
    return &pairing->relay.stage;
}
