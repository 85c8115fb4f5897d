/* What weft says after a trace. */
#pragma once

#include "session/sources.h"
#include "session/tally.h"

void report_loss(const struct tally *tally, const struct session_settings *settings);
void report_missing_notes(const struct tally *tally, const struct session_settings *settings);
void report_tool_stats(const struct sources *sources, size_t queue_peak, size_t queue_limit);

/* Explains the items of -e that had nothing to show: not in the recording, or long out of use. */
void report_idle_selectors(const struct tally *tally, const struct session_settings *settings);
