#include "decode/pool.h"

#include <stdlib.h>

#include "base/alloc.h"

struct call_decoder *decoders_for_calls(struct decoders *decoders,
                                        const struct decode_options *options)
{
    for (size_t i = 0; i < decoders->count; i++)
        if (call_decoder_has_options(decoders->calls[i], options))
            return decoders->calls[i];
    return *ARRAY_PUSH(decoders->calls, decoders->count) = call_decoder_new(options);
}

struct event_decoder *decoders_for_events(struct decoders *decoders)
{
    if (!decoders->events)
        decoders->events = event_decoder_new();
    return decoders->events;
}

void decoders_free(struct decoders *decoders)
{
    for (size_t i = 0; i < decoders->count; i++)
        call_decoder_free(decoders->calls[i]);
    free(decoders->calls);
    if (decoders->events)
        event_decoder_free(decoders->events);
}
