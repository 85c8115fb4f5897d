/* The closing totals of each PMU's AUX notices, live or from a file. */
#pragma once

#include "base/util.h"
#include "record/record.h"

/* Zeroed is empty. */
struct aux_totals {
    struct aux_total *pmus;
    size_t count;
};

/* Takes any record; only RECORD_EVENT_TYPE and RECORD_AUX count. */
void aux_totals_add(struct aux_totals *totals, const struct record *record);

/* Prints a notice for each PMU, and empties the totals. */
void aux_totals_report(struct aux_totals *totals);
