/*
 * The decoders of a session. A filter and views that decode with the same options get the same
 * one, so an operation is decoded once, when the first of them asks.
 */
#pragma once

#include "decode/call.h"
#include "decode/event.h"

/* Zeroed is empty. */
struct decoders {
    struct call_decoder **calls;
    size_t count;
    struct event_decoder *events;
};

struct call_decoder *decoders_for_calls(struct decoders *decoders,
                                        const struct decode_options *options);
struct event_decoder *decoders_for_events(struct decoders *decoders);
void decoders_free(struct decoders *decoders);
