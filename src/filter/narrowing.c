#include "filter/narrowing.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "filter/call_plan.h"
#include "filter/event_match.h"
#include "filter/limits.h"
#include "filter/path_match.h"
#include "filter/task_match.h"
#include "record/chunks.h"

enum call_mark {
    MARK_UNDECIDED,
    MARK_PASSED,
    MARK_DROPPED,
};

struct narrower {
    const struct narrowing *narrowing;
    const struct selection *selection;
    struct task_match tasks; /* its scope is NULL if every task passes */
    struct call_rules *rules;
    struct path_match *paths; /* or NULL */
    struct event_match *events;
    struct limits limits;
    struct call_filter *filter;

    bool judges_calls;     /* by more than their number */
    bool source_can_judge; /* all that is asked of a call */
    bool calls_switch;
    bool shows_signals_and_exits;
    bool is_on, was_switched_on;
    uint64_t switched_on_at;
};

struct narrowing_sink {
    struct sink_relay relay;
    struct narrower *narrower;
    const struct selection *selection;
};

static bool is_in_scope(struct narrower *narrower, const struct item *item)
{
    return !narrower->tasks.scope || task_match_passes(&narrower->tasks, item);
}

static bool is_deep_enough(const struct narrower *narrower, const struct item *item)
{
    uint64_t missing = narrower->narrowing->least_stack;
    const struct chunk *frames = missing ? item_frames(item) : NULL;
    size_t position = 0;
    struct frame frame;

    while (missing && frames && frame_next(frames, &position, &frame))
        missing--;
    return missing == 0;
}

/* Returns whether the switch itself is inside what is shown. */
static bool flip(struct narrower *narrower, bool on, bool off, uint64_t time)
{
    if (narrower->is_on) {
        narrower->is_on = !off;
        return true;
    }
    narrower->is_on = on;
    narrower->was_switched_on |= on;
    narrower->switched_on_at = time;
    return on;
}

static bool names_call(const char *name, const struct call *call)
{
    char buffer[32];

    return name && call->syscall && strcmp(name, selectable_name(call->enter, "", buffer)) == 0;
}

static enum verdict judge_call(struct narrower *narrower, const struct item *item)
{
    const struct narrowing *narrowing = narrower->narrowing;
    const struct call *call = item->call;
    bool at_entry = item->kind == ITEM_CALL_ENTERED;
    bool is_on = narrower->is_on && call->entry_time >= narrower->switched_on_at;

    if (!is_in_scope(narrower, item))
        return VERDICT_NO;
    if (narrower->calls_switch && at_entry)
        is_on = flip(narrower, names_call(narrowing->switch_on, call),
                     names_call(narrowing->switch_off, call), item->time);
    if (!is_on)
        return VERDICT_NO;

    enum verdict verdict = call_rules_judge(narrower->rules, item);

    if (verdict != VERDICT_YES)
        return verdict;
    if ((narrower->paths && !path_match_passes(narrower->paths, item)) ||
        !is_deep_enough(narrower, item))
        return at_entry ? VERDICT_PENDING : VERDICT_NO;
    return VERDICT_YES;
}

static bool call_passes(struct narrower *narrower, const struct item *item)
{
    struct call *call = item->call;
    const struct selector *selector = selection_call(narrower->selection, call->enter);

    if (call->marks != MARK_UNDECIDED || !selector)
        return call->marks == MARK_PASSED;

    enum verdict verdict = judge_call(narrower, item);

    if (verdict == VERDICT_NO)
        call->marks = MARK_DROPPED;
    else if (verdict == VERDICT_YES &&
             (!narrower->limits.any || limits_take(&narrower->limits, selector, item)))
        call->marks = MARK_PASSED;
    return call->marks == MARK_PASSED;
}

static void pass_runtime(const struct item *item, uint64_t runtime, struct sink *next)
{
    struct record_totals totals = {.header = *item->record, .total = runtime};
    struct item report = *item;

    totals.header.type = RECORD_TOTALS;
    totals.header.size = sizeof(totals);
    report.kind = ITEM_TOTALS;
    report.record = &totals.header;
    next->accept(next, &report);
}

