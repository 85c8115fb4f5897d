/*
 * What a futex is. The kernel knows only who owns a PI futex. Any other is named only if glibc made
 * the call, and the operation, the value and the memory around it are all as glibc leaves them.
 */
#include <inttypes.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "record/frames.h"
#include "stuck/survey.h"

enum {
    LOCK_PI2 = 13,

    /* In a pthread_mutex_t. */
    MUTEX_CONTENDED = 2,
    MUTEX_TYPE = 3,
    MUTEX_RECURSIVE = 1,
    MUTEX_ROBUST = 16,
    MUTEX_CEILING = 64,
    MUTEX_KNOWN_BITS = MUTEX_TYPE | MUTEX_ROBUST | MUTEX_CEILING | 128 | 256 | 512,
    LARGEST_TID = 1 << 22,

    /* In a pthread_rwlock_t. */
    RWLOCK_PHASE_OFFSET = 8,
    RWLOCK_WRITERS_OFFSET = 12,
    RWLOCK_IN_READ_PHASE = 2,
    RWLOCK_TAKEN = 3,

    /* In glibc's struct pthread, the list of robust mutexes comes this soon after the tid. */
    ROBUST_LIST_DISTANCE = 32,
};

struct futex_wait {
    struct survey *survey;
    struct thread *thread;
    uint64_t address;
    uint32_t value; /* that the call expects there */
    bool is_private, is_narrow;
};

static bool is_in_glibc(const struct frame *frame)
{
    const char *file = basename(frame->dso), *name = frame->symbol + strspn(frame->symbol, "_");

    /* A static program has only the names to go by. */
    return starts_with(file, "libc.so.6") || starts_with(file, "libc-2.") ||
           starts_with(file, "libpthread") || starts_with(name, "lll_lock_wait") ||
           starts_with(name, "futex_abstimed_wait_c") || starts_with(name, "pthread_") ||
           starts_with(name, "new_sem_wait");
}

/* A 32-bit program enters the kernel through the vDSO. */
static bool is_wrapper(const struct frame *frame)
{
    return frame->flags & FRAME_INLINED || strcmp(frame->dso, "[vdso]") == 0;
}

/* Whether one of the innermost frames, as far as they are glibc's, has `part` in its name. */
static bool glibc_frame_has(const struct thread *thread, const char *part)
{
    struct frame frame;

    for (size_t position = 0; thread->frames && frame_next(thread->frames, &position, &frame);)
        if (is_in_glibc(&frame) && strstr(frame.symbol, part))
            return true;
        else if (!is_in_glibc(&frame) && !is_wrapper(&frame) && !strstr(frame.symbol, "futex_"))
            break;
    return false;
}

/* Others make their futex calls through syscall(). */
static bool is_made_by_glibc(const struct thread *thread)
{
    struct frame frame;

    for (size_t position = 0; thread->frames && frame_next(thread->frames, &position, &frame);)
        if (!is_wrapper(&frame))
            return is_in_glibc(&frame) && strcmp(frame.symbol, "syscall") != 0;
    return false;
}

static struct wait *add_wait(const struct futex_wait *futex, enum wait_kind kind, uint64_t address)
{
    struct wait *wait = wait_add(futex->survey, futex->thread, kind);
    uint64_t offset = 0;
    const char *name = address_space_name_variable(futex->thread->process->space, address, &offset);

    wait->address = address;
    if (name)
        wait->name = offset ? survey_printf(futex->survey, "%.400s+%#" PRIx64, name, offset)
                            : survey_printf(futex->survey, "%s", name);
    return wait;
}

static struct thread *find_sibling(const struct thread *thread, uint32_t own_tid)
{
    FOR_EACH_THREAD_OF(sibling, thread->process)
        if (sibling->own_tid == own_tid && thread_is_alive(sibling))
            return sibling;
    return NULL;
}

/* Sets " DEVICE INODE ", as /proc/PID/maps has them, if `address` is in shared memory. */
static bool find_shared_object(uint32_t tid, uint64_t address, char object[64])
{
    AUTO_FREE char *maps = file_read(NULL, "/proc/%u/maps", tid);
    char access[5], device[16], inode[24];
    uint64_t start, end;

    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));)
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*s %15s %23s", &start, &end, access, device,
                   inode) == 5 &&
            start <= address && address < end)
            return access[3] == 's' && snprintf(object, 64, " %s %s ", device, inode) > 0;
    return false;
}

