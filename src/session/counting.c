#include "session/counting.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "selection/scope_names.h"
#include "session/interrupts.h"
#include "session/targets.h"
#include "source/perf/counters.h"

#define USUAL_EVENTS "task-clock,context-switches,cpu-migrations,page-faults"
#define POLLING_INTERVAL (10 * NS_PER_MS)

struct counting {
    struct counting_settings *settings;
    struct workload workload;
    struct workload *command; /* or NULL */
    struct targets targets;
    struct interrupts interrupts;
    struct counters counters;
    struct count *counts, *earlier;
    size_t columns;
    int fd;
    uint64_t start, last_reading;
    struct text out;
};

static int settle_scope(struct counting_settings *settings, struct error *error)
{
    struct scope *scope = &settings->scope;

    if (scope_find_processes(scope, true, error) < 0)
        return error_result(error);
    if (settings->cgroup && scope_set_cgroup(scope, settings->cgroup, true, error) < 0)
        return error_result(error);
    if (scope->pids.count + scope->tids.count == 0)
        scope->system_wide |= !settings->command.argv || scope->cpus.count || settings->cgroup;
    else if (settings->cgroup || scope->system_wide)
        return error_set(error, EINVAL, "-p and -t cannot go with -a or -G; give one target");
    return 0;
}

