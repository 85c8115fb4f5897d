#include "source/perf/syscalls/paths.h"

#include "abi/table.h"

static void free_paths(void *paths)
{
    text_free(&((struct call_paths *)paths)->first);
}

struct call_paths *call_paths_of(struct task *task)
{
    static const char owner = 0;

    return attachment_get(&task->attachments, &owner, sizeof(struct call_paths), free_paths);
}

static void place(struct text *out, const struct record_enter *enter, unsigned argument,
                  const void *path, size_t length)
{
    struct chunk chunk = {.kind = CHUNK_STRING,
                          .argument = (uint8_t)argument,
                          .length = (uint32_t)length,
                          .address = enter->args[argument]};

    record_add_chunk(out, chunk, path);
}

/* Gives how many there are. */
static unsigned list_path_arguments(const struct record_enter *enter,
                                    unsigned arguments[SYSCALL_ARGS])
{
    const struct syscall *syscall = syscall_find(enter->abi, enter->number);
    unsigned count = 0;

    for (unsigned i = 0; syscall && i < SYSCALL_ARGS; i++)
        if (syscall->path_arguments >> i & 1 && enter->args[i])
            arguments[count++] = i;
    return count;
}

/* These pass both lookups as arguments of one C call. */
bool call_paths_need_order(const struct record_enter *enter)
{
    unsigned arguments[SYSCALL_ARGS];

    return syscall_has_role(syscall_find(enter->abi, enter->number), ROLE_LINKS) &&
           list_path_arguments(enter, arguments) == 2;
}

bool call_paths_add(struct call_paths *paths, enum path_order order,
                    const struct record_enter *enter, const struct chunk *path, const void *bytes,
                    struct text *out)
{
    unsigned arguments[SYSCALL_ARGS];

    if (paths->count++ == 0)
        text_add_bytes(&paths->first, bytes, path->length);
    if (order == PATHS_BY_ADDRESS) {
        for (unsigned i = 0; i < SYSCALL_ARGS; i++) {
            if (enter->args[i] == path->address) {
                place(out, enter, i, bytes, path->length);
                return true;
            }
        }
        return false;
    }

    unsigned count = list_path_arguments(enter, arguments);
    bool needs_order = call_paths_need_order(enter);
    bool is_reversed = needs_order && order == PATHS_REVERSED;

    /* By order alone, one of two paths could be either. */
    if (count > 2 || paths->count != count || (needs_order && order == PATHS_IN_UNKNOWN_ORDER))
        return false;
    place(out, enter, arguments[is_reversed], paths->first.data, paths->first.length);
    if (count == 2)
        place(out, enter, arguments[!is_reversed], bytes, path->length);
    return true;
}
