#include "filter/matcher.h"

#include <sys/wait.h>

#include "base/alloc.h"
#include "filter/call_rules.h"
#include "filter/event_match.h"
#include "filter/path_match.h"

struct item_matcher {
    struct filter_options options;
    const struct selection *selection;
    struct decoders decoders; /* its own, since a view gets a copy of what was decoded here */
    struct call_rules *rules;
    struct path_match *paths; /* or NULL */
    struct event_match *events;
    bool judges_all_calls, has_expressions;
    bool needs_failure; /* so most calls are judged at a glance */
};

static bool call_matches(struct item_matcher *matcher, const struct item *item)
{
    const struct record_exit *exit = item->operation->exit;

    if (matcher->needs_failure && exit && exit->result >= 0)
        return false;
    if (!matcher->judges_all_calls) {
        const struct selector *selector =
            matcher->has_expressions ? selection_call(matcher->selection, item->operation->enter)
                                     : NULL;

        if (!selector || !selector->filter)
            return false;
    }
    return call_rules_judge(matcher->rules, item) == VERDICT_YES &&
           (!matcher->paths || path_match_passes(matcher->paths, item));
}

static bool function_matches(struct item_matcher *matcher, const struct item *item)
{
    struct event_choice choice = event_match_judge(matcher->events, item);

    return !choice.is_refused && !matcher->paths &&
           (matcher->judges_all_calls || (choice.selector && choice.selector->filter)) &&
           call_rules_judge(matcher->rules, item) == VERDICT_YES;
}

bool matcher_matches(struct item_matcher *matcher, const struct item *item)
{
    if (item->kind == ITEM_FINISHED || item->kind == ITEM_ENTERED)
        return (item->event_type ? function_matches : call_matches)(matcher, item);
    if (item->kind == ITEM_TASK)
        return item_shows_exit(item) && WIFSIGNALED(RECORD_AS(task, item->record)->status);
    if (item->kind != ITEM_EVENT || !matcher->has_expressions)
        return false;

    const struct selector *selector = event_match_judge(matcher->events, item).selector;

    return selector && selector->filter;
}

uint64_t matcher_patience(const struct item_matcher *matcher)
{
    const struct filter_options *options = &matcher->options;

    if (options->failures_only || options->errnos.count ||
        !(matcher->judges_all_calls || matcher->has_expressions))
        return 0;
    return MAX(options->min_duration, BLOCKED_AFTER);
}

void matcher_add_wants(const struct item_matcher *matcher, struct capture_wants *wants)
{
    if (matcher->paths)
        path_match_add_wants(matcher->paths, wants);
    call_rules_add_wants(matcher->rules, wants);
}

int matcher_finish(struct item_matcher *matcher, struct error *error)
{
    if (matcher->paths)
        path_match_report(matcher->paths);
    call_rules_report(matcher->rules);
    return event_match_check(matcher->events, error);
}

struct item_matcher *matcher_new(const struct filter_options *options, struct selection *selection,
                                 struct filter_options *rest, struct error *error)
{
    struct item_matcher *matcher = xcalloc(1, sizeof(*matcher));

    matcher->options = (struct filter_options){
        .min_duration = options->min_duration,
        .failures_only = options->failures_only,
        .errnos = options->errnos,
        .notes_tell_failures = options->notes_tell_failures,
        .paths = options->paths,
        .path_count = options->path_count,
        .peers = options->peers,
        .peer_count = options->peer_count,
        .replay = options->replay,
    };
    *rest = *options;
    rest->min_duration = rest->path_count = rest->peer_count = rest->errnos.count =
        rest->max_events = 0;
    rest->failures_only = false;
    rest->serves_matcher = selection->filters_only_mark = true;

    matcher->selection = selection;
    matcher->needs_failure =
        (options->failures_only || options->errnos.count) && !options->notes_tell_failures;
    matcher->judges_all_calls = options->min_duration || options->failures_only ||
                                options->errnos.count || options->path_count || options->peer_count;
    for (size_t i = 0; i < selection->count; i++)
        matcher->has_expressions |= selection->selectors[i].filter != NULL;
    matcher->paths = path_match_new(&matcher->options, &matcher->decoders);
    matcher->rules = call_rules_new(&matcher->options, selection, &matcher->decoders, error);
    matcher->events = matcher->rules ? event_match_new(&matcher->options, selection, error) : NULL;
    if (matcher->events)
        return matcher;
    matcher_free(matcher);
    return NULL;
}

void matcher_free(struct item_matcher *matcher)
{
    if (matcher->rules)
        call_rules_free(matcher->rules);
    if (matcher->events)
        event_match_free(matcher->events);
    if (matcher->paths)
        path_match_free(matcher->paths);
    decoders_free(&matcher->decoders);
    free(matcher);
}