static int add_usual_events(struct selection *selection, struct error *error)
{
    static const char *const hardware[] = {"cycles", "instructions", "branches", "branch-misses"};

    if (selection_add_list(selection, USUAL_EVENTS, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < ARRAY_SIZE(hardware); i++)
        if (machine_counts(hardware[i]) && selection_add_list(selection, hardware[i], error) < 0)
            return error_result(error);
    return 0;
}

static int settle_events(struct selection *selection, struct error *error)
{
    if (selection->count == 0 && add_usual_events(selection, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < selection->count; i++) {
        const struct selector *selector = &selection->selectors[i];

        if (selector->kind == SELECT_SYSCALLS)
            return error_set(error, EINVAL,
                             "stat counts events, and '%s' names syscalls; use 'trace -s', or -e "
                             "'syscalls:sys_enter_NAME'",
                             selector->text);
        if (selector->max_count || selector->stack.depth || selector->stack.method)
            return error_set(error, EINVAL, "stat only counts, so '%s' takes no nr or stack terms",
                             selector->text);
    }
    selection_resolve(selection, SYSCALLS_OFF, &(struct stack_request){0});
    return 0;
}

static bool is_over(const struct counting *self)
{
    return self->interrupts.ending || targets_have_ended(&self->targets);
}

/* Returns false if counting is over before then. */
static bool wait_until(const struct counting *self, uint64_t time)
{
    struct pollfd news[] = {{self->targets.wake_fd, POLLIN, 0},
                            {self->interrupts.wake_fd, POLLIN, 0}};

    for (uint64_t now; !is_over(self) && (now = clock_now()) < time;) {
        uint64_t wait = MIN(time - now, news[0].fd < 0 ? POLLING_INTERVAL : NS_PER_SECOND / 2);

        if (ppoll(news, ARRAY_SIZE(news), &(struct timespec){.tv_nsec = (long)wait}, NULL) > 0 &&
            news[1].revents)
            eventfd_read(news[1].fd, &(eventfd_t){0});
    }
    return !is_over(self);
}

static int flush(struct counting *self, struct error *error)
{
    int result = file_write_all(self->fd, self->out.data, self->out.length);

    self->out.length = 0;
    return result < 0 ? error_set(error, -result, "cannot write the counts: %s", strerror(-result))
                      : 0;
}

static void add_heading(struct counting *self)
{
    const struct counting_settings *settings = self->settings;
    const struct scope *scope = &settings->scope;
    const struct id_list *ids = scope->pids.count ? &scope->pids : &scope->tids;
    SCOPED(text_free) struct text target = {0};

    if (scope->system_wide) {
        text_add(&target, "'system wide");
    } else if (ids->count) {
        text_add(&target, scope->pids.count ? "process id '" : "thread id '");
        for (size_t i = 0; i < ids->count; i++)
            text_printf(&target, "%s%u", i ? "," : "", ids->ids[i]);
    } else {
        for (char *const *word = settings->command.argv; *word; word++)
            text_printf(&target, "%c%s", target.length ? ' ' : '\'', *word);
    }
    text_add_char(&target, '\'');
    counts_add_heading(&self->out, &settings->style, text_string(&target), settings->by_cpu);
}

/* Adds what was counted since the last time. */
static void add_counts(struct counting *self)
{
    const struct perf_event_list *events = &self->counters.events;
    const struct id_list *cpus = &self->settings->scope.cpus;
    const struct id_list *all_cpus = &self->counters.handles.cpus;
    uint64_t now = clock_now();
    struct count *latest = self->earlier;

    self->earlier = self->counts;
    self->counts = latest;
    counters_read(&self->counters, latest, self->columns);
    for (size_t i = 0; i < self->counters.count * self->columns; i++) {
        struct count_line line = {
            .event = events->specs[i / self->columns],
            .count = {latest[i].value - self->earlier[i].value,
                      latest[i].enabled - MIN(self->earlier[i].enabled, latest[i].enabled),
                      latest[i].running - self->earlier[i].running},
            .cpu = self->settings->by_cpu ? (uint32_t)(i % self->columns) : CPU_UNKNOWN,
            .time = now - self->start,
            .elapsed = now - self->last_reading,
        };

        if (line.cpu == CPU_UNKNOWN ||
            (id_list_has(cpus->count ? cpus : all_cpus, line.cpu) &&
             (!line.event->cpus.count || id_list_has(&line.event->cpus, line.cpu))))
            counts_add_line(&self->out, &self->settings->style, &line);
    }
    self->last_reading = now;
}

static int start(struct counting *self, struct error *error)
{
    struct counting_settings *settings = self->settings;
    struct perf_handles *handles = &self->counters.handles;
    enum perf_start when = settings->delay ? START_LATER : START_ON_EXEC;

    if (counters_open(&self->counters, &settings->selection, &settings->scope, when, error) < 0)
        return error_result(error);
    if (settings->output) {
        self->fd = file_open_output(settings->output,
                                    settings->append ? EXISTING_APPEND : EXISTING_KEEP_AS_OLD, 0666,
                                    error);
        if (self->fd < 0)
            return self->fd;
    }
    scope_mention_children(&settings->scope);
    self->columns = 1;
    for (size_t i = 0; settings->by_cpu && i < handles->cpus.count; i++)
        self->columns = MAX(self->columns, handles->cpus.ids[i] + (size_t)1);
    self->counts = xcalloc(self->counters.count * self->columns, sizeof(struct count));
    self->earlier = xcalloc(self->counters.count * self->columns, sizeof(struct count));
    if (settings->delay) {
        if (workload_release(self->command, error) < 0)
            return error_result(error);
        wait_until(self, clock_now() + settings->delay);
    }
    self->start = self->last_reading = clock_now();
    counters_read(&self->counters, self->counts, self->columns); /* what ran early is left out */
    perf_handles_enable(handles);
    return workload_release(self->command, error);
}

static int count(struct counting *self, struct error *error)
{
    const struct counting_settings *settings = self->settings;
    uint64_t end = settings->timeout ? self->start + settings->timeout : UINT64_MAX;
    uint64_t next = self->start;

    add_heading(self);
    for (uint64_t done = 1;; done++) {
        /* After a stop, one long interval stands for those that were missed. */
        while (settings->interval && next <= self->last_reading)
            next += settings->interval;

        uint64_t until = settings->interval ? MIN(next, end) : end;

        if (!wait_until(self, until) || until == end || done == settings->max_intervals)
            break;
        add_counts(self);
        if (flush(self, error) < 0)
            return error_result(error);
    }
    perf_handles_disable(&self->counters.handles);
    add_counts(self);
    return 0;
}

/* As in perf, a command does not outlive the counting that the options end. */
static int end_command(struct counting *self)
{
    bool is_ended = self->command->released && !workload_has_ended(self->command);

    if (is_ended)
        kill(self->command->pid, SIGTERM);

    int status = workload_finish(self->command);

    return is_ended && !self->interrupts.ending && status == 128 + SIGTERM ? 0 : status;
}

static int prepare_command(struct counting *self, struct error *error)
{
    struct scope *scope = &self->settings->scope;

    if (!self->settings->command.argv)
        return 0;
    if (workload_prepare(&self->workload, &self->settings->command, error) < 0)
        return error_result(error);
    self->command = &self->workload;
    if (scope->pids.count + scope->tids.count == 0)
        scope->command = (uint32_t)self->workload.pid;
    return 0;
}

static int run(struct counting *self, int *status, struct error *error)
{
    struct scope *scope = &self->settings->scope;
    struct rusage usage;
    int result = targets_open(&self->targets, scope, self->command, error);
    bool has_targets = result == 0;

    interrupts_start(&self->interrupts, self->command, false);
    if (result == 0)
        result = start(self, error);
    if (result == 0)
        result = count(self, error);
    counters_close(&self->counters);
    if (self->command)
        *status = result < 0 ? workload_finish(self->command) : end_command(self);
    if (has_targets)
        targets_close(&self->targets);
    interrupts_stop(&self->interrupts);
    if (result < 0)
        return result;
    counts_add_times(&self->out, &self->settings->style, self->last_reading - self->start,
                     scope->command && !scope->system_wide && !getrusage(RUSAGE_CHILDREN, &usage)
                         ? &usage
                         : NULL);
    return flush(self, error);
}

int counting_run(struct counting_settings *settings)
{
    struct counting self = {.settings = settings, .fd = STDERR_FILENO};
    struct error error;
    int status = 0;

    if (settle_scope(settings, &error) < 0 || settle_events(&settings->selection, &error) < 0 ||
        prepare_command(&self, &error) < 0 || run(&self, &status, &error) < 0) {
        notice("%s", error.message);
        status = self.workload.cannot_run ?: EXIT_OWN_FAILURE;
    }
    if (self.fd > STDERR_FILENO)
        close(self.fd);
    free(self.counts);
    free(self.earlier);
    text_free(&self.out);
    return status;
}
