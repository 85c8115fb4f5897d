#include "view/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "format/json.h"
#include "record/chunks.h"

struct summary {
    struct sink sink;
    struct writer *writer;
    struct summary_options options;
    struct map groups;
    uint64_t lost, first_loss;
};

static struct summary *summary_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct summary, sink);
}

static uint64_t key_of(const struct summary *summary, const struct record *record)
{
    if (summary->options.mode == SUMMARY_BY_THREAD)
        return (uint64_t)record->pid << 32 | record->tid;
    return summary->options.mode == SUMMARY_BY_CGROUP ? record->cgroup : 0;
}

static struct summary_group *group_for(struct summary *summary, const struct item *item)
{
    uint64_t key = key_of(summary, item->record);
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
    /* Keeps them sorted, so that the frequent ones are also found first. */
    for (; place > 0 && group->events[place].count > group->events[place - 1].count; place--) {
        struct event_count overtaken = group->events[place - 1];

        group->events[place - 1] = group->events[place];
        group->events[place] = overtaken;
    }
    group->event_count++;
    group->major_faults += type->kind == EVENT_MAJOR_FAULT;
    group->minor_faults += type->kind == EVENT_MINOR_FAULT;
}

static void count_item(struct sink *sink, const struct item *item)
{
    struct summary *summary = summary_of(sink);

    if (item->kind == ITEM_TOTALS && RECORD_AS(totals, item->record)->count == 0) {
        group_for(summary, item)->runtime += RECORD_AS(totals, item->record)->total;
    } else if (totals_take(item)) {
        totals_add(&group_for(summary, item)->totals, item);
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
    uint64_t a_count = a->totals.count + a->event_count;
    uint64_t b_count = b->totals.count + b->event_count;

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

static int print_groups(struct sink *sink, const struct stream *stream, struct error *error UNUSED)
{
    struct summary *summary = summary_of(sink);
    struct summary_group **groups = (void *)map_sorted(&summary->groups, busiest_last);
    struct text *text = writer_text(summary->writer);
    uint64_t all = 0;

    for (size_t i = 0; i < summary->groups.count; i++)
        all += groups[i]->totals.count + groups[i]->event_count;
    add_opening(summary, stream, all == 0 && !summary->options.runtime);
    for (size_t i = 0; i < summary->groups.count; i++) {
        if (!groups[i]->totals.count && !groups[i]->event_count && !groups[i]->runtime)
            continue;
        if (summary->options.json)
            summary_add_json(text, groups[i], &summary->options);
        else
            summary_add_text(text, groups[i], all, &summary->options);
        writer_commit(summary->writer);
    }
    free(groups);
    writer_flush(summary->writer);
    return 0;
}

static void free_group(void *memory)
{
    struct summary_group *group = memory;

    for (size_t i = 0; i < group->event_type_count; i++)
        free(group->events[i].name);
    free(group->events);
    free(group->cgroup);
    totals_free(&group->totals);
    free(group);
}

static void free_summary(struct sink *sink)
{
    map_free(&summary_of(sink)->groups, free_group);
    free(sink);
}

struct sink *summary_sink_new(struct writer *writer, const struct summary_options *options)
{
    struct summary *summary = xcalloc(1, sizeof(*summary));

    summary->sink =
        (struct sink){{.totals_suffice = true, .context = options->mode == SUMMARY_BY_CGROUP},
                      count_item,
                      sink_goes_on,
                      print_groups,
                      free_summary};
    summary->writer = writer;
    summary->options = *options;
    if (options->mode == SUMMARY_DEFAULT)
        summary->options.mode = options->histogram ? SUMMARY_TOTAL : SUMMARY_BY_THREAD;
    return &summary->sink;
}
