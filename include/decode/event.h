/* Turns tracepoints, probes, faults, markers and AUX notices into typed values. */
#pragma once

#include "decode/call.h"

struct decoded_event {
    const char *name; /* "sched:sched_switch", "cs_etm:aux", "majfault" */
    const struct value *fields;
};

struct event_decoder;

struct event_decoder *event_decoder_new(void);
void event_decoder_free(struct event_decoder *decoder);

/* For ITEM_EVENT or ITEM_AUX. Any captured bytes are safe. */
const struct decoded_event *decode_event(struct event_decoder *decoder, const struct item *item);

/*
 * For an OPERATION_FUNCTION. decode_call() gives the same. Its `result` is NULL also if the
 * function has none, and it has an `error` only in the kernel.
 */
const struct decoded_call *decode_function(struct event_decoder *decoder, const struct item *item);

/* The event as its own print format prints it, unescaped; NULL if it has none that works. */
const char *decode_event_text(struct event_decoder *decoder, const struct item *item);
