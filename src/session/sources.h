/* Chooses and opens the sources of a live trace. */
#pragma once

#include "session/session.h"

struct sources {
    struct source_config config;
    struct source **list;
    size_t count;
};

/* Set `config` but for `mappings`, and zero the rest. Free them after a failure too. */
int sources_open(struct sources *sources, const struct session_settings *settings,
                 struct error *error);
void sources_free(struct sources *sources);
