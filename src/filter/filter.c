#include "filter/filter.h"

#include <errno.h>
#include <sys/wait.h>

#include "abi/trapped.h"
#include "base/alloc.h"
#include "blocked.h"
#include "filter/call_plan.h"
#include "filter/event_match.h"
#include "filter/limits.h"
#include "filter/path_match.h"
#include "filter/task_match.h"
#include "model/functions.h"
#include "model/model.h"
#include "record/chunks.h"
#include "record/injected.h"

enum call_mark {
    MARK_UNDECIDED,
    MARK_PASSED,
    MARK_DROPPED,
};

struct filter_state {
    struct filter public;
    const struct filter_options *options;
    struct task_match tasks; /* its scope is NULL if every task passes */
    struct call_rules *rules;
    struct path_match *paths; /* or NULL */
    struct event_match *events;
    struct limits limits;
    struct call_filter *for_sources;
    struct operation_marks marks; /* enum call_mark */
    struct blocked_entries blocked;
    bool is_releasing; /* an entry that is being judged for the second time */

    bool source_can_judge; /* all that is asked of a call */
    bool calls_switch;
    bool shows_signals_and_exits;
    bool is_on, was_switched_on;
    uint64_t switched_on_at;

    bool has_range, has_span, was_in_range, is_past_range;
    uint64_t span_origin;
    struct time_span span;
    struct error range_failure;
};

static struct filter_state *state_of(const struct filter *filter)
{
    return CONTAINER_OF(filter, struct filter_state, public);
}

static bool is_in_scope(struct filter_state *state, const struct item *item)
{
    return !state->tasks.scope || task_match_passes(&state->tasks, item);
}

/* The origin is settled only by the first line. */
static void follow_time(struct filter_state *state, const struct item *item)
{
    const struct stream *stream = item->stream;

    if (!state->has_span || state->span_origin != stream->origin) {
        state->range_failure.code = 0;
        time_range_resolve(&state->options->range, stream->origin, stream->session.wall_offset,
                           &state->span, &state->range_failure);
    }
    state->has_span = true;
    state->span_origin = stream->origin;
    /* A call that began in the range gets a while to return. */
    state->is_past_range |= item->kind != ITEM_TASK && item->kind != ITEM_CONTEXT &&
                            item->time > state->span.last + BLOCKED_AFTER;
}

static bool is_in_range(struct filter_state *state, uint64_t time)
{
    bool is_in = !state->has_range || (time >= state->span.first && time <= state->span.last);

    state->was_in_range |= is_in;
    return is_in;
}

static bool is_deep_enough(const struct filter_state *state, const struct item *item)
{
    uint64_t missing = state->options->min_stack;
    const struct chunk *frames = missing ? item_frames(item) : NULL;
    size_t position = 0;
    struct frame frame;

    while (missing && frames && frame_next(frames, &position, &frame))
        missing--;
    return missing == 0;
}

/* Returns whether the switch itself is inside what is shown. */
static bool flip(struct filter_state *state, bool on, bool off, uint64_t time)
{
    if (state->is_on) {
        state->is_on = !off;
        return true;
    }
    state->is_on = on;
    state->was_switched_on |= on;
    state->switched_on_at = time;
    return on;
}

static bool names_call(const char *name, const struct operation *call)
{
    char buffer[32];

    return name && call->syscall && strcmp(name, selectable_name(call->enter, "", buffer)) == 0;
}

/* To strace, a call that seccomp trapped is a success. */
/* A kernel function goes with the syscall that it runs in. A user function, like an event, stays.
 */
static bool is_on_path(struct filter_state *state, const struct item *item)
{
    const struct operation *call = item->operation;

    if (!call->function)
        return path_match_passes(state->paths, item);
    if (!(call->enter->header.flags & CALL_IN_KERNEL))
        return true;

    struct item outer = *item;

    outer.kind = ITEM_ENTERED;
    outer.operation = task_syscall(item->task);
    return outer.operation && outer.operation->id < call->id && !function_is_in_interrupt(call) &&
           path_match_passes(state->paths, &outer);
}

