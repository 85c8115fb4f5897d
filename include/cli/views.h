/* The options and sinks of totals and pictures, which `weft trace` shows beside or for its lines.
 */
#pragma once

#include "cli/session.h"
#include "output/lines.h"

/* Zeroed asks for none. */
struct view_settings {
    bool summary_only, with_summary;
    const char *timeline, *flamegraph;
};

/* Each sets fields of a struct view_settings. */
extern const struct option_group totals_options, picture_options;

/* Checks the options, and adds the events and stacks that they need. Call it before session_open.
 */
int views_prepare(const struct view_settings *views, struct session_settings *settings,
                  struct error *error);

/* Whether the trace's lines are still shown. */
bool views_keep_lines(const struct view_settings *views);

/* Sets `*sink` to all the views, or to NULL. Summaries go to `output`, as JSON if `json` is set. */
int views_open(const struct view_settings *views, struct session *session, struct writer *output,
               const struct line_options *options, bool json, struct sink **sink,
               struct error *error);
