/* Pairs enters with exits, and tracks tasks, event types and cgroups from the stream itself. */
#pragma once

#include "model/sink.h"

/* Takes records in time order, and owns `sink`. */
struct stage *tracker_new(struct sink *sink);
