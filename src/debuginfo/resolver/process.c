#include "debuginfo/resolver/process.h"

#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"

/* Events still fire in a task after its exit is reported. */
#define AFTERLIFE NS_PER_SECOND

static void set_root(struct process *process, struct root *root)
{
    if (root)
        root->users++;
    if (process->root)
        process->root->users--;
    process->root = root;
}

static void free_process(void *pointer)
{
    struct process *process = pointer;

    if (!process)
        return;
    set_root(process, NULL);
    map_free(&process->threads, NULL);
    mappings_free(&process->mappings);
    perf_map_free(&process->jit);
    free(process);
}

static struct process *start_process(struct processes *processes, uint32_t pid)
{
    struct process *process = xcalloc(1, sizeof(*process));

    process->pid = pid;
    free_process(map_put(&processes->by_pid, pid, process));
    return process;
}

/* The process of a task that the record shows to be alive. */
static struct process *living(struct processes *processes, const struct record *record)
{
    struct process *process = map_get(&processes->by_pid, record->pid);

    if (!process)
        process = start_process(processes, record->pid);
    map_put(&process->threads, record->tid, process);
    process->ended_at = 0;
    return process;
}

static void take_fork(struct processes *processes, const struct record_task *task)
{
    struct process *child = map_get(&processes->by_pid, task->header.pid);
    const struct process *parent = map_get(&processes->by_pid, task->other_pid);
    bool is_repeat = child && !child->ended_at && child->parent == task->other_pid;

    if (task->header.pid != task->other_pid && !is_repeat) {
        child = start_process(processes, task->header.pid);
        child->parent = task->other_pid;
        child->began_at = task->header.time;
        if (parent) {
            mappings_copy(&child->mappings, &parent->mappings);
            child->layout = parent->layout;
            child->has_jit = parent->has_jit;
            set_root(child, parent->root);
        }
    }
    living(processes, &task->header);
}

/*
 * perf events report an exec before the kernel maps the program and its loader, and BPF and ptrace
 * after. The second report must keep those two. Taking a real exec for a repeat does little harm:
 * what it maps covers what was there.
 */
static void take_exec(struct processes *processes, const struct record *record)
{
    struct process *process = living(processes, record);

    if (process->exec_is_unpaired &&
        (!record->comm[0] || strcmp(record->comm, process->exec_comm) == 0)) {
        /* Before anything is mapped, it is a second perf source, and the late one is to come. */
        process->exec_is_unpaired = !process->exec_files[0];
        return;
    }
    map_free(&process->threads, NULL);
    map_put(&process->threads, record->tid, process);
    mappings_free(&process->mappings);
    perf_map_free(&process->jit);
    process->layout = ++processes->layouts;
    process->has_jit = process->root_is_current = false;
    process->exec_is_unpaired = true;
    memcpy(process->exec_comm, record->comm, COMM_SIZE);
    memset(process->exec_files, 0, sizeof(process->exec_files));
}

static void take_exit(struct processes *processes, const struct record *record)
{
    struct process *process = map_get(&processes->by_pid, record->pid);

    if (!process || !map_remove(&process->threads, record->tid) || process->threads.count)
        return;
    process->ended_at = MAX(record->time, 1);
    *ARRAY_PUSH(processes->ended, processes->ended_count) = record->pid;
}

void processes_take_task(struct processes *processes, const struct record *record)
{
    switch (RECORD_AS(task, record)->change) {
    case TASK_FORKED:
        take_fork(processes, RECORD_AS(task, record));
        break;
    case TASK_EXECUTED:
        take_exec(processes, record);
        break;
    case TASK_RENAMED:
        living(processes, record);
        break;
    default:
        take_exit(processes, record);
    }
}

static void count_exec_file(struct process *process, const struct mapped_file *file)
{
    uint64_t hash = hash_bytes(file->path, strlen(file->path), 0) | 1;

    for (size_t i = 0; i < ARRAY_SIZE(process->exec_files); i++) {
        if (!process->exec_files[i] || process->exec_files[i] == hash) {
            process->exec_files[i] = hash;
            return;
        }
    }
    process->exec_is_unpaired = false;
}

void processes_take_mapping(struct processes *processes, const struct record *record)
{
    struct process *process = map_get(&processes->by_pid, record->pid);
    struct object_cache *objects = processes->objects;
    struct root *root;

    if (!process)
        process = living(processes, record);

    const struct mapped_file *file = mappings_add(&process->mappings, record);

    if (!file)
        return;
    process->layout = ++processes->layouts;
    if (process->exec_is_unpaired && file->path[0] == '/' && !file->is_anonymous)
        count_exec_file(process, file);
    if (mappings_at(&process->mappings, file->start)->executable && !process->has_jit &&
        (file->is_anonymous ? file->path[0] != '[' || starts_with(file->path, "[anon")
                            : starts_with(file->path, "/memfd:"))) {
        process->has_jit = true;
        if (objects->live)
            process_note_jit(process);
    }
    if (!objects->live)
        return;
    if (!process->root_is_current && object_search_root(objects, process->pid, &root))
        set_root(process, root);
    process->root_is_current = true;
    object_search_note_vdso(objects, file, process->pid);
}

void processes_tick(struct processes *processes, uint64_t now)
{
    size_t kept = 0;

    for (size_t i = 0; i < processes->ended_count; i++) {
        uint32_t pid = processes->ended[i];
        const struct process *process = map_get(&processes->by_pid, pid);

        if (!process || !process->ended_at)
            continue;
        if (now > process->ended_at + AFTERLIFE)
            free_process(map_remove(&processes->by_pid, pid));
        else
            processes->ended[kept++] = pid;
    }
    processes->ended_count = kept;
}

void processes_free(struct processes *processes)
{
    map_free(&processes->by_pid, free_process);
    free(processes->ended);
}

struct place process_locate(struct processes *processes, struct process *process, uint64_t address)
{
    struct place place = {.mapping = process ? mappings_at(&process->mappings, address) : NULL};

    if (!place.mapping)
        return place;
    place.file_offset = address - place.mapping->start + place.mapping->file_offset;
    place.address = place.file_offset;
    place.object =
        object_cache_get(processes->objects, place.mapping->file, process->pid, process->root);
    if (place.object && !elf_file_address_of(place.object->file, place.file_offset, &place.address))
        place.object = NULL;
    return place;
}
