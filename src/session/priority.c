#include "session/priority.h"

#include <sched.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "proc/task.h"

#define STARVED_AFTER (20 * NS_PER_MS)
/* If a backlog outlasts this although weft gets the CPU, weft leaves the real-time class. */
#define HOGGING_AFTER (250 * NS_PER_MS)

void priority_raise(struct priority *priority)
{
    *priority = (struct priority){0};
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}

static void set_real_time(struct priority *priority, bool is_real_time)
{
    SCOPED(id_list_free) struct id_list threads = {0};

    if (proc_is_ours())
        proc_list(&threads, "/proc/self/task");
    else
        id_list_add(&threads, 0);
    for (size_t i = 0; i < threads.count; i++)
        sched_setscheduler((pid_t)threads.ids[i], is_real_time ? SCHED_RR : SCHED_OTHER,
                           &(struct sched_param){is_real_time});
    priority->is_real_time = is_real_time;
}

void priority_adapt(struct priority *priority, bool has_backlog)
{
    uint64_t now = has_backlog ? clock_now() : 0;
    uint64_t waited = now - priority->since;

    if (has_backlog && priority->since) {
        if (waited < (priority->is_real_time ? HOGGING_AFTER : STARVED_AFTER))
            return;

        bool is_starved = clock_read(CLOCK_THREAD_CPUTIME_ID) - priority->cpu_time < waited / 2;

        if (is_starved != priority->is_real_time)
            set_real_time(priority, is_starved);
    }
    priority->since = now;
    priority->cpu_time = has_backlog ? clock_read(CLOCK_THREAD_CPUTIME_ID) : 0;
}
