/* What only opening an event can tell about a PMU. */
#pragma once

#include "proc/pmu.h"

bool named_event_opens(const struct named_event *event);

/* Whether the event can map an AUX area. False also if the event may not be opened. */
bool pmu_event_has_aux(const struct pmu_event *event);
/* The same for a PMU of this machine, with its default terms. */
bool pmu_has_aux(const char *name);

/* Limits an event of cs_etm to the CPUs that have an ETM and a sink, with a notice of the others.
 */
int coresight_choose_cpus(struct pmu_event *event, struct error *error);
