/* The terms between the slashes of an -e item, as in "openat/nr=3/" and "cpu-clock/freq=99/". */
#pragma once

#include "selection/selection.h"

/* Applies the terms that are weft's own, and adds the rest to `event`. `terms` may be NULL. */
int selector_apply_terms(struct selector *selector, const char *name, char *terms,
                         struct error *error);

/* Fails, for a term that only a PMU or a counter could take. */
int selector_refuse_term(const char *name, const char *term, struct error *error);

/* "NAME/TERMS/MODIFIERS", for the caller to free. */
char *event_request_format(const char *name, const struct event_request *event,
                           const char *modifiers);

/* Whether sysfs has PMU/DIR/NAME. */
bool pmu_has_file(const char *pmu, const char *dir, const char *name);
