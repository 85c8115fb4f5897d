#include "cli/event_list_options.h"

#include "capture/selection.h"

static int add_events(void *selection, const char *list, struct error *error)
{
    return selection_add_list(selection, list, error);
}

static int add_condition(void *selection, const char *filter, struct error *error)
{
    return selection_add_filter(selection, filter, error);
}

static const struct option_spec rows[] = {
    {'e', "event", "LIST", "tracepoints, probes, software events and PMUs", OPTION_CALLBACK,
     .parse = add_events},
    {0, "filter", "EXPR", "a condition on the -e before it: 'bytes_req > 4096'", OPTION_CALLBACK,
     .parse = add_condition},
};

const struct option_group event_list_options = OPTION_GROUP("Events", rows);
