#include "source/ptrace/tracee.h"

#include <stdlib.h>

#include "base/alloc.h"

struct tracee *tracees_add(struct tracees *tracees, uint32_t pid, uint32_t tid)
{
    struct traced_process *process = map_get(&tracees->processes, pid);
    struct tracee *tracee = xcalloc(1, sizeof(*tracee));

    if (!process) {
        process = xcalloc(1, sizeof(*process));
        process->pid = pid;
        map_put(&tracees->processes, pid, process);
    }
    process->threads++;
    tracee->tid = tid;
    tracee->process = process;
    tracee->uid = UID_UNKNOWN;
    tracee->lineage = tracees->by_tid.count;
    map_put(&tracees->by_tid, tid, tracee);
    return tracee;
}

static void free_process(void *memory)
{
    AUTO_FREE struct traced_process *process = memory;

    map_free(&process->sent_mappings, NULL);
}

static void free_tracee(void *memory)
{
    AUTO_FREE struct tracee *tracee = memory;

    map_free(&tracee->rule_counts, NULL);
}

void tracees_remove(struct tracees *tracees, struct tracee *tracee)
{
    if (--tracee->process->threads == 0)
        free_process(map_remove(&tracees->processes, tracee->process->pid));
    free_tracee(map_remove(&tracees->by_tid, tracee->tid));
}

void tracees_renumber(struct tracees *tracees, struct tracee *tracee, uint32_t tid)
{
    struct tracee *leader = tracees_find(tracees, tid);

    if (leader)
        tracees_remove(tracees, leader);
    map_remove(&tracees->by_tid, tracee->tid);
    tracee->tid = tid;
    map_put(&tracees->by_tid, tid, tracee);
}

void tracees_free(struct tracees *tracees)
{
    map_free(&tracees->by_tid, free_tracee);
    map_free(&tracees->processes, free_process);
}
