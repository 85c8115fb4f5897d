/* Probes for one run. They live in tracefs in the group weft_PID, and are swept if weft dies. */
#pragma once

#include "tracefs/probe/definition.h"
#include "tracefs/probe/progress.h"

struct probe_selector;
struct transient_probes;

/* Also removes what runs that were killed have left. */
struct transient_probes *transient_probes_new(void);

/* Fills an empty list with a selector's probes, under names that are new in this run. */
int transient_probes_resolve(struct transient_probes *probes, const struct probe_selector *selector,
                             struct probe_definitions *list, struct error *error);

/* As installed_probes_add(), for such a list. */
int transient_probes_install(struct transient_probes *probes, struct probe_definitions *list,
                             struct probe_progress *progress, struct error *error);

/* The hits that the kernel's probes among them have missed so far, on the whole machine. */
uint64_t transient_probes_misses(const struct transient_probes *probes);

/*
 * The kernel waits for a grace period after each probe that is closed. If there are many, this
 * forks a process that shares their descriptors, and closes and deletes them once weft has let go.
 */
void transient_probes_hand_over(struct transient_probes *probes);

/* Deletes every probe. Close their perf events first. */
void transient_probes_free(struct transient_probes *probes);
