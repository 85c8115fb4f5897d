/* Turns the parts of a file from a machine of the other byte order into this one's. */
#pragma once

#include "store/layout.h"

void swap_file_header(struct file_header *header);
void swap_attributes(struct perf_event_attr *attributes);
void swap_record_header(struct perf_event_header *header);

/* The body of a kernel record whose header is done, but for a tracepoint's own fields. */
void swap_record_body(struct perf_event_header *header, const struct perf_event_attr *attributes);
