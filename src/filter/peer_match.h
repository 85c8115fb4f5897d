/* Finds the calls on sockets with certain addresses: --peer. */
#pragma once

#include "filter/filter.h"

/* Whether the descriptor, a CHUNK_DESCRIPTOR, has one of them at either end. */
bool peer_matches_descriptor(const struct filter_options *options, const struct chunk *chunk);
/* Whether the value is one of them. */
bool peer_matches_value(const struct filter_options *options, const struct value *value);
