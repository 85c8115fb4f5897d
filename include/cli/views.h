/* The totals and pictures that `weft trace` shows beside its lines, or in their place. */
#pragma once

#include "session/session.h"
#include "view/pictures.h"
#include "view/summary.h"

/* Zeroed asks for none. */
struct view_settings {
    bool summary_only, with_summary, top;
    struct summary_options summary;
    const char *timeline, *flamegraph;
    enum flame_weight weight;
    const char *output; /* -o; pictures take the place of the lines unless it is given */
    bool replay;        /* set by views_prepare() */
};

/* Each sets fields of a struct view_settings. */
extern const struct option_group totals_options, picture_options;

/* Checks the options, and adds the events and stacks that they need. Before session_open(). */
int views_prepare(struct view_settings *views, struct session_settings *settings,
                  struct error *error);

/* Whether the trace's lines are still shown. */
bool views_keep_lines(const struct view_settings *views);

/* Sets `*sink` to all the views, or to NULL. Summaries go to `output`, as JSON if `json` is set. */
int views_open(const struct view_settings *views, struct session *session, struct writer *output,
               const struct line_options *options, bool json, struct sink **sink,
               struct error *error);