static enum filter_verdict judge_call(struct filter_state *state, const struct item *item)
{
    const struct filter_options *options = state->options;
    const struct operation *call = item->operation;
    bool at_entry = item->kind == ITEM_ENTERED;
    bool is_on = state->is_on && call->entry_time >= state->switched_on_at;

    if (!is_in_scope(state, item))
        return VERDICT_NO;
    if (state->calls_switch && at_entry && !state->is_releasing)
        is_on = flip(state, names_call(options->switch_on, call),
                     names_call(options->switch_off, call), item->time);
    if (!is_on)
        return VERDICT_NO;
    if (!is_in_range(state, call->entry_time) &&
        (at_entry || !call->exit || !is_in_range(state, item->time)))
        return at_entry ? VERDICT_PENDING : VERDICT_NO;

    bool may_take_over = options->passes_thread_execs && at_entry &&
                         item->record->tid != item->record->pid &&
                         operation_has_role(call, ROLE_EXECUTES);

    if (options->hidden_statuses && !may_take_over &&
        (at_entry || options->hidden_statuses & operation_status(call)))
        return at_entry ? VERDICT_PENDING : VERDICT_NO;

    enum filter_verdict verdict = call_rules_judge(state->rules, item);

    if (verdict != VERDICT_YES)
        return verdict;

    /* A call was poked because it matched -P, and its path may now be another. */
    bool has_matched = call->enter->header.flags & INJECTED_POKE && !options->replay;

    if ((state->paths && !has_matched && !is_on_path(state, item)) || !is_deep_enough(state, item))
        return at_entry ? VERDICT_PENDING : VERDICT_NO;
    return VERDICT_YES;
}

/* A function is selected, and can be a switch, as its probe's event would. */
static enum filter_verdict judge_function(struct filter_state *state, const struct item *item,
                                          const struct selector **selector)
{
    struct event_choice choice = event_match_judge(state->events, item);

    *selector = choice.selector;
    if (item->kind == ITEM_ENTERED && !state->is_releasing && is_in_scope(state, item))
        flip(state, choice.switches_on, choice.switches_off, item->time);
    if (choice.is_pending)
        return VERDICT_PENDING;
    return choice.is_shown ? judge_call(state, item) : VERDICT_NO;
}

static enum call_mark mark_call(struct filter_state *state, const struct item *item)
{
    const struct selector *selector =
        selection_call(state->public.selection, item->operation->enter);
    enum filter_verdict verdict = item->operation->function ? judge_function(state, item, &selector)
                                  : state->options->only_callers ? VERDICT_PENDING
                                  : selector                     ? judge_call(state, item)
                                                                 : VERDICT_NO;

    if (verdict == VERDICT_YES &&
        (!state->limits.any || limits_take(&state->limits, selector, item)))
        return MARK_PASSED;
    return verdict == VERDICT_NO ? MARK_DROPPED : MARK_UNDECIDED;
}

bool filter_judge_operation(struct filter *filter, const struct item *item)
{
    struct filter_state *state = state_of(filter);
    uintptr_t mark = operation_marks_take(&state->marks, item->operation->id);

    if (UNLIKELY(state->has_range))
        follow_time(state, item);
    if (mark == MARK_UNDECIDED)
        mark = mark_call(state, item);
    if (state->blocked.wait && item->kind == ITEM_FINISHED) {
        blocked_remove(&state->blocked, item->operation);
    } else if (state->blocked.wait && mark == MARK_UNDECIDED && !state->is_releasing) {
        uint64_t due = blocked_add(&state->blocked, item);

        filter->release_at = MIN(filter->release_at, due);
    }
    if (item->kind == ITEM_FINISHED)
        return mark == MARK_PASSED;
    operation_marks_set(&state->marks, item->operation->id, mark);
    return mark == MARK_PASSED;
}

bool filter_pass_caller(struct filter *filter, const struct operation *syscall)
{
    struct filter_state *state = state_of(filter);

    if (!state->options->only_callers ||
        operation_marks_get(&state->marks, syscall->id) == MARK_PASSED)
        return false;
    operation_marks_take(&state->marks, syscall->id);
    operation_marks_set(&state->marks, syscall->id, MARK_PASSED);
    blocked_remove(&state->blocked, syscall);
    return true;
}

