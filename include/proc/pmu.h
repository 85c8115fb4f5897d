/* PMUs as sysfs describes them, and the events that perf_event_open knows by number. */
#pragma once

#include <linux/perf_event.h>

#include "base/name_list.h"
#include "base/parse.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

/* "period=1000", "cycacc" or "@sink". */
struct event_term {
    char name[128];
    char digits[64]; /* the value as the event's name shows it; empty if there is none */
    uint64_t value;  /* 1 if there is none */
    bool is_malformed;
};

void event_term_parse(struct event_term *term, const char *text);
/* Fails if the value is no number. Until an event is opened, any value will do. */
int event_term_check(const struct event_term *term, struct error *error);

/* The parts of "cycles:u" or "cs_etm/@sink,cycacc=1/u". */
struct event_request {
    char *name;
    char *modifiers; /* or NULL */
    struct event_term *terms;
    size_t term_count;
};

struct pmu_event {
    struct perf_event_attr attr;
    struct id_list cpus; /* empty for all */
};

/* Follows the PMU's description under `root`. Free `cpus` after a failure too. */
int pmu_event_resolve(struct pmu_event *event, const char *root,
                      const struct event_request *request, struct error *error);

struct named_event {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
};

/* Ends with a NULL name. */
extern const struct named_event named_events[];

/* By its name or its alias; or NULL. */
const struct named_event *named_event_find(const char *name);

int named_event_resolve(struct perf_event_attr *attr, const struct event_request *request,
                        struct error *error);

/* The field config, config1 or config2; or NULL. */
__u64 *attr_config_named(struct perf_event_attr *attr, const char *name);
/* Returns 1 if `name` is a term that every event takes, such as "period", and sets it; else 0. */
int attr_apply_common_term(struct perf_event_attr *attr, const char *name, uint64_t value);
int attr_apply_modifiers(struct perf_event_attr *attr, const char *modifiers, struct error *error);
