/* The loop of a live trace: from starting the sources to draining their last records. */
#include "session/state.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "model/sorter.h"
#include "record/chunks.h"
#include "session/cgroup_namer.h"
#include "session/family_namer.h"
#include "session/priority.h"

/* A record can reach its ring this long after its time was read, if its CPU was held up. */
#define ORDER_SLACK (10 * NS_PER_MS)
/* A signal to the process group ends the command too: wait to show that. */
#define SIGNAL_GRACE (200 * NS_PER_MS)
#define CHILDREN_GRACE (10 * NS_PER_MS)

enum {
    ROUND_MS = 10,
};

struct live_loop {
    struct session *session;
    struct sorter *sorter;
    struct record_sink arriving, ordered;
    struct cgroup_namer cgroups; /* its model is NULL if no view wants their names */
    struct family_namer families;
    int epoll_fd;
    uint64_t deadline; /* when to stop; or 0 */
    uint64_t watermark;
    struct priority priority;
    bool holds_files; /* records pass through `arriving` */
    bool has_backlog;
    bool is_held_up; /* by a record that is still being written */
    bool targets_ended;
};

/* A mapping waits in the sorter for longer than a short program and its file may last. */
static void take_record(struct record_sink *sink, const struct record *record)
{
    struct live_loop *loop = CONTAINER_OF(sink, struct live_loop, arriving);
    struct record_sink *input = sorter_input(loop->sorter);

    if (record->type == RECORD_MAPPING)
        model_expect_mapping(loop->session->models[0], record);
    input->accept(input, record);
}

static void apply_record(struct record_sink *sink, const struct record *record)
{
    struct live_loop *loop = CONTAINER_OF(sink, struct live_loop, ordered);
    const struct sources *sources = &loop->session->sources;

    /* The backend comes last, to see what the others have added. */
    for (size_t i = sources->count; i-- > 0 && record;)
        if (sources->list[i]->refine)
            record = sources->list[i]->refine(sources->list[i], loop->session->models[0], record);
    if (!record)
        return;
    if (record->cgroup && loop->cgroups.model)
        cgroup_namer_prepare(&loop->cgroups, record);
    if (UNLIKELY(family_namer_wants(&loop->families, record)))
        record = family_namer_add(&loop->families, record);
    model_apply(loop->session->models[0], record);
}

/* This record goes past the sorter, so that it comes before the records of time 0. */
static void send_session(const struct session *session)
{
    const struct call_filter *filter = session->sources.config.filter;
    SCOPED(text_free) struct text buffer = {0};
    struct record_session *record = record_begin(&buffer, RECORD_SESSION);
    struct utsname names = {0};

    uname(&names);
    snprintf(record->host, sizeof(record->host), "%s", names.nodename);
    snprintf(record->kernel, sizeof(record->kernel), "%s", names.release);
    snprintf(record->machine, sizeof(record->machine), "%s", names.machine);
    record->header.time = clock_now();
    record->wall_offset = (int64_t)(clock_read(CLOCK_REALTIME) - record->header.time);
    record->header.pid = record->header.tid = (uint32_t)session->workload.pid;
    if (filter && call_filter_judges_results(filter))
        record->header.flags = SESSION_HOLDS_ENTERS;
    if (session_has_all_calls(session) && !session->dispatch.view.wants.totals_suffice)
        record->header.flags |= SESSION_HAS_ALL_CALLS;
    if (session_has_all_syscalls(session) && !session->dispatch.view.wants.totals_suffice)
        record->header.flags |= SESSION_HAS_ALL_SYSCALLS;
    if (record->header.flags & SESSION_HAS_ALL_CALLS && session->settings->selection.all_requests &&
        session->sources.list[0]->shows_requests)
        record->header.flags |= SESSION_HAS_REQUESTS;
    if (session->sources.count && session->sources.list[0]->lacks_memory)
        record->header.flags |= SESSION_LACKS_MEMORY;

    model_apply(session->models[0], &record->header);
}

