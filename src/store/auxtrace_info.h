/* What perf must be told about the hardware before it can decode AUX data. */
#pragma once

#include "store/layout.h"

struct aux_setup {
    const char *pmu; /* "intel_pt", "cs_etm", "arm_spe_0" */
    const struct perf_event_attr *attributes;
    bool snapshot;
    bool system_wide;
};

/*
 * Appends AUXTRACE_INFO, from this machine's sysfs, and the conversion of the hardware's clock.
 * For a PMU that perf does not know, the record makes perf pass over the data.
 */
void auxtrace_info_put(struct text *out, const struct aux_setup *setup);

/* The hardware clock's value now, against which a decoder widens short timestamps; or 0. */
uint64_t auxtrace_reference(void);
