/* A summary as text, with the columns of perf trace and two percentiles. */
#include "view/summary.h"

#include <inttypes.h>
#include <math.h>

#include "abi/table.h"
#include "base/alloc.h"
#include "base/escape.h"
#include "proc/cgroups.h"
#include "view/histogram.h"

static double milliseconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / (double)NS_PER_MS;
}

static void add_title(struct text *text, const struct summary_group *group, enum summary_mode mode)
{
    char container[CONTAINER_ID_SIZE];

    if (mode == SUMMARY_BY_THREAD) {
        escape_plain(text, group->name.comm, strlen(group->name.comm));
        text_printf(text, " (%d)", (int32_t)group->tid);
    } else if (mode == SUMMARY_TOTAL) {
        text_add(text, "total");
    } else if (group->cgroup) {
        text_add(text, "cgroup ");
        escape_plain(text, group->cgroup, strlen(group->cgroup));
        if (cgroup_container_id(group->cgroup, container))
            text_printf(text, " (container %.12s)", container);
    } else if (group->cgroup_id) {
        text_printf(text, "cgroup with id %" PRIu64, group->cgroup_id);
    } else {
        text_add(text, "unknown cgroup");
    }
}

static void add_heading(struct text *text, const struct summary_group *group, uint64_t all,
                        const struct summary_options *options)
{
    uint64_t count = summary_group_count(group);

    text_add_char(text, ' ');
    add_title(text, group, options->mode);
    text_printf(text, ", %" PRIu64 " events, %.1f%%", count,
                all ? 100 * (double)count / (double)all : 0);
    if (group->major_faults)
        text_printf(text, ", %" PRIu64 " majfaults", group->major_faults);
    if (group->minor_faults)
        text_printf(text, ", %" PRIu64 " minfaults", group->minor_faults);
    if (options->runtime)
        text_printf(text, ", %.3f msec on CPU", milliseconds(group->runtime));
    text_add(text, "\n\n");
}

/* Where a group mixes ABIs, those after the first are named. */
static void add_name(struct text *text, const struct call_totals *row, bool with_abi, size_t width)
{
    size_t start = text->length;

    text_printf(text, "   %s%s%s", row->name, with_abi ? "/" : "",
                with_abi ? abi_name(row->abi) : "");
    text_add_repeated(text, ' ', width + 3 - MIN(text->length - start, width + 3));
}

static void add_numbers(struct text *text, const struct call_totals *row)
{
    const struct durations *durations = &row->durations;
    double mean = (double)durations->total / (double)durations->count;
    /* As in perf, "stddev" is that of the mean, as a share of it. */
    double spread = durations_deviation(durations) / sqrt((double)durations->count);

    text_printf(text, " %9" PRIu64 " %7" PRIu64 " %10.3f %9.3f %9.3f %9.3f %7.2f%% %9.3f %9.3f\n",
                durations->count, row->errors, milliseconds(durations->total),
                milliseconds(durations->shortest), mean / (double)NS_PER_MS,
                milliseconds(durations->longest), mean > 0 ? 100 * spread / mean : 0,
                milliseconds(durations_percentile(durations, 50)),
                milliseconds(durations_percentile(durations, 99)));
}

static void add_errnos(struct text *text, const struct call_totals *row)
{
    for (size_t i = 0; i < row->errno_count; i++) {
        const struct errno_count *failure = &row->errnos[i];

        if (errno_name(failure->number))
            text_printf(text, "       %s", errno_name(failure->number));
        else
            text_printf(text, "       errno %d", failure->number);
        text_printf(text, ": %" PRIu64 "\n", failure->count);
    }
}

