/*
 * -B, -A and the triggers of --keep. It stands before one view, and passes on the matches and the
 * lines around them. A call takes its place among the lines when it returns.
 */
#pragma once

#include "filter/matcher.h"
#include "session/session.h"
#include "store/writer.h"

struct match_context;

/* Takes over `matcher`. The settings outlive it. */
struct match_context *match_context_new(struct item_matcher *matcher,
                                        const struct session_settings *settings);
/* After its view. */
void match_context_free(struct match_context *self);

/* Takes over `inner`, and gives the view that the session feeds in its place. Call it once. */
struct view *match_context_wrap(struct match_context *self, struct view *inner);

/* The view then gets every item, and each match triggers `writer`. */
void match_context_trigger(struct match_context *self, struct recording_writer *writer);
/* For SIGUSR2. */
void match_context_request(struct match_context *self);
