/* PMUs as sysfs describes them, and the events that perf_event_open knows by number. */
#pragma once

#include <linux/perf_event.h>

#include "base/name_list.h"
#include "base/parse.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

struct pmu_event {
    struct perf_event_attr attr;
    struct id_list cpus; /* empty for all */
};

/* Parses "PMU/TERMS/MODIFIERS" by the description under `root`. Free `cpus` after a failure too. */
int pmu_event_parse(struct pmu_event *event, const char *root, const char *text,
                    struct error *error);

struct named_event {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
};

/* Ends with a NULL name. */
extern const struct named_event named_events[];

/* By its name or its alias; or NULL. */
const struct named_event *named_event_find(const char *name);

/* Parses "cycles", "cycles:u" or "cpu-clock/freq=99/u". */
int named_event_parse(struct perf_event_attr *attr, const char *text, struct error *error);

/* Returns 1 if `name` is a term that every event takes, such as "period", and sets it; else 0. */
int attr_apply_common_term(struct perf_event_attr *attr, const char *name, uint64_t value);
int attr_apply_modifiers(struct perf_event_attr *attr, const char *modifiers, struct error *error);

/* Cuts "NAME=VALUE" to its name. Without a value, that is 1. */
int term_split(char *term, uint64_t *value, struct error *error);
