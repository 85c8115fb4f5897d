/* Finds a process's perf-PID.map. Anyone can write to /tmp, and pids are reused. */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "debuginfo/resolver/address_space.h"

/* File times are coarser than those of records. */
#define TIME_SLACK (2 * NS_PER_SECOND)
#define ASKING_PATIENCE (5 * NS_PER_SECOND)
#define ASKING_PAUSE (10 * NS_PER_MS)
#define MAP_LIFE (5 * NS_PER_SECOND)

void jit_identify(struct address_space *space)
{
    AUTO_FREE char *status = file_read(NULL, "/proc/%u/status", space->pid);
    char *users = status ? strstr(status, "\nUid:") : NULL;
    char *ids = status ? strstr(status, "\nNStgid:") : NULL;

    if (users && sscanf(users, " Uid: %*u %u", &space->owner) != 1)
        space->owner = 0;
    if (ids) {
        *strchrnul(++ids, '\n') = '\0';

        const char *innermost = strrchr(ids, '\t');

        space->inner_pid = innermost ? (uint32_t)strtoul(innermost, NULL, 10) : 0;
    }
}

static uint32_t inner_pid_of(const struct address_space *space)
{
    return space->inner_pid ?: space->pid;
}

static int root_of(const struct address_space *space)
{
    return space->root ? space->root->fd : AT_FDCWD;
}

static bool belongs_to(const struct dso_cache *dsos, const struct address_space *space,
                       const struct stat *status)
{
    /* A link may lead to a file like /proc/kmsg, which has no size and which reading empties. */
    if (status->st_size == 0 ||
        (status->st_uid && status->st_uid != geteuid() && status->st_uid != space->owner))
        return false;
    return !space->forked_at || !dsos->wall_offset ||
           (uint64_t)status->st_mtime * NS_PER_SECOND + TIME_SLACK >=
               space->forked_at + (uint64_t)dsos->wall_offset;
}

static void read_more(const struct dso_cache *dsos, struct address_space *space)
{
    const char *symfs = dsos->settings.symfs;
    struct jit_state *jit = &space->jit;
    struct stat status;

    if (!dsos->live && !dsos->same_host && !symfs)
        return;

    AUTO_FREE char *path =
        xasprintf("%s/tmp/perf-%u.map", symfs && !space->root ? symfs : "", inner_pid_of(space));
    AUTO_CLOSE int fd = open_regular_in(root_of(space), path);

    if (fd < 0 || fstat(fd, &status) != 0 || !belongs_to(dsos, space, &status))
        return;
    /* A runtime that must be asked for its map writes it from the start each time. */
    if (jit->runtime && jit->runtime->ask_for_map &&
        memcmp(&status.st_mtim, &jit->written_at, sizeof(jit->written_at)) != 0)
        perf_map_free(&jit->map);
    jit->written_at = status.st_mtim;
    perf_map_read(&jit->map, fd);
}

static void find_runtime(struct address_space *space)
{
    space->jit.has_runtime = true;
    for (size_t i = 0; i < space->mappings.count && !space->jit.runtime; i++) {
        const struct vma *vma = &space->mappings.items[i];
        struct dso *dso = vma->executable ? dso_cache_get(&space->context->dsos, vma->file,
                                                          space->pid, space->root)
                                          : NULL;
        const struct file_runtime *runtime = dso ? dso_runtime(dso) : NULL;

        if (runtime && runtime->type->variable)
            space->jit.runtime = runtime->type;
    }
}

/* A zombie has no root. */
static bool is_running(uint32_t pid)
{
    return access(SHORT_PATH("/proc/%u/root", pid), F_OK) == 0 || errno != ENOENT;
}

/* A process that is starting does not listen yet, and one that is ending writes its map anyway. */
static void ask_for_map(struct address_space *space, uint64_t address)
{
    struct jit_state *jit = &space->jit;
    uint64_t deadline = clock_now() + ASKING_PATIENCE;

    for (int answers = 0; clock_now() < deadline; usleep(ASKING_PAUSE / NS_PER_US)) {
        bool has_ended = !is_running(space->pid);

        jit->read_at = jit->asked_at = clock_now();
        if (!has_ended &&
            !jit->runtime->ask_for_map(root_of(space), inner_pid_of(space), space->pid))
            continue;
        jit->has_answered = true;
        jit->written_at = (struct timespec){0};
        read_more(&space->context->dsos, space);
        /* The map that it writes as it ends may have been half done. */
        if (has_ended || ++answers == 2 || perf_map_at(&jit->map, address))
            return;
    }
    jit->is_deaf = !jit->has_answered;
    if (jit->is_deaf)
        notice("the %s of process %u does not list its code when asked, so that has no names",
               jit->runtime->name, space->pid);
}

const struct jit_symbol *jit_symbol_at(const struct stack_owner *owner, uint64_t address)
{
    struct address_space *space = owner->space;
    const struct dso_cache *dsos = &space->context->dsos;
    struct jit_state *jit = &space->jit;

    if (!jit->has_runtime)
        find_runtime(space);
    /* Records come late, so one reading serves all that were made before it. */
    if (owner->time >= jit->read_at) {
        jit->read_at = dsos->live ? clock_now() : UINT64_MAX;
        read_more(dsos, space);
    }
    /* Code may be freed, and its place given to other code. */
    if (space->context->jit_maps && jit->runtime && jit->runtime->ask_for_map && !jit->is_deaf &&
        owner->time >= jit->asked_at + (perf_map_at(&jit->map, address) ? MAP_LIFE : 0))
        ask_for_map(space, address);
    return perf_map_at(&jit->map, address);
}

void jit_advise(const struct stack_owner *owner, uint64_t address)
{
    struct space_context *context = owner->space->context;
    const struct jit_state *jit = &owner->space->jit;

    if (jit->runtime && map_get(&context->explained, (uintptr_t)jit->runtime))
        return;
    jit_symbol_at(owner, address);
    if (!jit->runtime || jit->map.links || context->jit_maps)
        return;
    map_put(&context->explained, (uintptr_t)jit->runtime, context);
    notice("the code that this %s runs has no names: use --jit-names, or %s", jit->runtime->name,
           jit->runtime->advice);
}

void jit_expect_map(struct address_space *space)
{
    struct jit_maps *maps = space->context->jit_maps;

    if (maps)
        *ARRAY_PUSH(maps->pids, maps->count) = space->pid;
}

static void remove_map(int root, uint32_t inner_pid, uint32_t pid)
{
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT};
    AUTO_CLOSE int dir = (int)syscall(SYS_openat2, root, "/tmp", &how, sizeof(how));

    if (dir >= 0 && !is_running(pid))
        unlinkat(dir, SHORT_PATH("perf-%u.map", inner_pid), 0);
}

/* Only now is a container's root at hand. */
void jit_forget(struct address_space *space)
{
    if (space->context->jit_maps && space->has_jit)
        remove_map(root_of(space), inner_pid_of(space), space->pid);
    perf_map_free(&space->jit.map);
    space->jit = (struct jit_state){0};
}

void jit_maps_remove(struct jit_maps *maps)
{
    for (size_t i = 0; i < maps->count; i++)
        remove_map(AT_FDCWD, maps->pids[i], maps->pids[i]);
    free(maps->pids);
    *maps = (struct jit_maps){0};
}
