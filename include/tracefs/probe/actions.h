/* What `weft probe` does: adding, deleting and listing probes, and its reports. */
#pragma once

#include "tracefs/probe/reports.h"

enum probe_action {
    PROBE_ADD,
    PROBE_DEFINE,
    PROBE_DELETE,
    PROBE_LIST,
    PROBE_LINES,
    PROBE_VARIABLES,
    PROBE_FUNCTIONS,
    PROBE_LAYOUT,
    PROBE_GLOBALS,
};

/* A request goes with the -x or -m before it, or else with the first that comes after. */
struct action_request {
    enum probe_action action;
    const char *text; /* or NULL */
    const char *binary, *module;
};

struct probe_settings {
    struct action_request *requests;
    size_t count;
    struct target_options target; /* with the latest -x or -m */
    struct resolve_options resolve;
    struct variables_options variables;
    struct type_report_options types;
    const char *old_build; /* --diff, which makes each PROBE_LAYOUT a comparison; or NULL */
    bool force, dry_run, quiet, demangled;
    unsigned verbose;
};

/* Carries out the requests: deletions first, then the rest. Appends what is to be printed. */
int probe_perform(const struct probe_settings *settings, struct text *out, struct error *error);
