/* Finds the hits that the kernel took from a probe without writing a record of the loss. */
#pragma once

#include "source/perf/opener.h"

/* NULL if the list has no probe; the other functions then do nothing. The list must outlive it. */
struct probe_misses *probe_misses_new(const struct perf_event_list *list,
                                      const struct scope *scope);

/* Call these just after the events are enabled, and just before they are disabled. */
void probe_misses_start(struct probe_misses *misses, const struct perf_handles *handles);
void probe_misses_stop(struct probe_misses *misses);

/* Gives a notice for each probe that missed hits, and frees `misses`. The handles must be open. */
void probe_misses_report(struct probe_misses *misses, const struct perf_handles *handles);