void filter_release_blocked(struct filter *filter, uint64_t now, struct view *view)
{
    struct filter_state *state = state_of(filter);

    filter->release_at = UINT64_MAX;
    state->is_releasing = true;
    filter->release_at = blocked_release(&state->blocked, now, view);
    state->is_releasing = false;
}

static enum filter_outcome judge_event(struct filter_state *state, const struct item *item)
{
    struct event_choice choice = event_match_judge(state->events, item);

    if (!is_in_scope(state, item) ||
        !flip(state, choice.switches_on, choice.switches_off, item->time) || choice.is_refused ||
        !is_in_range(state, item->time))
        return FILTER_DROPS;
    if (choice.is_shown && is_deep_enough(state, item) &&
        (!state->limits.any || limits_take(&state->limits, choice.selector, item)))
        return FILTER_SHOWS;
    return FILTER_HIDES;
}

static bool shows_signal_or_exit(struct filter_state *state, const struct item *item)
{
    /* A signal has a stack only if it is fatal. */
    bool is_death = item->kind == ITEM_TASK ? WIFSIGNALED(RECORD_AS(task, item->record)->status)
                                            : item_frames(item) != NULL;

    return (state->shows_signals_and_exits || (is_death && state->options->serves_matcher)) &&
           is_in_range(state, item->time) && state->is_on && (is_death || !state->options->quiet) &&
           !limits_are_spent(&state->limits) && is_in_scope(state, item);
}

static bool shows_gap(struct filter_state *state, const struct item *item)
{
    return state->options->min_gap && item_gap_length(item) >= state->options->min_gap &&
           (is_in_range(state, item->time) ||
            is_in_range(state, RECORD_AS(gap, item->record)->start)) &&
           state->is_on && is_in_scope(state, item) && is_deep_enough(state, item) &&
           (!state->limits.any || limits_take(&state->limits, NULL, item));
}

enum filter_outcome filter_judge(struct filter *filter, const struct item *item)
{
    struct filter_state *state = state_of(filter);

    if (state->options->only_samples)
        return sample_passes(&state->options->samples, item) ? FILTER_SHOWS : FILTER_DROPS;
    if (state->has_range)
        follow_time(state, item);
    switch (item->kind) {
    case ITEM_TASK:
        if (state->tasks.scope)
            task_match_follow(&state->tasks, item);
        if (item->record->time && !is_in_range(state, item->time))
            return FILTER_MUTES;
        if (item_replaces_leader(item) && state->options->quiet)
            return FILTER_HIDES;
        return item_shows_exit(item) && !shows_signal_or_exit(state, item) ? FILTER_HIDES
                                                                           : FILTER_SHOWS;
    case ITEM_EVENT:
    case ITEM_AUX:
        return judge_event(state, item);
    case ITEM_SIGNAL:
        return shows_signal_or_exit(state, item) ? FILTER_SHOWS : FILTER_DROPS;
    case ITEM_GAP:
        return shows_gap(state, item) ? FILTER_SHOWS : FILTER_DROPS;
    case ITEM_LOST:
        return limits_are_spent(&state->limits) || !is_in_range(state, item->time) ? FILTER_DROPS
                                                                                   : FILTER_SHOWS;
    default: /* The source that counted the totals has judged their calls. */
        return FILTER_SHOWS;
    }
}

bool filter_is_spent(const struct filter *filter)
{
    return limits_are_spent(&state_of(filter)->limits) || state_of(filter)->is_past_range;
}

int filter_finish(struct filter *filter, struct error *error)
{
    struct filter_state *state = state_of(filter);

    if (state->range_failure.code) {
        *error = state->range_failure;
        return error_result(error);
    }
    if (state->has_range && !state->was_in_range)
        notice("nothing lies between --from and --to; a bare number is milliseconds, as lines show "
               "them, and --wall-clock shows the times of day");
    if (state->tasks.scope && task_match_report(&state->tasks, error) < 0)
        return error_result(error);
    if (state->options->switch_on && !state->was_switched_on)
        notice("%s never came, so --switch-on let nothing through", state->options->switch_on);
    if (state->paths)
        path_match_report(state->paths);
    call_rules_report(state->rules);
    return event_match_check(state->events, error);
}

