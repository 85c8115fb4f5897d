/* Chooses and opens the sources of a live trace. */
#pragma once

#include "session/injector.h"

struct sources {
    struct source_config config;
    struct source **list;
    size_t count;
    struct injector *injector; /* or NULL */
};

/* Set `config` but for `mappings`, and any `injector`; zero the rest. Free them after a failure
 * too. */
int sources_open(struct sources *sources, const struct session_settings *settings,
                 struct error *error);
void sources_free(struct sources *sources);

/* Whether a backend failed to open for a reason that calls for trying the next. */
bool backend_is_unavailable(const struct error *error);
void backend_mention_fallback(const struct source_type *type, const struct error *reason);
