/* Keeps an address space for each pid, from its fork until a little after its last thread. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "debuginfo/resolver.h"
#include "record/chunks.h"

/* Events still fire in a task after its exit is reported. */
#define AFTERLIFE NS_PER_SECOND

struct mapped_process {
    struct address_space *space;
    uint32_t parent; /* if its fork was seen */
    struct map threads;
    uint64_t ended_at; /* or 0 */
};

struct resolver_stage {
    struct relay relay;
    struct resolver *resolver;
    struct map by_pid;
    uint32_t *ended;
    size_t ended_count;
};

static void free_process(void *pointer)
{
    struct mapped_process *process = pointer;

    if (!process)
        return;
    address_space_free(process->space);
    map_free(&process->threads, NULL);
    free(process);
}

static struct mapped_process *add_process(struct resolver_stage *self, const struct record *record,
                                          struct address_space *space)
{
    struct mapped_process *process = xcalloc(1, sizeof(*process));

    process->space = space;
    map_put(&process->threads, record->tid, process);
    free_process(map_put(&self->by_pid, record->pid, process));
    return process;
}

static void take_task(struct resolver_stage *self, const struct record_task *task)
{
    const struct record *record = &task->header;
    struct mapped_process *process = map_get(&self->by_pid, record->pid);

    if (task->change > TASK_RENAMED) {
        if (process && map_remove(&process->threads, record->tid) && !process->threads.count) {
            process->ended_at = MAX(record->time, 1);
            *ARRAY_PUSH(self->ended, self->ended_count) = record->pid;
        }
        return;
    }

    bool is_repeat = process && !process->ended_at && process->parent == task->other_pid;

    if (task->change == TASK_FORKED && record->pid != task->other_pid && !is_repeat) {
        const struct mapped_process *parent = map_get(&self->by_pid, task->other_pid);

        process =
            add_process(self, record,
                        address_space_fork(self->resolver, parent ? parent->space : NULL, record));
        process->parent = task->other_pid;
    } else if (!process) {
        process = add_process(self, record, address_space_new(self->resolver, record->pid));
    }
    if (task->change == TASK_EXECUTED && address_space_exec(process->space, record))
        map_free(&process->threads, NULL);
    map_put(&process->threads, record->tid, process);
    process->ended_at = 0;
}

static void accept_record(struct stage *stage, const struct record *record)
{
    struct resolver_stage *self = CONTAINER_OF(stage, struct resolver_stage, relay.stage);

    if (record->type == RECORD_TASK)
        take_task(self, RECORD_AS(task, record));

    struct mapped_process *process = map_get(&self->by_pid, record->pid);

    if (record->type == RECORD_MAPPING && !(record->flags & MAPPING_KERNEL)) {
        if (!process)
            process = add_process(self, record, address_space_new(self->resolver, record->pid));
        address_space_add_mapping(process->space, record);
    }
    record = resolver_resolve(self->resolver, process ? process->space : NULL, record);
    self->relay.next->accept(self->relay.next, record);
}

static bool tick(struct stage *stage, uint64_t now)
{
    struct resolver_stage *self = CONTAINER_OF(stage, struct resolver_stage, relay.stage);
    size_t kept = 0;

    for (size_t i = 0; i < self->ended_count; i++) {
        const struct mapped_process *process = map_get(&self->by_pid, self->ended[i]);

        if (!process || !process->ended_at)
            continue;
        if (now > process->ended_at + AFTERLIFE)
            free_process(map_remove(&self->by_pid, self->ended[i]));
        else
            self->ended[kept++] = self->ended[i];
    }
    self->ended_count = kept;
    resolver_tick(self->resolver);
    return relay_tick(stage, now);
}

static void free_stage(struct stage *stage)
{
    struct resolver_stage *self = CONTAINER_OF(stage, struct resolver_stage, relay.stage);

    map_free(&self->by_pid, free_process);
    free(self->ended);
    resolver_free(self->resolver);
    relay_free(stage);
}

struct stage *resolver_stage_new(const struct resolver_options *options, struct stage *next)
{
    struct resolver_stage *self = xcalloc(1, sizeof(*self));

    self->relay = (struct relay){{accept_record, tick, relay_finish, free_stage}, next};
    self->resolver = resolver_new(options);
    return &self->relay.stage;
}