void filter_add_wants(const struct filter *filter, struct capture_wants *wants)
{
    const struct filter_state *state = state_of(filter);
    const struct scope *scope = state->tasks.scope;

    wants->signals &= state->shows_signals_and_exits;
    wants->ignored_signals &= state->shows_signals_and_exits;
    wants->totals_suffice &= state->source_can_judge && !state->options->min_gap;
    wants->bare_polls &= !filter->judges_calls;
    wants->context |= scope && (scope->by_uid || scope->cgroup_path);
    if (state->paths)
        path_match_add_wants(state->paths, wants);
    call_rules_add_wants(state->rules, wants);
}

static int check_switch(struct filter_state *state, const char *name, struct error *error)
{
    if (!name || (strchr(name, ':') && !starts_with(name, REQUEST_PREFIX)))
        return 0;

    int32_t number = syscall_number(ABI_NATIVE, name);

    if (number < 0 || !selection_syscall(state->public.selection, ABI_NATIVE, number))
        return error_set(error, EINVAL,
                         "'%s' cannot be a switch; name a tracepoint or probe, such as "
                         "sched:sched_process_exec, or a syscall that is traced",
                         name);
    state->calls_switch = true;
    return 0;
}

static void plan_work(struct filter_state *state)
{
    const struct filter_options *options = state->options;
    const struct selection *selection = state->public.selection;
    bool judges_here = state->paths || state->limits.any || options->min_stack ||
                       options->no_idle || options->switch_on || options->switch_off ||
                       options->hidden_statuses || state->has_range || options->only_callers;
    bool is_exact = false;

    /* The event of --switch-on or --switch-off must be seen even if it is not shown. */
    if (!options->replay && !state->calls_switch && !options->only_callers)
        state->for_sources = call_filter_compile(state->rules, options, selection, &is_exact);
    state->source_can_judge = is_exact && !judges_here;
    state->public.judges_calls =
        judges_here || options->min_duration || options->failures_only || options->errnos.count;
    for (size_t i = 0; i < selection->count && !options->serves_matcher; i++)
        state->public.judges_calls |= selection->selectors[i].filter != NULL;
    state->public.judges_operations = state->public.judges_calls || state->tasks.scope;
}

struct filter *filter_new(const struct filter_options *options, const struct selection *selection,
                          const struct scope *scope, struct decoders *decoders, struct error *error)
{
    struct filter_state *state = xcalloc(1, sizeof(*state));

    state->options = options;
    state->public.selection = selection;
    state->public.release_at = UINT64_MAX;
    state->blocked.wait = options->min_duration ? MAX(options->min_duration, BLOCKED_AFTER) : 0;
    state->has_range = time_range_is_set(&options->range);
    state->is_on = !options->switch_on;
    state->shows_signals_and_exits =
        options->keep_signals_and_exits || (selection->all_syscalls && !options->only_callers);
    if (scope && (!scope->system_wide || scope->excluded.count || scope_has_conditions(scope)))
        state->tasks = (struct task_match){.scope = scope, .replay = options->replay};
    limits_init(&state->limits, options->max_events, selection);
    state->paths = path_match_new(options, decoders);
    state->rules = call_rules_new(options, selection, decoders, error);
    state->events = state->rules ? event_match_new(options, selection, error) : NULL;
    if (!state->events || check_switch(state, options->switch_on, error) < 0 ||
        check_switch(state, options->switch_off, error) < 0) {
        filter_free(&state->public);
        return NULL;
    }
    plan_work(state);
    return &state->public;
}

const struct call_filter *filter_for_sources(const struct filter *filter)
{
    return state_of(filter)->for_sources;
}

void filter_free(struct filter *filter)
{
    AUTO_FREE struct filter_state *state = state_of(filter);

    if (state->rules)
        call_rules_free(state->rules);
    if (state->events)
        event_match_free(state->events);
    if (state->paths)
        path_match_free(state->paths);
    call_filter_free(state->for_sources);
    operation_marks_free(&state->marks);
    blocked_free(&state->blocked);
    task_match_free(&state->tasks);
    limits_free(&state->limits);
}
