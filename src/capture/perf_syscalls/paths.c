#include "capture/perf_syscalls/paths.h"

#include "base/affix.h"

static void place(struct text *out, const struct record_enter *enter, unsigned argument,
                  const void *path, size_t length)
{
    struct chunk chunk = {.kind = CHUNK_STRING,
                          .argument = (uint8_t)argument,
                          .length = (uint32_t)length,
                          .address = enter->args[argument]};

    record_add_chunk(out, chunk, path);
}

/* These pass both lookups as arguments of one C call, whose order is the compiler's choice. */
static bool has_compilers_order(const struct syscall *syscall)
{
    return starts_with(syscall->name, "rename") || strstr(syscall->name, "link");
}

bool call_paths_add(struct call_paths *paths, const struct backend_facts *facts,
                    const struct record_enter *enter, const struct chunk *path, struct text *out)
{
    const struct syscall *syscall = syscall_find(enter->abi, enter->number);
    unsigned arguments[SYSCALL_ARGS];
    unsigned count = 0;

    if (paths->count++ == 0)
        text_add_bytes(&paths->first, chunk_data(path), path->length);
    for (unsigned i = 0; i < SYSCALL_ARGS; i++) {
        if (facts->paths_have_addresses && enter->args[i] == path->address) {
            place(out, enter, i, chunk_data(path), path->length);
            return true;
        }
        if (syscall && syscall->path_arguments >> i & 1 && enter->args[i])
            arguments[count++] = i;
    }
    /* By order alone, one of two paths could be either. */
    if (facts->paths_have_addresses || count > 2 || paths->count != count)
        return false;

    bool is_reversed = count == 2 && facts->second_path_first && has_compilers_order(syscall);

    place(out, enter, arguments[is_reversed], paths->first.data, paths->first.length);
    if (count == 2)
        place(out, enter, arguments[!is_reversed], chunk_data(path), path->length);
    return true;
}
