#include "filter/event_selector.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "record/chunks.h"
#include "tracefs/probe/selector.h"

enum selector_fit {
    FIT_NONE,
    FIT_AS_SWITCH,
    FIT_IN_ANOTHER_CASE,
    FIT_BY_NAME,
    FIT_AS_MAKER,
};

/* A name does not tell which selector made a probe: "f_1" may be the f of another file. */
static enum selector_fit fit_of_probe(const struct probe_selector *probe,
                                      const struct event_type *type, bool replay)
{
    const struct chunk *chunk = record_find_chunk(type->definition, CHUNK_STRING);
    AUTO_FREE char *maker = chunk ? record_copy_text(type->definition, CHUNK_STRING) : NULL;
    enum selector_fit fit = FIT_NONE;

    if (maker && strcmp(probe->label, maker) == 0)
        fit = FIT_AS_MAKER;
    else if (replay && (fnmatch(probe->label, type->name, 0) == 0 ||
                        probe_selector_fits(probe, maker, type->name)))
        fit = FIT_BY_NAME;
    return fit;
}

/* Probes are named after symbols, so a recording may hold two that differ only in case. */
static enum selector_fit fit_of_name(const struct selector *selector, const struct event_type *type,
                                     const char *name, bool replay)
{
    const struct chunk *format = record_find_chunk(type->definition, CHUNK_FORMAT);
    const char *own = strchr(name, ':'), *wanted = strchr(selector->text, ':');

    if (selector_matches_event(selector, name))
        return FIT_BY_NAME;
    if (!own || !wanted || fnmatch(selector->text, name, FNM_CASEFOLD) != 0)
        return FIT_NONE;

    bool is_probe = format && memmem(chunk_data(format), format->length, " __probe_", 9);

    return replay && is_probe && fnmatch(wanted, own, 0) != 0 ? FIT_NONE : FIT_IN_ANOTHER_CASE;
}

/* A further place of an installed probe also goes by the probe's name, which its type holds. */
static enum selector_fit fit_of_tracepoint(const struct selector *selector,
                                           const struct event_type *type, bool replay)
{
    enum selector_fit fit = fit_of_name(selector, type, type->name, replay);

    if (fit != FIT_NONE || !record_find_chunk(type->definition, CHUNK_STRING) ||
        probe_selector_is_one(type->name))
        return fit;

    AUTO_FREE char *probe = record_copy_text(type->definition, CHUNK_STRING);

    fit = fit_of_name(selector, type, probe, replay);
    return fit;
}

static enum selector_fit fit_of(const struct selector *selector, const struct event_type *type,
                                bool replay)
{
    switch (selector->kind) {
    case SELECT_PROBE:
        return fit_of_probe(selector->probe, type, replay);
    case SELECT_TRACEPOINT:
        return fit_of_tracepoint(selector, type, replay);
    case SELECT_MAJOR_FAULTS:
        return type->kind == EVENT_MAJOR_FAULT ? FIT_BY_NAME : FIT_NONE;
    case SELECT_MINOR_FAULTS:
        return type->kind == EVENT_MINOR_FAULT ? FIT_BY_NAME : FIT_NONE;
    case SELECT_MARKER:
        return type->kind == EVENT_MARKER ? FIT_BY_NAME : FIT_NONE;
    default:
        return selector_matches_event(selector, type->name) ? FIT_BY_NAME : FIT_NONE;
    }
}

const struct selector *event_selector_find(const struct selection *selection,
                                           const struct event_type *type, bool replay)
{
    const struct selector *found = NULL;
    enum selector_fit best = FIT_AS_SWITCH;

    for (size_t i = 0; i < selection->count; i++) {
        const struct selector *selector = &selection->selectors[i];
        enum selector_fit fit = fit_of(selector, type, replay);

        if (selector->only_switches)
            fit = MIN(fit, FIT_AS_SWITCH);
        if (fit >= best) {
            best = fit;
            found = selector;
        }
    }
    return found;
}

bool selector_finds_recorded(const struct selector *selector, const struct event_type *type)
{
    return fit_of(selector, type, true) != FIT_NONE;
}

bool event_is_switch(const char *wanted, const struct event_type *type, bool replay)
{
    const struct selector by_name = {.kind = SELECT_TRACEPOINT, .text = (char *)wanted};
    struct probe_selector *probe = wanted ? probe_selector_new(wanted) : NULL;
    bool is_switch = wanted && (fit_of_tracepoint(&by_name, type, replay) != FIT_NONE ||
                                fit_of_probe(probe, type, replay) != FIT_NONE);

    probe_selector_free(probe);
    return is_switch;
}
