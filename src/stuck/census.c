/* Every process that /proc lists, and the files that each has open. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "stuck/survey.h"

uint64_t proc_field(const char *text, const char *key, unsigned index, int base)
{
    char *at = text ? (char *)strstr(text, key) : NULL;
    uint64_t number = 0;

    at = at ? at + strlen(key) : NULL;
    for (unsigned i = 0; at && i <= index; i++)
        number = *at == '\n' ? 0 : strtoull(at, &at, base);
    return number;
}

uint32_t id_at_depth(uint32_t tid, const char *key, unsigned depth)
{
    AUTO_FREE char *status = file_read(NULL, "/proc/%u/status", tid);

    return (uint32_t)proc_field(status, key, depth, 10);
}

void census_take(struct survey *survey)
{
    SCOPED(id_list_free) struct id_list pids = {0};
    struct proc_status status;

    if (survey->residents)
        return;
    proc_list(&pids, "/proc");
    for (size_t i = 0; i < pids.count; i++)
        if (pids.ids[i] != (uint32_t)getpid() && proc_read_status(pids.ids[i], &status))
            ARRAY_PUSH(survey->residents, survey->resident_count)->status = status;
}

void census_forget(struct survey *survey)
{
    free(survey->residents);
    survey->residents = NULL;
    survey->resident_count = 0;
    survey->has_files = false;
    survey->peer_search_time = 0;
    map_free(&survey->files, NULL);
}

bool stat_descriptor(uint32_t tid, int fd, struct statx *file)
{
    return statx(AT_FDCWD, SHORT_PATH("/proc/%u/fd/%d", tid, fd), AT_STATX_DONT_SYNC,
                 STATX_TYPE | STATX_INO | STATX_UID | STATX_SIZE, file) == 0;
}

static void list_files(struct survey *survey, struct resident *resident)
{
    SCOPED(id_list_free) struct id_list tids = {0}, fds = {0};
    uint32_t pid = resident->status.pid, tid = pid;
    struct statx file;

    /* A leader that has exited shows no descriptors, but its other threads do. */
    if (resident->status.state == 'Z') {
        if (proc_list(&tids, "/proc/%u/task", pid) < 0 || tids.count < 2)
            return;
        tid = tids.ids[1];
    }
    resident->is_hidden = proc_list(&fds, "/proc/%u/fd", tid) == -EACCES;
    for (size_t i = 0; i < fds.count; i++) {
        if (!stat_descriptor(tid, (int)fds.ids[i], &file)) {
            resident->is_hidden |= errno == EACCES;
            continue;
        }

        struct held_file *held = arena_alloc(&survey->arena, sizeof(*held));

        *held = (struct held_file){pid, tid, (int)fds.ids[i],
                                   makedev(file.stx_dev_major, file.stx_dev_minor), NULL};
        held->next = map_put(&survey->files, file.stx_ino, held);
    }
}

struct held_file *census_holders(struct survey *survey, const struct statx *file)
{
    struct held_file *holders = NULL;

    census_take(survey);
    for (size_t i = 0; !survey->has_files && i < survey->resident_count; i++)
        list_files(survey, &survey->residents[i]);
    survey->has_files = true;
    FOR_EACH_LINKED(const struct held_file, held, map_get(&survey->files, file->stx_ino)) {
        if (held->device != makedev(file->stx_dev_major, file->stx_dev_minor))
            continue;

        struct held_file *copy = (void *)arena_copy(&survey->arena, held, sizeof(*held));

        copy->next = holders;
        holders = copy;
    }
    return holders;
}

static const struct resident *parent_of(const struct survey *survey, uint32_t pid)
{
    const struct resident *end = survey->residents + survey->resident_count;

    for (const struct resident *child = survey->residents; child < end; child++)
        for (const struct resident *each = survey->residents;
             child->status.pid == pid && each < end; each++)
            if (each->status.pid == child->status.parent)
                return each;
    return NULL;
}

/* Descriptors spread by fork, so a hidden child, sibling or parent may have one. Returns it or 0.
 */
static uint32_t hidden_relative(const struct survey *survey, uint32_t pid)
{
    const struct resident *parent = parent_of(survey, pid);

    if (parent && parent->is_hidden && parent->status.uid == getuid())
        return parent->status.pid;
    for (size_t i = 0; i < survey->resident_count; i++) {
        const struct resident *each = &survey->residents[i];

        if (each->is_hidden &&
            (each->status.parent == pid ||
             (parent && !parent->is_hidden && each->status.parent == parent->status.pid)))
            return each->status.pid;
    }
    return 0;
}

void census_close_wait(struct survey *survey, const struct thread *thread, struct wait *wait,
                       const struct statx *file)
{
    uint32_t hidden = hidden_relative(survey, thread->process->pid);
    /* A pipe or a socket belongs to the user who made it. */
    bool is_foreign = wait->kind != WAIT_FILE_LOCK && geteuid() != 0 && file->stx_uid != geteuid();

    FOR_EACH_LINKED(const struct peer, peer, wait->peers)
        hidden = hidden ?: hidden_relative(survey, peer->pid);
    if (!wait->peers)
        wait->remark = "no process that weft may read has the other end";
    else if (hidden)
        wait->remark =
            survey_printf(survey, "process %u may have it too, but weft may not read that", hidden);
    else if (is_foreign)
        wait->remark = "another user made it, whose processes weft may not read";
    wait->is_closed = !wait->remark;
}