static void pass_event(struct narrower *narrower, const struct item *item, struct sink *next)
{
    struct event_choice choice = event_match_judge(narrower->events, item);

    if (!is_in_scope(narrower, item) ||
        !flip(narrower, choice.switches_on, choice.switches_off, item->time))
        return;
    if (choice.runtime)
        pass_runtime(item, choice.runtime, next);
    if (choice.is_shown && is_deep_enough(narrower, item) &&
        (!narrower->limits.any || limits_take(&narrower->limits, choice.selector, item)))
        next->accept(next, item);
}

static bool signal_or_exit_passes(struct narrower *narrower, const struct item *item)
{
    return narrower->shows_signals_and_exits && narrower->is_on &&
           !limits_are_spent(&narrower->limits) && is_in_scope(narrower, item);
}

static void pass_task(struct narrower *narrower, const struct item *item, struct sink *next)
{
    struct record_task news = *RECORD_AS(task, item->record);
    struct item silent = *item;

    if (narrower->tasks.scope)
        task_match_follow(&narrower->tasks, &news);
    if (news.change == TASK_EXITED && !signal_or_exit_passes(narrower, item)) {
        news.change = TASK_GONE;
        news.header.size = sizeof(news);
        silent.record = &news.header;
        item = &silent;
    }
    next->accept(next, item);
}

static bool passes(struct narrower *narrower, const struct item *item)
{
    if (item->call)
        return call_passes(narrower, item);
    switch (item->kind) {
    case ITEM_SIGNAL:
        return signal_or_exit_passes(narrower, item);
    case ITEM_LOST:
        return !limits_are_spent(&narrower->limits);
    default: /* The source that counted the totals has judged their calls. */
        return true;
    }
}

static void accept_item(struct sink *sink, const struct item *item)
{
    struct narrowing_sink *self = CONTAINER_OF(sink, struct narrowing_sink, relay.sink);

    if (item->kind == ITEM_TASK)
        pass_task(self->narrower, item, self->relay.next);
    else if (item->kind == ITEM_EVENT || item->kind == ITEM_AUX)
        pass_event(self->narrower, item, self->relay.next);
    else if (passes(self->narrower, item))
        self->relay.next->accept(self->relay.next, item);
}

static void accept_by_number(struct sink *sink, const struct item *item)
{
    struct narrowing_sink *self = CONTAINER_OF(sink, struct narrowing_sink, relay.sink);

    if (!item->call)
        accept_item(sink, item);
    else if (selection_call(self->selection, item->call->enter))
        self->relay.next->accept(self->relay.next, item);
}

static bool tick(struct sink *sink, uint64_t now)
{
    struct narrowing_sink *self = CONTAINER_OF(sink, struct narrowing_sink, relay.sink);

    return self->relay.next->tick(self->relay.next, now) &&
           !limits_are_spent(&self->narrower->limits);
}

static int finish(struct sink *sink, const struct stream *stream, struct error *error)
{
    struct narrowing_sink *self = CONTAINER_OF(sink, struct narrowing_sink, relay.sink);
    struct narrower *narrower = self->narrower;

    if (self->relay.next->finish(self->relay.next, stream, error) < 0)
        return error_result(error);
    if (narrower->tasks.scope && task_match_report(&narrower->tasks, error) < 0)
        return error_result(error);
    if (narrower->narrowing->switch_on && !narrower->was_switched_on)
        notice("%s never came, so --switch-on let nothing through", narrower->narrowing->switch_on);
    if (narrower->paths)
        path_match_report(narrower->paths);
    call_rules_report(narrower->rules);
    return event_match_check(narrower->events, error);
}

struct sink *narrower_sink_new(struct narrower *narrower, struct sink *next)
{
    struct narrowing_sink *self = xcalloc(1, sizeof(*self));
    struct capture_wants *wants = &self->relay.sink.wants;
    const struct scope *scope = narrower->tasks.scope;

