#include "view/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "format/json.h"
#include "record/chunks.h"
#include "view/registry.h"

struct summary {
    struct view view;
    struct writer *writer;
    struct summary_options options;
    struct map groups;
    struct map runtime_formats; /* by event type */
    struct operation_marks recursion;
    struct view *scheduling; /* or NULL */
    uint64_t lost, first_loss;
};

static struct summary *summary_of(struct view *view)
{
    return CONTAINER_OF(view, struct summary, view);
}

static uint64_t key_of(const struct summary *summary, const struct item *item)
{
    const struct record *record = item->record;

    if (summary->options.mode == SUMMARY_BY_THREAD)
        return ((uint64_t)record->pid << 32 | record->tid) ^ (uint64_t)item->stream->index << 56;
    return summary->options.mode == SUMMARY_BY_CGROUP ? record->cgroup : 0;
}

static struct summary_group *group_for(struct summary *summary, const struct item *item)
{
    uint64_t key = key_of(summary, item);
    struct summary_group *group = map_get(&summary->groups, key);

    if (UNLIKELY(!group)) {
        group = xcalloc(1, sizeof(*group));
        group->pid = item->record->pid;
        group->tid = item->record->tid;
        group->cgroup_id = item->record->cgroup;
        if (summary->options.mode == SUMMARY_BY_CGROUP && item->cgroup)
            group->cgroup = xstrdup(item->cgroup);
        map_put(&summary->groups, key, group);
    }
    if (summary->options.mode == SUMMARY_BY_THREAD)
        task_name_follow(&group->name, item);
    return group;
}

static void count_event(struct summary_group *group, const struct event_type *type)
{
    size_t place = 0;

    while (place < group->event_type_count && strcmp(group->events[place].name, type->name) != 0)
        place++;
    if (place == group->event_type_count)
        ARRAY_PUSH(group->events, group->event_type_count)->name = xstrdup(type->name);
    group->events[place].count++;
    /* The counts are kept sorted, so that the frequent ones are also found first. */
    for (; place > 0 && group->events[place].count > group->events[place - 1].count; place--) {
        struct event_count overtaken = group->events[place - 1];

        group->events[place - 1] = group->events[place];
        group->events[place] = overtaken;
    }
    group->event_count++;
    group->major_faults += type->kind == EVENT_MAJOR_FAULT;
    group->minor_faults += type->kind == EVENT_MINOR_FAULT;
}

static void count_runtime(struct summary *summary, const struct item *item)
{
    const struct event_type *type = item->event_type;
    struct event_format *format = map_get(&summary->runtime_formats, type->id);
    const struct chunk *text = format || strcmp(type->name, RUNTIME_EVENT) != 0
                                   ? NULL
                                   : record_find_chunk(type->definition, CHUNK_FORMAT);

    if (text && (format = event_format_parse(chunk_data(text), text->length)))
        map_put(&summary->runtime_formats, type->id, format);

    uint64_t runtime = format ? runtime_of_event(format, item) : 0;

    if (runtime)
        group_for(summary, item)->runtime += runtime;
}

static void count_unfinished(struct summary_group *group, const struct item *item)
{
    const struct record_enter *enter = item->operation->enter;
    struct unfinished_count row = {.abi = enter->abi};
    char buffer[32];
    size_t place = 0;

    snprintf(row.name, sizeof(row.name), "%s",
             syscall_name(enter->abi, enter->number, item->stream->session.machine, buffer));
    while (place < group->unfinished_count &&
           (group->unfinished[place].abi != row.abi ||
            strcmp(group->unfinished[place].name, row.name) != 0))
        place++;
    if (place == group->unfinished_count)
        *ARRAY_PUSH(group->unfinished, group->unfinished_count) = row;
    group->unfinished[place].count++;
}

static bool is_unfinished(const struct item *item)
{
    return item->kind == ITEM_FINISHED && item->operation->kind != OPERATION_FUNCTION &&
           !item->operation->exit && !item->operation->has_ended &&
           !operation_has_role(item->operation, ROLE_NEVER_RETURNS);
}

static void count_item(struct view *view, const struct item *item)
{
    struct summary *summary = summary_of(view);

    if (item->event_type && summary->options.runtime)
        count_runtime(summary, item);
    if (UNLIKELY(summary->scheduling != NULL))
        summary->scheduling->accept(summary->scheduling, item);
    if (UNLIKELY(item->event_type && item->operation)) {
        if (item->kind == ITEM_FINISHED)
            summary_count_function(group_for(summary, item), item, &summary->recursion);
    } else if (totals_take(item)) {
        totals_add(&group_for(summary, item)->totals, item);
    } else if (is_unfinished(item)) {
        count_unfinished(group_for(summary, item), item);
    } else if (item->kind == ITEM_EVENT || item->kind == ITEM_AUX) {
        count_event(group_for(summary, item), item->event_type);
    } else if (item_settles_name(item) && summary->options.mode == SUMMARY_BY_THREAD) {
        group_for(summary, item);
    } else if (item->kind == ITEM_LOST) {
        summary->first_loss = summary->lost ? summary->first_loss : item->time;
        summary->lost += RECORD_AS(lost, item->record)->count;
    }
}

/* As in perf, the busiest comes last, next to the prompt. */
static int busiest_last(const void *left, const void *right)
{
    const struct summary_group *a = *(struct summary_group *const *)left;
    const struct summary_group *b = *(struct summary_group *const *)right;
    uint64_t a_count = summary_group_count(a);
    uint64_t b_count = summary_group_count(b);

    if (a_count != b_count)
        return a_count < b_count ? -1 : 1;
    return a->tid < b->tid ? -1 : a->tid > b->tid;
}

