/* Chooses which probes BPF serves and how they are attached, and describes their events. */
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/alloc.h"
#include "source/bpf/support.h"
#include "state.h"
#include "tracefs/probe/selector.h"
#include "tracefs/probe/transient.h"

/*
 * Up to these, places are attached one by one. A link's uprobes slow every process that maps the
 * file. On Linux 6.12, a link on few kernel functions follows only a few calls at once.
 */
enum {
    FEW_CALLS = 4,
    FEW_EVENTS = 16,
    FEW_IN_A_LIBRARY = 64,
};

#define KRETPROBE "r128" /* follows this many calls at once */

static int check_support(struct error *error)
{
    if (check_bpf_support(error) < 0)
        return error_result(error);
    if (lockdown_forbids_bpf() ||
        libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_loop, NULL) != 1)
        return explain_bpf_failure("run BPF programs at probes", ENOTSUP, error);
    return 0;
}

static enum probe_hookup choose_hookup(const struct bpf_probes *probes,
                                       const struct probe_definitions *list, bool needs_bpf,
                                       bool is_call)
{
    const struct probe_definition *first = list->items;
    bool is_for_all = probes->reader->scope.system_wide;
    bool is_library = first->path && !is_for_all && strstr(basename(first->path), ".so");

    if (list->count <= (is_library ? FEW_IN_A_LIBRARY : needs_bpf ? FEW_CALLS : FEW_EVENTS))
        return HOOKUP_SINGLE;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].semaphore || !(first->path || list->items[i].at_entry))
            return HOOKUP_SINGLE;
    if (!first->path)
        return hookup_works(HOOKUP_KPROBE_MULTI) ? HOOKUP_KPROBE_MULTI : HOOKUP_SINGLE;
    if (is_call && hookup_works(HOOKUP_UPROBE_SESSION))
        return HOOKUP_UPROBE_SESSION;
    /* Without a session, a process that is not traced has its return addresses replaced too. */
    if ((is_call || first->is_return) && !is_for_all && !probe_returns_are_safe(first->path))
        return HOOKUP_SINGLE;
    return hookup_works(HOOKUP_UPROBE_MULTI) ? HOOKUP_UPROBE_MULTI : HOOKUP_SINGLE;
}

/* A function that two selectors name would seem to call itself. */
static void drop_repeats(struct bpf_probes *probes, struct probe_definitions *list)
{
    size_t kept = 0, overruled = 0;
    const char *first = NULL;

    for (size_t i = 0; i < list->count; i++) {
        const struct probe_definition *item = &list->items[i];
        uint64_t file = item->path ? hash_bytes(item->path, strlen(item->path), 0) : 0;
        uint64_t place = hash_bytes(item->place, strlen(item->place), file);
        uint64_t whole = hash_bytes(item->arguments, strlen(item->arguments), place);

        if (!map_put(&probes->called, place, probes)) {
            map_put(&probes->called, whole + 1, probes);
            list->items[kept++] = *item;
        } else if (!map_get(&probes->called, whole + 1) && overruled++ == 0) {
            first = item->event;
        }
    }
    if (overruled)
        notice("two probes name %s%s with different arguments; a call shows those of --fields, or "
               "else of the first probe",
               first, overruled > 1 ? " and others" : "");
    list->count = kept;
}

static uint16_t output_for(struct bpf_probes *probes, const struct stack_request *stack)
{
    if (probes->output_count && !stack->depth)
        return 0;
    if (!probes->output_count && stack->depth)
        output_for(probes, &(struct stack_request){0});

    struct perf_event_spec *spec = perf_event_list_add(&probes->reader->events, "BPF's output");

    spec->is_for_every_task = true;
    spec->origin.kind = EVENT_TRACEPOINT;
    spec->origin.attr.type = PERF_TYPE_SOFTWARE;
    spec->origin.attr.config = PERF_COUNT_SW_BPF_OUTPUT;
    spec->origin.attr.sample_type = PERF_SAMPLE_IP;
    perf_ask_for_stack(&spec->origin, stack, true);
    *ARRAY_PUSH(probes->outputs, probes->output_count) = spec;
    return (uint16_t)(probes->output_count - 1);
}