    sink_relay_init(&self->relay, next);
    self->relay.sink.accept = narrower->judges_calls ? accept_item : accept_by_number;
    self->relay.sink.tick = tick;
    self->relay.sink.finish = finish;
    self->narrower = narrower;
    self->selection = narrower->selection;
    wants->signals &= narrower->shows_signals_and_exits;
    wants->ignored_signals &= narrower->shows_signals_and_exits;
    wants->totals_suffice &= narrower->source_can_judge;
    wants->context |= scope && (scope->by_uid || scope->cgroup_path);
    if (narrower->paths)
        path_match_add_wants(narrower->paths, wants);
    call_rules_add_wants(narrower->rules, wants);
    return &self->relay.sink;
}

static int check_switch(struct narrower *narrower, const char *name, struct error *error)
{
    if (!name || strchr(name, ':'))
        return 0;

    int32_t number = syscall_number(ABI_NATIVE, name);

    if (number < 0 || !selection_syscall(narrower->selection, ABI_NATIVE, number))
        return error_set(error, EINVAL,
                         "'%s' cannot be a switch; name a tracepoint or probe, such as "
                         "sched:sched_process_exec, or a syscall that is traced",
                         name);
    narrower->calls_switch = true;
    return 0;
}

static void plan_work(struct narrower *narrower)
{
    const struct narrowing *narrowing = narrower->narrowing;
    const struct selection *selection = narrower->selection;
    bool judges_here = narrower->paths || narrower->limits.any || narrowing->least_stack ||
                       narrowing->switch_on || narrowing->switch_off;
    bool is_exact = false;

    /* A switch must be seen even if it is not shown. */
    if (!narrowing->replay && !narrower->calls_switch)
        narrower->filter = call_filter_compile(narrower->rules, narrowing, selection, &is_exact);
    narrower->source_can_judge = is_exact && !judges_here;
    narrower->judges_calls = judges_here || narrower->tasks.scope || narrowing->least_duration ||
                             narrowing->failures_only || narrowing->errnos.count;
    for (size_t i = 0; i < selection->count; i++)
        narrower->judges_calls |= selection->selectors[i].filter != NULL;
}

struct narrower *narrower_new(const struct narrowing *narrowing, const struct selection *selection,
                              const struct scope *scope, struct error *error)
{
    struct narrower *narrower = xcalloc(1, sizeof(*narrower));

    narrower->narrowing = narrowing;
    narrower->selection = selection;
    narrower->is_on = !narrowing->switch_on;
    narrower->shows_signals_and_exits =
        narrowing->keep_signals_and_exits || selection->all_syscalls;
    if (scope && (!scope->system_wide || scope->excluded.count || scope_has_conditions(scope)))
        narrower->tasks = (struct task_match){.scope = scope, .replay = narrowing->replay};
    limits_init(&narrower->limits, narrowing->most_events, selection);
    narrower->paths = path_match_new(narrowing);
    narrower->rules = call_rules_new(narrowing, selection, error);
    narrower->events = narrower->rules ? event_match_new(narrowing, selection, error) : NULL;
    if (!narrower->events || check_switch(narrower, narrowing->switch_on, error) < 0 ||
        check_switch(narrower, narrowing->switch_off, error) < 0) {
        narrower_free(narrower);
        return NULL;
    }
    plan_work(narrower);
    return narrower;
}

const struct call_filter *narrower_call_filter(const struct narrower *narrower)
{
    return narrower->filter;
}

void narrower_free(struct narrower *narrower)
{
    if (narrower->rules)
        call_rules_free(narrower->rules);
    if (narrower->events)
        event_match_free(narrower->events);
    if (narrower->paths)
        path_match_free(narrower->paths);
    call_filter_free(narrower->filter);
    limits_free(&narrower->limits);
    task_match_free(&narrower->tasks);
    free(narrower);
}
