#include "proc/pmu.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/suggest.h"

enum {
    LARGEST_CPU = 65535,
};

/* What a decoder needs of each tracer. Those that the PMU lacks are left out. */
static const struct {
    const char *prefix, *terms;
} default_terms[] = {
    {"intel_pt", "pt,branch,tsc"},
    {"cs_etm", "timestamp,contextid"},
    {"arm_spe", "ts_enable,period=4096"},
};

struct pmu {
    const char *name;
    char *directory;
    struct perf_event_attr *attr;
};

/* The first line of one of the PMU's files, to free; or NULL. */
static char *read_line(const struct pmu *pmu, const char *dir, const char *name)
{
    char *text = file_read(NULL, "%s/%s/%s", pmu->directory, dir, name);

    if (text)
        text[strcspn(text, "\n")] = '\0';
    return text;
}

/* Ends a message about something unknown with what `directory`/`dir` has instead. */
static int offer(const char *directory, const char *dir, const char *wanted, struct error *error)
{
    struct suggestions nearest = {.wanted = wanted};
    SCOPED(name_list_free) struct name_list present = {0};

    name_list_read(&present, "%s/%s", directory, dir);
    for (size_t i = 0; i < present.count; i++) {
        error_append(error, "%s%s", i ? ", " : " ", present.names[i]);
        suggestions_offer(&nearest, present.names[i]);
    }
    if (!present.count)
        error_append(error, " none");
    return suggestions_append(&nearest, error);
}

/* `layout` is such as "config:0-7,32-35". The value's bits go to those places, lowest first. */
static int deposit(const struct pmu *pmu, const char *name, char *layout, uint64_t value,
                   struct error *error)
{
    __u64 *config = attr_config_named(pmu->attr, strsep(&layout, ":"));
    SCOPED(id_list_free) struct id_list bits = {0};
    int result = 0;

    if (!config || !layout || !parse_id_list(layout, 63, true, &bits))
        result = error_set(error, EINVAL, "%s's term '%s' has a layout that weft cannot set",
                           pmu->name, name);
    else if (bits.count < 64 && value >> bits.count)
        result = error_set(error, ERANGE, "%s's term '%s' takes at most %" PRIu64, pmu->name, name,
                           (UINT64_C(1) << bits.count) - 1);
    for (size_t i = 0; result == 0 && i < bits.count; i++, value >>= 1)
        *config = (*config & ~(UINT64_C(1) << bits.ids[i])) | (value & 1) << bits.ids[i];
    return result;
}

static int apply_sink(const struct pmu *pmu, const char *name, struct error *error)
{
    char *hash = read_line(pmu, "sinks", name);

    if (!hash) {
        error_format(error, ENOENT, "%s has no sink '%s'; it has", pmu->name, name);
        return offer(pmu->directory, "sinks", name, error);
    }
    pmu->attr->config2 = (pmu->attr->config2 & ~(uint64_t)UINT32_MAX) | strtoull(hash, NULL, 16);
    free(hash);
    return 0;
}

static int apply_term(const struct pmu *pmu, const struct event_term *term, bool takes_events,
                      struct error *error)
{
    struct event_term part;
    char *text;
    int result = 0;

    if (*term->name == '@')
        return apply_sink(pmu, term->name + 1, error);
    if (event_term_check(term, error) < 0)
        return error_result(error);
    if ((text = read_line(pmu, "format", term->name))) {
        result = deposit(pmu, term->name, text, term->value, error);
    } else if (takes_events && (text = read_line(pmu, "events", term->name))) {
        FOR_EACH_WORD(word, text) {
            event_term_parse(&part, word);
            result = result ?: apply_term(pmu, &part, false, error);
        }
    } else if (!attr_apply_common_term(pmu->attr, term->name, term->value)) {
        error_format(error, EINVAL, "unknown term '%s'; %s has", term->name, pmu->name);
        result = offer(pmu->directory, "format", term->name, error);
    }
    free(text);
    return result;
}

static void apply_defaults(const struct pmu *pmu)
{
    struct event_term term;

    for (size_t i = 0; i < ARRAY_SIZE(default_terms); i++) {
        if (!starts_with(pmu->name, default_terms[i].prefix))
            continue;
        FOR_EACH_WORD(word, default_terms[i].terms) {
            event_term_parse(&term, word);
            apply_term(pmu, &term, false, IGNORED_ERROR);
        }
    }
}

static int read_identity(const struct pmu *pmu, struct pmu_event *event, const char *root,
                         struct error *error)
{
    char *type = read_line(pmu, ".", "type");

    if (!type) {
        error_format(error, ENOENT, "this machine has no PMU '%s'; it has", pmu->name);
        return offer(root, ".", pmu->name, error);
    }

    AUTO_FREE char *cpus = read_line(pmu, ".", "cpumask") ?: read_line(pmu, ".", "cpus");

    event->attr.type = (uint32_t)strtoul(type, NULL, 10);
    if (cpus)
        parse_id_list(cpus, LARGEST_CPU, true, &event->cpus);
    free(type);
    return 0;
}

int pmu_event_resolve(struct pmu_event *event, const char *root,
                      const struct event_request *request, struct error *error)
{
    struct pmu pmu = {request->name, xasprintf("%s/%s", root, request->name), &event->attr};

    *event = (struct pmu_event){0};

    int result = read_identity(&pmu, event, root, error);

    if (result == 0)
        apply_defaults(&pmu);
    for (size_t i = 0; i < request->term_count && result == 0; i++)
        result = apply_term(&pmu, &request->terms[i], true, error);
    result = result ?: attr_apply_modifiers(&event->attr, request->modifiers ?: "", error);
    free(pmu.directory);
    return result;
}