static void watch(const struct live_loop *loop, int fd)
{
    if (fd >= 0)
        epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

static void wait_for_news(const struct live_loop *loop, int milliseconds)
{
    struct epoll_event events[8];

    epoll_wait(loop->epoll_fd, events, ARRAY_SIZE(events), milliseconds);
}

static int start(const struct live_loop *loop, struct error *error)
{
    struct session *session = loop->session;
    uint64_t start_time = clock_now() + session->settings->delay;

    if (session->settings->delay && workload_release(session->command, error) < 0)
        return error_result(error);
    while (clock_now() < start_time && !session->interrupts.ending &&
           !targets_have_ended(&session->targets))
        wait_for_news(loop, ROUND_MS);
    send_session(session);
    if (session->settings->delay && targets_have_ended(&session->targets)) {
        notice("the target ended before the delay did, so nothing was traced");
        return 0;
    }
    /* Last to first, so that mappings are known before the syscalls that need them. */
    for (size_t i = session->sources.count; i-- > 0;)
        if (session->sources.list[i]->start(session->sources.list[i], error) < 0)
            return error_result(error);
    session->has_run = true;
    for (size_t i = 0; i < session->sources.count; i++)
        watch(loop, session->sources.list[i]->wake_fd);
    if (session->settings->verbose)
        notice("tracing");
    return workload_release(session->command, error);
}

/* Beside -p or a system-wide scope, a command only says how long to trace. */
static bool ends_with_its_targets(const struct session *session)
{
    const struct scope *scope = &session->settings->scope;

    return !scope->system_wide && (scope->command || !session->command);
}

static bool sources_have_tasks(const struct sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        if (sources->list[i]->has_tasks && sources->list[i]->has_tasks(sources->list[i]))
            return true;
    return false;
}

static bool is_over(struct live_loop *loop)
{
    struct session *session = loop->session;
    uint64_t now = clock_now();

    if (!loop->targets_ended && targets_have_ended(&session->targets)) {
        loop->targets_ended = true;
        if (!session->settings->follows_to_the_end)
            loop->deadline = now + CHILDREN_GRACE;
    }
    if (session->interrupts.ending && !loop->deadline)
        loop->deadline = now + (session->command ? SIGNAL_GRACE : 0);
    if (loop->targets_ended && !sources_have_tasks(&session->sources))
        return true;
    if (!loop->deadline || now < loop->deadline)
        return false;
    if (loop->targets_ended && !session->interrupts.ending && ends_with_its_targets(session))
        notice("the target has ended; its children that still run are traced no further");
    return true;
}

/* Returns 1 once no more records are wanted. */
static int run_round(struct live_loop *loop, struct error *error)
{
    struct session *session = loop->session;
    uint64_t now = clock_now();
    uint64_t complete = now;
    struct source **sources = session->sources.list;
    struct record_sink *input = loop->holds_files ? &loop->arriving : sorter_input(loop->sorter);
    bool takes_snapshot = atomic_exchange(&session->interrupts.snapshot, false);

    if (takes_snapshot && session->context)
        match_context_request(session->context);
    for (size_t i = 0; i < session->sources.count && takes_snapshot; i++)
        if (sources[i]->snapshot)
            sources[i]->snapshot(sources[i]);
    for (size_t i = 0; i < session->sources.count; i++)
        if (sources[i]->stop_counting && !session->dispatch.view.wants.totals_suffice)
            sources[i]->stop_counting(sources[i]);
    for (size_t i = 0; i < session->sources.count; i++)
        if (sources[i]->drain(sources[i], input, &complete, error) < 0)
            return error_result(error);
    loop->has_backlog = complete < now;
    loop->is_held_up = complete == 0;
    loop->watermark = MAX(loop->watermark, complete - MIN(complete, ORDER_SLACK));
    priority_adapt(&loop->priority, loop->has_backlog);
    sorter_release(loop->sorter, loop->watermark, &loop->ordered);
    return !session_tick(session, loop->watermark);
}

int session_run_live(struct session *session, struct error *error)
{
    struct live_loop loop = {.session = session, .epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
    struct error later;

    if (loop.epoll_fd < 0)
        return error_set(error, errno, "cannot wait for events: %s; see 'ulimit -n'",
                         strerror(errno));
    loop.sorter = sorter_new();
    loop.holds_files = model_names_addresses(session->models[0]);
    loop.arriving.accept = take_record;
    loop.ordered.accept = apply_record;
    if (session->sources.config.wants.context)
        cgroup_namer_init(&loop.cgroups, session->models[0]);
    family_namer_init(&loop.families);
    priority_raise(&loop.priority);
    watch(&loop, session->interrupts.wake_fd);
    watch(&loop, session->targets.wake_fd);

    int result = start(&loop, error);

    while (result == 0 && !is_over(&loop)) {
        if (!loop.has_backlog || loop.is_held_up)
            wait_for_news(&loop, loop.targets_ended || loop.is_held_up ? 1 : ROUND_MS);
        result = run_round(&loop, error);
    }
    for (size_t i = 0; i < session->sources.count; i++)
        session->sources.list[i]->stop(session->sources.list[i]);
    for (int last = result > 0; !last; last = last || !loop.has_backlog) {
        last = run_round(&loop, result < 0 ? &later : error);
        result = MIN(result, last);
    }
    if (session->has_run)
        sorter_release(loop.sorter, UINT64_MAX, &loop.ordered);
    sorter_free(loop.sorter);
    family_namer_destroy(&loop.families);
    if (loop.cgroups.model)
        cgroup_namer_destroy(&loop.cgroups);
    close(loop.epoll_fd);
    return MIN(result, 0);
}
