/* Lets through to a recording only the calls and events that a live trace would have shown. */
#pragma once

#include "model/sink.h"

/* The sink to put behind the narrowing. It owns `recorder`. */
struct sink *gate_sink_new(struct stage *recorder, const struct capture_wants *wants);

/* Takes records in time order. `narrowed` leads to `gate_sink`, and is owned. */
struct stage *gate_new(struct sink *narrowed, struct sink *gate_sink);
