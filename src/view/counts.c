#include "view/counts.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/escape.h"
#include "format/json.h"
#include "format/words.h"

/* One line's figures, whatever the format. */
struct figures {
    char value[32];
    const char *unit;
    double running_percent;
    double rate;
    const char *rate_unit;
};

static struct figures figures_of(const struct count_line *line)
{
    static const char *const rate_units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    const struct perf_event_attr *attributes = &line->event->origin.attr;
    const struct count *count = &line->count;
    bool was_shared = count->running < count->enabled;
    double share = was_shared ? (double)count->running / (double)count->enabled : 1;
    double value = share > 0 ? (double)count->value / share : 0;
    struct figures figures = {.unit = "", .running_percent = 100 * share};
    size_t scale = 0;

    figures.rate = value / (double)MAX(line->elapsed, 1);
    if (attributes->type == PERF_TYPE_SOFTWARE && attributes->config <= PERF_COUNT_SW_TASK_CLOCK) {
        snprintf(figures.value, sizeof(figures.value), "%.2f", value / (double)NS_PER_MS);
        figures.unit = "msec";
        figures.rate_unit = "CPUs utilized";
        return figures;
    }
    if (!was_shared)
        snprintf(figures.value, sizeof(figures.value), "%" PRIu64, count->value);
    else if (share > 0)
        snprintf(figures.value, sizeof(figures.value), "%.0f", value);
    else
        snprintf(figures.value, sizeof(figures.value), "<not counted>");
    for (figures.rate *= (double)NS_PER_SECOND;
         figures.rate >= 1000 && scale + 1 < ARRAY_SIZE(rate_units); scale++)
        figures.rate /= 1000;
    figures.rate_unit = rate_units[scale];
    return figures;
}

static void add_json(struct text *out, const struct count_style *style,
                     const struct count_line *line, const struct figures *figures)
{
    text_add_char(out, '{');
    if (style->in_intervals) {
        json_add_key(out, "interval");
        format_seconds(out, line->time, 0, 9);
    }
    if (line->cpu != CPU_UNKNOWN) {
        json_add_key(out, "cpu");
        text_printf(out, "\"%u\"", line->cpu);
    }
    json_add_key(out, "counter-value");
    json_add_string(out, figures->value);
    json_add_key(out, "unit");
    json_add_string(out, figures->unit);
    json_add_key(out, "event");
    json_add_string(out, line->event->name);
    text_printf(out,
                ",\"event-runtime\":%" PRIu64 ",\"pcnt-running\":%.2f,\"metric-value\":%.6f,"
                "\"metric-unit\":\"%s\"}\n",
                line->count.running, figures->running_percent, figures->rate, figures->rate_unit);
}

static void add_separated(struct text *out, const char *joint, const struct count_line *line,
                          const struct figures *figures)
{
    if (line->cpu != CPU_UNKNOWN)
        text_printf(out, "CPU%u%s", line->cpu, joint);
    text_printf(out, "%s%s%s%s%s%s%" PRIu64 "%s%.2f%s%.3f%s%s\n", figures->value, joint,
                figures->unit, joint, line->event->name, joint, line->count.running, joint,
                figures->running_percent, joint, figures->rate, joint, figures->rate_unit);
}

void counts_add_line(struct text *out, const struct count_style *style,
                     const struct count_line *line)
{
    struct figures figures = figures_of(line);

    if (style->json)
        return add_json(out, style, line, &figures);
    if (style->in_intervals) {
        format_seconds(out, line->time, 6, 9);
        text_add(out, style->separator ? style->separator : " ");
    }
    if (style->separator)
        return add_separated(out, style->separator, line, &figures);
    if (line->cpu != CPU_UNKNOWN)
        text_printf(out, "CPU%-4u ", line->cpu);
    text_printf(out, "%18s %-4s ", figures.value, figures.unit);
    if (*figures.unit || !style->in_intervals)
        text_printf(out, "%-32s # %8.3f %s", line->event->name, figures.rate, figures.rate_unit);
    else
        text_add(out, line->event->name);
    if (figures.running_percent < 100)
        text_printf(out, "  (%.2f%%)", figures.running_percent);
    text_add_char(out, '\n');
}

void counts_add_heading(struct text *out, const struct count_style *style, const char *target,
                        bool by_cpu)
{
    if (style->json || style->separator)
        return;
    if (style->in_intervals)
        return text_printf(out, "#           time %s            counts unit events\n",
                           by_cpu ? "CPU     " : "");
    text_add(out, "\n Performance counter stats for ");
    escape_plain(out, target, strlen(target));
    text_add(out, ":\n\n");
}

static void add_seconds(struct text *out, uint64_t nanoseconds, const char *what)
{
    format_seconds(out, nanoseconds, 8, 9);
    text_printf(out, " seconds %s\n", what);
}

static uint64_t nanoseconds_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * NS_PER_US;
}

void counts_add_times(struct text *out, const struct count_style *style, uint64_t elapsed,
                      const struct rusage *usage)
{
    if (style->json || style->separator || style->in_intervals)
        return;
    text_add_char(out, '\n');
    add_seconds(out, elapsed, "time elapsed\n");
    if (usage) {
        add_seconds(out, nanoseconds_of(usage->ru_utime), "user");
        add_seconds(out, nanoseconds_of(usage->ru_stime), "sys\n");
    }
}