/* Takes over `format`. */
static struct perf_event_spec *add_event(struct bpf_probes *probes, const struct selector *selector,
                                         const char *name, char *format, uint16_t id)
{
    struct perf_event_spec *spec = perf_event_list_add(&probes->reader->events, name);

    spec->selector = selector;
    spec->is_made_by_bpf = true;
    spec->format_text = format;
    spec->origin.kind = EVENT_TRACEPOINT;
    spec->origin.attr.type = PERF_TYPE_TRACEPOINT;
    spec->origin.attr.config = id;
    return spec;
}

/* Puts the probes in tracefs without their arguments, and takes refused ones off the list. */
static int install_bare(struct bpf_probes *probes, struct probe_definitions *list, bool as_returns,
                        struct probe_definitions *bare, struct error *error)
{
    struct perf_event_list *events = &probes->reader->events;
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++) {
        struct probe_definition *item = ARRAY_PUSH(bare->items, bare->count);

        *item = list->items[i];
        item->arguments = "";
        if (as_returns || item->is_return)
            item->kind = item->path ? "r" : KRETPROBE;
        if (as_returns) {
            item->optional = false;
            item->event = probe_printf(&bare->arena, "weft_return_%zu", probes->plans.count + i);
        }
    }
    if (transient_probes_install(events->probes, bare, events->progress, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < list->count && !as_returns; i++)
        if (kept < bare->count && list->items[i].event == bare->items[kept].event)
            list->items[kept++] = list->items[i];
    list->count = bare->count;
    return 0;
}

static int add_bare_events(struct bpf_probes *probes, struct place_group *group,
                           struct probe_definitions *bare, enum hit_phase phase,
                           struct error *error)
{
    for (size_t i = 0; i < bare->count; i++) {
        const char *name = probe_definition_name(&bare->items[i], &bare->arena);

        if (!(probes->places[group->first + i].bare[phase] =
                  perf_event_list_add_tracepoint(&group->bare, name, error)))
            return error_result(error);
    }
    return 0;
}

static int plan_places(struct bpf_probes *probes, const struct probe_definitions *list,
                       bool is_call, struct error *error)
{
    struct probe_plans *plans = &probes->plans;
    size_t first = plans->count, first_fetch = plans->fetch_count;

    probes->places = xrealloc(probes->places, first + list->count, sizeof(*probes->places));
    for (size_t i = 0; i < list->count; i++) {
        struct served_place *place = &probes->places[first + i];

        *place = (struct served_place){.offset = list->items[i].offset};
        if (probe_plans_add(plans, &list->items[i], is_call, &place->event, error) == 0)
            continue;
        while (plans->count > first)
            free(probes->places[--plans->count].event.format);
        plans->fetch_count = first_fetch;
        return error_result(error);
    }
    return 0;
}

static struct place_group *add_group(struct bpf_probes *probes, const struct selector *selector,
                                     struct probe_definitions *list, enum probe_hookup hookup)
{
    const struct probe_selector *probe = selector->probe;
    struct place_group *group = ARRAY_PUSH(probes->groups, probes->group_count);
    uint16_t output = output_for(probes, &selector->stack);

    *group = (struct place_group){.hookup = hookup,
                                  .first = probes->plans.count - list->count,
                                  .count = list->count,
                                  .path = list->items->path ? xstrdup(list->items->path) : NULL,
                                  .is_call = probe->resolve.pairs,
                                  .is_return = list->items->is_return};
    for (size_t i = 0; i < list->count; i++) {
        struct served_place *place = &probes->places[group->first + i];
        struct probe_plan *plan = &probes->plans.plans[group->first + i];

        plan->output = output;
        place->spec =
            add_event(probes, selector,
                      probe_printf(&list->arena, "%s:%s", probe->kind, list->items[i].event),
                      place->event.format, plan->type);
        place->spec->type_flags = (uint16_t)((group->path ? 0 : PROBE_IN_KERNEL) |
                                             (list->items[i].has_result ? PROBE_HAS_RESULT : 0) |
                                             (probe->resolve.members ? PROBE_HAS_MEMBERS : 0));
    }
    return group;
}