/* Looks among the processes that map the same memory. Takes the owner if just one has its id. */
static void find_foreign_owner(const struct futex_wait *futex, struct wait *wait,
                               const char *object, uint32_t owner)
{
    struct survey *survey = futex->survey;

    census_take(survey);
    for (size_t i = 0; i < survey->resident_count; i++) {
        uint32_t pid = survey->residents[i].status.pid;
        AUTO_FREE char *maps = file_read(NULL, "/proc/%u/maps", pid);
        SCOPED(id_list_free) struct id_list tids = {0};

        if (maps && strstr(maps, object))
            proc_list(&tids, "/proc/%u/task", pid);
        for (size_t j = 0; j < tids.count; j++) {
            AUTO_FREE char *status = file_read(NULL, "/proc/%u/status", tids.ids[j]);
            unsigned depth = 0;

            while (proc_field(status, "\nNSpid:", depth + 1, 10))
                depth++;
            if (proc_field(status, "\nNSpid:", depth, 10) == owner)
                wait_add_peer(survey, wait, pid, tids.ids[j]);
        }
    }
    if (wait->peers && wait->peers->next)
        wait->peers = NULL;
}

/* `owner` is the id that the thread knows itself by. */
static void set_owner(const struct futex_wait *futex, struct wait *wait, uint32_t owner)
{
    const struct thread *sibling = find_sibling(futex->thread, owner);
    char object[64];
    bool is_shared =
        !futex->is_private && find_shared_object(futex->thread->tid, futex->address, object);

    if (!owner)
        return;
    if (is_shared)
        find_foreign_owner(futex, wait, object, owner);
    else if (sibling)
        wait_add_peer(futex->survey, wait, sibling->process->pid, sibling->tid);
    if (!wait->peers)
        wait->remark = survey_printf(futex->survey, "its owner, thread %u, %s", owner,
                                     is_shared ? "has exited or cannot be seen"
                                               : "has exited, or was left behind by a fork");
    wait->is_closed = wait->peers != NULL;
}

static bool take_mutex(const struct futex_wait *futex)
{
    static const char *const types[] = {"normal", "recursive", "error-checking", "adaptive"};
    uint32_t words[5];

    if (!proc_read_memory(futex->thread->tid, futex->address, words, sizeof(words)))
        return false;

    uint32_t count = words[1], owner = words[2];
    uint32_t users = words[futex->is_narrow ? 4 : 3], kind = words[futex->is_narrow ? 3 : 4];
    bool is_robust = kind & MUTEX_ROBUST;
    bool is_contended =
        is_robust ? futex->value & FUTEX_WAITERS
                  : (kind & MUTEX_CEILING ? futex->value & 3 : futex->value) == MUTEX_CONTENDED;
    bool is_counted = is_robust || kind & MUTEX_CEILING ||
                      (count > 0) == ((kind & MUTEX_TYPE) == MUTEX_RECURSIVE);

    if (is_robust)
        owner = words[0] & FUTEX_TID_MASK;

    bool is_held = words[0] == futex->value && is_counted && users && owner && owner <= LARGEST_TID;

    /* The owner's id is stored just after the lock is taken, and cleared just before it is not. */
    if (kind & ~(uint32_t)MUTEX_KNOWN_BITS || !is_contended ||
        (!is_held && !glibc_frame_has(futex->thread, "pthread_mutex_")))
        return false;

    struct wait *wait = add_wait(futex, WAIT_MUTEX, futex->address);

    wait->type = is_robust ? "robust" : types[kind & MUTEX_TYPE];
    set_owner(futex, wait, is_held ? owner : 0);
    return true;
}