static void add_opening(const struct summary *summary, const struct stream *stream, bool is_empty)
{
    struct text *text = writer_text(summary->writer);
    uint64_t origin = stream->origin ? stream->origin : stream->session.header.time;

    if (!summary->options.json) {
        text_add(text, "\n Summary of events:\n\n");
        if (is_empty)
            text_add(text, " none\n\n");
        if (summary->lost)
            text_printf(text, " LOST %" PRIu64 " events, which are not counted!\n\n",
                        summary->lost);
    } else if (summary->options.is_alone) {
        json_add_header(text, &stream->session, origin);
        if (summary->lost)
            text_printf(text, "{\"type\":\"lost\",\"ts\":%" PRId64 ",\"count\":%" PRIu64 "}\n",
                        (int64_t)(summary->first_loss - origin), summary->lost);
    }
}

static int print_groups(struct view *view, const struct stream *stream, struct error *error)
{
    struct summary *summary = summary_of(view);
    AUTO_FREE struct summary_group **groups = (void *)map_sorted(&summary->groups, busiest_last);
    struct text *text = writer_text(summary->writer);
    uint64_t all = 0;
    bool has_unfinished = false;

    for (size_t i = 0; i < summary->groups.count; i++) {
        all += summary_group_count(groups[i]);
        has_unfinished |= groups[i]->unfinished_count > 0;
    }
    add_opening(summary, stream, all == 0 && !has_unfinished && !summary->options.runtime);
    for (size_t i = 0; i < summary->groups.count; i++) {
        if (!summary_group_count(groups[i]) && !groups[i]->runtime && !groups[i]->unfinished_count)
            continue;
        if (summary->options.json)
            summary_add_json(text, groups[i], &summary->options);
        else
            summary_add_text(text, groups[i], all, &summary->options);
        writer_commit(summary->writer);
    }
    return summary->scheduling ? summary->scheduling->finish(summary->scheduling, stream, error)
                               : 0;
}

static void free_group(void *memory)
{
    AUTO_FREE struct summary_group *group = memory;

    for (size_t i = 0; i < group->event_type_count; i++)
        free(group->events[i].name);
    free(group->events);
    free(group->unfinished);
    free(group->cgroup);
    summary_free_functions(group);
    totals_free(&group->totals);
}

static void free_format(void *format)
{
    event_format_free(format);
}

static void free_summary(struct view *view)
{
    if (summary_of(view)->scheduling)
        summary_of(view)->scheduling->free(summary_of(view)->scheduling);
    operation_marks_free(&summary_of(view)->recursion);
    map_free(&summary_of(view)->groups, free_group);
    map_free(&summary_of(view)->runtime_formats, free_format);
    free(view);
}

static struct view *open_summary(const void *settings, const struct view_context *context,
                                 UNUSED struct error *error)
{
    const struct summary_options *options = settings;
    struct summary *summary = xcalloc(1, sizeof(*summary));

    summary->view = (struct view){
        .wants = {.totals_suffice = true, .context = options->mode == SUMMARY_BY_CGROUP},
        .accept = count_item,
        .finish = print_groups,
        .free = free_summary,
        .takes_context = options->runtime,
        .takes_functions = true,
    };
    summary->scheduling = options->runtime ? scheduling_view_new(context) : NULL;
    summary->writer = context->output;
    summary->options = *options;
    summary->options.json = context->json;
    summary->options.is_alone = !context->has_lines;
    if (options->mode == SUMMARY_DEFAULT)
        summary->options.mode = options->histogram ? SUMMARY_TOTAL : SUMMARY_BY_THREAD;
    return &summary->view;
}

static int request_summary(const void *settings, struct view_request *request,
                           UNUSED struct error *error)
{
    const struct summary_options *options = settings;

    if (options->with_lines)
        *request = (struct view_request){"-S", .lines = LINES_KEPT};
    else if (options->only || options->errnos || options->mode || options->histogram ||
             options->runtime)
        *request = (struct view_request){"-s", .lines = LINES_REPLACED};
    request->event = options->runtime ? RUNTIME_EVENT : NULL;
    request->needs_scheduling = options->runtime;
    return 0;
}

#define AT(field) offsetof(struct summary_options, field)

static const struct option_spec rows[] = {
    {'s', "summary", NULL, "show only totals for each syscall, at the end", OPTION_FLAG,
     .offset = AT(only)},
    {'S', "with-summary", NULL, "show the lines, and then the totals", OPTION_FLAG,
     .offset = AT(with_lines)},
    {0, "errno-summary", NULL, "totals, with a count for each errno", OPTION_FLAG,
     .offset = AT(errnos)},
    {0, "summary-mode", "thread|total|cgroup", "totals, grouped this way", OPTION_CHOICE, AT(mode),
     .min = SUMMARY_BY_THREAD},
    {0, "histogram", NULL, "totals, with each syscall's latencies drawn", OPTION_FLAG,
     .offset = AT(histogram)},
    {0, "sched", NULL, "totals, with each thread's time on a CPU, policy, affinity and worst wait",
     OPTION_FLAG, .offset = AT(runtime)},
};

const struct view_type summary_view_type = {OPTION_GROUP_OF(struct summary_options, "Totals", rows),
                                            request_summary, open_summary};
