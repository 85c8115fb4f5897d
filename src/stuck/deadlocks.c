/*
 * A thread is stuck if every way out of its wait is a stuck thread. This starts from all that may
 * be, and drops those that are not until none changes. A deadlock is a cycle among the rest.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "stuck/survey.h"

struct cycle_search {
    struct survey *survey;
    struct thread **path;
    size_t length;
    unsigned visits;
};

static bool is_process_stuck(const struct surveyed *process)
{
    size_t alive = 0, stuck = 0;

    FOR_EACH_THREAD_OF(thread, process) {
        alive += thread_is_alive(thread);
        stuck += thread->is_stuck;
    }
    return alive && stuck == alive;
}

static bool is_endless(const struct survey *survey, const struct wait *wait)
{
    FOR_EACH_LINKED(const struct peer, peer, wait->peers) {
        const struct surveyed *process = survey_find(survey, peer->pid);
        const struct thread *thread = map_get(&survey->threads, peer->tid);

        if (peer->tid ? !thread || !thread->is_stuck : !process || !is_process_stuck(process))
            return false;
    }
    return wait->is_closed && wait->peers;
}

static bool has_way_out(const struct survey *survey, const struct thread *thread)
{
    size_t count = 0, endless = 0;

    FOR_EACH_LINKED(const struct wait, wait, thread->waits) {
        count++;
        endless += is_endless(survey, wait);
    }
    return !endless || (!thread->needs_all && endless < count) ||
           (thread->siblings_can_end && !is_process_stuck(thread->process));
}

/* Tarjan's algorithm for strongly connected components. */
static void visit(struct cycle_search *search, struct thread *thread)
{
    struct survey *survey = search->survey;
    size_t start = search->length;
    bool waits_for_itself = false;

    thread->order = thread->lowest = ++search->visits;
    thread->is_on_path = true;
    search->path[search->length++] = thread;
    FOR_EACH_LINKED(const struct wait, wait, thread->waits)
        FOR_EACH_LINKED(const struct peer, peer, is_endless(survey, wait) ? wait->peers : NULL) {
            const struct surveyed *process = survey_find(survey, peer->pid);

            FOR_EACH_THREAD_OF(next, process) {
                if (!next->is_stuck || (peer->tid && peer->tid != next->tid))
                    continue;
                if (!next->order)
                    visit(search, next);
                if (next->is_on_path)
                    thread->lowest = MIN(thread->lowest, next->lowest);
                waits_for_itself |= next == thread;
            }
        }
    if (thread->lowest != thread->order)
        return;

    unsigned deadlock = waits_for_itself || search->length > start + 1 ? ++survey->deadlocks : 0;

    while (search->length > start) {
        struct thread *member = search->path[--search->length];

        member->is_on_path = false;
        member->deadlock = deadlock;
    }
}

/* That may be a deadlock on locks without owners, or a program that waits for a signal. */
static void mention_silence(struct survey *survey, const struct surveyed *process)
{
    size_t alive = 0, silent = 0;

    FOR_EACH_THREAD_OF(thread, process) {
        alive += thread_is_alive(thread);
        silent += thread->is_private_wait && thread->is_steady && !thread->has_timeout &&
                  !thread->is_stuck;
    }
    if (alive && silent == alive)
        survey_remark(survey,
                      "no thread of process %u can go on unless a signal comes: each waits, with "
                      "no timeout, for one of the others to wake it",
                      process->pid);
}

void deadlocks_find(struct survey *survey)
{
    AUTO_FREE struct thread **path = xcalloc(survey->threads.count + 1, sizeof(*path));
    struct cycle_search search = {survey, path, 0, 0};

    FOR_EACH_THREAD(thread, survey)
        thread->is_stuck = thread->is_steady && thread->waits && !thread->has_timeout &&
                           !thread->expects_signal && !thread->has_unlisted_waits;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        FOR_EACH_THREAD(thread, survey)
            if (thread->is_stuck && has_way_out(survey, thread)) {
                thread->is_stuck = false;
                has_changed = true;
            }
    }
    FOR_EACH_THREAD(thread, survey)
        if (thread->is_stuck && !thread->order)
            visit(&search, thread);
    for (size_t i = 0; i < survey->count; i++)
        mention_silence(survey, survey->processes[i]);
}
