/* The view that writes a recording: what a live trace would have shown, and its context. */
#pragma once

#include "model/view.h"
#include "store/writer.h"

/* Owns `writer`. */
struct view *recorder_new(struct recording_writer *writer, const struct capture_wants *wants);
