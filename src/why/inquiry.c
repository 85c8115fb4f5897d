#include "why/inquiry.h"

#include <unistd.h>

#include "base/clock.h"
#include "proc/caller.h"
#include "proc/task.h"

size_t inquiry_mark(struct inquiry *inquiry)
{
    const struct record *exit = &inquiry->call->exit->header;

    if (inquiry->exit.length)
        return inquiry->exit.length;
    text_add_bytes(&inquiry->exit, exit, sizeof(struct record_exit));
    inquiry_take_back(inquiry, inquiry->exit.length);
    FOR_EACH_CHUNK(chunk, exit)
        if (chunk->kind != CHUNK_CALLER)
            record_add_chunk(&inquiry->exit, *chunk, chunk_data(chunk));
    return inquiry->exit.length;
}

void inquiry_take_back(struct inquiry *inquiry, size_t mark)
{
    inquiry->exit.length = record_in(&inquiry->exit)->size = (uint32_t)mark;
}

void inquiry_note(struct inquiry *inquiry, enum note_kind kind, enum note_source source,
                  const uint64_t *numbers, size_t count, const char *const *texts)
{
    SCOPED(text_free) struct text data = {0};

    text_add_bytes(&data, numbers, count * sizeof(*numbers));
    for (; texts && *texts; texts++)
        text_add_bytes(&data, *texts, strlen(*texts) + 1);
    inquiry_mark(inquiry);
    record_add_chunk(&inquiry->exit,
                     (struct chunk){CHUNK_NOTE, (uint8_t)source, CHUNK_COMPLETE, (uint8_t)kind,
                                    (uint32_t)data.length, count},
                     data.data);
}

const struct chunk *inquiry_fact(const struct inquiry *inquiry, enum failure_fact fact, size_t size)
{
    FOR_EACH_CHUNK(chunk, inquiry->facts)
        if (chunk->kind == CHUNK_CALLER && chunk->argument == fact && chunk->length >= size)
            return chunk;
    return NULL;
}

const struct chunk *inquiry_descriptor(const struct inquiry *inquiry, int32_t fd)
{
    FOR_EACH_CHUNK(chunk, &inquiry->call->enter->header)
        if (chunk->kind == CHUNK_DESCRIPTOR && chunk->address == (uint64_t)fd &&
            chunk->length >= sizeof(struct descriptor_info))
            return chunk;
    return NULL;
}

const struct socket_info *inquiry_socket(const struct inquiry *inquiry)
{
    const struct chunk *chunk = record_find_chunk(&inquiry->call->enter->header, CHUNK_DESCRIPTOR);
    const struct descriptor_info *info = chunk ? chunk_data(chunk) : NULL;

    return info && chunk->length >= sizeof(*info) + sizeof(struct socket_info) &&
                   info->kind == DESCRIPTOR_SOCKET
               ? (const void *)(info + 1)
               : NULL;
}

static const struct value *search(const struct value *first, const char *name,
                                  bool (*matches)(const struct value *, const char *))
{
    FOR_EACH_VALUE(value, first) {
        const struct value *found = matches(value, name) ? value : NULL;

        if (!found && value->kind >= VALUE_STRUCT)
            found = search(value->children, name, matches);
        if (found)
            return found;
    }
    return NULL;
}

static bool has_name(const struct value *value, const char *name)
{
    return value->name && strcmp(value->name, name) == 0;
}

static bool has_constant(const struct value *value, const char *name)
{
    for (uint32_t i = 0; value->kind == VALUE_CONSTANTS && i < value->count; i++)
        if (strcmp(value->constants[i]->name, name) == 0)
            return true;
    return false;
}

const struct value *find_value(const struct value *first, const char *name)
{
    return search(first, name, has_name);
}

const struct value *inquiry_value(struct inquiry *inquiry, const char *name)
{
    return find_value(decode_call(inquiry->decoder, inquiry->item)->arguments, name);
}

bool inquiry_has_constant(struct inquiry *inquiry, const char *name)
{
    return search(decode_call(inquiry->decoder, inquiry->item)->arguments, name, has_constant);
}

uint32_t inquiry_task_in(struct inquiry *inquiry, const char *kind, uint32_t inode)
{
    const struct task *task = inquiry->item->task;
    const uint32_t likely[] = {task->tid, task->process->parent};
    SCOPED(id_list_free) struct id_list all = {0};
    uint32_t found = 0;

    if (inode == inquiry->own_mounts || inode == inquiry->own_network)
        return (uint32_t)getpid();
    for (size_t i = 0; i < ARRAY_SIZE(likely); i++)
        if (proc_namespace(likely[i], kind) == inode)
            return likely[i];
    if (inode == inquiry->ended_namespace && inquiry->item->time < inquiry->ended_by)
        return 0;
    proc_list(&all, "/proc");
    for (size_t i = 0; i < all.count && !found; i++)
        found = proc_namespace(all.ids[i], kind) == inode ? all.ids[i] : 0;
    if (!found) {
        inquiry->ended_namespace = inode;
        inquiry->ended_by = clock_now();
        inquiry_admit(inquiry, BLIND_TO_NAMESPACE);
    }
    return found;
}

void inquiry_admit(struct inquiry *inquiry, enum blind_spot spot)
{
    static const char *const admissions[] = {
        [BLIND_TO_PATHS] = "explain a path that was not captured; try --backend bpf or ptrace",
        [BLIND_TO_TASK] = "explain the calls of a task that has ended or is hidden in /proc",
        [BLIND_TO_NAMESPACE] = "look into a namespace that has no task left in it",
        [BLIND_TO_CAPABILITIES] = "see which capability a call lacked here; see 'weft doctor'",
        [BLIND_TO_MODULES] = "see the denials of every security module here; see 'weft doctor'",
        [BLIND_TO_REQUESTS] = "see which capability or security module refused an io_uring request",
        [BLIND_TO_REQUEST_TIMES] = ("split the time of an io_uring request, only that of an "
                                    "io_uring_enter that waits for it"),
        [BLIND_TO_REQUEST_ORIGINS] = "see where the errno of an io_uring request began",
        [BLIND_TO_MESSAGES] = "see the kernel's own messages here; see 'weft doctor'",
        [BLIND_TO_DROPS] = "see why a packet was dropped here; see 'weft doctor'",
        [BLIND_TO_HOLDER] = "name the holder of an address that is free again",
    };

    if (!(inquiry->said >> spot & 1))
        notice("--why cannot %s", admissions[spot]);
    inquiry->said |= 1U << spot;
}
