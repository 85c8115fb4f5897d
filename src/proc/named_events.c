/* Software and generic hardware events, and the terms and modifiers that all events share. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "proc/pmu.h"

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name

const struct named_event named_events[] = {
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"dummy", NULL, SOFTWARE(DUMMY)},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS)},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ)},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK)},
    {"branch-instructions", "branches", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cpu-cycles", "cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS)},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
    {"stalled-cycles-backend", NULL, HARDWARE(STALLED_CYCLES_BACKEND)},
    {"stalled-cycles-frontend", NULL, HARDWARE(STALLED_CYCLES_FRONTEND)},
    {0},
};

void event_term_parse(struct event_term *term, const char *text)
{
    const char *value = strchr(text, '=');

    *term = (struct event_term){.value = 1};
    snprintf(term->name, sizeof(term->name), "%.*s", (int)strcspn(text, "="), text);
    typed_trim(term->name);
    if (!value)
        return;
    value++;
    snprintf(term->digits, sizeof(term->digits), "%s", value);
    if (parse_unsigned(typed_trim(term->digits), &term->value))
        return;
    if ((typed_equals(term->name, "freq") ? parse_frequency : parse_count)(value, &term->value))
        snprintf(term->digits, sizeof(term->digits), "%" PRIu64, term->value);
    else
        term->is_malformed = true;
}

int event_term_check(const struct event_term *term, struct error *error)
{
    if (term->is_malformed)
        return error_set(error, EINVAL, "the term '%s' takes a number, not '%s'", term->name,
                         term->digits);
    return 0;
}

__u64 *attr_config_named(struct perf_event_attr *attr, const char *name)
{
    if (strcmp(name, "config") == 0)
        return &attr->config;
    if (strcmp(name, "config1") == 0)
        return &attr->config1;
    return strcmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

int attr_apply_common_term(struct perf_event_attr *attr, const char *name, uint64_t value)
{
    __u64 *config = attr_config_named(attr, name);

    if (config) {
        *config = value;
    } else if (strcmp(name, "period") == 0 || strcmp(name, "freq") == 0) {
        attr->freq = name[0] == 'f';
        attr->sample_period = value;
    } else {
        return 0;
    }
    return 1;
}

int attr_apply_modifiers(struct perf_event_attr *attr, const char *modifiers, struct error *error)
{
    size_t known = strspn(modifiers, ":ukhpGHID");

    if (modifiers[known])
        return error_set(error, EINVAL,
                         "the modifier '%c' is not supported; there are u, k, h, p, G, H, I and D",
                         modifiers[known]);
    if (strpbrk(modifiers, "ukh")) {
        attr->exclude_user = !strchr(modifiers, 'u');
        attr->exclude_kernel = !strchr(modifiers, 'k');
        attr->exclude_hv = !strchr(modifiers, 'h');
    }
    if (strpbrk(modifiers, "GH")) {
        attr->exclude_guest = !strchr(modifiers, 'G');
        attr->exclude_host = !strchr(modifiers, 'H');
    }
    attr->exclude_idle = strchr(modifiers, 'I') != NULL;
    attr->pinned = strchr(modifiers, 'D') != NULL;
    for (; *modifiers; modifiers++)
        if (*modifiers == 'p' && attr->precise_ip < 3)
            attr->precise_ip++;
    return 0;
}

const struct named_event *named_event_find(const char *name)
{
    for (const struct named_event *event = named_events; event->name; event++)
        if (strcasecmp(event->name, name) == 0 ||
            (event->alias && strcasecmp(event->alias, name) == 0))
            return event;
    return NULL;
}

static int find_event(struct perf_event_attr *attr, const char *name, struct error *error)
{
    const struct named_event *event = named_event_find(name);
    struct suggestions nearest = {.wanted = name};

    if (event) {
        attr->type = event->type;
        attr->config = event->config;
        return 0;
    }
    for (event = named_events; event->name; event++)
        suggestions_offer(&nearest, event->name);
    error_format(error, ENOENT, "unknown event '%s' (see 'weft list')", name);
    return suggestions_append(&nearest, error);
}

int named_event_resolve(struct perf_event_attr *attr, const struct event_request *request,
                        struct error *error)
{
    if (find_event(attr, request->name, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < request->term_count; i++) {
        const struct event_term *term = &request->terms[i];

        if (event_term_check(term, error) < 0)
            return error_result(error);
        if (!attr_apply_common_term(attr, term->name, term->value))
            return error_set(error, EINVAL, "unknown term '%s'; there are period=N and freq=N",
                             term->name);
    }
    return attr_apply_modifiers(attr, request->modifiers ?: "", error);
}
