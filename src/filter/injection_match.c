#include "filter/injection_match.h"

#include <errno.h>

#include "base/alloc.h"
#include "filter/call_rules.h"
#include "filter/path_match.h"
#include "filter/task_match.h"
#include "selection/injection.h"

struct rule_match {
    struct filter_options options;
    struct path_match *paths; /* or NULL */
    struct call_rules *filter;
};

struct injection_match {
    struct decoders decoders;
    struct filter_options no_options;
    struct call_rules *event_filters; /* those of -e */
    struct task_match tasks;
    struct stream stream;
    size_t count;
    struct rule_match rules[];
};

/* The call is judged as one that ended with no result, so that nothing waits for its return. */
static bool matches(void *matcher, size_t index, const struct record_enter *enter)
{
    struct injection_match *match = matcher;
    struct rule_match *rule = &match->rules[index];
    struct operation call = {.syscall = syscall_find(enter->abi, enter->number), .enter = enter};
    struct item item = {ITEM_FINISHED, .record = &enter->header, .comm = enter->header.comm,
                        .stream = &match->stream, .operation = &call};

    return task_match_passes(&match->tasks, &item) &&
           call_rules_judge(match->event_filters, &item) == VERDICT_YES &&
           call_rules_judge(rule->filter, &item) == VERDICT_YES &&
           (!rule->paths || path_match_passes(rule->paths, &item));
}

/* A rule has each -P and --peer before all rules or right after it. With none, it has all. */
static void choose_paths(struct filter_options *own, const struct filter_options *all,
                         const struct injection *injection, size_t index)
{
    size_t start = injection->rules[index]->paths_before;
    size_t end =
        index + 1 < injection->count ? injection->rules[index + 1]->paths_before : all->path_count;
    bool has_own = start < end;

    for (size_t i = 0; i < all->peer_count; i++)
        has_own |= all->peers[i].rules_before == index + 1;
    for (size_t i = 0; i < all->peer_count; i++)
        if (!has_own || !all->peers[i].rules_before || all->peers[i].rules_before == index + 1)
            *ARRAY_PUSH(own->peers, own->peer_count) = all->peers[i];
    for (size_t i = 0; i < all->path_count; i++)
        if (injection->as_strace || !has_own || i < injection->rules[0]->paths_before ||
            (i >= start && i < end))
            *ARRAY_PUSH(own->paths, own->path_count) = all->paths[i];
    own->paths_as_typed = all->paths_as_typed;
    own->descriptors = all->descriptors;
}

static int refuse_result(struct call_rules *filters, const struct injection_rule *rule,
                         struct error *error)
{
    for (enum abi abi = 0; abi < ABI_COUNT; abi++) {
        for (int32_t number = 0; number <= SYSCALL_NUMBERS; number++) {
            const struct bound_filter *bound = call_rules_find(filters, abi, number);

            if (bound && bound->uses_result && selection_syscall(&rule->calls, abi, number))
                return error_set(error, EINVAL,
                                 "the filter '%s' limits --inject %s, which acts before a call has "
                                 "a result; choose lines by their result with --failure or --errno",
                                 bound->filter->expression.source, rule->text);
        }
    }
    return 0;
}

struct injection_match *injection_match_new(const struct selection *selection,
                                            const struct filter_options *options,
                                            const struct scope *conditions, struct error *error)
{
    struct injection *injection = selection->injection;
    struct injection_match *match =
        xcalloc(1, sizeof(*match) + injection->count * sizeof(match->rules[0]));

    match->tasks.scope = conditions;
    match->event_filters = call_rules_new(&match->no_options, selection, &match->decoders, error);

    bool is_valid = match->event_filters;

    for (size_t i = 0; i < injection->count && is_valid; i++) {
        struct rule_match *rule = &match->rules[match->count++];

        choose_paths(&rule->options, options, injection, i);
        rule->paths = path_match_new(&rule->options, &match->decoders);
        rule->filter =
            call_rules_new(&rule->options, &injection->rules[i]->calls, &match->decoders, error);
        is_valid = rule->filter && refuse_result(rule->filter, injection->rules[i], error) == 0 &&
                   refuse_result(match->event_filters, injection->rules[i], error) == 0;
    }
    if (!is_valid) {
        injection_match_free(match);
        return NULL;
    }
    injection->matches = matches;
    return injection->matcher = match;
}

void injection_match_add_wants(const struct injection_match *match, struct capture_wants *wants)
{
    for (size_t i = 0; i < match->count; i++)
        call_rules_add_wants(match->rules[i].filter, wants);
}

void injection_match_free(struct injection_match *match)
{
    for (struct rule_match *rule = match->rules; rule < match->rules + match->count; rule++) {
        if (rule->filter)
            call_rules_free(rule->filter);
        if (rule->paths)
            path_match_free(rule->paths);
        free(rule->options.paths);
        free(rule->options.peers);
    }
    if (match->event_filters)
        call_rules_free(match->event_filters);
    task_match_free(&match->tasks);
    decoders_free(&match->decoders);
    free(match);
}
