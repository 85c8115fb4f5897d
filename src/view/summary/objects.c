/* A summary as JSON Lines: an object for each row. */
#include "view/summary.h"

#include <math.h>
#include <stdlib.h>

#include "abi/table.h"
#include "format/json.h"
#include "proc/cgroups.h"
#include "view/histogram.h"

static void add_count(struct text *text, const char *key, uint64_t count)
{
    json_add_key(text, key);
    json_add_unsigned(text, count);
}

static void add_word(struct text *text, const char *key, const char *word)
{
    json_add_key(text, key);
    json_add_string(text, word);
}

static void begin_row(struct text *text, const char *type, const struct summary_group *group,
                      enum summary_mode mode)
{
    char container[CONTAINER_ID_SIZE];

    text_printf(text, "{\"type\":\"%s\"", type);
    if (mode == SUMMARY_BY_THREAD) {
        text_printf(text, ",\"pid\":%d,\"tid\":%d", (int32_t)group->pid, (int32_t)group->tid);
        add_word(text, "comm", group->name.comm);
    }
    if (group->cgroup)
        add_word(text, "cgroup", group->cgroup);
    if (cgroup_container_id(group->cgroup, container))
        add_word(text, "container", container);
}

static void add_call(struct text *text, const struct call_totals *row, uint64_t total,
                     bool with_histogram)
{
    const struct durations *durations = &row->durations;

    add_count(text, "calls", durations->count);
    add_count(text, "errors", row->errors);
    add_count(text, "total", total);
    add_count(text, "min", durations->shortest);
    add_count(text, "avg", durations->total / MAX(durations->count, 1));
    add_count(text, "max", durations->longest);
    add_count(text, "stddev", (uint64_t)llround(durations_deviation(durations)));
    add_count(text, "p50", durations_percentile(durations, 50));
    add_count(text, "p99", durations_percentile(durations, 99));
    text_add(text, ",\"errnos\":{");
    for (size_t i = 0; i < row->errno_count; i++) {
        const char *name = errno_name(row->errnos[i].number);

        if (name)
            json_add_key(text, name);
        else
            text_printf(text, "%s\"%d\":", i ? "," : "", row->errnos[i].number);
        json_add_unsigned(text, row->errnos[i].count);
    }
    text_add_char(text, '}');
    if (with_histogram) {
        struct histogram histogram = histogram_of(durations);

        json_add_key(text, "histogram");
        histogram_add_json(text, &histogram);
    }
    text_add(text, "}\n");
}

static void add_functions(struct text *text, const struct summary_group *group,
                          const struct summary_options *options)
{
    struct function_totals **rows = summary_sorted_functions(group);

    for (size_t i = 0; i < group->functions.count; i++) {
        begin_row(text, "function_summary", group, options->mode);
        add_word(text, "name", rows[i]->name);
        add_count(text, "own", rows[i]->own);
        add_count(text, "unfinished", rows[i]->unfinished);
        add_call(text, &rows[i]->calls, rows[i]->total, options->histogram);
    }
    free(rows);
}

void summary_add_json(struct text *text, const struct summary_group *group,
                      const struct summary_options *options)
{
    struct call_totals **rows = totals_sorted(&group->totals);

    for (size_t i = 0; i < group->totals.calls.count; i++) {
        begin_row(text, "summary", group, options->mode);
        add_word(text, "name", rows[i]->name);
        add_word(text, "abi", abi_name(rows[i]->abi));
        add_call(text, rows[i], rows[i]->durations.total, options->histogram);
    }
    free(rows);
    add_functions(text, group, options);
    for (size_t i = 0; i < group->unfinished_count; i++) {
        begin_row(text, "unfinished", group, options->mode);
        add_word(text, "name", group->unfinished[i].name);
        add_word(text, "abi", abi_name(group->unfinished[i].abi));
        add_count(text, "unfinished", group->unfinished[i].count);
        text_add(text, "}\n");
    }
    for (size_t i = 0; i < group->event_type_count; i++) {
        begin_row(text, "summary", group, options->mode);
        add_word(text, "name", group->events[i].name);
        add_count(text, "events", group->events[i].count);
        text_add(text, "}\n");
    }
    if (options->runtime) {
        begin_row(text, "summary", group, options->mode);
        add_count(text, "runtime", group->runtime);
        text_add(text, "}\n");
    }
}
