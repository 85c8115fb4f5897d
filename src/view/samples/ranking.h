/* The table of one event in a report. */
#pragma once

#include "base/intern.h"
#include "view/samples/report.h"

/* Equal texts have one address, here and in `struct sample_group`. */
struct code_location {
    const char *dso;
    const char *symbol;      /* "[k] icmp_rcv" */
    const char *source_line; /* "icmp.c:12", or else "icmp_rcv+18" */
    const char *name;        /* in a callchain: "icmp_rcv" */
};

/* The events that agree in every key and frame. */
struct sample_group {
    struct sample_group *next;
    uint64_t count, weight;
    const char *const *cells;           /* by enum sort_key, up to SORT_DSO */
    const struct code_location *places; /* the event's own, and then its callchain */
    size_t place_count;
};

struct ranking {
    const char *event;
    struct sort_keys sort;
    struct sample_group *groups;
    uint64_t count, weight;
    bool has_callchains;
};

void ranking_print(const struct ranking *ranking, const struct report_options *options,
                   struct writer *writer);