static void add_calls(struct text *text, const struct totals *totals,
                      const struct summary_options *options)
{
    AUTO_FREE struct call_totals **rows = totals_sorted(totals);
    size_t count = totals->calls.count;
    size_t width = 15;
    enum abi main_abi = ABI_OTHER;

    for (size_t i = 0; i < count; i++)
        main_abi = MIN(main_abi, rows[i]->abi);
    for (size_t i = 0; i < count; i++)
        width = MAX(width, strlen(rows[i]->name) +
                               (rows[i]->abi != main_abi ? 1 + strlen(abi_name(rows[i]->abi)) : 0));
    text_printf(text,
                "   %-*s     calls  errors      total       min       avg       max   stddev"
                "       p50       p99\n"
                "   %-*s                       (msec)    (msec)    (msec)    (msec)      (%%)"
                "    (msec)    (msec)\n   ",
                (int)width, "syscall", (int)width, "");
    text_add_repeated(text, '-', width);
    text_add(text, " --------- ------- ---------- --------- --------- --------- --------"
                   " --------- ---------\n");
    for (size_t i = 0; i < count; i++) {
        add_name(text, rows[i], rows[i]->abi != main_abi, width);
        add_numbers(text, rows[i]);
        if (options->errnos)
            add_errnos(text, rows[i]);
    }
    for (size_t i = 0; i < count && options->histogram; i++) {
        struct histogram histogram = histogram_of(&rows[i]->durations);

        text_add_char(text, '\n');
        add_name(text, rows[i], rows[i]->abi != main_abi, 0);
        text_add(text, ":\n");
        histogram_add_text(text, &histogram);
    }
    text_add_char(text, '\n');
}

static void add_functions(struct text *text, const struct summary_group *group,
                          const struct summary_options *options)
{
    AUTO_FREE struct function_totals **rows = summary_sorted_functions(group);
    size_t count = group->functions.count, width = 15;

    for (size_t i = 0; i < count; i++)
        width = MAX(width, strlen(rows[i]->name));
    text_printf(text,
                "   %-*s     calls  errors      total        own       min       avg       max"
                "       p50       p99\n"
                "   %-*s                       (msec)     (msec)    (msec)    (msec)    (msec)"
                "    (msec)    (msec)\n   ",
                (int)width, "function", (int)width, "");
    text_add_repeated(text, '-', width);
    text_add(text, " --------- ------- ---------- ---------- --------- --------- ---------"
                   " --------- ---------\n");
    for (size_t i = 0; i < count; i++) {
        const struct durations *durations = &rows[i]->calls.durations;

        text_add(text, "   ");
        escape_plain(text, rows[i]->name, strlen(rows[i]->name));
        text_add_repeated(text, ' ', width - strlen(rows[i]->name));
        text_printf(text, " %9" PRIu64 " %7" PRIu64 " %10.3f %10.3f %9.3f %9.3f %9.3f %9.3f %9.3f",
                    durations->count, rows[i]->calls.errors, milliseconds(rows[i]->total),
                    milliseconds(rows[i]->own), milliseconds(durations->shortest),
                    milliseconds(durations->total / MAX(durations->count, 1)),
                    milliseconds(durations->longest),
                    milliseconds(durations_percentile(durations, 50)),
                    milliseconds(durations_percentile(durations, 99)));
        if (rows[i]->unfinished)
            text_printf(text, "  and %" PRIu64 " with no return", rows[i]->unfinished);
        text_add_char(text, '\n');
        if (options->errnos)
            add_errnos(text, &rows[i]->calls);
    }
    for (size_t i = 0; i < count && options->histogram; i++) {
        struct histogram histogram = histogram_of(&rows[i]->calls.durations);

        text_add(text, "\n   ");
        escape_plain(text, rows[i]->name, strlen(rows[i]->name));
        text_add(text, ":\n");
        histogram_add_text(text, &histogram);
    }
    text_add_char(text, '\n');
}

static void add_events(struct text *text, const struct summary_group *group)
{
    text_add(text, "       count  event\n   ---------  -----\n");
    for (size_t i = 0; i < group->event_type_count; i++) {
        text_printf(text, "   %9" PRIu64 "  ", group->events[i].count);
        escape_plain(text, group->events[i].name, strlen(group->events[i].name));
        text_add_char(text, '\n');
    }
    text_add_char(text, '\n');
}

void summary_add_text(struct text *text, const struct summary_group *group, uint64_t all,
                      const struct summary_options *options)
{
    add_heading(text, group, all, options);
    if (group->totals.count)
        add_calls(text, &group->totals, options);
    if (group->function_calls)
        add_functions(text, group, options);
    for (size_t i = 0; i < group->unfinished_count; i++)
        text_printf(text, "   never returned: %s (%" PRIu64 ")\n%s", group->unfinished[i].name,
                    group->unfinished[i].count, i + 1 == group->unfinished_count ? "\n" : "");
    if (group->event_count > group->major_faults + group->minor_faults)
        add_events(text, group);
}