static bool take_rwlock(const struct futex_wait *futex)
{
    bool wants_to_write = glibc_frame_has(futex->thread, "wrlock");
    uint64_t address = futex->address;
    uint32_t words[8];

    if (futex->value == RWLOCK_TAKEN)
        address -= wants_to_write ? RWLOCK_WRITERS_OFFSET : RWLOCK_PHASE_OFFSET;
    else if (futex->value == RWLOCK_IN_READ_PHASE)
        address -= RWLOCK_PHASE_OFFSET;
    if (!proc_read_memory(futex->thread->tid, address, words, sizeof(words)) || words[4] ||
        words[5])
        return false;

    struct wait *wait = add_wait(futex, WAIT_RWLOCK, address);
    bool is_write_phase = words[0] & 1;

    if (is_write_phase)
        set_owner(futex, wait, words[futex->is_narrow ? 7 : 6]);
    else
        wait->remark = "readers hold it, and glibc does not record which";
    return true;
}

/* The kernel clears a thread's tid when it ends, and pthread_join() waits for that. */
static bool take_join(const struct futex_wait *futex)
{
    const struct thread *other =
        futex->is_private ? NULL : find_sibling(futex->thread, futex->value);
    uint64_t list = 0;

    if (!other)
        return false;
    syscall(SYS_get_robust_list, other->tid, &list, &(size_t){0});
    if (list - futex->address > ROBUST_LIST_DISTANCE && !glibc_frame_has(futex->thread, "join"))
        return false;

    struct wait *wait = wait_add(futex->survey, futex->thread, WAIT_THREAD);

    wait_add_peer(futex->survey, wait, other->process->pid, other->tid);
    return wait->is_closed = true;
}

static bool take_glibc_object(const struct futex_wait *futex, bool is_plain_wait)
{
    const struct thread *thread = futex->thread;

    if (!is_made_by_glibc(thread) || glibc_frame_has(thread, "lll_lock_wait_private"))
        return false;
    if (glibc_frame_has(thread, "pthread_rwlock_"))
        return take_rwlock(futex);
    if (glibc_frame_has(thread, "sem_wait") || glibc_frame_has(thread, "sem_timedwait") ||
        glibc_frame_has(thread, "sem_clockwait"))
        return add_wait(futex, WAIT_SEMAPHORE, futex->address);
    /* A waiter that has been signalled goes on to wait for the mutex, with the plain operation. */
    if (glibc_frame_has(thread, "pthread_cond_") && !is_plain_wait)
        return add_wait(futex, WAIT_CONDITION, futex->address);
    /* glibc parks the thread on a word of its stack, and so the mutex is not known. */
    if (futex->value == 0 && glibc_frame_has(thread, "pthread_mutex_lock_full")) {
        struct wait *wait = wait_add(futex->survey, futex->thread, WAIT_MUTEX);

        wait->type = "priority-inheriting";
        wait->remark = "it waits for ever, since the kernel found a cycle or a dead owner";
        return true;
    }
    return take_join(futex) || take_mutex(futex);
}

void waits_on_futex(struct survey *survey, struct thread *thread)
{
    const uint64_t *args = thread->call->args;
    struct futex_wait futex = {survey,
                               thread,
                               args[0],
                               (uint32_t)args[2],
                               args[1] & FUTEX_PRIVATE_FLAG,
                               thread->call->abi == ABI_I386};
    int operation = (int)args[1] & FUTEX_CMD_MASK;
    uint32_t word;

    thread->has_timeout = args[3] != 0;
    thread->restarts_cleanly = operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
    if ((operation == FUTEX_LOCK_PI || operation == LOCK_PI2) &&
        proc_read_memory(thread->tid, futex.address, &word, sizeof(word))) {
        struct wait *wait = add_wait(&futex, WAIT_MUTEX, futex.address);

        wait->type = "priority-inheriting";
        set_owner(&futex, wait, word & FUTEX_TID_MASK);
    } else if (!thread->restarts_cleanly || !take_glibc_object(&futex, operation == FUTEX_WAIT)) {
        add_wait(&futex, WAIT_FUTEX, futex.address)->remark =
            "weft cannot tell what it is, or who will wake it";
    }
    thread->is_private_wait = futex.is_private || thread->waits->kind == WAIT_THREAD;

    /* If the thread has run since its call was read, the lock may have changed hands. */
    struct thread now = *thread;

    if (!thread_check(&now) && thread->waits->kind != WAIT_THREAD)
        *thread->waits = (struct wait){thread->waits->kind,
                                       thread->waits->type,
                                       thread->waits->name,
                                       thread->waits->address,
                                       -1,
                                       .remark = "the wait ended while weft looked"};
}