static int explain_need(const struct probe_selector *probe, struct error *error)
{
    return error_set(error, error->code, "%s BPF: %s",
                     probe->resolve.members ? "--fields fetches with" : "--calls fetches with",
                     error->message);
}

int bpf_probes_take(struct bpf_probes *probes, const struct selector *selector,
                    struct probe_definitions *list, struct error *error)
{
    const struct probe_selector *probe = selector->probe;
    bool is_call = probe->resolve.pairs, needs_bpf = probe_selector_needs_bpf(probe);
    SCOPED(probe_definitions_free) struct probe_definitions entries = {0}, returns = {0};

    if (is_call)
        drop_repeats(probes, list);
    if (!list->count || (!needs_bpf && (selector->filter || list->count <= FEW_EVENTS)))
        return !list->count;
    /* Only a return probe in tracefs gets the hidden one on its entry that stacks need. */
    if (!needs_bpf && list->items->path && list->items->is_return &&
        reader_follows_return_addresses(probes->reader))
        return 0;
    if (check_support(error) < 0)
        return needs_bpf ? explain_need(probe, error) : 0;

    enum probe_hookup hookup = choose_hookup(probes, list, needs_bpf, is_call);

    if (hookup == HOOKUP_SINGLE && !needs_bpf)
        return 0;
    if (hookup == HOOKUP_SINGLE &&
        (install_bare(probes, list, false, &entries, error) < 0 ||
         (is_call && install_bare(probes, list, true, &returns, error) < 0)))
        return error_result(error);
    if (plan_places(probes, list, is_call, error) < 0)
        return needs_bpf ? explain_need(probe, error) : 0;

    struct place_group *group = add_group(probes, selector, list, hookup);

    if (hookup != HOOKUP_SINGLE && group->path && !probes->reader->scope.system_wide &&
        strstr(basename(group->path), ".so"))
        notice("these %zu probes slow every process that uses %s; up to %d slow only the traced",
               list->count, group->path, FEW_IN_A_LIBRARY);
    if (add_bare_events(probes, group, &entries, group->is_return, error) < 0 ||
        add_bare_events(probes, group, &returns, HIT_RETURN, error) < 0)
        return error_result(error);
    return 1;
}

void bpf_probes_take_scheduling(struct bpf_probes *probes, const struct selector *selector)
{
    struct text format = {0};
    struct error error;

    if (probes->scheduling)
        return;
    if (check_support(&error) < 0)
        return notice("--sched shows only the time on a CPU here: %s", error.message);
    add_format_head(&format, strchr(selector->text, ':') + 1, SCHEDULING_FORMAT_ID);
    text_add(&format,
             "\n\tfield:u32 policy;\toffset:8;\tsize:4;\tsigned:0;\n"
             "\tfield:s32 prio;\toffset:12;\tsize:4;\tsigned:1;\n"
             "\tfield:u64 migrations;\toffset:16;\tsize:8;\tsigned:0;\n"
             "\tfield:u64 worst_wait;\toffset:24;\tsize:8;\tsigned:0;\n"
             "\tfield:__data_loc char[] cpus;\toffset:32;\tsize:4;\tsigned:1;\n\n"
             "print fmt: \"policy=%u prio=%d migrations=%Lu worst_wait=%Lu cpus=%s\", REC->policy, "
             "REC->prio, REC->migrations, REC->worst_wait, __get_str(cpus)\n"
             "\nenum policy: OTHER=0 FIFO=1 RR=2 BATCH=3 IDLE=5 DEADLINE=6 EXT=7");
    output_for(probes, &(struct stack_request){0});
    probes->scheduling =
        add_event(probes, selector, selector->text, text_take(&format), SCHEDULING_FORMAT_ID);
}
