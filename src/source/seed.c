#include "source/seed.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "proc/namespaces.h"
#include "proc/task.h"
#include "record/chunks.h"

/* Gives the mapping's name, or NULL if the line is not one of /proc/PID/maps. */
static const char *parse_mapping(const char *line, struct record_mapping *mapping)
{
    char access[5] = "";
    uint64_t end;
    int name_start = 0;

    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
               &mapping->start, &end, access, &mapping->file_offset, &mapping->device_major,
               &mapping->device_minor, &mapping->inode, &name_start) != 7)
        return NULL;
    mapping->length = end - mapping->start;
    mapping->protection = (access[0] == 'r' ? PROT_READ : 0U) |
                          (access[1] == 'w' ? PROT_WRITE : 0U) |
                          (access[2] == 'x' ? PROT_EXEC : 0U);
    mapping->map_flags = access[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    return line[name_start] ? line + name_start : "//anon";
}

static void *begin_for_task(struct text *buffer, enum record_type type, const struct record *task)
{
    struct record *record = record_begin(buffer, type);

    record->time = task->time;
    record->pid = task->pid;
    record->tid = task->tid;
    record_set_comm(record, task->comm);
    return record;
}

void proc_seed_mappings(const struct record *task, enum seed_parts parts, struct record_sink *out)
{
    AUTO_FREE char *maps = file_read(NULL, "/proc/%u/maps", task->tid);
    SCOPED(text_free) struct text buffer = {0};

    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        struct record_mapping *mapping = begin_for_task(&buffer, RECORD_MAPPING, task);
        const char *name = parse_mapping(line, mapping);

        if (name && parts & (mapping->protection & PROT_EXEC ? SEED_CODE : SEED_DATA)) {
            record_add_text(&buffer, CHUNK_NAME, name);
            out->accept(out, record_in(&buffer));
        }
    }
}

static void add_command_line(struct text *buffer, uint32_t tid)
{
    size_t length = 0;
    AUTO_FREE char *arguments = file_read(&length, "/proc/%u/cmdline", tid);
    struct chunk chunk = {.kind = CHUNK_COMMAND_LINE,
                          .status = length > COMMAND_LINE_LIMIT ? CHUNK_CUT : CHUNK_COMPLETE,
                          .length = (uint32_t)MIN(length, (size_t)COMMAND_LINE_LIMIT)};

    if (arguments && length)
        record_add_chunk(buffer, chunk, arguments);
}

static void add_ids(struct text *buffer, const struct nested_id *ids, int depth)
{
    struct chunk chunk = {.kind = CHUNK_NESTED_IDS, .length = (uint32_t)depth * sizeof(*ids)};

    if (depth >= 0)
        record_add_chunk(buffer, chunk, ids);
}

void proc_add_identity(struct text *buffer, enum seed_parts parts)
{
    const struct record_task change = *RECORD_AS(task, record_in(buffer));
    uint32_t tid = change.header.tid, inodes[NAMESPACE_KINDS];
    struct nested_id ids[MAX_NESTED_IDS];

    if (parts & SEED_IDS)
        add_ids(buffer, ids, proc_read_nested_ids(tid, ids));
    if (!(parts & SEED_PROCESSES))
        return;
    proc_read_namespaces(tid, inodes);
    record_add_chunk(buffer, (struct chunk){.kind = CHUNK_NAMESPACES, .length = sizeof(inodes)},
                     inodes);
    if (change.change != TASK_FORKED && tid == change.header.pid)
        add_command_line(buffer, tid);
}

void proc_add_ids_since(struct text *buffer, uint64_t time)
{
    uint32_t tid = record_in(buffer)->tid;
    struct nested_id ids[MAX_NESTED_IDS];
    int depth = proc_is_ours() ? proc_read_nested_ids(tid, ids) : -1;
    int64_t ticks = depth < 0 ? -1 : proc_read_stat(tid, PROC_STAT_START_TIME);
    uint64_t now = clock_now();
    struct timespec boot;

    clock_gettime(CLOCK_BOOTTIME, &boot);
    time += (uint64_t)boot.tv_sec * NS_PER_SECOND + (uint64_t)boot.tv_nsec - now;
    if (ticks >= 0 && (uint64_t)ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)) <= time)
        add_ids(buffer, ids, depth);
}

static void seed_threads(uint32_t pid, uint32_t parent, const struct id_list *threads,
                         enum seed_parts parts, struct record_sink *out)
{
    SCOPED(text_free) struct text buffer = {0};

    for (size_t i = 0; i < threads->count; i++) {
        struct record thread = {.pid = pid, .tid = threads->ids[i]};

        if (!proc_read_comm(thread.tid, thread.comm))
            continue;

        struct record_task *task = begin_for_task(&buffer, RECORD_TASK, &thread);

        task->change = TASK_RENAMED;
        task->other_pid = parent;
        proc_add_identity(&buffer, parts);
        out->accept(out, record_in(&buffer));
    }
}

void proc_seed_process_at(uint64_t time, uint32_t tid, enum seed_parts parts,
                          struct record_sink *out)
{
    struct proc_status status;
    SCOPED(id_list_free) struct id_list threads = {0};
    struct nested_id ids[MAX_NESTED_IDS];

    if ((parts & SEED_ONLY_NESTED && proc_read_nested_ids(tid, ids) <= 0) ||
        !proc_read_status(tid, &status))
        return;
    proc_list(&threads, "/proc/%u/task", status.pid);
    /* No exit will tell when a zombie's ids become free. */
    if (status.state == 'Z' && threads.count == 1)
        parts &= ~(unsigned)SEED_IDS;
    if (parts & SEED_TASKS)
        seed_threads(status.pid, status.parent, &threads, parts, out);
    if (parts & (SEED_CODE | SEED_DATA)) {
        struct record task = {.time = time, .pid = status.pid, .tid = tid};

        /* A leader that has exited shows no mappings, but its other threads do. */
        if (status.state == 'Z' && threads.count)
            task.tid = threads.ids[threads.count - 1];
        proc_read_comm(task.tid, task.comm);
        proc_seed_mappings(&task, parts, out);
    }
}

void proc_seed_process(uint32_t tid, enum seed_parts parts, struct record_sink *out)
{
    proc_seed_process_at(0, tid, parts, out);
}

void proc_seed_scope(const struct scope *scope, enum seed_parts parts, struct record_sink *out)
{
    SCOPED(id_list_free) struct id_list ids = {0};

    if (!proc_is_ours())
        return;
    if (scope->system_wide)
        proc_list(&ids, "/proc");
    else
        scope_list_processes(scope, &ids);
    for (size_t i = 0; i < ids.count; i++)
        proc_seed_process(ids.ids[i], parts, out);
    for (size_t i = 0; i < scope->tids.count && !scope->system_wide; i++)
        proc_seed_process(scope->tids.ids[i], parts, out);
}
