/* Probes for one run. They live in tracefs in the group weft_PID, and are swept if weft dies. */
#pragma once

#include "base/error.h"

struct probe_selector;
struct transient_probes;

struct transient_event {
    char *name;  /* in tracefs: "weft_123:tcp_sendmsg" */
    char *shown; /* in the trace: "kprobe:tcp_sendmsg" */
    char *enums; /* names for its fields' values, as tracefs/field_names.h says; or NULL */
};

/* Also removes what runs that were killed have left. */
struct transient_probes *transient_probes_new(void);

/* Makes all of a selector's events, or none. Returns how many; `*events` lasts until the next call.
 */
int transient_probes_add(struct transient_probes *probes, const struct probe_selector *selector,
                         const struct transient_event **events, struct error *error);

/* Deletes every probe. Close their perf events first. */
void transient_probes_free(struct transient_probes *probes);
