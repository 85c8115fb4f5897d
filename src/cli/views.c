#include "cli/views.h"

const struct option_group totals_options = {"Totals", NULL, 0};
const struct option_group picture_options = {"Pictures", NULL, 0};

int views_prepare(const struct view_settings *views UNUSED, struct session_settings *settings UNUSED,
                  struct error *error UNUSED)
{
    return 0;
}

bool views_keep_lines(const struct view_settings *views)
{
    return !views->summary_only;
}

int views_open(const struct view_settings *views UNUSED, struct session *session UNUSED,
               struct writer *output UNUSED, const struct line_options *options UNUSED,
               bool json UNUSED, struct sink **sink, struct error *error UNUSED)
{
    *sink = NULL;
    return 0;
}
